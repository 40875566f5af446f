"""The Fourier matrix as an exact sum over pairs of rows.

With Q = s z and P = g - Q, a pair adds a_ij [s I + (P_i + Q_j)(P_j + Q_i)ᵀ]. So a tile A of the
a_ij is needed only through A (1, P, Q) and its column sums.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.fourier.pair_sums import Window, smooth, tiles
from sdrscale.methods.fourier.response import Response


def with_offsets(grid: Blocks, response: Response, y_variance: float) -> Blocks:
    """Adds a column c to y, such that the factor in y, less c_i + c_j, has zero means."""
    if response.kind == "classes":
        shares = response.class_shares(grid)
        offsets = shares - shares @ shares / 2
        return grid.map(lambda b: b._replace(y=np.hstack([b.y, offsets[b.y.astype(np.intp)]])))
    root = np.sqrt(y_variance)
    summed = grid.against(
        lambda own, other: smooth(own.y * root, other.y * root, other.weights[:, None]),
        lambda own, sums: own._replace(y=np.hstack([own.y, sums])),
    )
    total, weight = summed.reduce(lambda b: (b.weights @ b.y[:, -1], b.weights.sum()))

    def centre(block: Block) -> Block:
        offsets = (block.y[:, -1:] - total / weight / 2) / weight
        return block._replace(y=np.hstack([block.y[:, :-1], offsets]))

    return summed.map(centre)


class PairSum(NamedTuple):
    x_variances: Array  # (p,)
    y_variance: float
    kind: str
    has_offsets: bool

    def matrix(self, grid: Blocks) -> Array:
        """M, from a grid whose X is (z, g)."""
        half, weight = grid.pairs(self._of_blocks)
        return (half + half.T) / weight**2

    def trend(self, grid: Blocks) -> Array:
        """M for the mean of ψ over ω, which is ψ at ω = 0 with another vector in place of g."""
        s = self.x_variances

        def averaged(block: Block) -> Block:
            z, g = np.hsplit(block.X, 2)
            return block._replace(X=np.hstack([z, (g - s * z) * np.exp(-(z * z) @ s / 2)[:, None]]))

        return self._replace(x_variances=0 * s).matrix(grid.map(averaged))

    def _of_blocks(self, left: Block, right: Block) -> tuple[Array, float]:
        """The sum over one order of each pair, and the weight of a block paired with itself."""
        s, p = self.x_variances, len(self.x_variances)
        own, other = self._terms(left), self._terms(right)
        products, column_sums = np.zeros_like(own), np.zeros(right.n_rows)
        weight, same = np.ascontiguousarray(own[:, 0]), left.start == right.start
        for rows, columns, tile in self._tiles(left, right, same):
            if same and rows == columns:
                tile *= 0.5
            products[rows] += np.dot(tile, other[columns])
            column_sums[columns] += np.dot(weight[rows], tile)
        P, Q, row_sums = slice(1, p + 1), slice(p + 1, None), products[:, 0]
        total = own[:, P].T @ products[:, P] + own[:, Q].T @ products[:, Q]
        total += (own[:, P].T * row_sums) @ left.X[:, :p] * s
        total += (other[:, P].T * column_sums) @ right.X[:, :p] * s
        return total + np.diag(s) * (weight @ row_sums), left.weights.sum() * same

    def _terms(self, block: Block) -> Array:
        """(1, P, Q) times the weight, and times y where a_ij has the factor y_i y_j."""
        z, g = np.hsplit(block.X, 2)
        scaled, weight = z * self.x_variances, block.weights[:, None]
        if self.kind == "mean" and block.y.shape[1] == 1:
            weight = weight * block.y
        return np.column_stack([np.ones(len(z)), g - scaled, scaled]) * weight

    def _tiles(self, left: Block, right: Block, same: bool) -> Iterator[tuple[slice, slice, Array]]:
        p, q = len(self.x_variances), left.y.shape[1] - self.has_offsets
        xs = [block.X[:, :p] * np.sqrt(self.x_variances) for block in (left, right)]
        ys = [block.y[:, :q] * np.sqrt(self.y_variance) for block in (left, right)]
        if self.kind == "central" and not self.has_offsets:
            xs = [np.hstack(both) for both in zip(xs, ys, strict=True)]
        window, y_window = Window.between(*xs), Window.between(*ys)
        for rows, columns in tiles(left.n_rows, right.n_rows, same):
            tile = window.tile(rows, columns)
            if self.has_offsets:
                if self.kind == "classes":
                    factor = np.equal(ys[0][rows], ys[1][columns].T).astype(float)
                else:
                    factor = y_window.tile(rows, columns)
                factor -= left.y[rows, -1:]
                factor -= np.ascontiguousarray(right.y[columns, -1])
                tile *= factor
            elif self.kind == "classes":
                tile *= ys[0][rows] == ys[1][columns].T
            elif self.kind == "mean" and q > 1:
                tile *= left.y[rows] @ right.y[columns].T
            yield rows, columns, tile

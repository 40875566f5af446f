"""The sampling covariance of the slopes of slice indicators on whitened predictors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.methods.moment.slices import Slices
from sdrscale.numerics.whitening import Whitening

_TILE_ROWS = 2**11


@dataclass(frozen=True, eq=False)
class SlopeInfluence:
    """A row's influence on the slopes is z ⊗ e, for the residuals e of its slice's scores."""

    whitening: Whitening
    slices: Slices
    scores: Array  # (H, m): functions of the slice, uncorrelated and of unit variance
    slopes: Array  # (p, m)
    rate: float | None  # the chance of using a typical row of unit weight; None uses all
    seed: int

    def products(self, block: Block) -> tuple[Array, int]:
        """The weighted sum of the influences' outer products, and the rows that it used."""
        total, count = np.zeros((self.slopes.size,) * 2), 0
        for tile in block.pieces(_TILE_ROWS * (1 if self.rate is None else 4)):
            z, weight = self.whitening.apply(tile.X), tile.weights
            errors = self.scores.take(self.slices.codes(tile), axis=0) - z @ self.slopes
            if self.rate is not None:
                # In proportion to influence, so that no rare class or rare dummy is missed.
                sizes = np.einsum("np,np->n", z, z) * np.einsum("nm,nm->n", errors, errors)
                chance = np.minimum(self.rate * weight * (1 + sizes / self.slopes.size) / 2, 1)
                used = (self._draws(tile) < chance).nonzero()[0]
                z, errors, weight = z[used], errors[used], weight[used] / chance[used]
            rows = np.einsum("np,nm->npm", z, errors * np.sqrt(weight)[:, None])
            rows = rows.reshape(len(z), self.slopes.size)
            total += rows.T @ rows
            count += len(z)
        return total, count

    def _draws(self, block: Block) -> Array:
        """A uniform number for each row that depends on its position, and not on the chunks."""
        stream = np.random.PCG64(self.seed).advance(block.start)
        return np.random.Generator(stream).random(block.n_rows)

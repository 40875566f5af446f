"""Sums over all pairs of rows under a Gaussian window, one cache-sized tile at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.exponentials import exponentiate

#: A tile of this side fits a 512 KB cache, and takes long enough that its Python hardly counts.
_TILE_SIDE = 256


class Window(NamedTuple):
    """exp(-|a - b|² / 2) between two sets of points, whose exponent is one matrix product."""

    left: Array
    right: Array
    buffer: Array

    @classmethod
    def between(cls, left: Array, right: Array) -> Window:
        def halved_norms(points: Array) -> Array:
            return -0.5 * np.einsum("ij,ij->i", points, points)

        return cls(
            np.column_stack([left, halved_norms(left), np.ones(len(left))]),
            np.column_stack([right, np.ones(len(right)), halved_norms(right)]),
            np.empty(_TILE_SIDE**2),
        )

    def tile(self, rows: slice, columns: slice) -> Array:
        """A view that the next call overwrites."""
        left, right = self.left[rows], self.right[columns]
        flat = self.buffer[: len(left) * len(right)]
        tile = np.dot(left, right.T, out=flat.reshape(len(left), len(right)))
        exponentiate(flat)
        return tile


def tiles(n_left: int, n_right: int, upper: bool = False) -> Iterator[tuple[slice, slice]]:
    """The rows and columns of each tile, or of those on and above the diagonal."""
    left, right = _runs(n_left), _runs(n_right)
    for index, rows in enumerate(left):
        for columns in right[index if upper else 0 :]:
            yield rows, columns


def _runs(n: int) -> list[slice]:
    # Equal multiples of 8 suit both BLAS and the vector units.
    side = 8 * -(-n // (8 * -(-n // _TILE_SIDE))) if n else 1
    return [slice(start, start + side) for start in range(0, n, side)]


def smooth(points: Array, others: Array, values: Array) -> Array:
    """For each point, the sum of the rows of values under the window on the others."""
    window, sums = Window.between(points, others), np.zeros((len(points), values.shape[1]))
    for rows, columns in tiles(len(points), len(others)):
        sums[rows] += window.tile(rows, columns) @ values[columns]
    return sums

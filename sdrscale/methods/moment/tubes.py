"""Tubes around the lines through pairs of rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.kernels.tubes import add_to_tubes
from sdrscale.numerics.histogram import ROUNDING

_TILE_ROWS, _TASK_ROWS = 128, 1024
_STEP_ROWS = 2**12
#: Whitened rows that are closer than this are repeats, and no line runs through them.
_SAME_ROW = 1e-7


def all_pairs(rows: Block) -> tuple[Array, Array]:
    """The pairs (m, 2) of rows, and their weights."""
    pairs = np.column_stack(np.triu_indices(rows.n_rows, 1))
    return pairs, rows.weights[pairs].prod(axis=1)


def sampled_pairs(rows: Block, count: int, seed: int) -> tuple[Array, Array]:
    """As `all_pairs`, for pairs whose ends are drawn in proportion to their weights."""
    ends = rows.weights.cumsum()
    points = np.random.default_rng([seed, 1]).random((count, 2)) * ends[-1]
    return ends[:-1].searchsorted(points), np.ones(count)


def have_lines(z: Array, pairs: Array) -> Array:
    return _squared_lengths(z, pairs) > _SAME_ROW**2


def variances_in_tubes(rows: Block, pairs: Array, radius: float, n_jobs: int | None) -> Array:
    """(m,): the variance of y among the rows within `radius` of the line through each pair."""
    order = pairs[:, 0].argsort(kind="stable")  # pairs that share an end then share the cache
    pairs, squares = pairs[order], np.einsum("np,np->n", rows.X, rows.X)
    lines = pairs, _squared_lengths(rows.X, pairs), rows.y[pairs[:, 0], 0]
    reach = radius**2 + 1e-12 * (1 + squares.max())  # keeps the two ends inside, whatever radius
    ends = np.column_stack([-2 * rows.X, squares, np.ones(len(squares))])

    def of_block(block: Block) -> Array:
        sums, buffer = np.zeros((len(pairs), 3)), np.empty(len(ends) * _TILE_ROWS)
        for tile in block.pieces(_TILE_ROWS):
            own = np.vstack([tile.X.T, np.ones(tile.n_rows), squares[tile.start :][: tile.n_rows]])
            distances = np.dot(
                ends, own, out=buffer[: len(ends) * tile.n_rows].reshape(len(ends), -1)
            )
            add_to_tubes(distances, *lines, reach, tile.y[:, 0].copy(), tile.weights.copy(), sums)
        return sums

    total, first, second = Blocks.of(rows, n_jobs, _TASK_ROWS).reduce(of_block).T
    variances = np.empty(len(pairs))
    variances[order] = second / total - (first / total) ** 2
    return variances


def least_share(scores: Array, weights: Array, fraction: float) -> Array:
    """A mask of the least scores that hold this share of the weight, and of their ties."""
    order = scores.argsort()
    ends = weights[order].cumsum()
    cutoff = scores[order[ends[:-1].searchsorted((fraction - ROUNDING) * ends[-1])]]
    return scores <= cutoff + 1e-10 * abs(cutoff)


def mean_square_step(z: Array, pairs: Array, weights: Array) -> Array:
    """The weighted mean of (z_i - z_j)(z_i - z_j)ᵀ."""
    total = np.zeros((z.shape[1],) * 2)
    for part, steps in _steps(z, pairs):
        total += (steps.T * weights[part]) @ steps
    return total / weights.sum()


def _squared_lengths(z: Array, pairs: Array) -> Array:
    return np.concatenate([np.einsum("mp,mp->m", each, each) for _, each in _steps(z, pairs)])


def _steps(z: Array, pairs: Array) -> Iterator[tuple[slice, Array]]:
    for first in range(0, len(pairs), _STEP_ROWS):
        part = slice(first, first + _STEP_ROWS)
        yield part, z[pairs[part, 0]] - z[pairs[part, 1]]

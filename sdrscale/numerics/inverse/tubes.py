"""Tubes around the lines through pairs of rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.kernels.compilation import read_only
from sdrscale.kernels.tubes import tube_variances
from sdrscale.numerics.histogram import ROUNDING

_TILE_VALUES = 2**17
_TASK_TRIPLES = 2**24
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
    lengths = [np.linalg.norm(steps, axis=1) for _, steps in _steps(z, pairs)]
    return np.concatenate(lengths) > _SAME_ROW


def variances_in_tubes(rows: Block, pairs: Array, radius: float, n_jobs: int | None) -> Array:
    """(m,): the variance of y among the rows within `radius` of the line through each pair."""
    z = rows.X
    y, weight = (read_only(np.ascontiguousarray(each)) for each in (rows.y[:, 0], rows.weights))
    # The squared distance to the line with foot a and direction u is |z - a|² - (u·z)².
    lifted = np.vstack([z.T, np.ones(len(z)), (z * z).sum(axis=1)])
    margin = 1e-12 * (1 + lifted[-1])  # keeps the two ends inside, whatever the radius
    lifted[-1] -= margin + radius**2

    def of_tile(tile: Block) -> Array:
        start, stop = z[tile.X[:, 0]], z[tile.X[:, 1]]
        direction = (stop - start) / np.linalg.norm(stop - start, axis=1, keepdims=True)
        foot = start - direction * (start * direction).sum(axis=1, keepdims=True)
        factors = np.column_stack([-2 * foot, (foot * foot).sum(axis=1), np.ones(len(foot))])
        found = np.empty(len(foot))
        size = max(_TILE_VALUES // len(z), 16)
        for first in range(0, len(foot), size):
            part = slice(first, first + size)
            along, excess = direction[part] @ lifted[:-2], factors[part] @ lifted
            tube_variances(along, excess, y, weight, tile.y[part, 0].copy(), found[part])
        return found

    tubes = Blocks.of(
        Block(pairs, rows.y[pairs[:, 0]]), n_jobs, min(_TASK_TRIPLES // len(z), _STEP_ROWS)
    )
    return np.concatenate(tubes.collect(of_tile))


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


def _steps(z: Array, pairs: Array) -> Iterator[tuple[slice, Array]]:
    for first in range(0, len(pairs), _STEP_ROWS):
        part = slice(first, first + _STEP_ROWS)
        yield part, z[pairs[part, 0]] - z[pairs[part, 1]]

"""Notice serial dependence, and choose a block length for it."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.inference.units import positions
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.persistence import (
    autocorrelations,
    most_persistent,
    ranks_and_sizes,
    until_faded,
    without_trend,
)

_RUNS, _RUN_ROWS = 8, 2**11
_MOST_COLUMNS = 32
_FEW_VALUES = 20
_FALSE_ALARMS = 0.01
_LEAST_BLOCKS = 20
#: The share of a variance that may be lost across the ends of blocks.
_LOST_SHARE = 0.06


def choose_block_length(data: Training, unless_sorted: bool = False) -> int:
    """1 for independent rows, and else a length over which the dependence has died out.

    Every statistic here is a mean of products of functions of x and of y, whose autocorrelation
    is about the product of theirs. So X is read only if y is autocorrelated. With
    `unless_sorted`, rows that are in the order of y count as independent.
    """
    n = data.n_rows
    if n < 2 * _LEAST_BLOCKS:
        return 1
    y = _read_runs(data.responses, n, None)
    is_sorted = any(_is_sorted(column, data.classes is not None) for column in y.T)
    of_y = _autocorrelations(_features(y, data.classes is not None), n)
    if (is_sorted and unless_sorted) or not _are_dependent(of_y, len(y)).any():
        return 1
    columns = np.unique(np.linspace(0, data.n_features - 1, _MOST_COLUMNS).astype(int))
    X = _read_runs(data.blocks, n, columns)
    if any(_is_sorted(column, False) and np.ptp(column) for column in X.T):
        # Sorting by a predictor gives y a trend, which that predictor accounts for.
        of_y = _autocorrelations(without_trend(_features(y, data.classes is not None)), n)
        if not _are_dependent(np.maximum(of_y, 0), len(y)).any():
            return 1
    X = _features(X)
    of_x = _autocorrelations(without_trend(X) if is_sorted else X, n)
    dependent = _are_dependent(of_x, len(X))
    # Sorting by y orders the few columns that explain it, even within the pieces of a trend.
    if dependent.mean() <= (0.5 if is_sorted else 0):
        return 1
    products = most_persistent(of_x[:, dependent]) * most_persistent(of_y)
    return int(np.clip(_length_for(products, n), 2, n // _LEAST_BLOCKS))


def _read_runs(blocks: Blocks, n: int, columns: Array | None) -> Array:
    """All rows, or evenly spaced runs of them end to end: those columns of X, or else y."""

    def pick(block: Block) -> Block:
        if n > _RUNS * _RUN_ROWS:
            stride = n // _RUNS
            places = positions(block)
            block = block.rows((places % stride < _RUN_ROWS) & (places < stride * _RUNS))
        return Block(block.X[:, [] if columns is None else columns], block.y)

    found = blocks.gather(pick)
    return found.y if columns is None else found.X


def _is_sorted(y: Array, classes: bool) -> bool:
    steps = np.diff(y)
    n_values = len(np.unique(y))
    if classes or n_values <= _FEW_VALUES:
        return bool(np.count_nonzero(steps) < n_values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _features(values: Array, classes: bool = False) -> Array:
    """Centred functions of the values whose autocorrelation tells of dependence."""
    if classes:
        codes, counts = np.unique(values, return_counts=True)
        indicators = values == codes[np.argsort(-counts)[:_FEW_VALUES]]
        return indicators - indicators.mean(axis=0)
    return ranks_and_sizes(values)


def _autocorrelations(values: Array, n: int) -> Array:
    """(lags, columns) from lag 1, within runs. Zero for a constant column."""
    return autocorrelations(
        values.reshape(_RUNS if n > _RUNS * _RUN_ROWS else 1, -1, values.shape[1])
    )


def _are_dependent(correlations: Array, n: int) -> Array:
    """For each column, whether lag 1 or the mean of the first few lags is clearly not zero."""
    bound = -special.ndtri(_FALSE_ALARMS / (4 * correlations.shape[1])) / math.sqrt(n)
    first = correlations[:8]
    return (np.abs(first[0]) > bound) | (first.sum(axis=0) > bound * math.sqrt(len(first)))


def _length_for(products: Array, n: int) -> float:
    """Blocks of length L lose 2 Σ k r_k / L of a long-run variance of 1 + 2 Σ r_k."""
    kept = until_faded(products, n)
    if len(kept) == len(products):
        return n
    lost = 2 * np.arange(1, len(kept) + 1) @ kept / (1 + 2 * kept.sum())
    return max(lost / _LOST_SHARE, n ** (1 / 3))

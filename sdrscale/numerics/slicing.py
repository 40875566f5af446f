"""Where to cut a response so that its slices hold equal weight, as nearly as ties allow."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.ranking import accumulate_shares, cut_evenly
from sdrscale.numerics.histogram import ROUNDING, Histogram, Ranks

#: A numeric y may hold class codes if it has this few values, or at most this many that each
#: have enough rows to estimate a class's mean.
FEW_LEVELS, MANY_LEVELS = 20, 200
_ROWS_PER_LEVEL = 10


def find_levels(ranks: Ranks, n_rows: float, few: float = FEW_LEVELS) -> Array | None:
    """The distinct values of y, if they may stand for classes."""
    values = ranks.distinct(int(max(few, min(MANY_LEVELS, n_rows / _ROWS_PER_LEVEL))))
    if values is None or len(values) <= few:
        return values
    fewest = ranks.histogram.weight.min() / ranks.weight * n_rows
    return values if fewest > _ROWS_PER_LEVEL - 1e-6 else None


def equal_weight_edges(ranks: Ranks, n_slices: int) -> Array:
    """The greatest value of each slice but the last, for at most n_slices slices.

    A value that outweighs an equal share gets a slice of its own. The runs of values between
    such ties share the other slices, and each is cut at the gaps nearest to equal weight.
    """
    values = ranks.distinct(n_slices)
    if values is not None:
        return values[:-1]
    while True:
        bins = ranks.histogram
        lasts, decisive = _cut(bins, n_slices)
        if bins.are_open(decisive):
            return bins.high[lasts]
        ranks.open(decisive)


def _cut(bins: Histogram, n_slices: int) -> tuple[Array, Array]:
    """The last bin of each slice but the last, and the bins whose contents could change that."""
    weight = np.ascontiguousarray(bins.weight)
    ends = np.empty(len(weight) + 1)
    if accumulate_shares(weight, ends) <= 1 / n_slices + ROUNDING:
        return _cut_run(ends, 0, len(weight), n_slices)
    shares = weight / weight.sum()
    ties = _large_ties(shares, n_slices)
    bounds = np.unique(np.concatenate([[0, len(shares)], ties, ties + 1]))
    runs = list(pairwise(bounds))
    weights = np.array([ends[stop] - ends[start] for start, stop in runs])
    counts = _allot(weights, np.isin(bounds[:-1], ties), n_slices)
    while len(runs) > n_slices:  # small runs between the ties would make too many slices
        index = _first_least(weights[:-1] + weights[1:])
        runs[index : index + 2] = [(runs[index][0], runs[index + 1][1])]
        weights = np.array([ends[stop] - ends[start] for start, stop in runs])
        counts = counts[:-1]
    cuts = [_cut_run(ends, *run, count) for run, count in zip(runs, counts, strict=True)]
    run_ends = np.array([stop - 1 for _, stop in runs[:-1]], dtype=np.intp)
    lasts = np.unique(np.concatenate([run_ends, *(last for last, _ in cuts)]))
    return lasts, np.concatenate([ties, *(decisive for _, decisive in cuts)])


def _large_ties(shares: Array, n_slices: int) -> Array:
    """Bins that outweigh an equal share of what the heavier ones leave."""
    large = np.zeros(len(shares), dtype=bool)
    level = 1 / n_slices
    while (found := ~large & (shares > level + ROUNDING)).any():
        large |= found
        level = shares[~large].sum() / max(n_slices - large.sum(), 1)
    return large.nonzero()[0]


def _allot(weights: Array, is_tie: Array, n_slices: int) -> Array:
    """One slice for each run, then each spare one to the run whose slices are heaviest."""
    counts = np.ones(len(weights), dtype=np.intp)
    for _ in range(n_slices - len(weights)):
        counts[_first_least(np.where(is_tie, 0, -weights / counts))] += 1
    return counts


def _first_least(values: Array) -> int:
    return int((values <= values.min() + ROUNDING).argmax())


def _cut_run(ends: Array, start: int, stop: int, count: int) -> tuple[Array, Array]:
    """As _cut, for the bins start to stop; ends is the cumulative share before each bin."""
    found = np.empty((2, count - 1), dtype=np.intp)
    return found[0, : cut_evenly(ends, start, stop, ROUNDING, found)], found[1]

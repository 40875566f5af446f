"""Values that lie far beyond all others in their column, and columns that are nearly one value."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from sdrscale.arrays import Array
from sdrscale.kernels.columns import mark_far_ends, mark_long_tails
from sdrscale.numerics.spread import Spread

#: A value is far if it is this many times as far from the median as any of the bulk, and if a
#: Pareto tail like the bulk's would leave such a gap at odds no better than these.
GAP, _ODDS = 5.0, 1000.0
#: Rows that are enough to find the edge of the bulk.
FENCE_ROWS = 2**12
#: A dummy is rare below this share, where its kurtosis is ten times that of a normal column.
RARE_SHARE = 1 / 32

_FEW_ROWS = 64
_MOST_FAR_SHARE = 0.1
_TAIL_ROWS = 10
_SLAB_VALUES = 2**17


class Extremes(NamedTuple):
    """What a pass notices beside its sums, at no cost unless a column has long tails.

    The range is exact for those columns, and otherwise that of a few rows.
    """

    low: Array  # (p,)
    high: Array
    has_gap: Array  # whether some block may hold a far value
    #: Whether this is one block in which no column is a rare dummy or has long tails.
    is_plain: bool = False

    @classmethod
    def of(cls, X: Array, mean: Array, variance: Array) -> Extremes:
        """Of one block (n, p), given its moments."""
        found = np.empty((3, X.shape[1]))
        if not len(X):
            found[0], found[1], found[2] = np.inf, -np.inf, 0
        elif not mark_long_tails(_sorted_rows(X, _FEW_ROWS), mean, variance, found):
            return cls(found[0], found[1], found[2], is_plain=True)
        elif len(marked := found[2].nonzero()[0]):
            columns = X[:, marked]
            found[:2, marked] = ends = columns.min(axis=0), columns.max(axis=0)
            fences = Fences.of(columns[:: len(X) // FENCE_ROWS + 1])
            found[2, marked] = fences.exclude(np.array(ends)).any(axis=0)
        return cls(found[0], found[1], found[2])

    @classmethod
    def within(cls, low: Array, high: Array, spread: Spread, n_rows: int) -> Extremes:
        """From the exact range of all rows."""
        marks = np.zeros(len(low))
        mark_far_ends(np.array([*spread[1:], low, high]), n_rows, True, marks)
        return cls(low, high, marks)

    def merge(self, other: Extremes) -> Extremes:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Extremes(low, high, np.maximum(self.has_gap, other.has_gap))

    def suspects(self, spread: Spread, n_rows: int) -> Array:
        """The columns that may hold far values. A tiny block shows no gap of its own."""
        marks = self.has_gap.copy()
        mark_far_ends(np.array([*spread[1:], *self[:2]]), n_rows, False, marks)
        return marks.nonzero()[0]

    def rare_dummies(self, spread: Spread) -> Array:
        """A mask of the columns with two values, in any units, of which one is rare."""
        above, below = self.high - spread.mean, spread.mean - self.low
        # Only two values reach the Bhatia-Davis bound on the variance.
        is_two_valued = abs(spread.variance - above * below) < 1e-4 * above * below
        return is_two_valued & (np.minimum(above, below) < RARE_SHARE * (above + below))


class Fences(NamedTuple):
    """For each column, the distance from the median beyond which a value is far."""

    median: Array  # (k,)
    reach: Array  # infinite for a column that is nearly all one value
    scale: Array  # the root mean square distance in the bulk

    @classmethod
    def of(cls, sample: Any, gap: float = GAP) -> Fences:
        """From dense or sparse rows (n, k) that may hold NaN."""
        n, k = sample.shape
        found, columns = np.full((3, k), np.inf), np.arange(k)
        if sparse.issparse(sample):
            sample = sample.tocsc()
            columns = np.flatnonzero(np.diff(sample.indptr) > _TAIL_ROWS)
        for slab in np.array_split(columns, n * len(columns) // _SLAB_VALUES + 1):
            values = sample[:, slab]
            found[:, slab] = cls._of_dense(
                values.toarray() if sparse.issparse(values) else values, gap
            )
        return cls(*found)

    @classmethod
    def _of_dense(cls, sample: Array, gap: float) -> Fences:
        """The bulk ends at the innermost gap that the tail within it would hardly leave."""
        ordered, columns = _sorted_rows(sample, len(sample)), np.arange(sample.shape[1])
        counts = np.isfinite(ordered).sum(axis=0)
        median = np.nan_to_num(ordered[counts // 2, columns])
        with np.errstate(all="ignore"):
            distances = np.sort(np.nan_to_num(abs(ordered - median)), axis=0)[::-1]
            most = int(_MOST_FAR_SHARE * len(distances)) + 1
            if len(distances) < most + _TAIL_ROWS:
                return cls(median, *np.full((2, len(median)), np.inf))
            # Hill's estimate of the tail that begins at each rank, which is NaN among ties.
            tails = sliding_window_view(np.log(distances[: most + _TAIL_ROWS]), _TAIL_ROWS + 1, 0)
            hill = (tails[..., :-1] - tails[..., -1:]).mean(axis=-1)
            reach = distances[:most] * np.maximum(gap, _ODDS ** np.nan_to_num(hill, nan=np.inf))
            ranks = np.arange(len(distances))[:, None]
            n_far = ((distances[: most - 1] > reach[1:]) * ranks[1:most]).max(axis=0, initial=0)
            edge = distances[n_far, columns]
            bulk = np.where(ranks >= n_far, distances / edge, 0)
            scale = edge * np.sqrt((bulk * bulk).sum(axis=0) / np.maximum(counts, 1))
            return cls(median, np.where(edge > 0, reach[n_far, columns], np.inf), scale)

    def exclude(self, values: Array) -> Array:
        """A mask of the far ones among values (n, k)."""
        with np.errstate(over="ignore", invalid="ignore"):
            return abs(values - self.median) > self.reach


def _sorted_rows(X: Array, most: int) -> Array:
    few = X[:: -(-len(X) // most)].astype(float, order="C")
    few.sort(axis=0)
    return few

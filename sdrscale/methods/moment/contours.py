"""The pairs of rows whose responses are close, summed without visiting any pair."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.numerics.histogram import ROUNDING, Ranks, edges_below
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.sums import Terms

EXACT_VALUES = 2**12
QUANTILE_BINS = 2**10


@dataclass(frozen=True, eq=False)
class Contours:
    """Rows are binned by y, and bin a is paired with the bins from starts[a] up to stops[a]."""

    values: Array  # (B,): the greatest y in each bin, which stands for all of it
    starts: Array
    stops: Array
    neighbours: Array  # (B,): the share of the weight that each bin is paired with
    weight: float
    cutoff: float

    @classmethod
    def of(cls, ranks: Ranks, fraction: float) -> Contours:
        """With the least cutoff that takes in this fraction of the pairs of different rows."""
        values = ranks.distinct(EXACT_VALUES)
        if values is None:
            shares = np.arange(1, QUANTILE_BINS) / QUANTILE_BINS
            values = np.union1d(ranks.quantiles(shares), ranks.histogram.high[-1:])
        bins = ranks.histogram
        ends = np.append(0, bins.weight.cumsum()[bins.high.searchsorted(values)])
        weight, ends = float(ends[-1]), ends / ends[-1]
        with np.errstate(over="ignore"):
            cutoff = _least_cutoff(values, ends, fraction + (1 - fraction) / weight)
            # Gaps that differ only by the rounding of y are equal, whatever its units.
            reach = values + (cutoff * (1 + 1e-10) + 4 * np.spacing(abs(values) + cutoff))
        stops = np.maximum.accumulate(values.searchsorted(reach, side="right"))
        starts = stops.searchsorted(np.arange(len(values)), side="right")
        return cls(values, starts, stops, ends[stops] - ends[starts], weight, cutoff)

    def __call__(self, block: Block) -> Terms:
        codes = edges_below(block.y[:, 0], self.values[:-1])
        return Terms(self.neighbours[codes, None], codes, len(self.values), second_order=True)

    def paired_share(self, moments: Moments) -> float:
        """Of all n² ordered pairs, those that are close, less each row's pair with itself."""
        return float(moments.shares[0] - 1 / self.weight)

    def spread(self, moments: Moments) -> Array:
        """(..., p, p): the mean of (v_i - v_j)(v_i - v_j)ᵀ over the close pairs."""
        first = moments.first[..., 1:, :]
        running = moments.first.cumsum(axis=-2)  # its leading row cancels in the differences
        paired = running.take(self.stops, axis=-2) - running.take(self.starts, axis=-2)
        cross = first.swapaxes(-1, -2) @ paired
        return 2 * (moments.second[..., 0, :, :] - cross) / self.paired_share(moments)


def _least_cutoff(values: Array, ends: Array, target: float) -> float:
    """The least gap within which lies the target share of all ordered pairs."""
    shares = np.diff(ends)
    tied = shares @ shares
    low, high = 0, int(np.float64(values[-1] - values[0]).view(np.int64)) + 1
    while low < high:  # positive floats are ordered as their bits are
        middle = (low + high) // 2
        stops = values.searchsorted(values + np.int64(middle).view(float), side="right")
        if tied + 2 * shares @ (ends[stops] - ends[1:]) >= target - ROUNDING:
            high = middle
        else:
            low = middle + 1
    return float(np.int64(low).view(float))

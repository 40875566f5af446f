"""Exact weighted order statistics of a response, in bounded memory.

A histogram's bins are the values that share their leading bits, with as many bits kept as its
capacity allows, so it needs no range in advance and merges exactly. A question about ranks is
answered on the bins; those on which the answer hangs are then opened by another pass.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array, ones
from sdrscale.engine import Block, Blocks
from sdrscale.kernels.compilation import read_only
from sdrscale.kernels.ranking import count_edges_below, join_bins

_COARSE_BINS = 2**12
_FINE_BINS = 2**20
_FEW_EDGES = 64

#: Shares of the weight that differ by less are equal, so that rescaled weights cut alike.
ROUNDING = 1e-12


class Histogram(NamedTuple):
    """Disjoint bins in ascending order: the least and greatest value in each, and its weight."""

    bins: Array  # (3, count)
    capacity: int = _COARSE_BINS
    dropped_bits: int = 0

    @classmethod
    def of(cls, values: Array, weight: Array | None, capacity: int = _COARSE_BINS) -> Histogram:
        values = values + 0.0  # -0.0 and 0.0 are equal, but their bits differ
        if weight is None:
            values.sort()
            return _joined(values, values, ones(len(values)), capacity, 0)
        order = values.argsort()
        values = values[order]
        return _joined(values, values, weight[order], capacity, 0)

    def merge(self, other: Histogram) -> Histogram:
        bits = max(self.dropped_bits, other.dropped_bits)
        low, high, weight = _in_order(self.bins, other.bins)
        return _joined(low, high, weight, self.capacity, bits)

    def weighted(self, factor: float) -> Histogram:
        return self._replace(bins=self.bins * [[1], [1], [factor]])

    @property
    def low(self) -> Array:
        return self.bins[0]

    @property
    def high(self) -> Array:
        return self.bins[1]

    @property
    def weight(self) -> Array:
        return self.bins[2]

    @property
    def is_open(self) -> Array:
        """Whether each bin holds one value only."""
        return self.bins[0] == self.bins[1]

    def are_open(self, indices: Array) -> bool:
        low, high, _ = self.bins.take(indices, axis=1).tolist()
        return bool(low == high)


def _in_order(left: Array, right: Array) -> Array:
    bins = np.concatenate([left, right], axis=1)
    return bins.take(bins[0].argsort(kind="stable"), axis=1)


def _joined(low: Array, high: Array, weight: Array, capacity: int, bits: int) -> Histogram:
    joined = np.empty((3, min(capacity, len(low))))
    count, bits = join_bins(low, high, read_only(weight), bits, joined)
    return Histogram(joined[:, :count], capacity, bits)


class Ranks:
    """The distribution of one response, within one group if given, read as finely as is asked."""

    def __init__(
        self,
        responses: Blocks,
        column: int = 0,
        group: int | None = None,
        known: Histogram | None = None,
    ) -> None:
        def values_and_weight(block: Block) -> tuple[Array, Array | None]:
            if group is not None:
                block = block.rows(block.groups == group)
            return block.y[:, column], block.weight

        self._responses, self._read = responses, values_and_weight
        self.histogram = known or responses.reduce(
            lambda block: Histogram.of(*values_and_weight(block))
        )

    @property
    def weight(self) -> float:
        weights = self.histogram.weight
        return float(weights.dot(ones(len(weights))))

    def distinct(self, at_most: int) -> Array | None:
        """The distinct values, or None if there are more than at_most."""
        while len(self.histogram.low) <= at_most:
            if self.histogram.is_open.all():
                return self.histogram.low
            self.open(np.arange(len(self.histogram.low)))
        return None

    def quantiles(self, shares: Array) -> Array:
        """For each share, the least value with that share of the weight at or below it."""
        while True:
            ends = self.histogram.weight.cumsum()
            holders = ends[:-1].searchsorted((np.asarray(shares) - ROUNDING) * ends[-1])
            if self.histogram.are_open(holders):
                return self.histogram.high[holders]
            self.open(holders)

    def open(self, indices: Array) -> None:
        """One pass that replaces these bins by finer ones."""
        bins, read = self.histogram, self._read
        which = np.zeros(len(bins.low), dtype=bool)
        which[indices] = True
        which &= ~bins.is_open
        # Each bin is (just below low, high], so the rows inside one have an odd code.
        bounds = np.column_stack([np.nextafter(bins.low[which], -np.inf), bins.high[which]]).ravel()
        capacity = max(_FINE_BINS, 32 * len(bounds))

        def inside(block: Block) -> Histogram:
            values, weight = read(block)
            rows = (edges_below(values, bounds) & 1).astype(bool).nonzero()[0]
            return Histogram.of(values[rows], None if weight is None else weight[rows], capacity)

        finer = self._responses.reduce(inside)
        self.histogram = Histogram(_in_order(bins.bins[:, ~which], finer.bins))


def edges_below(values: Array, edges: Array) -> Array:
    """How many of the ascending edges lie below each value."""
    if len(edges) > _FEW_EDGES:
        return edges.searchsorted(values)
    codes = np.zeros(len(values), dtype=np.intp)
    count_edges_below(read_only(np.ascontiguousarray(values)), edges, codes)
    return codes

"""Exact weighted order statistics of a response, in bounded memory.

A histogram's bins are the values that share their leading bits, with as many bits kept as its
capacity allows, so it needs no range in advance and merges exactly. A question about ranks is
answered on the bins; those on which the answer hangs are then opened by another pass.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks

COARSE_BINS = 2**12
_FINE_BINS = 2**16
_FEW_EDGES = 128

#: Shares of the weight that differ by less are equal, so that rescaled weights cut alike.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Histogram:
    """Disjoint bins in ascending order: the least and greatest value in each, and its weight."""

    low: Array
    high: Array
    weight: Array
    capacity: int = COARSE_BINS
    dropped_bits: int = 0

    @classmethod
    def of(cls, values: Array, weight: Array | None, capacity: int = COARSE_BINS) -> Histogram:
        values = values + 0.0  # -0.0 and 0.0 are equal, but their bits differ
        if weight is None:
            values.sort()
        else:
            order = values.argsort()
            values, weight = values[order], weight[order]
        return _binned(values, values, weight, capacity, 0)

    def merge(self, other: Histogram) -> Histogram:
        low, high, weight = _in_order(self, other)
        return _binned(low, high, weight, self.capacity, max(self.dropped_bits, other.dropped_bits))

    @property
    def is_open(self) -> Array:
        """Whether each bin holds one value only."""
        return self.low == self.high

    def opened(self, which: Array, inside: Histogram) -> Histogram:
        """With the bins of a mask replaced by a finer histogram of their values."""
        rest = Histogram(self.low[~which], self.high[~which], self.weight[~which])
        return Histogram(*_in_order(rest, inside))


def _in_order(left: Histogram, right: Histogram) -> tuple[Array, Array, Array]:
    low = np.concatenate([left.low, right.low])
    order = low.argsort(kind="stable")
    high = np.concatenate([left.high, right.high])
    return low[order], high[order], np.concatenate([left.weight, right.weight])[order]


def _binned(low: Array, high: Array, weight: Array | None, capacity: int, bits: int) -> Histogram:
    """Join sorted bins that agree in all but their last bits, dropping as few bits as fit."""
    if not len(low):
        return Histogram(low, high, np.empty(0), capacity, bits)
    keys = low.view(np.uint64)
    differences = keys[1:] ^ keys[:-1]
    if len(low) > capacity:
        too_small = np.partition(differences, -capacity)[-capacity]
        bits = max(bits, min(int(too_small).bit_length(), 63))
    bounds = np.concatenate([[0], (differences >= 1 << bits).nonzero()[0] + 1, [len(low)]])
    starts, stops = bounds[:-1], bounds[1:]
    if weight is None:  # single rows, so the last of a bin is its greatest
        return Histogram(low[starts], high[stops - 1], (stops - starts) * 1.0, capacity, bits)
    high, weight = np.maximum.reduceat(high, starts), np.add.reduceat(weight, starts)
    return Histogram(low[starts], high, weight, capacity, bits)


class Ranks:
    """The distribution of one response, within one group if given, read as finely as is asked."""

    def __init__(self, responses: Blocks, column: int = 0, group: int | None = None) -> None:
        def values_and_weight(block: Block) -> tuple[Array, Array | None]:
            if group is not None:
                block = block.rows(block.groups == group)
            return block.y[:, column], block.weight

        self._responses, self._read = responses, values_and_weight
        self.histogram = responses.reduce(lambda block: Histogram.of(*values_and_weight(block)))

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
            if self.histogram.is_open[holders].all():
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

        self.histogram = bins.opened(which, self._responses.reduce(inside))


def edges_below(values: Array, edges: Array) -> Array:
    """How many of the ascending edges lie below each value."""
    if len(edges) > _FEW_EDGES or len(values) < COARSE_BINS:
        return edges.searchsorted(values)
    # Comparing with every edge vectorises, where a binary search stalls on its branches.
    counts = np.zeros(len(values), dtype=np.uint8)
    values = np.ascontiguousarray(values)
    for edge in edges:
        counts += (values > edge).view(np.uint8)
    return counts.astype(np.intp)

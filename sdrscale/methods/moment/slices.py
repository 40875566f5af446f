"""The slice that each row belongs to."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.numerics.histogram import edges_below
from sdrscale.numerics.sums import Terms


@dataclass(frozen=True)
class Slices:
    """A slice holds the values above one edge, up to and including the next.

    Several responses are cut each at its own edges, and the slices are the cells of that grid.
    """

    edges: tuple[tuple[float, ...], ...]  # for each response
    second_order: bool = False

    @property
    def size(self) -> int:
        return math.prod([len(edges) + 1 for edges in self.edges])

    def codes(self, block: Block) -> Array:
        codes = edges_below(block.y[:, 0], np.array(self.edges[0]))
        for column, edges in enumerate(self.edges[1:], start=1):
            codes = codes * (len(edges) + 1) + edges_below(block.y[:, column], np.array(edges))
        return codes

    def __call__(self, block: Block) -> Terms:
        return Terms(codes=self.codes(block), n_slices=self.size, second_order=self.second_order)


@dataclass(frozen=True)
class GroupedSlices:
    """Each group has its own slices, and they are numbered group after group."""

    groups: tuple[int, ...]  # the codes of the groups that hold rows, ascending
    slices: tuple[Slices, ...]

    @property
    def bounds(self) -> Array:
        """Group g has the slices from bounds[g] up to bounds[g + 1]."""
        return np.cumsum([0, *(each.size for each in self.slices)])

    def __call__(self, block: Block) -> Terms:
        codes, bounds = np.zeros(block.n_rows, dtype=np.intp), self.bounds
        for group, slices, first in zip(self.groups, self.slices, bounds, strict=False):
            rows = np.flatnonzero(block.groups == group)
            codes[rows] = first + slices.codes(Block(block.X[:0], block.y[rows]))
        return Terms(None, codes, int(bounds[-1]), second_order=self.slices[0].second_order)

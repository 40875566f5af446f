"""`Blocks`: the verbs through which every method sees its rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine.block import (
    Block,
    concatenate,
    rows_per_block,
    split_rows,
    split_table,
    stored_width,
)
from sdrscale.engine.items import Items
from sdrscale.engine.threads import ThreadItems

T = TypeVar("T")
Maps = tuple[Callable[[Block], Block], ...]

#: The side of the grid of blocks in pair work, which bounds its number of tasks.
MAX_GRID = 32
_GRID_ROWS = 1024
#: Dask spends about a millisecond on a task, as long as a pair of the smaller blocks takes.
_LAZY_GRID_ROWS = 4096


def merge(left: Any, right: Any) -> Any:
    """Merge two statistics: by their `merge`, by adding, or entry by entry for plain tuples."""
    if hasattr(left, "merge"):
        return left.merge(right)
    if isinstance(left, tuple):
        return tuple(merge(*pair) for pair in zip(left, right, strict=True))
    return left + right


def _mapped(block: Block, maps: Maps) -> Block:
    for function in maps:
        block = function(block)
    return block


def _mapped_pieces(block: Block, maps: Maps, width: int) -> Iterable[Block]:
    """Maps make copies, so they get smaller pieces."""
    if not maps:
        return block.pieces()
    length = max(rows_per_block(max(stored_width(block.X), width)) // (4 if width else 8), 1)
    return (_mapped(piece, maps) for piece in block.pieces(length))


@dataclass(eq=False, slots=True)
class Blocks:
    """Aligned row blocks of X, y and weights, on threads or on the active Dask scheduler.

    Functions given to the verbs may run in other processes: they may be closures, but should
    hold only small values, and must return results and not warn. A block may be empty.
    """

    source: Items
    #: The rows and the total weight of each block, once `numbered` has recorded them.
    sizes: Array | None = None
    masses: Array | None = None
    maps: Maps = ()
    #: The most numbers that the maps make of a row, where they widen it.
    width: int = 0

    @classmethod
    def of(cls, block: Block, n_jobs: int | None = None, max_rows: int | None = None) -> Blocks:
        """Rows that are in memory already."""
        runs = split_rows(block.n_rows, max_rows) if max_rows else split_table(*block.X.shape)
        parts = [block._replace(start=0).rows(run) for run in runs]
        sizes = np.array([part.n_rows for part in parts])
        return cls(ThreadItems(parts, n_jobs), sizes, np.array([p.weights.sum() for p in parts]))

    @property
    def items(self) -> Items:
        """The whole blocks, with the maps applied."""
        maps = self.maps
        return self.source.map(lambda block, _: _mapped(block, maps)) if maps else self.source

    @property
    def n_rows(self) -> int:
        return int(self._extents()[0].sum())

    def map(self, function: Callable[[Block], Block], width: int = 0) -> Blocks:
        """Blocks that pass through the function whenever they are used, whole or in pieces.

        After `numbered`, a function that drops rows, changes weights or reads `start` rules out
        `take`.
        """
        maps, width = (*self.maps, function), max(self.width, width)
        return Blocks(self.source, self.sizes, self.masses, maps, width)

    def with_responses(self, convert: Callable[[Array], Array]) -> Blocks:
        """The same blocks with y converted, ahead of any maps."""
        source = self.source.map(lambda block, _: block._replace(y=convert(block.y)))
        return Blocks(source, self.sizes, self.masses, self.maps, self.width)

    def reduce(self, statistic: Callable[[Block], T]) -> T:
        """One pass: the statistic of pieces of bounded size, merged in a fixed order."""
        maps, width = self.maps, self.width

        def of_block(block: Block, _: int) -> T:
            return functools.reduce(merge, map(statistic, _mapped_pieces(block, maps, width)))

        return self.source.map(of_block).fold(merge)

    def reduce_tiles(self, statistic: Callable[[Block], T], max_rows: int) -> T:
        """As `reduce`, for a statistic that needs its rows in runs that fit the cache."""
        return self.reduce(lambda b: functools.reduce(merge, map(statistic, b.pieces(max_rows))))

    def collect(self, function: Callable[[Block], T]) -> list[T]:
        """One pass: a small result for each whole block, in order."""
        return self.items.map(lambda block, _: [function(block)]).fold(merge)

    def gather(self, function: Callable[[Block], Block]) -> Block:
        """One pass: the few rows or columns that the function keeps of each piece, as one block."""
        return concatenate(self.reduce(lambda piece: [function(piece)]))

    def persist(self, n_bytes: float = 0) -> Blocks:
        """The same blocks, computed once and kept if their n_bytes fit in memory."""
        if n_bytes > self.items.budget():
            return self
        return Blocks(self.items.persist(), self.sizes, self.masses)

    def numbered(self, sizes: Array, masses: Array) -> Blocks:
        """Blocks that know where they start, given each one's rows and total weight."""
        starts = [0, *accumulate(sizes.tolist())]

        def number(block: Block, index: int) -> Block:
            return block if block.start == starts[index] else block._replace(start=starts[index])

        return Blocks(self.items.map(number), sizes, masses)

    def take(
        self, size: int, seed: int, boost: tuple[Callable[[Block], Array], Array] | None = None
    ) -> Block:
        """One pass: all rows if there are at most `size`, or else a seeded sample in memory.

        One point falls at random in each of `size` equal stretches of the cumulative weight and
        picks the row that it lands on, so the sample does not depend on the chunks. Its weights
        count the points on each row, and are None when no weights were given.

        `boost` gives a factor on each row's chance, which the sample's weights undo, and each
        block's total weight with that factor. No map may change what the factor reads.
        """
        if self.n_rows <= size:
            return self.gather(lambda piece: piece)
        factor, masses = boost or (None, self._extents()[1])
        ends = masses.cumsum()
        points = (np.arange(size) + np.random.default_rng(seed).random(size)) * (ends[-1] / size)
        bounds = np.concatenate([[0], points.searchsorted(ends[:-1]), [size]])
        maps, width = self.maps, self.width

        def pick(block: Block, index: int) -> list[Block]:
            own = points[bounds[index] : bounds[index + 1]] - (ends[index - 1] if index else 0)
            chances = block.weights if factor is None else block.weights * factor(block)
            hits = chances.cumsum()[:-1].searchsorted(own, side="right")
            if block.weight is None and factor is None:
                return list(_mapped_pieces(block.rows(hits), maps, width))
            hits, counts = np.unique(hits, return_counts=True)
            rows = block.rows(hits)
            rows = rows._replace(weight=counts / (1.0 if factor is None else factor(rows)))
            return list(_mapped_pieces(rows, maps, width))

        return concatenate(self.source.map(pick).fold(merge))._replace(start=0)

    def grid(self) -> Blocks:
        """The rows regrouped into at most MAX_GRID equal blocks and kept, for pair work."""
        sizes = self._extents()[0]
        ends = sizes.cumsum()
        rows = _LAZY_GRID_ROWS if self.items.lazy else _GRID_ROWS
        runs = split_rows(self.n_rows, max(rows, -(-self.n_rows // MAX_GRID)))
        picks = [np.flatnonzero((ends > r.start) & (ends - sizes < r.stop)).tolist() for r in runs]

        def cut(parts: tuple[Block, ...], index: int) -> Block:
            start, stop = runs[index].start, runs[index].stop
            return concatenate(
                [part.rows(slice(max(start - part.start, 0), stop - part.start)) for part in parts]
            )

        items = self.items.persist().combine(lambda *parts: parts, picks).map(cut)
        return Blocks(items.persist(), np.array([run.stop - run.start for run in runs]))

    def pairs(self, statistic: Callable[[Block, Block], T]) -> T:
        """The merged statistic of each unordered pair of blocks of a `grid`.

        A block is also paired with itself, which shows as equal `start`s.
        """
        count = len(self.items)
        triangle = [(left, right) for left in range(count) for right in range(left, count)]
        return self.items.persist().combine(statistic, triangle).fold(merge)

    def against(
        self, statistic: Callable[[Block, Block], T], finish: Callable[[Block, T], Block]
    ) -> Blocks:
        """Each block of a `grid`, finished with its statistic against all blocks, itself too."""
        count = len(self.items)

        def against_all(own: Block, *others: Block) -> Block:
            return finish(own, functools.reduce(merge, (statistic(own, o) for o in others)))

        picks = [(own, *range(count)) for own in range(count)]
        return Blocks(self.items.persist().combine(against_all, picks).persist(), self.sizes)

    def _extents(self) -> tuple[Array, Array]:
        assert self.sizes is not None, "the blocks have not been numbered"
        return self.sizes, self.sizes if self.masses is None else self.masses

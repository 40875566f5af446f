"""One run of aligned rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sdrscale.arrays import Array, ones

_BLOCK_VALUES = 2**22
_MIN_BLOCK_VALUES = 2**18
_BLOCKS_TO_SHARE = 16
_MAX_BLOCK_ROWS = 2**17
_MIN_WIDE_ROWS = 2**12
_MAX_BLOCK_VALUES = 2**23


class Block(NamedTuple):
    """Aligned rows. Work on a block never writes to its arrays.

    X is (n, p), float32 or float64 in any memory order, and has no columns in a pass over y
    alone. Until the rows reach a method, it may be sparse or hold a table's cells.
    y is (n, q) float64, with class labels as codes. weight and groups are (n,) or None.
    start is the position of the first row among all rows, whatever the chunks.
    """

    X: Any
    y: Array
    weight: Array | None = None
    groups: Array | None = None
    start: int = 0

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def weights(self) -> Array:
        """The weights, with ones where none were given."""
        return ones(len(self.y)) if self.weight is None else self.weight

    def rows(self, which: Any) -> Block:
        """The rows that a slice, a mask or an index array picks."""
        offset = (which.start or 0) if isinstance(which, slice) else 0
        X, y, weight, groups = (None if part is None else part[which] for part in self[:4])
        return Block(X, y, weight, groups, self.start + offset)  # type: ignore[arg-type]

    def pieces(self, max_rows: int | None = None) -> Iterable[Block]:
        """Views of nearly equal length; by default, of the size that suits one task."""
        max_rows = max_rows or rows_per_block(stored_width(self.X))
        if len(self.y) <= max_rows:
            return (self,)
        return map(self.rows, split_rows(len(self.y), max_rows))

    def without_predictors(self) -> Block:
        # Copies, because a y cut from the same table as X would keep that table alive.
        y, weight, groups = (None if part is None else part.copy() for part in self[1:4])
        return Block(np.empty((self.n_rows, 0)), y, weight, groups, self.start)  # type: ignore[arg-type]


def concatenate(blocks: Sequence[Block]) -> Block:
    """One block with the rows of all, in order."""
    if len(blocks) == 1:
        return blocks[0]
    parts = zip(*(block[:4] for block in blocks), strict=True)
    X, y, weight, groups = (None if part[0] is None else _stacked(part) for part in parts)
    return Block(X, y, weight, groups, blocks[0].start)  # type: ignore[arg-type]


def _stacked(parts: Sequence[Any]) -> Any:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def stored_width(X: Any) -> int:
    """The numbers that a row takes in memory."""
    if type(X) is np.ndarray or not sparse.issparse(X):
        return math.prod(X.shape[1:])
    return 2 * X.nnz // max(X.shape[0], 1) + 1


@cache
def rows_per_block(n_features: int) -> int:
    """Few enough rows that a copy is cheap, and enough that a p x p result is small beside them."""
    width = max(n_features, 1)
    rows = max(_BLOCK_VALUES // width, min(_MIN_WIDE_ROWS, _MAX_BLOCK_VALUES // width), 1)
    return min(rows, _MAX_BLOCK_ROWS)


def split_table(n_rows: int, n_features: int) -> list[slice]:
    """The blocks of a table in memory: enough to share among threads, if each is worth a task."""
    worthwhile = max(_MIN_BLOCK_VALUES // max(n_features, 1), _MIN_WIDE_ROWS)
    shared = max(-(-n_rows // _BLOCKS_TO_SHARE), worthwhile)
    return split_rows(n_rows, min(shared, rows_per_block(n_features)))


def split_rows(n_rows: int, max_rows: int) -> list[slice]:
    """Nearly equal runs of at most max_rows. They never depend on the number of threads."""
    if n_rows <= max_rows:
        return [slice(0, n_rows)]
    count = -(-n_rows // max_rows)
    count += count % 2  # an odd run would leave a thread idle at the end
    bounds = [n_rows * index // count for index in range(count + 1)]
    return [slice(*bounds[index : index + 2]) for index in range(count)]

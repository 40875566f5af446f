"""Sums of x and x xᵀ against functions of the response: all that a moment method reads from X."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.kernels.centres import column_moments, shift_sums
from sdrscale.kernels.compilation import read_only
from sdrscale.kernels.slice_sums import add_within_slices, center_columns, center_rows

_TILE_VALUES = 2**18
_MIN_TILE_ROWS = 2**11
_NO_CODES, _NO_SLICES = np.empty(0, dtype=np.intp), np.empty((0, 0))


class Terms(NamedTuple):
    """Functions b_k(y) on the n rows of a block: the columns of `values`, then the slices.

    values is (n, m), and codes is (n,) in [0, n_slices). Each slice gives its indicator or, if
    `within` (n, l) is given, the indicator times each of those columns. With second_order, x xᵀ
    is summed too: against `values` where there are any, and otherwise against the indicators,
    which rules out `within`.
    """

    values: Array | None = None
    codes: Array | None = None
    n_slices: int = 0
    within: Array | None = None
    second_order: bool = False


class Sums(NamedTuple):
    """Weighted sums of b_k, b_k v and b_k v vᵀ, where v = x - origin and b_0 = 1.

    The origin is a typical row, so a large offset cancels before anything is multiplied and a
    constant column sums to exactly zero.
    """

    origin: Array  # (p,)
    totals: Array  # (1 + K,)
    first: Array  # (1 + K, p)
    second: Array  # (1 + K2, p, p), for the leading K2 functions
    gram: Array  # (m, m): products of the functions that are given as values

    @classmethod
    def of(cls, block: Block, terms: Terms = Terms()) -> Sums:  # noqa: B008
        # A NaN or an overflow is found in the result, where it can be reported by name.
        with np.errstate(invalid="ignore", over="ignore"):
            return _sum_block(block, terms)

    def merge(self, other: Sums) -> Sums:
        if other.totals[0] > self.totals[0]:
            self, other = other, self  # the heavier origin is the more typical
        if other.totals[0] == 0:
            return self
        with np.errstate(invalid="ignore", over="ignore"):
            other = other.about(other.origin - self.origin)
            return Sums(
                self.origin,
                self.totals + other.totals,
                self.first + other.first,
                self.second + other.second,
                self.gram + other.gram,
            )

    def about(self, shift: Array) -> Sums:
        """The sums of v + shift."""
        moved = self.origin.copy(), self.totals.copy(), self.first.copy(), self.second.copy()
        shift_sums(shift, *moved)
        return Sums(*moved, self.gram)

    def mean_and_variance(self) -> tuple[Array, Array]:
        """Of each column. They may be NaN or infinite, and then give no warning."""
        found = np.empty((2, len(self.origin)))
        column_moments(self.origin, self.totals.item(0), self.first, self.second, found)
        return found[0], found[1]

    def centred(self) -> Sums:
        """The sums about the mean, which becomes the origin."""
        return self.about(self.first[0] / -(self.totals.item(0) or 1))


def _typical_row(X: Array) -> Array:
    """Column medians of a few spread rows: values that occur, and that no outlier moves."""
    few = X[:: len(X) // 9 + 1].astype(float, order="C")
    few.sort(axis=0)
    return few[len(few) // 2] if len(few) else np.zeros(X.shape[1])


class _Centring:
    """Gives √w u, for u = (x - origin, 1, values), a cache-sized tile at a time in one buffer."""

    def __init__(self, X: Array, values: Array | None) -> None:
        n, p = X.shape
        self.origin, self._X = _typical_row(X), read_only(X)
        self._values = np.empty((n, 0)) if values is None else np.array(values, float, order="C")
        self.n_plain = 1 + self._values.shape[1]
        # BLAS is up to twice as fast on a multiple of four columns, so u is padded. The padding
        # may hold anything, since its products are dropped.
        self.width = (p + self.n_plain + 3) // 4 * 4
        length = max(_TILE_VALUES // self.width, _MIN_TILE_ROWS)
        self.tiles = [slice(start, start + length) for start in range(0, n, length)]
        self._buffer = np.zeros(min(n, length) * self.width)
        self.by_columns = n >= _MIN_TILE_ROWS and abs(X.strides[0]) < abs(X.strides[1])

    def __call__(
        self, tile: slice, weight: Array, codes: Array, n_runs: int, by_slice: Array
    ) -> tuple[Array, Array]:
        """The rows sorted into n_runs by their codes, and the end of each run.

        With no runs they keep their order. Their sums by code are added to any `by_slice`.
        """
        X, ends = self._X[tile], np.zeros(n_runs, dtype=np.intp)
        arguments = X, self.origin, self._values[tile], read_only(weight), codes, ends
        buffer = self._buffer[: len(X) * self.width]
        if self.by_columns and n_runs:
            center_columns(*arguments, columns := buffer.reshape(self.width, -1), by_slice)
            return columns.T, ends
        center_rows(*arguments, rows := buffer.reshape(-1, self.width), by_slice)
        return rows, ends


def _sum_block(block: Block, terms: Terms) -> Sums:
    """The products of u = (v, 1, values) hold all the sums but those against slices."""
    values, codes, n_slices, within, second_order = terms
    weight, p, centre = block.weights, block.X.shape[1], _Centring(block.X, values)
    n_plain = centre.n_plain
    squares_by_slice = second_order and values is None
    n_second = (n_slices if squares_by_slice else n_plain - 1) if second_order else 0
    n_sliced = n_slices * (1 if within is None else within.shape[1])
    squares = np.zeros((1 + n_second, centre.width, centre.width))
    table = np.zeros((n_plain + n_sliced, centre.width))  # each function against u

    summed = _NO_SLICES if squares_by_slice or within is not None else table[n_plain:]
    assert within is None or not squares_by_slice, "sorted rows would not match `within`"
    is_sorted = squares_by_slice or (centre.by_columns and within is None)
    n_runs = max(n_slices, 1) if is_sorted else 0
    for tile in centre.tiles:
        own = _NO_CODES if codes is None else codes[tile]
        rows, ends = centre(tile, weight[tile], own, n_runs, summed)
        if within is not None:
            sliced = table[n_plain:].reshape(n_slices, -1, centre.width)
            add_within_slices(rows, own, within[tile] * rows[:, p, None], sliced)
        if squares_by_slice:
            _add_squares_by_run(rows, ends, squares[1:])
            continue
        square = rows.T.dot(rows)
        squares[0] += square
        for term in range(n_second):
            # Raised to be positive, the values have roots, which halves the work for BLAS.
            column = values[tile, term]  # type: ignore[index]
            low = min(column.item(column.argmin()), 0)
            rows, _ = centre(tile, weight[tile] * (column - low), _NO_CODES, 1, _NO_SLICES)
            squares[1 + term] += rows.T.dot(rows) + low * square
    if squares_by_slice:
        np.add.reduce(squares[1:], out=squares[0])
        table[1:] = squares[1:, p]
    table[:n_plain] = squares[0, p : p + n_plain]
    gram = table[1:n_plain, p + 1 : p + n_plain].copy()
    return Sums(centre.origin, table[:, p], table[:, :p], squares[:, :p, :p], gram)


def _add_squares_by_run(rows: Array, ends: Array, squares: Array) -> None:
    start = 0
    for square, end in zip(squares, ends.tolist(), strict=True):
        if end > start:
            run, start = rows[start:end], end
            square += run.T @ run

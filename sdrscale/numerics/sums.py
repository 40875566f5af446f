"""Sums of x and x xᵀ against functions of the response: all that a moment method reads from X."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.kernels.compilation import read_only
from sdrscale.kernels.slice_sums import add_within_slices, center_by_slice, center_columns_by_slice

_TILE_VALUES = 2**19
_MIN_TILE_ROWS = 2**11
_IN_ROW_ORDER = np.empty(0, dtype=np.intp)


class Terms(NamedTuple):
    """Functions b_k(y) on the n rows of a block: the columns of `values`, then the slices.

    values is (n, m), and codes is (n,) in [0, n_slices). Each slice gives its indicator or, if
    `within` (n, l) is given, the indicator times each of those columns. With second_order, x xᵀ
    is summed too: against `values` where there are any, and otherwise against the indicators.
    """

    values: Array | None = None
    codes: Array | None = None
    n_slices: int = 0
    within: Array | None = None
    second_order: bool = False


@dataclass(frozen=True, eq=False)
class Sums:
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
        moved = self.totals[:, None] * shift
        count = len(self.second)
        cross = (self.first[:count] + moved[:count] / 2)[:, :, None] * shift
        second = self.second + cross + cross.swapaxes(1, 2)
        return Sums(self.origin - shift, self.totals, self.first + moved, second, self.gram)

    def centred(self) -> Sums:
        """The sums about the mean, which becomes the origin."""
        with np.errstate(invalid="ignore", over="ignore"):
            return self.about(self.first[0] / -self.totals[0])


def _typical_row(X: Array) -> Array:
    """Column medians of a few spread rows: values that occur, and that no outlier moves."""
    few = X[:: len(X) // 9 + 1].astype(float)
    few.sort(axis=0)
    return few[len(few) // 2] if len(few) else np.zeros(X.shape[1])


class _Centring:
    """Centres the rows of a block a cache-sized tile at a time, in one buffer."""

    def __init__(self, X: Array) -> None:
        n, p = X.shape
        self.X, self.origin = X, _typical_row(X)
        length = max(_TILE_VALUES // max(p, 1), _MIN_TILE_ROWS)
        self.tiles = [slice(start, start + length) for start in range(0, n, length)]
        self._buffer = np.empty(min(n, length) * (p + 1))

    def __call__(
        self, rows: slice, weight: Array, codes: Array, first: Array, in_order: bool
    ) -> Array:
        """sqrt(w) (x - origin), which is also summed into `first`, by slice.

        Unless they are wanted in order, the rows come sorted by slice.
        """
        X, cursor = self.X[rows], _IN_ROW_ORDER
        n, p = X.shape
        if not in_order or len(first) == 1:
            counts = np.bincount(codes, minlength=len(first)) if len(first) > 1 else np.array([n])
            cursor = counts.cumsum() - counts
        arguments = read_only(X), self.origin, read_only(weight), codes, cursor
        if len(cursor) and abs(X.strides[0]) < abs(X.strides[1]) and n >= _MIN_TILE_ROWS:
            columns = self._buffer[: n * (p + 1)].reshape(p + 1, n)
            center_columns_by_slice(*arguments, columns, first)
            return columns[:p].T
        centred = self._buffer[: n * p].reshape(n, p)
        center_by_slice(*arguments, centred, first)
        return centred


def _sum_block(block: Block, terms: Terms) -> Sums:
    weight, (n, p), centre = block.weights, block.X.shape, _Centring(block.X)
    values, within = terms.values, terms.within
    codes = np.zeros(n, dtype=np.intp) if terms.codes is None else terms.codes
    n_slices, n_values = max(terms.n_slices, 1), 0 if values is None else values.shape[1]
    n_second = terms.second_order * (n_values or n_slices)

    slice_first, value_first = np.zeros((n_slices, p)), np.zeros((n_values, p))
    within_first = None if within is None else np.zeros((n_slices, within.shape[1], p))
    second = np.zeros((1 + n_second, p, p))
    in_order = values is not None or within is not None
    for rows in centre.tiles:
        centred = centre(rows, weight[rows], codes[rows], slice_first, in_order)
        if n_second and values is None:
            _add_squares_by_slice(centred, codes[rows], second[1:])
            continue
        square = centred.T @ centred
        second[0] += square
        if within is not None:
            centred = np.ascontiguousarray(centred)
            add_within_slices(centred, codes[rows], _rooted(within, block, rows), within_first)
        if values is not None:
            value_first += _rooted(values, block, rows).T @ centred
            for term in range(n_second):
                # Raised to be positive, the values have roots, which halves the work for BLAS.
                low = min(values[rows, term].min(), 0)
                raised = weight[rows] * (values[rows, term] - low)
                centred = centre(rows, raised, 0 * codes[rows], np.zeros((1, p)), in_order)
                second[1 + term] += centred.T @ centred + low * square
    if n_second and values is None:
        second[0] = second[1:].sum(axis=0)

    totals: list[Array] = [weight.sum(keepdims=True)]
    first = [slice_first.sum(axis=0, keepdims=True), value_first]
    gram = np.empty((0, 0))
    if values is not None:
        totals.append(weight @ values)
        gram = (values.T * weight) @ values
    if within is not None and within_first is not None:
        by_column = [np.bincount(codes, weight * column, n_slices) for column in within.T]
        totals.append(np.column_stack(by_column).ravel())
        first.append(within_first.reshape(-1, p))
    elif terms.codes is not None:
        totals.append(np.bincount(codes, block.weight, n_slices))
        first.append(slice_first)
    return Sums(centre.origin, np.concatenate(totals), np.concatenate(first), second, gram)


def _add_squares_by_slice(centred: Array, codes: Array, squares: Array) -> None:
    start = 0
    for square, count in zip(squares, np.bincount(codes).tolist(), strict=False):
        if count:
            bucket, start = centred[start : start + count], start + count
            square += bucket.T @ bucket


def _rooted(values: Array, block: Block, rows: slice) -> Array:
    """Rows of values times the root of their weight, whose other root is in the centred rows."""
    if block.weight is None:
        return values[rows]
    return values[rows] * np.sqrt(block.weight[rows])[:, None]

"""The local-linear fit: weighted least squares in a Gaussian window around each of m anchors.

Variables lie along the first axis and rows along the second, so that products of variables are
contiguous and every local sum is one matrix product.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.cells import add_by_cell, cover
from sdrscale.kernels.exponentials import exponentiate

_TILE_VALUES = 2**17
_MIN_TILE_ROWS = 256
_SAME_ROW = 1e-12
#: Adaptive windows shrink each slope as if by this many rows of a flat response.
_SLOPE_RIDGE = 0.1
_TINY_RIDGE = 1e-9
#: From here on it pays to sum only one of each two equal products.
_SYMMETRIC_TERMS = 10


class Table(NamedTuple):
    """x (p, n) and y (q, n) in C order, with weights (n,) whose typical size is 1."""

    x: Array
    y: Array
    weight: Array

    @classmethod
    def of(
        cls, X: Array, responses: Array, weight: Array | None = None, merge: bool = True
    ) -> Table:
        """From rows X (n, p) and responses (n,) or (n, q).

        With `merge`, rows of equal X become one, with their mean response, since a row left out
        must take its copies with it. Weights are scaled to sum to the effective number of rows.
        """
        weight = np.ones(len(X)) if weight is None else np.asarray(weight, dtype=float)
        x, y = (_as_columns(part.reshape(len(X), -1)[weight > 0]) for part in (X, responses))
        weight = weight[weight > 0]
        keys = np.sin(np.arange(1, len(x) + 1)) @ x
        order = keys.argsort()
        is_new = np.diff(keys[order], prepend=-np.inf) > _SAME_ROW
        if merge and not is_new.all():
            cells = np.empty(len(keys), dtype=np.intp)
            cells[order] = is_new.cumsum() - 1
            x, y = (_cell_means(part, weight, cells) for part in (x, y))
            weight = np.bincount(cells, weight)
        return cls(x, y, effective_weights(weight))

    @property
    def size(self) -> float:
        return float(self.weight.sum())

    def along(self, basis: Array) -> Table:
        """The same rows with x replaced by its scores on the columns of basis."""
        return Table(basis.T @ self.x, self.y, self.weight)

    def mixed(self, mixing: Array) -> Table:
        """The same rows with y replaced by the combinations in the columns of mixing."""
        return Table(self.x, mixing.T @ self.y, self.weight)

    def tiles(self, n_anchors: int) -> Iterator[Table]:
        """Runs of rows whose windows stay in the cache."""
        length = max(_TILE_VALUES // n_anchors, _MIN_TILE_ROWS)
        for start in range(0, max(len(self.weight), 1), length):
            yield Table(*(np.ascontiguousarray(v[..., start : start + length]) for v in self))


class Windows(NamedTuple):
    """Gaussian windows, each standing for the rows of one cell.

    Adaptive windows widen away from the origin, where rows are scarce, and their slopes have a
    small ridge. The others are the textbook's: all of one width.
    """

    anchors: Array  # (p, m): the mean of each cell
    masses: Array  # (m,): the weight of each cell
    bandwidth: float
    adaptive: bool = True

    @classmethod
    def covering(
        cls,
        table: Table,
        points: Array,
        bandwidth: float,
        most: int,
        spacing: float = 1.0,
        adaptive: bool = True,
    ) -> Windows:
        """At most `most` cells of the points (d, n), of radius `spacing` bandwidths if possible.

        The cells do not depend on the order of the rows or on a rotation of the points.
        """
        cells, spans = np.zeros(points.shape[1], dtype=np.intp), _flare(points)
        reach = (spacing * bandwidth) ** 2
        radius = np.sqrt(cover(points, spans, int(spans.argmin()), most, reach, cells))
        anchors = _cell_means(table.x, table.weight, cells)
        # Windows much narrower than their cells would leave rows between them unused.
        bandwidth = max(bandwidth, radius / 2) if adaptive else bandwidth
        return cls(anchors, np.bincount(cells, table.weight), float(bandwidth), adaptive)

    @classmethod
    def scattered(cls, table: Table, bandwidth: float, most: int, adaptive: bool = True) -> Windows:
        """Around at most `most` rows, for many dimensions, where cells would be too unequal.

        The rows are evenly spaced in their distance from the origin, whatever their order.
        """
        if len(table.weight) <= most:
            return cls(table.x, table.weight, bandwidth, adaptive)
        order = _squares(table.x).argsort()
        marks = (np.arange(most) + np.sqrt(0.2)) * (table.size / most)  # never on a boundary
        rows, counts = np.unique(
            table.weight[order].cumsum().searchsorted(marks), return_counts=True
        )
        return cls(table.x[:, order[rows]], counts * (table.size / most), bandwidth, adaptive)

    def along(self, basis: Array) -> Windows:
        return Windows(basis.T @ self.anchors, self.masses, self.bandwidth, self.adaptive)

    @property
    def variances(self) -> Array:
        flare = _flare(self.anchors) if self.adaptive else np.ones(len(self.masses))
        return self.bandwidth**2 * flare

    @property
    def ridges(self) -> Array:
        return (_SLOPE_RIDGE if self.adaptive else _TINY_RIDGE) * self.variances

    def at(self, points: Array, relative: bool = False) -> Array:
        """(m, n): each window's height at each point, or that over the greatest at the point.

        No height is zero, so a window that holds no row still has a fit.
        """
        ones, squares = np.ones((1, len(self.masses))), _squares(self.anchors)[None]
        rates = np.concatenate([squares, -2 * self.anchors, ones]) / (-2 * self.variances)
        heights = rates.T @ np.concatenate([design(points), _squares(points)[None]])
        if relative:
            heights -= heights.max(axis=0)
        exponentiate(heights.reshape(-1))
        return heights


class Planes(NamedTuple):
    """The fit in each window: y = coefficients[j].T @ (1, u)."""

    coefficients: Array  # (m, 1 + d, q)
    shares: Array  # (m,): a cell's weight over its window's, which normalises the window
    inverses: Array  # (m, 1 + d, 1 + d): of the normal equations

    @classmethod
    def solve(cls, sums: Array, windows: Windows) -> Planes:
        """From the `local_sums` of (1, u) against (1, u, y)."""
        size = sums.shape[1]
        gram = sums[:, :, :size] + windows.ridges[:, None, None] * np.diag(np.arange(size) > 0)
        inverses = np.linalg.inv(gram)
        return cls(inverses @ sums[:, :, size:], windows.masses / sums[:, 0, 0], inverses)

    @classmethod
    def fit(cls, table: Table, heights: Array, windows: Windows) -> Planes:
        return cls.solve(plane_sums(table, heights), windows)

    @property
    def slopes(self) -> Array:
        return self.coefficients[:, 1:]

    def blend(self, points: Array, heights: Array) -> Array:
        return blend(self.coefficients, self.shares, points, heights)

    def left_out_residuals(self, table: Table, heights: Array) -> Array:
        """(q, n): the residuals of `blend`, each divided by one minus its row's leverage."""
        terms = design(table.x)
        forms = (self.inverses.reshape(len(heights), -1).T * self.shares) @ (heights * heights)
        leverage = np.einsum("kn,kn->n", forms, products(terms, terms))
        leverage *= table.weight / (self.shares @ heights)
        return (table.y - self.blend(table.x, heights)) / np.maximum(1 - leverage, 1e-6)


def effective_weights(weight: Array) -> Array:
    """Scaled to sum to the effective number of rows, so that their own scale adds no evidence."""
    weight = weight / weight.max()
    return weight * (weight.sum() / (weight @ weight))


def blend(coefficients: Array, shares: Array, points: Array, heights: Array) -> Array:
    """(q, n): the planes at each point, averaged with their windows' normalised heights.

    A plane lies above a convex curve at its anchor and below it further out, so the average has
    less bias than any one plane.
    """
    m, size, q = coefficients.shape
    mixed = (coefficients.reshape(m, -1).T * shares) @ heights
    values = np.einsum("aqn,an->qn", mixed.reshape(size, q, -1), design(points))
    return values / (shares @ heights)


def design(points: Array) -> Array:
    return np.concatenate([np.ones((1, points.shape[1])), points])


def products(left: Array, right: Array) -> Array:
    """(a b, n): each variable of left (a, n) times each of right (b, n)."""
    return (left[:, None] * right).reshape(len(left) * len(right), left.shape[1])


def local_sums(heights: Array, weight: Array, left: Array, right: Array) -> Array:
    """(m, a, b): Σ_i heights[j, i] weight[i] left[:, i] right[:, i]ᵀ for each window j."""
    shape, left = (len(heights), len(left), len(right)), left * weight
    length = max(_TILE_VALUES // (shape[1] * min(shape[0], shape[2])), _MIN_TILE_ROWS)

    def of_run(run: slice) -> Array:
        if len(right) > len(heights):  # the smaller of the two possible intermediate arrays
            return products(heights[:, run], left[:, run]) @ right[:, run].T
        return heights[:, run] @ products(left[:, run], right[:, run]).T

    sums = of_run(slice(length))
    for start in range(length, len(weight), length):
        sums += of_run(slice(start, start + length))
    return sums.reshape(shape)


def plane_sums(table: Table, heights: Array) -> Array:
    """What `Planes.solve` needs: the `local_sums` of (1, x) against (1, x, y). They add."""
    terms = design(table.x)
    right, size = np.concatenate([terms, table.y]), len(terms)
    if size < _SYMMETRIC_TERMS:
        return local_sums(heights, table.weight, terms, right)
    places, starts = _upper_places(size, len(right))
    length = max(_TILE_VALUES // starts[-1], _MIN_TILE_ROWS)
    sums, left = np.zeros((len(heights), starts[-1])), terms * table.weight
    buffer = np.empty((starts[-1], min(length, len(table.weight))))
    for start in range(0, len(table.weight), length):
        run = slice(start, start + length)
        upper = buffer[:, : len(table.weight[run])]
        for term in range(size):
            np.multiply(
                right[term:, run], left[term, run], out=upper[starts[term] : starts[term + 1]]
            )
        sums += heights[:, run] @ upper.T
    return sums.take(places, axis=1)


@cache
def _upper_places(size: int, width: int) -> tuple[Array, list[int]]:
    """Where each entry of a matrix that starts symmetric is in its upper part, and each row."""
    rows, columns = np.triu_indices(size, m=width)
    places = np.zeros((size, width), dtype=np.intp)
    places[rows, columns] = np.arange(len(rows))
    places[:, :size] = np.maximum(places[:, :size], places[:, :size].T)
    return places, [*places.diagonal().tolist(), len(rows)]


def reference_bandwidth(size: float, d: int) -> float:
    """The usual rate for d scores of unit variance."""
    return float(size ** (-1 / (d + 4)))


def _squares(points: Array) -> Array:
    return np.einsum("dn,dn->n", points, points)


def _flare(points: Array) -> Array:
    return 1 + _squares(points) / (len(points) + 2)


def _as_columns(rows: Array) -> Array:
    return np.array(rows.T, dtype=float, order="C")


def _cell_means(values: Array, weight: Array, cells: Array) -> Array:
    masses = np.bincount(cells, weight)
    totals = np.zeros((len(values), len(masses)))
    add_by_cell(values, weight, cells, totals)
    return totals / masses

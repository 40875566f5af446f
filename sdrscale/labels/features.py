"""What the columns of X are called, and how they are laid out."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sdrscale.arrays import Array
from sdrscale.labels import kinds
from sdrscale.labels.cells import Cells
from sdrscale.labels.coding import GAP, VALUE, Coding, numbers_from_labels
from sdrscale.labels.wording import counted, listed

#: xarray coordinates, each as (dims, values, attrs).
Coords = dict[str, tuple[tuple[str, ...], Array, dict[str, Any]]]

_LEVEL_NAMES = {VALUE: "", GAP: "(missing)"}


class Axis(NamedTuple):
    """One dimension of the features. Without labels, its entries are matched by position."""

    dim: str
    size: int
    labels: pd.Index | None = None

    def find(self, labels: pd.Index | None) -> Array | None:
        """Where this axis's entries are among those labels; None if they are in place."""
        if self.labels is None or labels is None or labels.equals(self.labels):
            return None
        require_unique(labels, self.dim)
        positions = locate(self.labels, labels)
        if (positions < 0).any():
            absent = listed(map(repr, self.labels[positions < 0].tolist()))
            raise ValueError(
                f"X lacks the {self.dim} labels {absent}, which the fit has. "
                "Pass data with the fitted labels."
            )
        return positions


@dataclass(frozen=True, eq=False)
class Features:
    """The columns of a table, or the cells of a grid in C order.

    Those of a fit are its terms, which differ from the user's columns if there is a `coding`.
    """

    axes: tuple[Axis, ...]
    #: For xarray input, the dimensions that counted rows; its all-NaN cells are masked.
    sample_dims: tuple[str, ...] = ()
    coords: Coords = field(default_factory=dict)
    coding: Coding | None = None
    #: The user's columns, where there is a coding.
    source: Features | None = None

    @classmethod
    def of_table(cls, size: int, labels: pd.Index | None = None) -> Features:
        if labels is None:
            return _unlabelled(size)
        require_unique(labels, "column")
        return cls((Axis("feature", size, labels),))

    def coded(self, coding: Coding) -> Features:
        """The terms of these columns, labelled as "colour=red" and by column and level."""
        (axis,) = self.axes
        names = list(range(axis.size)) if axis.labels is None else axis.labels.tolist()
        columns, levels = [], []
        labels: dict[Any, None] = {}
        for owner, role in zip(coding.owners.tolist(), coding.roles.tolist(), strict=True):
            level = _LEVEL_NAMES[role] if role < 0 else str(coding.levels[owner][role])
            name = f"x{owner}" if axis.labels is None else names[owner]
            label = name if role == VALUE else f"{name}={level}"
            while label in labels:
                label = f"{label}'"
            columns.append(names[owner])
            levels.append(level)
            labels[label] = None
        coords: dict[str, Any] = {
            name: ((axis.dim,), np.fromiter(cells, object), {})
            for name, cells in (("column", columns), ("level", levels))
        }
        terms = Axis(axis.dim, len(labels), pd.Index(list(labels), tupleize_cols=False))
        return Features((terms,), self.sample_dims, coords, coding, self)

    @property
    def columns(self) -> Features:
        """What the user passes as X."""
        return self.source or self

    @property
    def owners(self) -> Array:
        """The column that each feature comes from."""
        return np.arange(self.size) if self.coding is None else self.coding.owners

    def terms(self, X: Any) -> Any:
        """These features, dense or sparse, from what `read_cells` gave."""
        if self.coding is not None:
            as_sparse = self.coding.is_sparse or kinds.is_sparse(X)
            return self.coding.expand(X, self.columns.name, as_sparse)
        return numbers_from_labels(X.values, X.labels, self.name) if isinstance(X, Cells) else X

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(axis.dim for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @cached_property
    def size(self) -> int:
        return math.prod([axis.size for axis in self.axes])

    @property
    def text_names(self) -> Array | None:
        """The column names if all are text: scikit-learn's `feature_names_in_`."""
        labels = self.axes[0].labels
        if len(self.axes) > 1 or labels is None:
            return None
        names = labels.to_numpy(dtype=object)
        return names if all(isinstance(name, str) for name in names) else None

    def as_columns(self, labels: pd.Index) -> Axis:
        """The features as one axis, in the terms of a table that has those column labels."""
        if len(self.axes) == 1:
            return self.axes[0]
        if set(labels.names) != set(self.dims):
            return Axis("feature", self.size)
        levels = [range(axis.size) if axis.labels is None else axis.labels for axis in self.axes]
        cells = pd.MultiIndex.from_product(levels, names=self.dims)
        return Axis("cell", self.size, cells.reorder_levels(labels.names))

    def name(self, column: int) -> str:
        """A column as the user knows it, for a message."""
        labels = [
            int(place) if axis.labels is None else axis.labels[place : place + 1].tolist()[0]
            for axis, place in zip(self.axes, np.unravel_index(column, self.shape), strict=True)
        ]
        if len(labels) == 1:
            return repr(labels[0])
        return f"({', '.join(f'{d}={label}' for d, label in zip(self.dims, labels, strict=True))})"

    def names(self, columns: Iterable[int]) -> str:
        columns = list(columns)
        return listed(map(self.name, columns), len(columns))

    def worst(self, columns: Array, counts: Array) -> str:
        """The columns whose count is not zero, the highest first; empty if there are none."""
        if self.source is not None:
            counts = np.bincount(self.owners[columns], counts, self.source.size).astype(int)
            return self.source.worst(np.arange(len(counts)), counts)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        noun = "column" if len(self.axes) == 1 else "cell"
        named = (f"{noun} {self.name(columns[i])} ({counted(counts[i], 'value')})" for i in order)
        return listed(named, len(order))


@lru_cache
def _unlabelled(size: int) -> Features:
    return Features((Axis("feature", size),))


def places_among(own: Features, other: Features) -> Array:
    """Where each of one fit's features is among those of another."""
    places, axes = np.arange(other.size).reshape(other.shape), list(other.axes)
    if len(axes) > 1 and set(own.dims) == set(other.dims):
        order = [other.dims.index(dim) for dim in own.dims]
        places, axes = places.transpose(order), [axes[k] for k in order]
    if places.shape != own.shape or (len(axes) > 1 and set(own.dims) != set(other.dims)):
        raise ValueError(
            f"The fits have different features: {dict(zip(own.dims, own.shape, strict=True))} "
            f"and {dict(zip(other.dims, other.shape, strict=True))}. Fit both on the same columns."
        )
    for k, (axis, theirs) in enumerate(zip(own.axes, axes, strict=True)):
        if (found := axis.find(theirs.labels)) is not None:
            places = places.take(found, axis=k)
    for dim, positions in rearrangement(
        own.coords, other.coords, [a.dim for a in own.axes if a.labels is None]
    ).items():
        places = places.take(positions, axis=own.dims.index(dim))
    return places.ravel()


def index_along(array: Any, dim: Any) -> pd.Index | None:
    """The index of an xarray object along one dimension, under any name."""
    names = [name for name in array.indexes if array[name].dims == (dim,)]
    return array.indexes[dim if dim in names else min(names, key=str)] if names else None


def rearrangement(wanted: Coords, found: Coords, dims: list[str]) -> dict[str, Array]:
    """The positions along dimensions without an index that make the found coordinates the wanted.

    Such coordinates, as on a curvilinear grid, count only if they hold the same values.
    """
    pairs = [
        (own, values, found[name][1].transpose([found[name][0].index(dim) for dim in own]))
        for name, (own, values, _) in wanted.items()
        if name in found and set(own) == set(found[name][0]) <= set(dims)
    ]
    moved = [
        (own, a, b) for own, a, b in pairs if not _same(a, b) and _same(_sorted(a), _sorted(b))
    ]
    orders = {
        own[0]: locate(pd.Index(a), pd.Index(b))
        for own, a, b in moved
        if len(own) == 1 and pd.Index(b).is_unique
    }
    sizes = {dim: size for own, a, _ in moved for dim, size in zip(own, a.shape, strict=True)}
    free = [dim for dim in sizes if dim not in orders]
    for steps in itertools.product((1, -1), repeat=len(free)):
        trial = orders | {
            d: np.arange(sizes[d])[::step] for d, step in zip(free, steps, strict=True)
        }
        if all(_same(a, b[np.ix_(*(trial[dim] for dim in own))]) for own, a, b in moved):
            return trial
    raise ValueError(
        f"The coordinates along {free} hold the expected values in another order, and have no "
        "index to match them by. Put them in the same order."
    )


def _same(first: Array, second: Array) -> bool:
    if first.dtype.kind == second.dtype.kind == "f":
        return np.array_equal(first.astype("f4"), second.astype("f4"), equal_nan=True)
    return np.array_equal(first, second)


def _sorted(values: Array) -> Array:
    return np.sort(values.astype(str) if values.dtype == object else values, axis=None)


def require_unique(labels: pd.Index, noun: str) -> None:
    if not labels.is_unique:
        repeated = listed(map(repr, labels[labels.duplicated()].unique().tolist()))
        raise ValueError(f"X has duplicate {noun} labels: {repeated}. Give each its own name.")


def locate(wanted: pd.Index, labels: pd.Index) -> Array:
    """The position of each wanted label among unique labels, or -1."""
    if wanted.dtype != labels.dtype and wanted.dtype.kind == labels.dtype.kind == "f":
        # One file stores a grid in single precision and the next in double.
        wanted, labels = wanted.astype(np.float32), labels.astype(np.float32)
    return labels.get_indexer(wanted)


def align(
    labels: pd.Index | None, rows: pd.Index | None, argument: str, owner: str = "X"
) -> Array | None:
    """The order that puts an argument's rows beside the owner's; None if they are in place."""
    if labels is None or rows is None or labels.equals(rows):
        return None
    require_same_length(len(labels), len(rows), argument, owner)
    by_position = f"To pair rows by position, pass {argument} as an array without labels."
    if not (labels.is_unique and rows.is_unique):
        raise ValueError(
            f"{owner} and {argument} have different indexes with duplicate row labels, so their "
            f"rows cannot be aligned. {by_position}"
        )
    order = locate(rows, labels)
    if (order < 0).any():
        absent = listed(rows[order < 0], int((order < 0).sum()))
        raise ValueError(
            f"{owner} and {argument} have different row labels: the index of {argument} lacks "
            f"{absent}. {by_position}"
        )
    return order


def require_same_length(length: int, n_rows: int, argument: str, owner: str = "X") -> None:
    if length != n_rows:
        raise ValueError(
            f"{owner} has {n_rows} rows but {argument} has {length}. Their lengths must be equal."
        )

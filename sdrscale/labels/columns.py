"""The arguments that come beside X, a value for each row: y, weights and groups."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.labels import kinds
from sdrscale.labels.cells import read_cells
from sdrscale.labels.features import align, index_along
from sdrscale.labels.numbers import (
    holds_numbers,
    is_object,
    is_real,
    on_host,
    require_real,
    to_floats,
)
from sdrscale.labels.text import decimal_as_text

MAX_CLASSES = 10_000
FIELDS = {"y": "y", "sample_weight": "weight", "groups": "groups", "clusters": "groups"}


class Column(NamedTuple):
    argument: str
    data: Any  # a Dask collection, or an array of floats
    has_labels: bool  # whether the values are class labels
    row_labels: pd.Index | None = None
    classes: Array | None = None  # set once the labels are encoded

    @property
    def may_be_numbers(self) -> bool:
        """Whether only a pass can tell if these labels are numbers that are stored as objects."""
        dtype = getattr(self.data, "dtype", None)
        dtypes = list(self.data.dtypes) if dtype is None else [dtype]
        return self.argument == "y" and is_object(dtypes[0])

    @property
    def reader(self) -> Column:
        """Without the values, to be sent to the tasks that convert chunks."""
        return Column(self.argument, None, self.has_labels, None, self.classes)

    def aligned(self, index: pd.Index | None, owner: str = "X") -> Column:
        """With its rows in the order of those labels."""
        order = align(self.row_labels, index, self.argument, owner)
        return self if order is None else self._replace(data=self.data[order], row_labels=index)

    def convert(self, chunk: Any) -> Array:
        """(n, q) for y and else (n,): float64, or objects for labels that are not yet encoded."""
        if self.has_labels and self.classes is None:
            values = _as_objects(chunk).reshape(-1, 1)
        else:
            values = to_floats(chunk, self.argument).astype(float, copy=False)
        return values if self.argument == "y" else values[:, 0]


def block_maker(columns: Iterable[Column]) -> Callable[..., Block]:
    """A function from one chunk of X, or None, and one of each column to a Block."""
    readers = [column.reader for column in columns]

    def make(X: Any, *chunks: Any) -> Block:
        first = chunks[0] if X is None else X
        fields: dict[str, Any] = {}
        for reader, chunk in zip(readers, chunks, strict=True):
            if len(chunk) != first.shape[0]:
                raise ValueError(
                    f"In one chunk, X has {first.shape[0]} rows but {reader.argument} has "
                    f"{len(chunk)}. Their lengths must be equal in each: take both from one frame."
                )
            values = reader.convert(chunk)
            if kinds.is_pandas(first) and kinds.is_pandas(chunk):
                order = align(chunk.index, first.index, reader.argument)
                values = values if order is None else values[order]
            fields[FIELDS[reader.argument]] = values
        return Block(np.empty((len(first), 0)) if X is None else read_cells(X), **fields)

    return make


def read_column(values: Any, argument: str, load: bool) -> Column:
    """Check the shape and type; unless the values are to stay lazy, convert them too."""
    if kinds.is_plain_floats(values) and values.ndim == 1 and FIELDS[argument] != "groups":
        return Column(argument, values, False)
    index = values.index if kinds.is_pandas(values) else None
    if kinds.is_xarray(values):
        values = values.to_dataarray().T if kinds.is_dataset(values) else values
        index, values = index_along(values, values.dims[0]) if values.dims else None, values.data
    if load and kinds.is_lazy(values):
        loaded = read_column(values.compute(), argument, load)
        return loaded if index is None else loaded._replace(row_labels=index)
    values = _with_dtype(values, argument)
    is_frame = hasattr(values, "columns") and values.ndim == 2
    dtypes = list(values.dtypes) if is_frame else [values.dtype]
    width = len(dtypes) if is_frame else math.prod(values.shape[1:])
    if values.ndim not in (1, 2) or width < 1 or (width > 1 and argument != "y"):
        raise ValueError(
            f"{argument} must have one value for each row of X, but its shape is {values.shape}."
        )
    has_labels = FIELDS[argument] == "groups" or (
        argument == "y" and _has_labels(values, dtypes, width)
    )
    if not has_labels:
        names = values.columns if is_frame else [None]
        require_real(argument, (c for c in zip(names, dtypes, strict=True) if not is_object(c[1])))
    column = Column(argument, values, has_labels, index)
    if kinds.is_lazy(values):
        return column
    if has_labels:
        codes, found = _factorize(values.iloc[:, 0] if is_frame else values)
        column = column._replace(classes=sorted_classes(found, argument))
        values = _renumber(codes, found, column.classes)
    return column._replace(data=column.convert(values))


def _with_dtype(values: Any, argument: str) -> Any:
    if kinds.is_sparse(values):
        raise TypeError(f"{argument} is sparse. Pass {argument}.toarray().")
    if kinds.is_pandas(values) or kinds.is_lazy(values):
        return values
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if kinds.is_arrow_array(values):
        return pd.Series(values.to_pandas())
    if nw.dependencies.is_into_series(values) or nw.dependencies.is_into_dataframe(values):
        return nw.from_native(values, allow_series=True).to_numpy()
    array = on_host(values)
    # NumPy would turn a NaN in a list of text into the text "nan".
    return (
        np.asarray(values, object)
        if isinstance(values, list | tuple) and array.dtype.kind == "U"
        else array
    )


def _has_labels(values: Any, dtypes: list[Any], width: int) -> bool:
    def is_label(dtype: Any) -> bool:
        if is_object(dtype) and kinds.is_lazy(values):
            return width == 1  # a pass will tell; text in several columns is refused when read
        if is_object(dtype):
            return not holds_numbers(np.asarray(values).ravel())
        return dtype.kind == "b" or (dtype.kind in "OSUT" and not is_real(dtype))

    if width == 1:
        return is_label(dtypes[0])
    if any(is_label(dtype) and not is_real(dtype) for dtype in dtypes):
        raise ValueError("A y with several columns must be numeric. Join the labels into one.")
    return False


def _as_objects(chunk: Any) -> Array:
    objects = np.asarray(chunk, dtype=object)
    return np.where(chunk.mask, np.nan, objects) if np.ma.is_masked(chunk) else objects


def _factorize(values: Any) -> tuple[Array, list[Any]]:
    """A code for each value, -1 where it is missing, and the labels that the codes stand for."""
    if isinstance(values, np.ndarray):
        plain = values.dtype.kind in "biuf" and not np.ma.is_masked(values)
        values = (np.asarray(values) if plain else _as_objects(values)).ravel()
    codes, found = pd.factorize(values)
    return codes, found.tolist()


def _renumber(codes: Array, found: list[Any], classes: Any) -> Array:
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    return np.array([*(numbers[label] for label in found), np.nan])[codes]


def labels_in(values: Array, argument: str) -> list[Any]:
    """The distinct labels of one block."""
    return sorted_classes(_factorize(values)[1], argument).tolist()


def encode(values: Array, classes: Array) -> Array:
    """Each label's position in classes as a float, and NaN for a missing one."""
    return _renumber(*_factorize(values), classes).reshape(values.shape)


def in_order(labels: Collection[Any]) -> list[Any]:
    try:
        return sorted(labels, key=lambda label: (isinstance(label, str), label))
    except TypeError:  # labels that have no order, such as the members of an Enum
        return sorted(labels, key=repr)


def sorted_classes(labels: Iterable[Any], argument: str) -> Array:
    distinct = set(labels)
    if len(distinct) > MAX_CLASSES:
        raise ValueError(
            f"{argument} has more than {MAX_CLASSES:,} distinct labels. If they are numbers, "
            "convert them to a numeric dtype; otherwise join rare classes."
        )
    if argument == "y" and (cell := decimal_as_text(distinct)) is not None:
        raise ValueError(
            f"y holds numbers, but as text such as {cell!r}, so each would be a class. Convert it "
            "with astype(float)."
        )
    classes = pd.Index(in_order(distinct), tupleize_cols=False)
    return classes.to_numpy(dtype=None if is_real(classes.dtype) else object)

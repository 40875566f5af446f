"""A chunk of X as it is read: floats, sparse rows, or a table's cells with labels among them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from sdrscale.arrays import Array
from sdrscale.labels import kinds
from sdrscale.labels.numbers import holds_numbers, is_object, to_floats

#: What pandas infers of objects that are neither numbers nor labels.
_NOT_LABELS = {"complex", "date", "datetime", "datetime64", "period", "time", "timedelta"}


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows of a table. A column of labels holds their codes, and an empty cell is NaN."""

    values: Array  # (n, p)
    #: For each column of labels, what its codes stand for in this chunk alone.
    labels: dict[int, list[Any]]
    #: The columns of labels whose type says that they are categories, whatever they look like.
    declared: frozenset[int]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, rows: Any) -> Cells:
        return replace(self, values=self.values[rows])


def read_cells(chunk: Any) -> Any:
    """Floats (n, p) if the chunk holds only numbers; else sparse rows of float64, or `Cells`."""
    if kinds.is_plain_floats(chunk):
        return to_floats(chunk)
    if kinds.is_sparse(chunk):
        rows = sparse.csr_array(
            chunk, dtype=float, copy=not getattr(chunk, "has_canonical_format", 0)
        )
        rows.sum_duplicates()
        return rows
    if kinds.is_pandas(chunk) and may_hold_labels(chunk):
        return _as_cells([_pandas_column(name, column) for name, column in chunk.items()])
    if isinstance(chunk, nw.DataFrame):
        return _as_cells([_other_column(column) for column in chunk.iter_columns()])
    return to_floats(chunk)


def may_hold_labels(X: Any) -> bool:
    """Whether the types of a frame's columns leave that open."""
    if type(X) is np.ndarray:
        return False
    if isinstance(X, nw.DataFrame):
        return any(map(is_label_type, X.schema.dtypes()))
    is_frame = kinds.is_pandas(X) or kinds.is_dask_frame(X)
    return is_frame and any(map(is_label_type, set(X.dtypes)))


def is_label_type(dtype: Any) -> bool:
    if isinstance(dtype, nw.dtypes.DType):
        return dtype in (nw.String, nw.Categorical, nw.Enum)
    if isinstance(dtype, pd.ArrowDtype):
        return str(dtype).startswith(("string", "large_string", "dictionary", "null"))
    return is_object(dtype) or isinstance(dtype, pd.CategoricalDtype | pd.StringDtype)


def values_of(X: Any) -> Any:
    """The dense or sparse matrix in whatever `read_cells` gave."""
    return X.values if isinstance(X, Cells) else X


def dense(X: Any) -> Array:
    return X.toarray() if kinds.is_sparse(X) else X


def count_flagged(X: Any, flag: Any, axis: int) -> Array:
    """For each column (axis 0) or row (axis 1), how many cells a test that spares zeros flags."""
    X = values_of(X)
    if kinds.is_sparse(X):
        return sparse.csr_array((flag(X.data).astype(np.intp), X.indices, X.indptr), X.shape).sum(
            axis
        )
    return flag(X).sum(axis=axis)


def is_not_finite(values: Array) -> Array:
    return ~np.isfinite(values)


#: Values or codes, the labels behind any codes, and whether the type declares categories.
_Column = tuple[Array, list[Any] | None, bool]


def _as_cells(columns: list[_Column]) -> Any:
    values = np.empty((len(columns), len(columns[0][0])))
    for target, (column, labels, _) in zip(values, columns, strict=True):
        target[:] = column
        if labels is not None and column.min(initial=0) < 0:
            target[column < 0] = np.nan
    labelled = {k: labels for k, (_, labels, _) in enumerate(columns) if labels is not None}
    declared = frozenset(k for k, column in enumerate(columns) if column[2])
    return Cells(values.T, labelled, declared) if labelled else values.T


def _pandas_column(name: Any, column: pd.Series) -> _Column:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.array.categories.tolist(), True
    if not is_label_type(column.dtype) or (is_object(column.dtype) and holds_numbers(column, True)):
        return to_floats(column)[:, 0], None, False
    found = pd.api.types.infer_dtype(column) if is_object(column.dtype) else "text"
    if found in _NOT_LABELS or (
        found == "mixed" and not all(map(pd.api.types.is_hashable, column))
    ):
        raise ValueError(
            f"Only numbers and labels are supported, but X has column {name!r} of dtype object, "
            f"which holds {column.dropna().iloc[0]!r}. Drop or convert it."
        )
    codes, labels = pd.factorize(column)
    return codes, labels.tolist(), str(column.dtype).startswith("dictionary")


def _other_column(column: Any) -> _Column:
    if not is_label_type(column.dtype):
        return column.cast(nw.Float64).to_numpy(), None, False
    text = column.cast(nw.String)
    labels = text.drop_nulls().unique().to_list()
    codes = text.replace_strict(labels, range(len(labels)), default=-1, return_dtype=nw.Int32)
    return codes.to_numpy(), labels, column.dtype != nw.String

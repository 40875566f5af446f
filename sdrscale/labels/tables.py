"""Predictors as the user holds them, seen as rows that can be read a run at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from sdrscale.labels import kinds
from sdrscale.labels.cells import is_label_type
from sdrscale.labels.features import Features
from sdrscale.labels.numbers import is_real, require_real

#: Puts values, (n,) or (n, k), in the user's kind of container, given a name for their second
#: dimension and its labels.
Wrap = Callable[[Any, str, Sequence[Any] | None], Any]


class Predictors(NamedTuple):
    data: Any  # rows first: a Dask collection, or anything that `read_rows` can slice
    features: Features
    row_labels: pd.Index | None = None  # where they are in memory
    wrap: Wrap = lambda values, dim, labels: values


def read_rows(data: Any, rows: slice) -> Any:
    if kinds.is_pandas(data):
        return data if rows == slice(0, len(data)) else data.iloc[rows]
    return (
        data[rows] if isinstance(data, nw.DataFrame) or kinds.is_sparse(data) else data[rows, ...]
    )


def read_table(X: Any, like: Features | None) -> Predictors:
    """Anything but xarray. With the features of a fit, named columns are taken by name."""
    if kinds.is_plain_floats(X) and X.ndim == 2:
        return Predictors(X, Features.of_table(X.shape[1]))
    if kinds.is_sparse(X) and X.ndim == 2:
        require_real("X", [(None, X.dtype)])
        return Predictors(X.tocsr(), Features.of_table(X.shape[1]))
    X = X.to_pandas(split_blocks=True) if kinds.is_arrow_table(X) else X
    if (kinds.is_pandas(X) or kinds.is_dask_frame(X)) and X.ndim == 2:
        return _read_frame(X, like)
    frame = nw.from_native(X, pass_through=True) if not kinds.is_lazy(X) else X
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X is a {type(X).__name__}. Pass X.collect(), or a Dask data frame.")
    if isinstance(frame, nw.DataFrame):
        return _read_frame(frame, like)
    # A memory map, a Zarr array or an HDF5 dataset stays where it is.
    if not all(hasattr(X, name) for name in ("shape", "dtype", "__getitem__")):
        X = np.asarray(X)
    shape = tuple(X.shape)
    if not kinds.is_foreign_array(X) and X.dtype != object:
        require_real("X", [(None, X.dtype)])
    elif kinds.is_foreign_array(X) and "complex" in str(X.dtype):
        require_real("X", [(None, np.dtype(complex))])
    if like is not None and shape[1:] == like.shape:
        return Predictors(X, like)
    if len(shape) != 2:
        raise ValueError(
            f"X must be 2-d, with a row for each sample, but it is {len(shape)}-d. Reshape your "
            "data: X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one sample. "
            "A gridded field can be passed as an xarray.DataArray."
        )
    if math.isnan(shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes() first.")
    return Predictors(X, Features.of_table(shape[1]))


def _read_frame(X: Any, like: Features | None) -> Predictors:
    """A pandas or Dask frame, or any other through narwhals."""
    is_other = isinstance(X, nw.DataFrame)
    labels = pd.Index(X.columns) if is_other else X.columns
    if like is not None and (positions := like.as_columns(labels).find(labels)) is not None:
        X = X[:, positions.tolist()] if is_other else X.iloc[:, positions]
        labels = labels[positions]
    features = Features.of_table(len(labels), labels)
    columns = zip(labels.tolist(), X.schema.dtypes() if is_other else X.dtypes, strict=True)
    require_real("X", (c for c in columns if not (is_real(c[1]) or is_label_type(c[1]))))
    if is_other:
        return Predictors(X, features, None, lambda values, _, names: _as_other(values, X, names))
    if kinds.is_dask_frame(X):
        return Predictors(X, features)
    return Predictors(X, features, X.index, lambda values, _, names: as_pandas(values, X, names))


def as_pandas(values: Any, like: pd.DataFrame, names: Sequence[Any] | None) -> Any:
    if names is None:
        return pd.Series(values, index=like.index, copy=False)
    return pd.DataFrame(values, index=like.index, columns=names, copy=False)


def _as_other(values: Any, like: nw.DataFrame[Any], names: Sequence[Any] | None) -> Any:
    assert names is not None
    return nw.from_numpy(
        values, [str(name) for name in names], backend=like.implementation
    ).to_native()

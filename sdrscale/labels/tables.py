"""Predictors as the user holds them, seen as rows that can be read a run at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sdrscale.labels import kinds
from sdrscale.labels.features import Features
from sdrscale.labels.numbers import holds_numbers, is_object, require_real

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
    return data[rows] if kinds.is_polars(data) else data[rows, ...]


def read_table(X: Any, like: Features | None) -> Predictors:
    """Anything but xarray. With the features of a fit, named columns are taken by name."""
    if kinds.is_plain_floats(X) and X.ndim == 2:
        return Predictors(X, Features.of_table(X.shape[1]))
    if kinds.is_sparse(X):
        raise TypeError("X is sparse, but centring makes it dense. Pass X.toarray().")
    if kinds.is_polars_query(X):
        raise TypeError("X is a polars LazyFrame. Pass X.collect(), or a Dask data frame.")
    if hasattr(X, "columns"):
        X = X.to_pandas(split_blocks=True) if kinds.is_arrow_table(X) else X
        if kinds.is_pandas(X) or kinds.is_polars(X) or kinds.is_dask_frame(X):
            return _read_frame(X, like)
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
    polars = kinds.is_polars(X)
    labels = pd.Index(X.columns) if polars else X.columns
    if like is not None and (positions := like.as_columns(labels).find(labels)) is not None:
        X, labels = X[:, positions.tolist()] if polars else X.iloc[:, positions], labels[positions]
    features = Features.of_table(len(labels), labels)
    columns = list(zip(labels.tolist(), X.dtypes, strict=True))
    if kinds.is_pandas(X):
        columns = [
            (label, dtype)
            for place, (label, dtype) in enumerate(columns)
            if not is_object(dtype) or not holds_numbers(X.iloc[:, place])
        ]
    require_real("X", columns)
    if polars:
        return Predictors(X, features, None, _as_polars)
    if kinds.is_dask_frame(X):
        return Predictors(X, features)
    return Predictors(X, features, X.index, lambda values, _, names: as_pandas(values, X, names))


def as_pandas(values: Any, like: pd.DataFrame, names: Sequence[Any] | None) -> Any:
    if names is None:
        return pd.Series(values, index=like.index, copy=False)
    return pd.DataFrame(values, index=like.index, columns=names, copy=False)


def _as_polars(values: Any, dim: str, names: Sequence[Any] | None) -> Any:
    import polars as pl

    if names is None:
        return pl.Series(values.tolist() if values.dtype == object else values)
    return pl.from_numpy(values, schema=[str(name) for name in names], orient="row")

"""xarray input: the sample dimensions become rows, and all the others features."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sdrscale.labels import kinds
from sdrscale.labels.features import (
    Axis,
    Coords,
    Features,
    align,
    index_along,
    rearrangement,
    require_same_length,
    require_unique,
)
from sdrscale.labels.numbers import is_real, require_real
from sdrscale.labels.tables import Predictors
from sdrscale.labels.wording import listed

_VALUES_PER_READ = 2**21


def find_sample_dims(X: Any, y: Any, sample_dim: Any) -> tuple[str, ...]:
    """Those given, else those of y, else the one dimension that is as long as y."""
    if sample_dim is not None:
        dims = (sample_dim,) if isinstance(sample_dim, str) else tuple(sample_dim)
        if not dims or any(dim not in X.dims for dim in dims):
            raise ValueError(
                f"sample_dim={sample_dim!r} is not among the dimensions of X: {tuple(X.dims)}."
            )
        return dims
    is_table = kinds.is_pandas(y) or kinds.is_dask_frame(y)
    names: Any = (y._meta if kinds.is_dask_frame(y) else y).index.names if is_table else [None]
    if kinds.is_xarray(y):
        candidates = [dim for dim in X.dims if dim in y.dims]
        if candidates:
            return tuple(candidates)
    elif set(names) <= set(X.dims):
        return tuple(names)
    else:
        length = y.shape[0] if hasattr(y, "shape") and not is_table else len(y)
        candidates = [dim for dim, size in X.sizes.items() if size == length]
        if len(candidates) == 1:
            return tuple(candidates)
    raise ValueError(
        f"Cannot tell which dimension of X, {dict(X.sizes)}, counts the samples of y "
        f"({dict(y.sizes) if kinds.is_xarray(y) else f'{length} rows'}). Name it with sample_dim."
    )


def remaining_dims(X: Any, like: Features, sample_dim: Any) -> tuple[str, ...]:
    """The sample dimensions of new data: whatever is not a feature dimension of the fit."""
    if like.sample_dims and not kinds.is_dataset(X):
        if absent := [dim for dim in like.dims if dim not in X.dims]:
            raise ValueError(f"X lacks the dimensions {absent}, which the fit has.")
        return tuple(dim for dim in X.dims if dim not in like.dims)
    if like.sample_dims and all(dim in X.dims or dim in X.coords for dim in like.sample_dims):
        return tuple(dim for dim in like.sample_dims if dim in X.dims)  # sel leaves a scalar
    if like.sample_dims or sample_dim is not None:
        return find_sample_dims(X, None, like.sample_dims or sample_dim)
    feature_dim = "feature" if "feature" in X.dims or kinds.is_dataset(X) else X.dims[-1]
    return tuple(dim for dim in X.dims if dim != feature_dim)


def read_grid(X: Any, sample_dims: tuple[str, ...], like: Features | None) -> Predictors:
    """With the features of a fit, dimensions are matched by name and cells by label."""
    rows_per_read = _rows_per_read(X, sample_dims)
    if rows_per_read:
        X = X.chunk({sample_dims[0]: rows_per_read})
    if kinds.is_dataset(X):
        X = _join_variables(X, sample_dims, like)
    require_real("X", [(X.name, X.dtype)])
    dims = tuple(dim for dim in X.dims if dim not in sample_dims)
    if not dims:
        raise ValueError(
            f"X has only the sample dimensions {sample_dims}. It needs one for its features; "
            "if y has that dimension too, name the sample dimension with sample_dim."
        )
    if like is not None and len(dims) == len(like.dims):
        dims = like.dims if set(dims) == set(like.dims) else dims
        for dim, axis in zip(dims, like.axes, strict=True):
            if (positions := axis.find(index_along(X, dim))) is not None:
                X = X.isel({dim: positions})
            if X.sizes[dim] != axis.size and len(dims) > 1:
                raise ValueError(
                    f"X has {X.sizes[dim]} along {dim!r}, but the fit has {axis.size}."
                )
        X = X.isel(rearrangement(like.coords, _coords(X, dims), _without_index(X, dims)))
    axes = tuple(Axis(dim, X.sizes[dim], index_along(X, dim)) for dim in dims)
    for axis in axes:
        if axis.labels is not None:
            require_unique(axis.labels, axis.dim)
    coords = _coords(X, dims)
    index = index_along(X, sample_dims[0]) if len(sample_dims) == 1 else None

    def wrap(values: Any, dim: str, labels: Sequence[Any] | None) -> xr.DataArray:
        values = values.compute() if rows_per_read else values
        if len(sample_dims) != 1:
            values = values.reshape((*(X.sizes[d] for d in sample_dims), *values.shape[1:]))
        others = [name for name, coord in X.coords.items() if set(coord.dims) & set(dims)]
        kept = X.coords.to_dataset().drop_vars([*others, dim], errors="ignore").coords
        if labels is None:
            return xr.DataArray(values, kept, sample_dims)
        names = np.arange(len(labels)) if dim == "component" else list(labels)
        return xr.DataArray(values, kept, (*sample_dims, dim)).assign_coords({dim: names})

    rows = _rows_first(X.variable, sample_dims, dims)
    return Predictors(rows, Features(axes, sample_dims, coords), index, wrap)


def _coords(array: Any, dims: Sequence[str]) -> Coords:
    return {
        str(name): (coord.dims, coord.to_numpy(), dict(coord.attrs))
        for name, coord in array.coords.items()
        if coord.dims and set(coord.dims) <= set(dims)
    }


def _without_index(array: Any, dims: Sequence[str]) -> list[str]:
    return [dim for dim in dims if dim in array.dims and index_along(array, dim) is None]


def _rows_per_read(X: Any, sample_dims: tuple[str, ...]) -> int:
    """Chunks for a file opened without any, which a join or a reshape would load whole; else 0."""
    arrays = list(X.data_vars.values()) if kinds.is_dataset(X) else [X]
    if (
        len(sample_dims) < (1 if kinds.is_dataset(X) else 2)
        or any(array.chunks for array in arrays)
        or not any("source" in array.encoding for array in arrays)
    ):
        return 0
    n_values = max(sum(array.size for array in arrays), 1)
    return max(int(_VALUES_PER_READ * X.sizes[sample_dims[0]] // n_values), 1)


def rows_beside(values: Any, X: Any, sample_dims: tuple[str, ...], argument: str) -> Any:
    """A y, weight or group that is labelled by dimension, as an array with the rows of X."""
    if len(sample_dims) > 1 and kinds.is_pandas(values):
        values = _on_sample_grid(values, X, sample_dims, argument)
    if not kinds.is_xarray(values):
        return values
    if kinds.is_dataset(values):
        values = values.to_dataarray()
    if not set(sample_dims) & set(values.dims) or (
        argument == "y" and not set(sample_dims) <= set(values.dims)
    ):
        raise ValueError(
            f"{argument} has the dimensions {values.dims}, but the samples of X lie along "
            f"{sample_dims}."
        )
    for dim in (dim for dim in sample_dims if dim in values.dims):
        require_same_length(values.sizes[dim], X.sizes[dim], argument)
        if (order := align(index_along(values, dim), index_along(X, dim), argument)) is not None:
            values = values.isel({dim: order})
    if plain := _without_index(values, sample_dims):
        values = values.isel(rearrangement(_coords(X, plain), _coords(values, plain), plain))
    # Weights such as cos(latitude) hold along the sample dimensions that they lack.
    variable = values.variable.set_dims(
        {**{dim: X.sizes[dim] for dim in sample_dims}, **values.sizes}
    )
    others = tuple(dim for dim in values.dims if dim not in sample_dims)
    rows = _rows_first(variable, sample_dims, others)
    return rows.data if isinstance(rows, xr.Variable) else rows


def _on_sample_grid(values: Any, X: Any, sample_dims: tuple[str, ...], argument: str) -> Any:
    """Pandas rows in the order of X's samples, if their index is named after those dimensions."""
    if set(values.index.names) != set(sample_dims):
        return values
    samples = pd.MultiIndex.from_product([X.get_index(d) for d in sample_dims], names=sample_dims)
    order = align(values.index.reorder_levels(list(sample_dims)), samples, argument)
    return (values if order is None else values.iloc[order]).set_axis(samples)


def _rows_first(variable: xr.Variable, sample_dims: tuple[str, ...], dims: tuple[str, ...]) -> Any:
    variable = variable.transpose(*sample_dims, *dims)
    if len(sample_dims) == 1:
        # A Variable reads only the rows that are sliced from a file; its `data` would load all.
        return variable if variable.chunks is None else variable.data
    split = len(sample_dims)
    return variable.data.reshape(math.prod(variable.shape[:split]), *variable.shape[split:])


def _join_variables(X: xr.Dataset, sample_dims: tuple[str, ...], like: Features | None) -> Any:
    """One array: variables along a dimension if they share a grid, and else all their cells."""
    if like is not None and (fitted := like.axes[0].labels) is not None:
        wanted = {str(label).partition("[")[0] for label in fitted} | set(fitted)
        X = X[[name for name in X.data_vars if name in wanted] or list(X.data_vars)]
    bounds = {coord.attrs.get("bounds") for coord in X.coords.values()}
    unusable = [
        repr(name)
        for name, variable in X.data_vars.items()
        if name in bounds or not is_real(variable.dtype) or set(sample_dims) - set(variable.dims)
    ]
    if unusable or not X.data_vars:
        raise ValueError(
            f"The variables {listed(unusable) or '(none)'} of X are cell bounds, are not numeric "
            f"or lack the sample dimensions {sample_dims}. Select the predictors with X[[...]]."
        )
    grids = {frozenset(variable.dims) for variable in X.data_vars.values()}
    if len(grids) == 1:
        return X.to_dataarray("feature" if grids == {frozenset(sample_dims)} else "variable")
    cells, labels = [], []
    for name, variable in X.data_vars.items():
        dims = sorted(str(dim) for dim in variable.dims if dim not in sample_dims)
        data = variable.transpose(*sample_dims, *dims).data
        cells.append(data.reshape(*data.shape[: len(sample_dims)], -1))
        places = itertools.product(*([f"{d}={x!s}" for x in X[d].to_numpy()] for d in dims))
        labels += [f"{name}[{', '.join(place)}]" if place else str(name) for place in places]
    coords = X.drop_dims(set(X.dims) - set(sample_dims)).coords
    joined = xr.DataArray(np.concatenate(cells, axis=-1), coords, (*sample_dims, "feature"))
    return joined.assign_coords(feature=pd.Index(labels, dtype=object))

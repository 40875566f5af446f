"""Recognise a user's container without importing its library."""

import sys
from functools import lru_cache
from typing import Any


def _is(value: Any, module: str, *names: str) -> bool:
    return _derives(type(value), module, names)  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _derives(kind: type, module: str, names: tuple[str, ...]) -> bool:
    # A value cannot be of a library that nobody has imported.
    library = sys.modules.get(module)
    return issubclass(kind, tuple(getattr(library, name, ()) for name in names))


def is_pandas(value: Any) -> bool:
    return _is(value, "pandas", "DataFrame", "Series")


def is_polars(value: Any) -> bool:
    return _is(value, "polars", "DataFrame", "Series")


def is_polars_query(value: Any) -> bool:
    return _is(value, "polars", "LazyFrame")


def is_arrow_table(value: Any) -> bool:
    return _is(value, "pyarrow", "Table", "RecordBatch")


def is_xarray(value: Any) -> bool:
    return _is(value, "xarray", "DataArray", "Dataset")


def is_dataset(value: Any) -> bool:
    return _is(value, "xarray", "Dataset")


def is_dask_array(value: Any) -> bool:
    return _is(value, "dask.array", "Array")


def is_dask_frame(value: Any) -> bool:
    return _is(value, "dask.dataframe", "DataFrame", "Series")


def is_lazy(value: Any) -> bool:
    return is_dask_array(value) or is_dask_frame(value)


def is_sparse(value: Any) -> bool:
    return _is(value, "scipy.sparse", "sparray", "spmatrix")


def is_foreign_array(value: Any) -> bool:
    """Whether this is an array of an array-API library other than NumPy."""
    return hasattr(value, "__dlpack__") and not _is(value, "numpy", "ndarray")

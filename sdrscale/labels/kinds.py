"""Recognise a user's container without importing its library."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np


def _instance_of(*paths: str) -> Callable[[Any], bool]:
    """A test for the classes at these dotted paths."""

    @lru_cache(maxsize=64)
    def derives(kind: type) -> bool:
        # A value cannot be of a library that nobody has imported.
        places = (path.rpartition(".") for path in paths)
        return any(issubclass(kind, getattr(sys.modules.get(m), name, ())) for m, _, name in places)

    return lambda value: derives(type(value))  # type: ignore[arg-type]


FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_DASK_FRAMES = "dask.dataframe.DataFrame", "dask.dataframe.Series"

is_pandas = _instance_of("pandas.DataFrame", "pandas.Series")
is_arrow_table = _instance_of("pyarrow.Table", "pyarrow.RecordBatch")
is_arrow_array = _instance_of("pyarrow.Array", "pyarrow.ChunkedArray")
is_xarray = _instance_of("xarray.DataArray", "xarray.Dataset")
is_dataset = _instance_of("xarray.Dataset")
is_dask_array = _instance_of("dask.array.Array")
is_dask_frame = _instance_of(*_DASK_FRAMES)
is_lazy = _instance_of("dask.array.Array", *_DASK_FRAMES)
is_sparse = _instance_of("scipy.sparse.sparray", "scipy.sparse.spmatrix")


def is_plain_floats(value: Any) -> bool:
    """Whether this is a NumPy array that needs no check or conversion, as most input is."""
    return type(value) is np.ndarray and value.dtype in FLOATS


def is_foreign_array(value: Any) -> bool:
    """Whether this is an array of an array-API library other than NumPy."""
    return not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__")

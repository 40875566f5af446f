"""Turn a chunk of any container into floats, with NaN for whatever is missing."""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sdrscale.arrays import Array
from sdrscale.labels import kinds
from sdrscale.labels.wording import listed

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def is_real(dtype: Any) -> bool:
    """Casting accepts too much (dates, "01", categories), so the type is checked first."""
    if hasattr(dtype, "is_numeric"):  # narwhals, to which a column of nulls alone is Unknown
        return bool(dtype.is_numeric() or str(dtype) in ("Boolean", "Unknown"))
    return bool(dtype.kind in "biuf" or str(dtype).startswith("decimal"))


def require_real(argument: str, columns: Iterable[tuple[Any, Any]]) -> None:
    """Refuse, by name, the (label, dtype) columns that are not real numbers."""
    bad = [(label, dtype) for label, dtype in columns if not is_real(dtype)]
    if not bad:
        return
    if any(getattr(dtype, "kind", "") == "c" for _, dtype in bad):
        problem, remedy = "Complex data not supported", "Pass real and imaginary parts separately."
    else:
        problem, remedy = "Only numbers are supported", "Drop it, or convert it to numbers."
    named = listed(
        f"dtype {dtype}" if label is None else f"column {label!r} of dtype {dtype}"
        for label, dtype in bad
    )
    raise ValueError(f"{problem}, but {argument} has {named}. {remedy}")


def is_object(dtype: Any) -> bool:
    return isinstance(dtype, np.dtypes.ObjectDType)


def holds_numbers(objects: Any, or_booleans: bool = False) -> bool:
    found = pd.api.types.infer_dtype(objects, skipna=True)
    if found in ("mixed", "mixed-integer"):  # decimals among floats, or numbers beside pd.NA
        cells = (cell for cell in objects if not (cell is None or cell is pd.NA or cell is pd.NaT))
        return all(isinstance(cell, Real | Decimal) for cell in cells)
    return found in _NUMERIC_OBJECTS or (or_booleans and found == "boolean")


def on_host(values: Any) -> Array:
    """A NumPy array, without a copy where the values are in host memory. A mask is kept."""
    if kinds.is_foreign_array(values):
        from array_api_compat import is_torch_array

        values = values.detach() if is_torch_array(values) else values
        on_cpu = values.__dlpack_device__()[0] == 1
        return np.from_dlpack(values) if on_cpu else np.from_dlpack(values, device="cpu")
    return np.asanyarray(values)


def to_floats(chunk: Any, argument: str = "X") -> Array:
    """(rows, columns) of float32 or float64; a view where the chunk is one already."""
    if kinds.is_plain_floats(chunk) and chunk.ndim <= 2:
        return chunk if chunk.ndim == 2 else chunk[:, None]
    if kinds.is_pandas(chunk):
        has_objects = any(map(is_object, set(chunk.dtypes) if chunk.ndim == 2 else [chunk.dtype]))
        values = chunk.to_numpy(dtype=object if has_objects else float, na_value=np.nan)
    else:
        values = on_host(chunk)
    values = values.reshape(len(values), math.prod(values.shape[1:]))
    if values.dtype == object:
        values = _objects_to_floats(values, argument)
    elif values.dtype not in kinds.FLOATS:
        values = values.astype(float)
    return values.filled(np.nan) if isinstance(values, np.ma.MaskedArray) else np.asarray(values)


def _objects_to_floats(values: Array, argument: str) -> Array:
    for index, column in enumerate(values.T):
        if not holds_numbers(column) and any(isinstance(cell, str | bytes) for cell in column):
            raise ValueError(
                f"Only numbers are supported, but {argument} has text in column {index} "
                "(dtype object). Pass a data frame, whose text columns are factors."
            )
    missing = pd.isna(values) | np.ma.getmaskarray(values)
    return np.where(missing, np.nan, values).astype(float)

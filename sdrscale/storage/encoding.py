"""Labels, parameters and results as JSON and the bytes of arrays, and back, exactly.

A value that JSON lacks becomes {"kind": [parts]}. Reading builds only the kinds listed here.
"""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sdrscale.arrays import Array
from sdrscale.labels.result import is_calendar_date


class Kind(NamedTuple):
    """How to tell a type of value, take it apart into simpler values, and put it together."""

    matches: Callable[[Any], bool]
    parts: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]


class MissingFunction:
    """Stands in a loaded fit for a parameter that was a function, since files hold no code."""

    def __init__(self, name: str) -> None:
        self.__qualname__ = name

    def __repr__(self) -> str:
        return f"<function {self.__qualname__}, not saved>"

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        raise ValueError(
            f"The function {self.__qualname__} was not saved with this fit, since files hold no "
            "code. Give it again with set_params before fitting."
        )


def encode(value: Any, buffer: bytearray, kinds: dict[str, Kind]) -> Any:
    """A tree for JSON. The bytes of numeric arrays are appended to the buffer."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufcMm":
        # The layout is kept because the last bits of a matrix product depend on it.
        order: Any = "F" if value.flags.f_contiguous and not value.flags.c_contiguous else "C"
        dtype, offset = value.dtype.newbyteorder("<"), len(buffer)
        buffer += value.astype(dtype, copy=False).tobytes(order)
        return {"array": [offset, dtype.str, list(value.shape), order]}
    for name, kind in kinds.items():
        if kind.matches(value):
            return {name: [encode(part, buffer, kinds) for part in kind.parts(value)]}
    raise TypeError(
        f"Cannot save {value!r}: a file holds no {type(value).__name__}. Use text, numbers, dates "
        "or tuples of them as labels and parameters, or pickle the fit."
    )


def decode(tree: Any, buffer: bytes, kinds: dict[str, Kind]) -> Any:
    if not isinstance(tree, dict):
        return tree
    ((name, parts),) = tree.items()
    if name == "array":
        offset, dtype, shape, order = parts
        flat = np.frombuffer(buffer, dtype, math.prod(shape), offset)
        return flat.copy().reshape(shape, order=order)
    return kinds[name].build(*(decode(part, buffer, kinds) for part in parts))


def _is(*types: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, types)


def _fields(cls: type, *names: str) -> Kind:
    """The names are spelled out because they are the file format, whatever becomes of the class."""
    return Kind(_is(cls), lambda value: [getattr(value, name) for name in names], cls)


def _iso(cls: Any) -> Kind:
    return Kind(_is(cls), lambda value: [value.isoformat()], cls.fromisoformat)


def _cells(dtype: str, shape: tuple[int, ...], *cells: Any) -> Array:
    return np.fromiter(cells, object, len(cells)).astype(dtype).reshape(shape)


def _zone(times: Any) -> str | dt.timedelta | None:
    """The standard name, or else the fixed offset."""
    if times.tz is None or str(times.tz) == "UTC":
        return times.tz and "UTC"
    if not (name := getattr(times.tz, "key", None) or getattr(times.tz, "zone", None)):  # or pytz
        if (offset := times.tz.utcoffset(None)) is not None:
            return offset
        raise TypeError(
            f"Cannot save labels in the time zone {times.tz!r}, which has no standard name. "
            'Convert them with tz_convert("Europe/Paris") or the like.'
        )
    return name


def _in_zone(times: Any, zone: Any) -> Any:
    zone = dt.timezone(zone) if isinstance(zone, dt.timedelta) else zone
    return times if zone is None else times.tz_localize("UTC").tz_convert(zone)


def _index_parts(index: pd.Index) -> tuple[Any, ...]:
    plain = isinstance(index.dtype, np.dtype)
    if isinstance(index.dtype, pd.ArrowDtype) and not str(index.dtype)[:-9].isidentifier():
        # pandas cannot read back the name of an Arrow type that has parameters.
        return index.to_numpy(object), "object", index.name
    return index.to_numpy(None if plain else object), str(index.dtype), index.name


def _index(values: Array, dtype: str, name: Any) -> pd.Index:
    return pd.Index(values, dtype=dtype, name=name, tupleize_cols=False)


def _calendar_parts(date: Any) -> tuple[Any, ...]:
    time = date.hour, date.minute, date.second, date.microsecond
    return date.year, date.month, date.day, *time, date.calendar, date.has_year_zero


def _calendar_date(*parts: Any) -> Any:
    import cftime

    *moment, calendar, has_year_zero = parts
    # As when a NetCDF file is read, this gives the calendar's own subclass of cftime.datetime.
    epoch: Any = cftime.num2date(0, "days since 2000-01-01", calendar, has_year_zero=has_year_zero)
    return type(epoch)(*moment, has_year_zero=has_year_zero)


def _calendar_index(values: Array, name: Any) -> pd.Index:
    from xarray import CFTimeIndex

    return CFTimeIndex(values, name=name)


#: The first that matches is used, so a subclass comes before its base.
KINDS: dict[str, Kind] = {
    "tuple": Kind(_is(tuple), iter, lambda *parts: parts),
    "list": Kind(_is(list), iter, lambda *parts: list(parts)),
    "dict": Kind(
        _is(dict),
        lambda mapping: [part for pair in mapping.items() for part in pair],
        lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    ),
    "range": _fields(range, "start", "stop", "step"),
    "cells": Kind(
        lambda value: isinstance(value, np.ndarray) and value.dtype.kind in "OSUT",
        lambda a: ["T" if a.dtype.kind == "T" else a.dtype.str, a.shape, *a.ravel().tolist()],
        _cells,
    ),
    "scalar": Kind(_is(np.generic), lambda value: [np.array(value)], lambda array: array[()]),
    "float": Kind(_is(float), lambda value: [repr(float(value))], float),
    "text": Kind(_is(str), lambda value: [str.__str__(value)], str),
    "bytes": Kind(_is(bytes), lambda value: [value.hex()], bytes.fromhex),
    "decimal": Kind(_is(Decimal), lambda value: [str(value)], Decimal),
    "na": Kind(lambda value: value is pd.NA, lambda _: [], lambda: pd.NA),
    "nat": Kind(lambda value: value is pd.NaT, lambda _: [], lambda: pd.NaT),
    "timestamp": Kind(
        _is(pd.Timestamp),
        lambda time: [time.to_datetime64(), _zone(time)],
        lambda time, zone: _in_zone(pd.Timestamp(time), zone),
    ),
    "duration": Kind(_is(pd.Timedelta), lambda span: [span.to_timedelta64()], pd.Timedelta),
    "period": Kind(
        _is(pd.Period),
        lambda period: [period.ordinal, period.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": _fields(pd.Interval, "left", "right", "closed"),
    "datetime": _iso(dt.datetime),
    "date": _iso(dt.date),
    "time": _iso(dt.time),
    "timedelta": _fields(dt.timedelta, "days", "seconds", "microseconds"),
    "calendar_date": Kind(is_calendar_date, _calendar_parts, _calendar_date),
    "range_index": Kind(
        _is(pd.RangeIndex),
        lambda index: [index.start, index.stop, index.step, index.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "multi_index": Kind(
        _is(pd.MultiIndex),
        lambda index: [list(index.levels), list(index.codes), list(index.names)],
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    ),
    "categorical_index": Kind(
        _is(pd.CategoricalIndex),
        lambda index: [index.codes, index.categories, index.ordered, index.name],
        lambda codes, categories, ordered, name: pd.CategoricalIndex(
            pd.Categorical.from_codes(codes, categories, ordered), name=name
        ),
    ),
    "datetime_index": Kind(
        _is(pd.DatetimeIndex),
        lambda index: [
            (index.tz_convert(None) if index.tz else index).to_numpy(),
            _zone(index),
            index.name,
        ],
        lambda times, zone, name: _in_zone(pd.DatetimeIndex(times, name=name), zone),
    ),
    "calendar_index": Kind(
        lambda value: type(value).__name__ == "CFTimeIndex",
        lambda index: [index.to_numpy(), index.name],
        _calendar_index,
    ),
    "index": Kind(_is(pd.Index), _index_parts, _index),
    "series": Kind(
        _is(pd.Series),
        lambda series: [series.to_numpy(), series.index, series.name],
        lambda values, index, name: pd.Series(values, index, name=name),
    ),
    "function": Kind(
        callable,
        lambda function: [getattr(function, "__qualname__", type(function).__name__)],
        MissingFunction,
    ),
}

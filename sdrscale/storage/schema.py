"""What a file of the current version holds: each record's fields, and the shapes of its arrays.

A field has a name in the file, which never changes, and belongs to an attribute of a class, which
may be renamed by writing "name in file=attribute". Classes are named as text, so that loading a
fit imports only its own family.
"""

from __future__ import annotations

import pkgutil
from typing import Any, NamedTuple

import numpy as np

VERSION = 2


class Stored(NamedTuple):
    """A record as the file has it, before it is checked and built."""

    name: str
    fields: dict[str, Any]


class Record(NamedTuple):
    path: str
    #: For each field, the sizes of its dimensions: letters, which must agree within a record.
    fields: dict[str, str | None]

    def parts(self, value: Any) -> dict[str, Any]:
        names = (field.partition("=") for field in self.fields)
        return {name: getattr(value, attribute or name) for name, _, attribute in names}

    def build(self, name: str, fields: dict[str, Any]) -> Any:
        sizes: dict[str, int] = {}
        if "features" in fields:
            sizes["F"] = fields["features"].size
        arguments = {}
        for field, dims in self.fields.items():
            stored, _, attribute = field.partition("=")
            arguments[attribute or stored] = value = fields[stored]
            if dims is not None and value is not None:
                _check_shape(f"{name}.{stored}", np.shape(value), dims, sizes)
        if unknown := fields.keys() - {field.partition("=")[0] for field in self.fields}:
            raise ValueError(f"{name} has the unknown fields {sorted(unknown)}")
        return pkgutil.resolve_name(f"sdrscale.{self.path}")(**arguments)


def _check_shape(field: str, shape: tuple[int, ...], dims: str, sizes: dict[str, int]) -> None:
    expected = tuple(sizes.setdefault(dim, size) for dim, size in zip(dims, shape, strict=False))
    if len(shape) != len(dims) or shape != expected:
        raise ValueError(f"{field} has the shape {shape}, which does not fit the other fields")


def _record(path: str, *plain: str, **arrays: str) -> Record:
    return Record(path, dict.fromkeys(plain) | arrays)


#: F is the number of the record's features, where it has them.
RECORDS = {
    "result": _record(
        "labels.result:Result",
        *("features", "details", "notes", "state"),
        components="dF",
        patterns="dF",
        mean="F",
        scale="F",
        used="F",
        eigenvalues="k",
    ),
    "detail": _record("labels.result:Detail", "value", "dims"),
    "features": _record(
        "labels.features:Features", "axes", "sample_dims", "coords", "coding", "source"
    ),
    "axis": _record("labels.features:Axis", "dim", "size", "labels"),
    "coding": _record("labels.coding:Coding", "levels", gaps="P", fills="P"),
    "history": _record(
        "methods.moment.history:History",
        *("tally", "features", "classes", "extremes"),
        columns="p",
        n_imputed="p",
    ),
    "tally": _record("methods.moment.tally:Tally", "survey", "sums", "functions", values="v"),
    "survey": _record(
        "numerics.survey:Survey",
        *("n_rows", "n_missing", "weight"),
        mean="q",
        variance="q",
        low="q",
        high="q",
    ),
    "sums": _record(
        "numerics.sums:Sums", origin="p", totals="K", first="Kp", second="Lpp", gram="mm"
    ),
    "extremes": _record("numerics.extremes:Extremes", low="p", high="p", has_gap="p"),
    "slices": _record("methods.moment.slices:Slices", "edges", "second_order"),
    "powers": _record(
        "methods.moment.response_bases:Powers", "degree", "second_order", center="q", scale="q"
    ),
    "spline": _record(
        "methods.forward.spline:Spline",
        centre="d",
        stretch="dd",
        low="d",
        high="d",
        knots="dk",
        modes="mb",
        planes="me",
        spectrum="s",
    ),
    "link": _record("methods.forward.link:Link", "spline", coefficients="Km"),
    "surface": _record("prediction.links:Surface", "link", centre="d", matrix="dr"),
    "distribution": _record(
        "prediction.numbers:Distribution",
        *("surface", "is_discrete"),
        latent="v",
        values="v",
        errors="e",
        shares="e",
    ),
    "regression": _record(
        "prediction.numbers:Regression", "plane", "spline", "distribution", shares="3q", bounds="2q"
    ),
    "classification": _record(
        "prediction.classes:Classification", "plane", "spline", "share", "floor", odds="c"
    ),
    "local_planes": _record(
        "storage.local_planes:LocalPlanes",
        *("bandwidth", "floor"),
        bounds="2q",
        low="d",
        high="d",
        centre="d",
        matrix="dd",
        anchors="dm",
        shares="m",
        coefficients="meq",
    ),
}

_NAMES = {f"sdrscale.{record.path}": name for name, record in RECORDS.items()}


def record_name(value: Any) -> str | None:
    return _NAMES.get(f"{type(value).__module__}:{type(value).__name__}")

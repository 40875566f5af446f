"""Between fitted objects and the records of a file."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from sdrscale.storage.encoding import KINDS, Kind
from sdrscale.storage.migrations import STEPS, VERSION_1_FIELDS
from sdrscale.storage.schema import RECORDS, VERSION, Stored, record_name


def kinds_of(version: int) -> dict[str, Kind]:
    """Every kind of value that a file of this version holds. Records are read as `Stored`."""
    if version > 1:
        return {"record": Kind(_is_record, _as_stored, Stored)} | KINDS

    def by_position(name: str, *parts: Any) -> Stored:
        return Stored(name, dict(zip(VERSION_1_FIELDS[name], parts, strict=True)))

    return KINDS | {name: Kind(bool, iter, partial(by_position, name)) for name in VERSION_1_FIELDS}


def build(tree: Any, version: int) -> Any:
    """The objects that the records of this version stand for."""
    for older in range(version, VERSION):
        tree = _with_each_record(STEPS[older], tree)
    return _with_each_record(_built, tree)


def _with_each_record(function: Callable[[Stored], Any], tree: Any) -> Any:
    if isinstance(tree, Stored):
        return function(Stored(tree.name, _with_each_record(function, tree.fields)))
    if isinstance(tree, dict):
        return {key: _with_each_record(function, value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(_with_each_record(function, value) for value in tree)
    return tree


def _is_record(value: Any) -> bool:
    return record_name(value) is not None or hasattr(value, "get_params")


def _as_stored(value: Any) -> Stored:
    if (name := record_name(value)) is not None:
        return Stored(name, RECORDS[name].parts(value))
    if type(value) is not _public_estimator(name := type(value).__name__):
        raise TypeError(
            f"Cannot save a {name}: load builds only sdrscale's own estimators. Pickle the fit, or "
            "write its result with fit.to_dataset().to_netcdf(path)."
        )
    parameters = value.get_params(deep=False)
    return Stored(
        "estimator", {"name": name, "parameters": parameters, "state": value._fitted_state()}
    )


def _built(record: Stored) -> Any:
    if record.name != "estimator":
        return RECORDS[record.name].build(*record)
    name, state = record.fields["name"], record.fields["state"]
    if (cls := _public_estimator(name)) is None:
        raise ValueError(f"{name!r} is not one of its estimators")
    estimator = cls(**record.fields["parameters"])
    return estimator if state is None else estimator._restore(state)


def _public_estimator(name: str) -> Any:
    cls = getattr(sys.modules["sdrscale"], name, None)
    return cls if isinstance(cls, type) and hasattr(cls, "_fitted_state") else None

"""From the records of an older file to those of the next version.

A change to `schema.py` that an existing file would not meet takes a new version, a step here, and
files of the old version under tests/saved.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sdrscale.storage.schema import Stored

#: Version 1 wrote each record as its own kind, with these fields in this order.
VERSION_1_FIELDS = {
    "estimator": ("name", "parameters", "state"),
    "result": (
        *("features", "components", "patterns", "mean", "scale", "used", "eigenvalues"),
        *("details", "notes", "state"),
    ),
    "features": ("axes", "sample_dims", "coords"),
    "axis": ("dim", "size", "labels"),
    "detail": ("value", "dims"),
}


def _from_version_1(record: Stored) -> Stored:
    name, fields = record
    if name == "features":
        fields = fields | {"coding": None, "source": None}
    elif name == "result":
        state = fields["state"]
        fields = fields | {"state": _history(state, fields["features"]) if state else None}
    elif name == "estimator":
        fields = _estimator(**fields)
    return Stored(name, fields)


def _history(state: dict[str, Any], features: Stored) -> Stored:
    """The sums of a stream were one flat dict of arrays, without the range of each column."""

    def record(name: str, *names: str, **others: Any) -> Stored:
        return Stored(name, {each: state[each] for each in names} | others)

    is_second = bool(state["second_order"])
    if "edges" in state:
        functions = record(
            "slices", edges=(tuple(state["edges"][0].tolist()),), second_order=is_second
        )
    else:
        center, scale = (tuple(state[name].tolist()) for name in ("center", "scale"))
        degree = int(state["degree"])
        functions = record(
            "powers", center=center, scale=scale, degree=degree, second_order=is_second
        )
    counts = {name: state[name].item() for name in ("n_rows", "n_missing", "weight")}
    survey = record("survey", "mean", "variance", "low", "high", **counts)
    sums = record("sums", "origin", "totals", "first", "second", "gram")
    tally = record(
        "tally", survey=survey, sums=sums, functions=functions, values=state.get("values")
    )
    zeros = np.zeros(len(state["origin"]), dtype=int)
    extremes = record("extremes", low=state["origin"], high=state["origin"], has_gap=zeros * 0.0)
    others = {"features": features, "classes": state.get("classes"), "n_imputed": zeros}
    return record("history", "columns", tally=tally, extremes=extremes, **others)


def _estimator(
    name: str, parameters: dict[str, Any], state: dict[str, Any] | None
) -> dict[str, Any]:
    is_predictor = name in ("SDRRegressor", "SDRClassifier")
    parameters = {
        key: value for key, value in parameters.items() if not is_predictor or key != "bandwidth"
    }
    if is_predictor and state is not None:
        state = dict(state)
        planes = state.pop("surface_")
        if name == "SDRRegressor":
            limits = {"bounds": state["response_range_"], "floor": None}
        else:
            bounds = np.outer([0.0, 1.0], np.ones(planes["coefficients"].shape[2]))
            limits = {"bounds": bounds, "floor": 0.5 / state["n_rows_"]}
        state["link_"] = Stored("local_planes", planes | limits)
        # "raise" was the default, which gave way to the reducer's policy.
        parameters = parameters | {
            "nan_policy": str(state["reducer_"].fields["parameters"]["nan_policy"])
        }
    elif name != "AutoSDR" and parameters["nan_policy"] == "raise":
        parameters = parameters | {"nan_policy": np.str_("raise")}
    return {"name": name, "parameters": parameters, "state": state}


#: For each version, the step to the next. It meets inner records before those that hold them.
STEPS: dict[int, Callable[[Stored], Stored]] = {1: _from_version_1}

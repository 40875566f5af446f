"""The parameters that every estimator has, and all of an estimator's as text."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from sdrscale.checks import check_choice, check_integer

#: Defaults that equal the text a user would type but can be told from it, so that a policy set on
#: a reducer or on its predictor wins over the other's default. Of the subclasses of str,
#: scikit-learn allows only NumPy's as a default.
RAISE_BY_DEFAULT: str = np.str_("raise")
IMPUTE_BY_DEFAULT: str = np.str_("impute")

WEIGHT_TYPES = "sampling", "frequency"


def is_default(value: Any) -> bool:
    """For a parameter whose default is None or one of the two above."""
    return value is None or isinstance(value, np.str_)


def check_reading(nan_policy: Any, n_jobs: Any) -> None:
    check_choice("nan_policy", nan_policy, "raise", "omit", "impute")
    if not (isinstance(n_jobs, int) and n_jobs < 0):
        check_integer("n_jobs", n_jobs, 1, None)


def parameters_as_json(estimator: Any) -> str:
    """An estimator's parameters as one text, since NetCDF attributes hold no None or dict."""
    return json.dumps(estimator.get_params(deep=False), default=_plain)


def _plain(value: Any) -> Any:
    if hasattr(value, "get_params"):
        return {"method": type(value).__name__, "parameters": value.get_params(deep=False)}
    if hasattr(value, "tolist"):
        return value.tolist()
    if callable(value):
        return {"function": getattr(value, "__qualname__", type(value).__name__)}
    return list(value)

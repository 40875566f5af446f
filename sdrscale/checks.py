"""Checks of parameters, made before any pass over the data, and the refusal of data."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

_SCALARS = (type(None), str, int, float, np.generic)


class FitRefused(ValueError):
    """A method cannot fit these rows: they are too few, too many, or of the wrong kind."""


def check_integer(name: str, value: Any, least: int, *others: Any) -> None:
    """An integer of at least `least`, or one of the others, such as None or "auto"."""
    if not (_is_among(value, others) or (_is_number(value, Integral) and value >= least)):
        _refuse(name, value, f"an integer of at least {least}", others)


def check_number(
    name: str, value: Any, *others: Any, above: float = 0, below: float = math.inf
) -> None:
    """A number strictly between the bounds, or one of the others."""
    if not (_is_among(value, others) or (_is_number(value, Real) and above < value < below)):
        upper = "" if below == math.inf else f" and below {below:g}"
        _refuse(name, value, f"a number above {above:g}{upper}", others)


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if not _is_among(value, choices):
        _refuse(name, value, "", choices)


def _is_number(value: Any, kind: type) -> bool:
    return type(value) is int or (isinstance(value, kind) and not isinstance(value, bool))


def _is_among(value: Any, others: tuple[Any, ...]) -> bool:
    return isinstance(value, _SCALARS) and value in others


def _refuse(name: str, value: Any, expected: str, others: tuple[Any, ...]) -> NoReturn:
    allowed = ", or ".join(filter(None, [expected, " or ".join(map(repr, others))]))
    raise ValueError(f"{name}={value!r} is not valid: it must be {allowed}.")

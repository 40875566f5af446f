"""The terms in which an estimator declares what it assumes of the predictors."""

from typing import NamedTuple


class Assumptions(NamedTuple):
    linearity: bool = False
    constant_variance: bool = False
    #: The call that drops the first and keeps the rest of the method.
    when_curved: str = "AutoSDR()"

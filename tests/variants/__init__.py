"""Every estimator, in each setting worth testing. A module here lists one family's ESTIMATORS."""

import importlib
import pkgutil

import pytest

ESTIMATORS = [
    estimator
    for module in pkgutil.iter_modules(__path__)
    for estimator in importlib.import_module(f"{__name__}.{module.name}").ESTIMATORS
]


def label(estimator):
    return "".join(repr(estimator).split())


#: Tests must clone the estimator before they fit it.
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=label)

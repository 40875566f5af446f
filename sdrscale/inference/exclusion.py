"""The hypothesis that some columns can be dropped, for any estimator."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.inference.bootstrap import bootstrap_errors
from sdrscale.inference.covariance import sandwich_errors
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.quadratic import Outcome
from sdrscale.inference.study import Study, at_fitted_size
from sdrscale.inference.theory import Exclusion, theory_of


def choose_coordinate_test(estimator: Any, test: str) -> str:
    tests = (*theory_of(estimator).coordinate_tests, "wald")
    if test not in ("auto", *tests):
        raise ValueError(
            f"test={test!r} does not exist for the coordinates of {type(estimator).__name__}. "
            f"Use test={tests[0]!r}."
        )
    return tests[0] if test == "auto" else test


@dataclass(frozen=True, eq=False)
class WaldExclusion:
    """Those columns' coefficients are zero in each of the fitted directions."""

    study: Study
    n_replicates: int
    columns: Array  # those of the study that the fit has
    fit: Fit
    errors: Errors

    @classmethod
    def of(cls, study: Study, n_replicates: int, columns: Array | None = None) -> WaldExclusion:
        own = study if columns is None else study.on_columns(columns)
        fit = Fit.of(own, warn=False)
        study = replace(study, estimator=at_fitted_size(study.estimator, fit.d))
        errors = _errors(own, fit, n_replicates)
        columns = np.arange(study.data.n_features) if columns is None else columns
        return cls(study, n_replicates, columns, fit, errors)

    @property
    def attrs(self) -> dict[str, int]:
        return {"n_components": self.fit.d, **self.errors.attrs}

    def strength(self, columns: Array) -> float:
        return self.test(columns).statistic

    def test(self, columns: Array) -> Outcome:
        rows = self.columns.searchsorted(columns)
        if len(self.columns) - len(rows) < self.fit.d:  # too few would be left to span the fit
            return Outcome(math.inf, len(rows) * self.fit.d, 0.0)
        return wald_test(self.fit.directions, self.errors, rows)

    def restricted(self, columns: Array) -> WaldExclusion:
        return WaldExclusion.of(self.study, self.n_replicates, columns)


def wald_test(directions: Array, errors: Errors, rows: Array) -> Outcome:
    """That these rows are zero. It is Hotelling's, since the errors come from few units."""
    values = errors.unbiased(directions)[rows].ravel()
    terms, k, df = errors.terms[:, rows].reshape(-1, len(values)), len(values), errors.df
    if df < k + 1:
        raise ValueError(
            f"A test of {k} coefficients needs more than {df:.0f} independent replicates or "
            "blocks. Raise n_replicates, or test fewer features at once."
        )
    scale = np.linalg.norm(terms, axis=0) + 1e-300
    whitened = np.linalg.lstsq((terms / scale).T, values / scale)[0]
    statistic = float(whitened @ whitened)
    p_value = special.fdtrc(k, df - k + 1, statistic * (df - k + 1) / (df * k))
    return Outcome(statistic, k, float(p_value))


def _errors(study: Study, fit: Fit, n_replicates: int) -> Errors:
    if theory_of(at_fitted_size(study.estimator, fit.d)).has_influence:
        with suppress(FitRefused):  # too many features for the sandwich
            return sandwich_errors(study, fit)
    return bootstrap_errors(study, fit, n_replicates)[0]


def exclusion_of(study: Study, test: str, n_replicates: int) -> Exclusion:
    if test != "wald":
        return theory_of(study.estimator).exclusion(study, test)
    study.require_narrow("the intervals of bootstrap")
    return WaldExclusion.of(study, n_replicates)

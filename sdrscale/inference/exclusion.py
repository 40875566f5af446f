"""The hypothesis that some columns can be dropped, for any estimator."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from sdrscale.arrays import Array
from sdrscale.inference import normal_theory
from sdrscale.inference.bootstrap import bootstrap_errors
from sdrscale.inference.covariance import has_sandwich, sandwich_errors
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.moment_model import MomentModel, is_moment_method, with_contrasts
from sdrscale.inference.moment_tests import (
    compares_covariances,
    exclusion_statistic,
    exclusion_test,
)
from sdrscale.inference.quadratic import Outcome, chi_squared
from sdrscale.inference.study import Study, at_fitted_size
from sdrscale.numerics.whitening import whiten


def choose_coordinate_test(estimator: Any, test: str) -> str:
    method = with_contrasts(estimator)
    best = "general" if is_moment_method(method) else "wald"
    works = {"general": best == "general", "chi-squared": compares_covariances(method)}
    if not works.get(test, True):
        raise ValueError(
            f"test={test!r} does not exist for the coordinates of {type(estimator).__name__}. "
            f"Use test={best!r}."
        )
    return best if test == "auto" else test


@dataclass(frozen=True, eq=False)
class ContrastExclusion:
    """The contrasts vanish along those columns' residuals on the rest. It needs no dimension."""

    study: Study
    model: MomentModel
    matrix: Array  # (p, r): from x to the model's variable, and zero for a dropped column
    normal: bool

    @classmethod
    def of(cls, study: Study, normal: bool) -> ContrastExclusion:
        model = MomentModel.of(study, with_contrasts(study.estimator), for_tests=True)
        return cls(study, model, study.data.whitening.matrix, normal)

    @property
    def attrs(self) -> dict[str, int]:
        return {}

    def strength(self, columns: Array) -> float:
        return exclusion_statistic(self.model, self._normals(columns), 1)

    def test(self, columns: Array) -> Outcome:
        method, data, k = self.model.method, self.study.data, len(columns)
        n, normals = data.survey.weight, self._normals(columns)
        if not compares_covariances(method):
            return exclusion_test(self.model, normals, n)
        df = normal_theory.count_free(method, data) * k * (k + 1) // 2
        textbook = chi_squared(exclusion_statistic(self.model, normals, n) / 2, df)
        if self.normal:
            return textbook
        return textbook._replace(p_value=exclusion_test(self.model, normals, n).p_value)

    def restricted(self, columns: Array) -> ContrastExclusion:
        """To fewer columns, with no new pass."""
        data = self.study.data
        covariance = np.zeros_like(data.whitening.covariance)
        covariance[np.ix_(columns, columns)] = data.whitening.covariance[np.ix_(columns, columns)]
        matrix = whiten(data.whitening.mean, covariance, data.ridge).matrix
        held = self.matrix.any(axis=1)
        change = np.linalg.solve(self.matrix[held], matrix[held])
        return replace(self, model=self.model.mapped(change), matrix=matrix)

    def _normals(self, columns: Array) -> Array:
        return np.linalg.qr(self.matrix[columns].T)[0]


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
        """Hotelling's test, since the covariance comes from few blocks or replicates."""
        rows = self.columns.searchsorted(columns)
        values = self.fit.directions[rows].ravel()
        terms = self.errors.terms[:, rows].reshape(-1, len(values))
        k, df = len(values), self.errors.df
        if len(self.columns) - len(rows) < self.fit.d:  # too few would be left to span the fit
            return Outcome(math.inf, k, 0.0)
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

    def restricted(self, columns: Array) -> WaldExclusion:
        return WaldExclusion.of(self.study, self.n_replicates, columns)


def _errors(study: Study, fit: Fit, n_replicates: int) -> Errors:
    if has_sandwich(at_fitted_size(study.estimator, fit.d)):
        with suppress(ValueError):  # too many features for the sandwich
            return sandwich_errors(study, fit)
    return bootstrap_errors(study, fit, n_replicates)[0]


def exclusion_of(study: Study, test: str, n_replicates: int) -> ContrastExclusion | WaldExclusion:
    study.require_narrow("the intervals of bootstrap")
    if test == "wald":
        return WaldExclusion.of(study, n_replicates)
    return ContrastExclusion.of(study, normal=test == "chi-squared")

"""AutoSDR's tests of columns and errors of directions, from its own model."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.inference.exclusion import wald_test
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.quadratic import Outcome
from sdrscale.inference.study import Study
from sdrscale.inference.theory import Exclusion, Theory
from sdrscale.methods.forward import response
from sdrscale.methods.forward.evidence import find_twins
from sdrscale.methods.forward.influence import influence
from sdrscale.methods.forward.ridge import Regressors
from sdrscale.numerics.whitening import whiten

_SAMPLE_ROWS = 20_000
_MOST_COEFFICIENTS, _ROWS_PER_COEFFICIENT = 1500, 2
#: A dummy with fewer rows on its rare side allows no large-sample test.
_LEAST_ROWS = 5


class ForwardTheory(Theory):
    @property
    def coordinate_tests(self) -> tuple[str, ...]:
        return ("general",)

    @property
    def has_influence(self) -> bool:
        return True

    def exclusion(self, study: Study, test: str) -> Exclusion:
        _require_room(study, 1)
        directions = self.estimator.estimate(study.data).directions(study.data)
        return _Exclusion.of(study, directions, study.data.whitening.kept)

    def errors(self, study: Study, fit: Fit) -> Errors:
        return _errors(study, fit.directions, study.data.whitening.kept)[1]

    def multiplied_errors(self, study: Study, fit: Fit) -> Errors | None:
        return self.errors(study, fit) if _has_room(study, fit.d) else None


class AdditiveTheory(Theory):
    def check(self) -> None:
        raise ValueError(
            "AdditiveSDR's scores are not linear in X, so it has no directions to test. "
            "Read its curve_errors_, or use AutoSDR."
        )


@dataclass(frozen=True, eq=False)
class _Exclusion:
    study: Study
    fitted: Array  # (p, d)
    directions: Array  # (p, e)
    errors: Errors
    columns: Array

    @classmethod
    def of(cls, study: Study, fitted: Array, columns: Array) -> _Exclusion:
        return cls(study, fitted, *_errors(study, fitted, columns), columns)

    @property
    def attrs(self) -> dict[str, int]:
        return {"n_components": self.fitted.shape[1], **self.errors.attrs}

    def strength(self, columns: Array) -> float:
        return float(np.nan_to_num(self.test(columns).statistic))

    def test(self, columns: Array) -> Outcome:
        data, d = self.study.data, self.fitted.shape[1]
        if len(self.columns) - len(columns) < d:  # too few would be left to span the fit
            return Outcome(math.inf, len(columns) * d, 0.0)
        spread, (low, high) = data.spread(), data.extremes[:2]
        rarer = np.minimum(spread.mean - low, high - spread.mean)[columns] / (high - low)[columns]
        is_scant = data.extremes.rare_dummies(spread)[columns] | (data.n_rows < 32 * _LEAST_ROWS)
        columns = columns[~(is_scant & (rarer * data.n_rows < _LEAST_ROWS - 0.5))]
        if not len(columns):
            return Outcome(math.nan, math.nan, math.nan)
        return wald_test(self.directions, self.errors, columns)

    def restricted(self, columns: Array) -> _Exclusion:
        return _Exclusion.of(self.study, self.fitted[:, : len(columns)], columns)


def _errors(study: Study, fitted: Array, columns: Array) -> tuple[Array, Errors]:
    """The directions (p, e) on these columns that best give the fitted scores, and their errors."""
    _require_room(study, fitted.shape[1])
    (rows, units, shrinkage), data = study.sample(_SAMPLE_ROWS), study.data
    covariance, matrix = data.whitening.covariance, np.zeros((data.n_features, len(columns)))
    own = whiten(data.whitening.mean[columns], covariance[np.ix_(columns, columns)])
    matrix = matrix[:, : own.rank]
    matrix[columns] = own.matrix
    z, weight = own.apply(rows.X[:, columns]), rows.weights
    basis, turn = np.linalg.qr(matrix.T @ covariance @ fitted)
    if study.units.are_rows and not study.units.has_frequencies:
        twins = find_twins(Regressors.of(z, np.zeros(own.rank), np.ones(own.rank)), rows.y)
        units = np.unique(twins)
        rows, z, weight = rows.rows(units), z[units], np.bincount(twins, weight)[units]
    if not study.units.are_copies:
        weight = weight * weight.sum() / (weight @ weight)
    levels = data.ranks().distinct(data.n_classes or 2) if data.n_responses == 1 else None
    reading = response.as_numbers(rows.y, weight) if levels is None else response.as_classes(levels)
    found = influence(z, basis, reading.family, reading.encode(rows.y), weight)

    has_fit, units = basis.shape[1] > 0, np.unique(units, return_inverse=True)[1]
    turn = turn if has_fit else np.eye(found.step.shape[1])
    parts = found.terms / np.sqrt(weight)[:, None, None] if study.units.are_copies else found.terms
    terms = np.zeros((count := int(units.max()) + 1, *parts.shape[1:]))
    np.add.at(terms, units, parts)
    terms = matrix @ terms @ turn * math.sqrt(count / (count - 1))
    # The sandwich understates the variance of a rare dummy whose few rows happen to agree.
    floor = (np.einsum("pr,rek,ef->pfk", matrix, found.root, turn, optimize=True) ** 2).sum(axis=2)
    if study.units.are_copies:
        floor *= weight.sum() / (weight @ weight)
    lacking = np.sqrt((floor - (terms**2).sum(axis=0)).clip(0))
    extra = np.diag(lacking.ravel())[lacking.ravel() > 0].reshape(-1, *lacking.shape)
    terms, step = np.concatenate([terms, extra]), matrix @ found.step @ turn
    if has_fit and shrinkage < 1:  # all rows gave the fit, which then needs no step
        terms, step = terms * shrinkage, 0 * step
    df = weight.sum() if study.units.are_copies else count - 1
    errors = Errors(terms, df, {"n_bundles": count, **study.sampled_rows(_SAMPLE_ROWS)}, -step)
    return matrix @ basis @ turn if has_fit else 0 * step, errors


def _has_room(study: Study, d: int) -> bool:
    count = study.data.rows.n_free * max(d, 1)
    return count <= min(_MOST_COEFFICIENTS, study.data.n_rows / _ROWS_PER_COEFFICIENT)


def _require_room(study: Study, d: int) -> None:
    if not _has_room(study, d):
        raise FitRefused(
            f"AutoSDR's tests and standard errors need {_ROWS_PER_COEFFICIENT} rows for each "
            f"loading and at most {_MOST_COEFFICIENTS:,} loadings, but there are "
            f"{study.data.n_rows:,} rows and {study.data.rows.n_free * max(d, 1):,} loadings. Use "
            "bootstrap, or fewer columns."
        )

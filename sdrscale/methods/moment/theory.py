"""The tests and errors of the moment methods, all from their bundled moments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from sdrscale.arrays import Array
from sdrscale.inference.alignment import align, standardise
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.perturbation import split_spectrum
from sdrscale.inference.quadratic import Outcome, chi_squared
from sdrscale.inference.study import Study
from sdrscale.inference.theory import Exclusion, Replicate, Replicates, Theory
from sdrscale.inference.units import draw_multipliers
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment import normal_theory
from sdrscale.methods.moment.bundled import MomentModel, fits_in_bundles
from sdrscale.methods.moment.exclusion import ContrastExclusion
from sdrscale.methods.moment.general_tests import compares_covariances, rank_test
from sdrscale.methods.moment.ire import minimum_discrepancies
from sdrscale.numerics.moments import Moments

_BATCH = 32


class ContrastTests(Theory):
    """The tests that follow from a list of contrasts."""

    @property
    def method(self) -> Any:
        return self.estimator

    @property
    def rank_tests(self) -> tuple[str, ...]:
        return ("general", "chi-squared")[: 1 + normal_theory.has_chi_squared(self.method)]

    @property
    def coordinate_tests(self) -> tuple[str, ...]:
        return ("general", "chi-squared")[: 1 + compares_covariances(self.method)]

    def most_directions(self, data: Training) -> int:
        functions = self.method.response_functions(data)
        limits = self.method.limits(data.moments(functions), functions)
        return min([data.whitening.rank, *(limit.most for limit in limits)])

    def rank_test(self, study: Study, test: str) -> Callable[[int], Outcome]:
        if test == "chi-squared":
            return partial(
                normal_theory.chi_squared_rank_test, self.method, study.data, n=study.size
            )
        model = MomentModel.of(study, self.method, for_tests=True)
        return partial(rank_test, model, n=study.size)

    def textbook(self, data: Training, statistic: Array) -> dict[str, Array]:
        if not normal_theory.has_chi_squared(self.method):
            return {}
        counts = [normal_theory.rank_df(self.method, data, d) for d in range(len(statistic))]
        scale = normal_theory.textbook_scale(self.method, data)
        return {"statistic": statistic * scale, "df": np.array(counts, dtype=float)}

    def exclusion(self, study: Study, test: str) -> Exclusion:
        study.require_narrow("the intervals of bootstrap")
        model = MomentModel.of(study, self.method, for_tests=True)
        return ContrastExclusion(study, model, study.data.whitening.matrix, test == "chi-squared")


class MomentTheory(ContrastTests):
    is_spectral = True

    @property
    def has_influence(self) -> bool:
        return True

    def criterion(self, study: Study) -> str:
        if study.data.whitening.rank > 3 and not fits_in_bundles(study.estimator, study.data, True):
            return "ladle"
        return super().criterion(study)

    def errors(self, study: Study, fit: Fit) -> Errors:
        study.require_narrow("bootstrap")
        return Errors.of_bundles(study, _moment_influence(study, study.to_z(fit.directions)), fit.d)

    def replicates(self, study: Study, d: int, count: int) -> Replicates | None:
        return (
            _from_bundles(study, d, count) if fits_in_bundles(self.estimator, study.data) else None
        )


class HessianTheory(MomentTheory):
    def for_rank(self) -> Any:
        """A linear trend leaves the Hessian alone, and only adds noise that hides its rank."""
        return clone(self.estimator).set_params(residuals=True)


class SpectrumOnly(Theory):
    """For a candidate matrix that is no sum of squared contrasts."""

    is_spectral = True


class _SignedRoots(Theory):
    """The contour methods report signed roots as their eigenvalues."""

    def strengths(self, eigenvalues: Array) -> Array:
        return super().strengths(eigenvalues) ** 2


class SimpleContourTheory(_SignedRoots, MomentTheory):
    pass


class GeneralContourTheory(_SignedRoots, SpectrumOnly):
    pass


class DiscrepancyTheory(ContrastTests):
    """IRE weights SIR's slice means, so the two share every hypothesis."""

    @property
    def method(self) -> Any:
        return self.estimator._slicer()

    def rank_test(self, study: Study, test: str) -> Callable[[int], Outcome]:
        if test != "chi-squared":
            return super().rank_test(study, test)
        statistics, dfs = minimum_discrepancies(self.estimator, study.data)
        statistics = np.multiply(statistics, study.size / study.data.survey.weight)
        return lambda d: chi_squared(float(statistics[d]), float(dfs[d]))


class SelectionTheory(Theory):
    def check(self) -> None:
        raise ValueError(
            "SparseSIR chooses its columns by y, which would bias any test or interval on the "
            "same rows. Use SIR on its selected columns and on other rows."
        )


def _moment_influence(study: Study, basis: Array) -> Array:
    """The derivative of the whole solution, so no method needs a formula of its own."""
    model = MomentModel.of(study, study.estimator)
    centre, identity = model.bundles.moments, np.eye(len(basis))
    _, inside, outside, gaps = split_spectrum(model.matrix(centre), basis.shape[1])
    patterns = centre.covariance @ basis

    def solved(moments: Moments) -> Array:
        """To first order, which needs no decomposition."""
        whitening = identity - (moments.covariance - centre.covariance) / 2
        turn = outside.T @ (model.matrix(moments.mapped(whitening)) @ inside) / gaps
        leading = whitening @ (inside + outside @ turn)
        return align(standardise(leading, moments.covariance), patterns)

    return model.bundles.influence(solved)


def _from_bundles(study: Study, d: int, count: int) -> Replicates:
    """All rows count, and all replicates share one pass."""
    model = MomentModel.of(study, study.estimator)
    bundles, rng = model.bundles, study.rng()
    ridge = np.eye(bundles.layout.p) - bundles.moments.covariance
    size = len(bundles.shares)

    def solved(multipliers: Array) -> Iterator[Replicate]:
        for moments in bundles.reweighted(multipliers):
            basis = model.axes(moments, ridge)[:, :d]
            yield Replicate(
                study.data.whitening.matrix @ basis, basis.T @ moments.covariance @ basis
            )

    draws: list[Replicate] = []
    for start in range(0, count, _BATCH):
        batch = [draw_multipliers(rng, size) for _ in range(min(_BATCH, count - start))]
        draws += solved(np.array(batch))
    return Replicates(next(solved(np.ones((1, size)))), Replicate.stacked(draws), size, 1.0, {})

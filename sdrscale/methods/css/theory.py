"""The test and the errors of CSS."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.quadratic import Outcome
from sdrscale.inference.study import Study
from sdrscale.inference.theory import Theory, theory_of
from sdrscale.methods.css.influence import SAMPLE_ROWS, basis_influence, loss_test
from sdrscale.methods.fitting.training import Training


class SolutionSpaceTheory(Theory):
    refits = True

    @property
    def rank_tests(self) -> tuple[str, ...]:
        return ("general",)

    @property
    def has_influence(self) -> bool:
        return not self.estimator.regularization

    def most_directions(self, data: Training) -> int:
        return theory_of(self.estimator._method).most_directions(data)

    def rank_test(self, study: Study, test: str) -> Callable[[int], Outcome]:
        return partial(loss_test, study)

    def sampled_rows(self, study: Study) -> dict[str, int]:
        return study.sampled_rows(SAMPLE_ROWS)

    def errors(self, study: Study, fit: Fit) -> Errors:
        terms = basis_influence(
            study, study.to_z(fit.directions), fit.estimate.details["degree"].value
        )
        return Errors.of_bundles(study, terms, fit.d, **self.sampled_rows(study))

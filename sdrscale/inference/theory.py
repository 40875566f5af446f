"""`Theory`: the hooks through which a family of estimators supplies its own tests and errors."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from sdrscale.arrays import Array
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.quadratic import Outcome
from sdrscale.inference.study import Study
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.spectra import symmetric_inverse_root


class Exclusion(Protocol):
    """The hypothesis that some columns of the training data can be dropped."""

    @property
    def attrs(self) -> dict[str, int]: ...

    def strength(self, columns: Array) -> float:
        """A quick measure of the evidence against it."""

    def test(self, columns: Array) -> Outcome: ...

    def restricted(self, columns: Array) -> Exclusion:
        """Once only these columns are left."""


class Replicate(NamedTuple):
    directions: Array  # (..., p, d), in the predictors' units and in order
    covariance: Array  # (..., d, d): of their scores on the reweighted rows

    @classmethod
    def stacked(cls, draws: list[Replicate]) -> Replicate:
        return cls(*map(np.array, zip(*draws, strict=True)))

    @property
    def standardised(self) -> Array:
        return self.directions @ symmetric_inverse_root(self.covariance)


class Replicates(NamedTuple):
    """`centre` is the fit that they vary around: that of the sample, if rows were sampled."""

    centre: Replicate
    draws: Replicate  # stacked
    n_bundles: int
    shrinkage: float
    attrs: dict[str, int]


@dataclass(frozen=True, eq=False)
class Theory:
    """What is known of an estimator's sampling error. Here, nothing: it must be refitted.

    An estimator names its subclass in `_theory`, as text, so that a fit does not import it.
    """

    estimator: Any

    #: Whether its directions are eigenvectors of one matrix, whatever their number.
    is_spectral: ClassVar[bool] = False
    #: Whether each dimension that is tested needs a fit of its own.
    refits: ClassVar[bool] = False

    @property
    def rank_tests(self) -> tuple[str, ...]:
        """Its own tests of the dimension, the best first."""
        return ()

    @property
    def coordinate_tests(self) -> tuple[str, ...]:
        """Its own tests of columns, the best first."""
        return ()

    @property
    def has_influence(self) -> bool:
        return False

    def check(self) -> None:
        """Refuse an estimator for which no inference is valid."""

    def most_directions(self, data: Training) -> int:
        return data.whitening.rank

    def strengths(self, eigenvalues: Array) -> Array:
        """Eigenvalues on the scale of squares."""
        return np.maximum(eigenvalues, 0)

    def for_rank(self) -> Any:
        """The form of the estimator that shows its dimension best."""
        return self.estimator

    def criterion(self, study: Study) -> str:
        """What `AutoDimension` takes by default."""
        if self.rank_tests and not study.is_wide:
            return "test"
        if study.is_wide or not self.is_spectral:
            return "cross-validation"
        # The ladle cannot answer p, which matters when p is this small.
        return "ladle" if study.data.whitening.rank > 3 else "test"

    def rank_test(self, study: Study, test: str) -> Callable[[int], Outcome]:
        """One of `rank_tests`, as a function of the dimension."""
        raise NotImplementedError

    def textbook(self, data: Training, statistic: Array) -> dict[str, Array]:
        """The published `statistic` and `df` in place of the general test's, where they exist."""
        return {}

    def sampled_rows(self, study: Study) -> dict[str, int]:
        """The attribute that records the size of any sample behind its own tests."""
        return {}

    def exclusion(self, study: Study, test: str) -> Exclusion:
        """One of `coordinate_tests`."""
        raise NotImplementedError

    def errors(self, study: Study, fit: Fit) -> Errors:
        """From its influence function, if it has one."""
        raise NotImplementedError

    def multiplied_errors(self, study: Study, fit: Fit) -> Errors | None:
        """Errors whose terms the bootstrap is to give random signs, in place of any refit."""
        return None

    def replicates(self, study: Study, d: int, count: int) -> Replicates | None:
        """Bootstrap replicates, if it has a faster way than refitting."""
        return None


def theory_of(estimator: Any) -> Theory:
    path = estimator._theory
    return Theory(estimator) if path is None else pkgutil.resolve_name(path)(estimator)

"""The base of the methods that are a list of contrasts of moments."""

from __future__ import annotations

from typing import Any, ClassVar

from sdrscale.arrays import Array
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import Estimate, Limit, choose_n_components
from sdrscale.methods.fitting.training import ResponseFunctions, Training
from sdrscale.numerics.moments import Moments, sum_of_squares
from sdrscale.numerics.spectra import descending_eigh


@estimator
class MomentMethod(Reducer):
    """A subclass says which functions of y it sums against, and gives its contrasts A_k.

    The directions are the leading eigenvectors of the candidate matrix Σ A_k A_kᵀ.
    """

    n_components: int | None = None

    #: Whether the contrasts are matrices of second moments, and not vectors of first ones.
    second_order: ClassVar[bool] = False
    _takes_ridge = True

    _theory = "sdrscale.methods.moment.theory:MomentTheory"

    def response_functions(self, data: Training) -> ResponseFunctions:
        """A small hashable function from a block to its `Terms`. It may take passes over y."""
        raise NotImplementedError

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        """(..., J, p, 1) or (..., J, p, p), each times the root of its weight.

        They use the variable's own covariance in place of I, are of degree at most two in first,
        second and covariance, and keep those fields' batch axes.
        """
        raise NotImplementedError

    def candidate_matrix(self, moments: Moments, functions: Any) -> Array:
        return sum_of_squares(self.contrasts(moments, functions))

    def limits(self, moments: Moments, functions: Any) -> list[Limit]:
        """What bounds the number of directions, other than the number of columns."""
        return []

    def details(self, moments: Moments, functions: Any, data: Training) -> dict[str, Detail]:
        return {}

    def _points(self, moments: Moments, functions: Any) -> dict[str, Detail]:
        return {}

    def assumptions(self) -> Assumptions:
        return Assumptions(True, self.second_order, f"CSS({self._name}())")

    def estimate(self, data: Training) -> Estimate:
        return self._solve(data, self._first_functions(data))

    def _first_functions(self, data: Training) -> ResponseFunctions:
        return data.remember(("functions", self), lambda: self.response_functions(data))

    def _solve(self, data: Training, functions: Any) -> Estimate:
        moments = data.moments(functions)
        d = choose_n_components(self.n_components, data, *self.limits(moments, functions))
        eigenvalues, eigenvectors = descending_eigh(self.candidate_matrix(moments, functions))
        details, points = self.details(moments, functions, data), self._points(moments, functions)
        return Estimate(eigenvectors[:, :d], eigenvalues, details, points)

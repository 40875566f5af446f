"""A moment method as a function of bundled moments, which can be reweighted or differentiated."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block
from sdrscale.inference.bundles import MAX_WIDTH, Bundles
from sdrscale.inference.layout import Layout
from sdrscale.inference.study import Study
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.base import MomentMethod
from sdrscale.methods.moment.dr import DR
from sdrscale.methods.moment.phd import PHD
from sdrscale.methods.moment.scr import SCR
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.spectra import descending_eigh, inverse_root, symmetric_inverse_root
from sdrscale.numerics.sums import Terms

#: The third moments that the error of fitted slopes needs take p³ / 2 numbers in each bundle.
_MOST_RESIDUAL_COLUMNS = 40


@dataclass(frozen=True, eq=False)
class MomentModel:
    """Its variable is z, or a linear map of z."""

    method: MomentMethod
    functions: Any
    bundles: Bundles

    @classmethod
    def of(cls, study: Study, method: MomentMethod, for_tests: bool = False) -> MomentModel:
        """Two passes over X: one for the moments, which a fit shares, and one for the bundles."""
        data = study.data
        method = with_fitted_slopes(method, data)
        functions = method.response_functions(data)
        moments = data.moments(functions)
        if not fits_in_bundles(method, data, for_tests):
            raise FitRefused(
                f"{data.n_features:,} features and {len(moments.shares):,} functions of y are too "
                f"many for the asymptotic theory of {study.name}, which keeps at most "
                f"{MAX_WIDTH:,} moments. Use bootstrap, ladle or "
                'dimension_test(test="permutation"), or reduce the features.'
            )
        outputs = method.contrasts(moments, functions).size if for_tests else 1
        whiten = data.whitening.apply
        bundles = Bundles.of(
            study.data.blocks, functions, moments, whiten, study.units, study.seed, outputs
        )
        return cls(method, functions, bundles.muted(data.idle_rare_axes(functions)))

    def contrasts(self, moments: Moments) -> Array:
        return self.method.contrasts(moments, self.functions)

    def matrix(self, moments: Moments) -> Array:
        return self.method.candidate_matrix(moments, self.functions)

    def mapped(self, matrix: Array) -> MomentModel:
        return replace(self, bundles=self.bundles.mapped(matrix))

    def axes(self, moments: Moments, ridge: Array) -> Array:
        """All directions, in order, as the method finds them after whitening these moments."""
        covariance = moments.covariance + ridge
        try:
            whitening = inverse_root(covariance)
        except np.linalg.LinAlgError:  # a replicate may leave a rare dummy no variance
            whitening = symmetric_inverse_root(covariance)
        return whitening @ descending_eigh(self.matrix(moments.mapped(whitening)))[1]

    def without_signal(self, kept: Array) -> Moments:
        """The moments if y were related only to the span of the orthonormal columns `kept`.

        Errors measured from there give a score test, whose level is far better in small samples.
        """
        moments, inside = self.bundles.moments, kept @ kept.T
        outside = moments.covariance - inside @ moments.covariance @ inside
        first = moments.first @ inside
        second = inside @ moments.second @ inside
        second += moments.shares[: len(second), None, None] * outside
        if isinstance(self.method, SCR):
            # Its sum over pairs has an error that is a product of two errors of these means. The
            # derivative counts its variance twice at the sample, and not at all at the null.
            first += math.sqrt(0.5) * (moments.first - first)
        if isinstance(self.method, _ResidualHessian):
            second[1:] = moments.second[1:]
        return moments._replace(first=first, second=second)


def fits_in_bundles(method: MomentMethod, data: Training, for_tests: bool = False) -> bool:
    moments = data.moments(method.response_functions(data))
    # DR's tests have a contrast for each pair of slices.
    n_pairs = len(moments.shares) ** 2 // 2 if for_tests and isinstance(method, DR) else 0
    return max(Layout.of(moments).width, n_pairs * moments.covariance.size // 4) <= MAX_WIDTH


def with_fitted_slopes(method: MomentMethod, data: Training) -> MomentMethod:
    """The method itself, unless its function of y hides a fit whose error matters."""
    is_residual = isinstance(method, PHD) and method.residuals
    return (
        _ResidualHessian() if is_residual and data.n_features <= _MOST_RESIDUAL_COLUMNS else method
    )


@dataclass(frozen=True, eq=False)
class _ResidualAndPredictors:
    residuals: Any
    whitening: Any

    def __call__(self, block: Block) -> Terms:
        values = np.hstack([self.residuals(block).values, self.whitening.apply(block.X)])
        return Terms(values, second_order=True)


@estimator
class _ResidualHessian(MomentMethod):
    """PHD on residuals, which are refitted from the moments. That matters when x is skewed."""

    second_order = True

    def response_functions(self, data: Training) -> _ResidualAndPredictors:
        residuals = PHD(residuals=True).response_functions(data)
        return data.remember(
            "residual and predictors", lambda: _ResidualAndPredictors(residuals, data.whitening)
        )

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        shares = moments.shares
        products = moments.gram - np.outer(shares, shares)
        mixture = np.append(1, -np.linalg.solve(products[1:, 1:], products[1:, 0]))
        second = np.einsum("k,...kij->...ij", mixture, moments.second)
        return (second - mixture @ shares * moments.covariance)[..., None, :, :]

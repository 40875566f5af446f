"""The test that a moment method's contrasts do not involve some columns."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sdrscale.arrays import Array
from sdrscale.inference.quadratic import Outcome, chi_squared
from sdrscale.inference.study import Study
from sdrscale.methods.moment import normal_theory
from sdrscale.methods.moment.bundled import MomentModel
from sdrscale.methods.moment.general_tests import (
    compares_covariances,
    exclusion_statistic,
    exclusion_test,
)
from sdrscale.methods.moment.sliced import SlicedMethod
from sdrscale.numerics.whitening import whiten


@dataclass(frozen=True, eq=False)
class ContrastExclusion:
    """The contrasts vanish along those columns' residuals on the rest. It needs no dimension."""

    study: Study
    model: MomentModel
    matrix: Array  # (p, r): from x to the model's variable, and zero for a dropped column
    normal: bool

    @property
    def attrs(self) -> dict[str, int]:
        return {}

    def strength(self, columns: Array) -> float:
        return exclusion_statistic(self.model, self._normals(columns), 1)

    def test(self, columns: Array) -> Outcome:
        outcome, data = self._test(columns), self.study.data
        is_sliced = isinstance(self.model.method, SlicedMethod)
        if (
            self.normal
            or not is_sliced
            or data.extremes.is_plain
            or not data.extremes.rare_dummies(data.spread())[columns].any()
        ):
            return outcome
        # A rare dummy may by chance have no row in a slice, and then shows no variance there.
        moments = self.model.bundles.moments
        means = moments.root_shares[..., 0] * moments.means @ self._normals(columns)
        df = (moments.n_occupied - 1) * len(columns)
        pooled = chi_squared(self.study.size * float(np.sum(means**2)), df)
        return outcome._replace(p_value=max(outcome.p_value, pooled.p_value))

    def _test(self, columns: Array) -> Outcome:
        method, data, k = self.model.method, self.study.data, len(columns)
        n, normals = self.study.size, self._normals(columns)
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

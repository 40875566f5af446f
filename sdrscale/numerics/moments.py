"""The moments from which contrasts are computed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.sums import Sums

#: Stands for the share of an empty slice, whose sums are exactly zero.
_LEAST_SHARE = 1e-300
#: Of a chi-squared statistic, whose tail is far heavier for a handful of rows than in the limit.
_PLAIN_DEVIATIONS = 10


class Moments(NamedTuple):
    """Moments of a centred variable v against K functions b_k of the response.

    first, second and covariance may share leading batch axes, shown as "...". That lets one
    call compute the contrasts of many trial subspaces, or their derivatives.
    """

    shares: Array  # (K,): E[b_k], the share of a slice
    first: Array  # (..., K, p): E[b_k v]
    second: Array  # (..., K2, p, p): E[b_k v vᵀ], for the leading K2 functions
    covariance: Array  # (..., p, p)
    gram: Array  # (m, m): E[b_k b_l], for the functions that are given as values

    @classmethod
    def of(cls, centred: Sums) -> Moments:
        weight = centred.totals.item(0)
        second = centred.second / weight
        shares, first = centred.totals[1:] / weight, centred.first[1:] / weight
        return cls(shares, first, second[1:], second[0], centred.gram / weight)

    def mapped(self, matrix: Array) -> Moments:
        """The moments of v @ matrix."""
        back, second = matrix.T, self.second
        if second.size or matrix.shape[0] != matrix.shape[1]:
            second = back @ second @ matrix
        covariance = back @ self.covariance @ matrix
        return Moments(self.shares, self.first @ matrix, second, covariance, self.gram)

    def muted(self, axes: Array) -> Moments:
        """With the second moments among these orthonormal axes (p, k) unrelated to y."""
        if not (axes.size and self.second.size):
            return self
        expected = self.shares[: len(self.second), None, None] * self.covariance
        excess = axes.T @ (self.second - expected) @ axes
        return self._replace(second=self.second - axes @ excess @ axes.T)

    def depends_on(self, columns: Array, n: int) -> Array:
        """Whether each of these entries of v is plainly correlated with the second-order b."""
        count = len(self.second)
        variances = self.shares[:count]
        if len(self.gram):
            variances = self.gram.diagonal()[:count] - variances**2
        squares = self.first[:count, columns] ** 2 / self.covariance.diagonal()[columns]
        statistic = n * (squares / np.maximum(variances, _LEAST_SHARE)[:, None]).sum(axis=0)
        return statistic > count + _PLAIN_DEVIATIONS * np.sqrt(2 * count)

    @property
    def n_occupied(self) -> int:
        """How many slices hold rows."""
        return len(self.shares) - self.shares.tolist().count(0)

    @property
    def root_shares(self) -> Array:
        """(K, 1, 1): the factor that gives each slice's contrast its weight."""
        return np.sqrt(self.shares)[:, None, None]

    @property
    def means(self) -> Array:
        """(..., K, p): E[v | slice], and zero for an empty slice."""
        return self.first / self._divisors[:, None]

    @property
    def squares(self) -> Array:
        """(..., K, p, p): E[v vᵀ | slice]."""
        return self.second / self._divisors[:, None, None]

    @property
    def covariances(self) -> Array:
        """(..., K, p, p): Cov(v | slice)."""
        means = self.means
        return self.squares - means[..., :, None] * means[..., None, :]

    @property
    def _divisors(self) -> Array:
        return np.maximum(self.shares, _LEAST_SHARE)


def sum_of_squares(contrasts: Array) -> Array:
    """Σ A Aᵀ over contrasts (J, p, r)."""
    side_by_side = contrasts.swapaxes(0, 1).reshape(contrasts.shape[1], -1)
    return side_by_side.dot(side_by_side.T)

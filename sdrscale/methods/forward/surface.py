"""A smooth function of a few scores: a polynomial plus bumps, each part with its own ridge.

Variables lie along the first axis and rows along the second, as in the local-linear fit.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.local_linear import Table, Windows
from sdrscale.numerics.monomials import count_monomials, derivative_table, expand
from sdrscale.numerics.spectra import inverse_root, resolved_eigh

_LEAST_BUMP_VARIANCE = 1e-4
_RIDGE_RANGE = 1e-4, 1e5
_LARGEST_RIDGE_CHANGE = 30
_INTERCEPT_RIDGE = 1e-6


class Design(NamedTuple):
    """A surface's terms at the points (d, n), and the parts from which its slopes follow."""

    points: Array
    terms: Array  # (m, n)
    heights: list[Array]  # for each width: (anchors, n)


@dataclass(frozen=True, eq=False)
class RidgeSurface:
    """The bumps of one width are mixed so that their ridge is a Gaussian-process prior."""

    degree: int
    bumps: tuple[tuple[Windows, Array], ...]  # each with its mixing (terms, anchors)
    parts: Array  # (m,): the part of each term. The intercept, then degrees, then widths.
    ridges: Array  # for each part
    coefficients: Array  # (m,)
    covariance: Array  # (m, m), of the coefficients

    @classmethod
    def flat(
        cls, table: Table, degree: int, widths: tuple[float, ...], n_anchors: int, ridge: float
    ) -> RidgeSurface:
        """Zero everywhere, with anchors that cover the scores in table.x."""
        d, bumps = len(table.x), []
        degree = degree if d else 0
        if d:
            cells = Windows.covering(table, table.x, 0.05, n_anchors, adaptive=False)
            for width in widths:
                windows = cells._replace(bandwidth=width * d**0.25)
                variances, axes = resolved_eigh(windows.at(windows.anchors), _LEAST_BUMP_VARIANCE)
                bumps.append((windows, (axes / np.sqrt(variances)).T))
        sizes = [*np.diff([0, *(count_monomials(d, k) for k in range(degree + 1))])]
        sizes += [len(mixing) for _, mixing in bumps]
        parts = np.repeat(np.arange(len(sizes)), sizes)
        ridges = np.array([_INTERCEPT_RIDGE, *[ridge] * (len(sizes) - 1)])
        m = len(parts)
        return cls(degree, tuple(bumps), parts, ridges, np.zeros(m), np.zeros((m, m)))

    @property
    def penalties(self) -> Array:
        return self.ridges[self.parts]

    def design(self, points: Array) -> Design:
        heights = [windows.at(points) for windows, _ in self.bumps]
        mixed = [mixing @ each for (_, mixing), each in zip(self.bumps, heights, strict=True)]
        powers = expand(points, self.degree) if self.degree else np.ones((1, points.shape[1]))
        return Design(points, np.concatenate([powers, *mixed]), heights)

    def slopes(self, design: Design) -> Array:
        """(d, n)."""
        table = derivative_table(len(design.points), self.degree)
        slopes = table @ self.coefficients[: table.shape[2]] @ design.terms[: table.shape[1]]
        for part, (windows, mixing) in enumerate(self.bumps, start=self.degree + 1):
            amplitudes = self.coefficients[self.parts == part] @ mixing / windows.bandwidth**2
            heights = design.heights[part - self.degree - 1]
            slopes += windows.anchors * amplitudes @ heights - design.points * (
                amplitudes @ heights
            )
        return slopes

    def variances(self, design: Design) -> Array:
        """(n,): of the fitted values."""
        return np.einsum("mn,mn->n", self.covariance @ design.terms, design.terms)

    def stepped(self, design: Design, information: Array, pull: Array) -> RidgeSurface:
        """One Newton step, from each row's information and derivative of the log-likelihood."""
        rooted = design.terms * np.sqrt(information)
        covariance = invert(rooted @ rooted.T + np.diag(self.penalties))
        step = covariance @ (design.terms @ pull - self.penalties * self.coefficients)
        return replace(self, coefficients=self.coefficients + step, covariance=covariance)

    def shifted(self, change: Array) -> RidgeSurface:
        return replace(self, coefficients=self.coefficients + change)

    def tuned(self) -> RidgeSurface:
        """MacKay's update of the ridges, which climbs the marginal likelihood."""
        freedom = np.bincount(self.parts, 1 - self.penalties * self.covariance.diagonal())
        ridges = (freedom + 1e-4) / (np.bincount(self.parts, self.coefficients**2) + 1e-8)
        ridges = ridges.clip(
            self.ridges / _LARGEST_RIDGE_CHANGE, self.ridges * _LARGEST_RIDGE_CHANGE
        )
        ridges = ridges.clip(*_RIDGE_RANGE)
        ridges[0] = _INTERCEPT_RIDGE
        return replace(self, ridges=ridges)


def invert(matrix: Array) -> Array:
    """The inverse of a matrix that is positive definite but for rounding."""
    root = inverse_root(matrix + np.diag(1e-12 * matrix.diagonal()))
    return root @ root.T

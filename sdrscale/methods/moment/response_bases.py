"""Smooth functions of the response: polynomials, splines and least-squares residuals."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.sums import Terms
from sdrscale.numerics.survey import Survey
from sdrscale.numerics.whitening import whiten


@dataclass(frozen=True)
class Powers:
    """The monomials of degree 1 to `degree` in (y - center) / scale, lowest first."""

    center: tuple[float, ...]  # for each response
    scale: tuple[float, ...]
    degree: int = 1
    second_order: bool = False

    @classmethod
    def standardised(cls, survey: Survey, degree: int = 1, second_order: bool = False) -> Powers:
        scale = tuple(survey.scale.tolist())
        if not all(1e-150 < each < math.inf for each in scale):
            raise FitRefused("y has values too large or too small to square in float64. Rescale y.")
        return cls(tuple(survey.mean.tolist()), scale, degree, second_order)

    @property
    def size(self) -> int:
        return math.comb(len(self.center) + self.degree, self.degree) - 1

    @property
    def monomials(self) -> list[tuple[int, ...]]:
        """The responses that each function multiplies together."""
        columns, degrees = range(len(self.center)), range(1, self.degree + 1)
        return [each for k in degrees for each in combinations_with_replacement(columns, k)]

    def values(self, y: Array) -> Array:
        """(n, size)"""
        standardised = (y - np.array(self.center)) / np.array(self.scale)
        if self.degree == 1:
            return standardised
        places = {factors: place for place, factors in enumerate(self.monomials)}
        values = np.empty((len(places), len(y)))
        values[: len(self.center)] = standardised.T
        for factors, place in places.items():
            if len(factors) > 1:
                np.multiply(values[places[factors[:-1]]], values[factors[-1]], out=values[place])
        return values.T

    def in_terms_of(self, other: Powers) -> Array:
        """The matrix that gives 1 and these functions from 1 and others of no lower degree."""
        slopes = np.divide(other.scale, self.scale)
        offsets = np.subtract(other.center, self.center) / self.scale
        places = {factors: place for place, factors in enumerate([(), *other.monomials])}
        change = np.eye(1 + self.size, 1 + other.size)
        for row, (*earlier, last) in enumerate(self.monomials, start=1):
            lower = change[places[tuple(earlier)]]
            change[row] = offsets[last] * lower
            for factors, place in places.items():
                if lower[place]:
                    change[row, places[tuple(sorted((*factors, last)))]] += (
                        slopes[last] * lower[place]
                    )
        return change

    def __call__(self, block: Block) -> Terms:
        return Terms(self.values(block.y), second_order=self.second_order)


@dataclass(frozen=True)
class Residuals:
    """Standardised y less its linear fit. It reads the block's X, in the original units."""

    response: Powers
    mean: tuple[float, ...]
    slopes: tuple[float, ...]

    def __call__(self, block: Block) -> Terms:
        mean, slopes = np.array(self.mean), np.array(self.slopes)
        is_dense = isinstance(block.X, np.ndarray)
        fitted = (block.X - mean) @ slopes if is_dense else block.X @ slopes - mean @ slopes
        return Terms(self.response.values(block.y) - fitted[:, None], second_order=True)


@dataclass(frozen=True)
class Splines:
    """The B-splines of each response, less the first, which the constant makes redundant."""

    knots: tuple[tuple[float, ...], ...]  # for each response, with both ends; one if it is constant
    degree: int

    @property
    def size(self) -> int:
        return sum(len(knots) + self.degree - 2 for knots in self.knots if len(knots) > 1)

    def __call__(self, block: Block) -> Terms:
        from scipy.interpolate import BSpline

        parts = []
        # A copy, since SciPy refuses the unaligned arrays that a cluster's messages can hold.
        for y, knots in zip(block.y.T.copy(), self.knots, strict=True):
            if len(knots) > 1:
                picks = np.eye(len(knots) + self.degree - 1)[:, 1:]
                parts.append(BSpline(np.pad(knots, self.degree, "edge"), picks, self.degree)(y))
        return Terms(parts[0] if len(parts) == 1 else np.hstack(parts))


def orthonormaliser(moments: Moments) -> Array:
    """(rank, K): the combinations of the functions that are uncorrelated, with unit variance."""
    # Led by the constant, so that a function which varies only by rounding is set aside.
    gram = np.empty((len(moments.gram) + 1,) * 2)
    gram[0, 0], gram[1:, 1:] = 1, moments.gram
    gram[0, 1:] = gram[1:, 0] = moments.shares
    return whiten(np.zeros(len(gram)), gram).matrix[1:, 1:].T

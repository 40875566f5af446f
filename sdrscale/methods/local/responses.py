"""The functions of y that local regression fits: y itself, its classes, or curves of its rank."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from sdrscale.arrays import Array
from sdrscale.numerics.histogram import ROUNDING, edges_below

_LEVELS = 512
_DEGREE = 4
_TAIL = 2.0


@dataclass(frozen=True, eq=False)
class Standardised:
    """y with zero mean and unit variance, in any units that float64 can hold."""

    mean: Array
    scale: Array

    @classmethod
    def of(cls, y: Array, weight: Array) -> Standardised:
        shares = weight / weight.sum()
        mean, varies = shares @ y, np.ptp(y, axis=0) > 0
        reach = np.where(varies, np.abs(y - mean).max(axis=0), 1)
        return cls(mean, np.where(varies, reach * np.sqrt(shares @ ((y - mean) / reach) ** 2), 1))

    def __call__(self, y: Array) -> Array:
        return (y - self.mean) / self.scale


@dataclass(frozen=True, eq=False)
class Indicators:
    """One for each class, scaled so that small classes count as they do in SIR."""

    codes: Array
    shares: Array

    @classmethod
    def of(cls, y: Array, weight: Array) -> Indicators:
        codes, inverse = np.unique(y[:, 0], return_inverse=True)
        return cls(codes, np.bincount(inverse, weight) / weight.sum())

    def __call__(self, y: Array) -> Array:
        return ((y == self.codes) - self.shares) / np.sqrt(self.shares)


@dataclass(frozen=True, eq=False)
class RankCurves:
    """Orthonormal polynomials in the normal score of each response, and products of the scores.

    They are step functions on the quantiles of a sample, so no increasing map of y changes them.
    """

    edges: tuple[Array, ...]
    tables: tuple[Array, ...]  # for each response: (levels, degree)

    @classmethod
    def of(cls, y: Array, weight: Array) -> RankCurves:
        found = [_curves(column, weight) for column in y.T]
        return cls(*map(tuple, zip(*found, strict=True)))

    def __call__(self, y: Array) -> Array:
        parts = zip(y.T, self.edges, self.tables, strict=True)
        curves = [table[edges_below(column, edges)] for column, edges, table in parts]
        pairs = combinations([each[:, :1] for each in curves if each.size], 2)
        return np.hstack([*curves, *(first * second / 2 for first, second in pairs)])


def _curves(y: Array, weight: Array) -> tuple[Array, Array]:
    values, inverse = np.unique(y, return_inverse=True)
    ends = np.bincount(inverse, weight).cumsum() / weight.sum()
    lasts = np.unique(ends[:-1].searchsorted(np.arange(1, _LEVELS + 1) / _LEVELS - ROUNDING))
    # A large tie gets a level of its own, apart from the few values just below it.
    ties = np.flatnonzero(np.diff(ends) > 1 / _LEVELS + ROUNDING)
    lasts = np.union1d(lasts, ties)
    shares = np.diff(ends[lasts], prepend=0)
    scores = ndtri((ends[lasts] - shares / 2).clip(ROUNDING, 1 - ROUNDING)).clip(-_TAIL, _TAIL)
    degree = min(_DEGREE, len(np.unique(scores)) - 1)
    powers = np.vander(scores, degree + 1, increasing=True)
    root = np.linalg.qr(powers * np.sqrt(shares)[:, None], mode="r")
    # Higher degrees are mostly noise, until `balance` shows otherwise.
    damping = np.sqrt(np.arange(1, degree + 1))
    return values[lasts[:-1]], (powers @ np.linalg.inv(root))[:, 1:] / damping

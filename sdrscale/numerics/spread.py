"""The mean and variance of each column: of y, or of an X too wide for its covariance matrix."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.centres import describe_columns
from sdrscale.kernels.compilation import read_only


class Spread(NamedTuple):
    """A constant column has a variance of exactly zero."""

    weight: float
    mean: Array
    variance: Array

    @classmethod
    def of(cls, X: Array, weight: Array) -> Spread:
        return cls(*describe(X, weight)[:3])

    def merge(self, other: Spread) -> Spread:
        if not (self.weight and other.weight):
            return self if self.weight else other
        share = other.weight / (self.weight + other.weight)
        with np.errstate(over="ignore", invalid="ignore"):
            gap = other.mean - self.mean
            variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
            return Spread(self.weight + other.weight, self.mean + share * gap, variance)

    @property
    def scale(self) -> Array:
        return np.sqrt(self.variance)

    @property
    def inverse_scale(self) -> Array:
        """Zero for a constant column."""
        return 1 / np.where(self.variance > 0, self.scale, np.inf)


def describe(X: Array, weight: Array) -> tuple[float, Array, Array, Array, Array]:
    """The total weight, and each column's mean, variance, least and greatest value.

    A NaN or an overflow is left in the result, where the caller can report it by name.
    """
    found = np.empty((5, X.shape[1]))
    total = describe_columns(read_only(X), read_only(weight), found)
    return total, found[0], found[1], found[2], found[3]

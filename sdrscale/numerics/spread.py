"""The mean and variance of each column: of y, or of an X too wide for its covariance matrix."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array


class Spread(NamedTuple):
    """A constant column has a variance of exactly zero."""

    weight: float
    mean: Array
    variance: Array

    @classmethod
    def of(cls, X: Array, weight: Array) -> Spread:
        total = float(weight.sum())
        if not total:
            return cls(0.0, np.zeros(X.shape[1]), np.zeros(X.shape[1]))
        # A NaN or an overflow is found in the result, where it can be reported by name.
        with np.errstate(over="ignore", invalid="ignore"):
            origin = X[weight.argmax()].astype(float)
            gaps = X - origin
            shift = weight @ gaps / total
            gaps -= shift
            gaps *= gaps
            return cls(total, origin + shift, weight @ gaps / total)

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

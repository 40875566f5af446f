"""What one look at the response tells: counts, range, mean and spread."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block


class Survey(NamedTuple):
    """Of the rows whose y and group are present. The arrays have an entry for each response."""

    n_rows: int
    n_missing: int
    weight: float
    mean: Array
    variance: Array
    low: Array
    high: Array

    @staticmethod
    def complete_rows(block: Block) -> Array:
        complete: Any = np.isfinite(block.y).all(axis=1)
        return complete if block.groups is None else complete & np.isfinite(block.groups)

    @classmethod
    def of(cls, block: Block) -> Survey:
        complete = cls.complete_rows(block)
        n_rows = int(np.count_nonzero(complete))
        n_missing = block.n_rows - n_rows
        if n_missing:
            block = block.rows(complete)
        y, weight = np.ascontiguousarray(block.y.T), block.weights
        low, high = y.min(axis=1, initial=np.inf), y.max(axis=1, initial=-np.inf)
        if not n_rows:
            return cls(0, n_missing, 0.0, np.zeros(len(y)), np.zeros(len(y)), low, high)
        total = float(n_rows if block.weight is None else weight.sum())
        # Only the ranks of y matter to most methods, so its moments may overflow.
        with np.errstate(over="ignore", invalid="ignore"):
            mean = y @ weight / total
            gaps = y - mean[:, None]
            gaps *= gaps
            return cls(n_rows, n_missing, total, mean, gaps @ weight / total, low, high)

    @staticmethod
    def total(surveys: Sequence[Survey]) -> Survey:
        return functools.reduce(Survey.merge, surveys)

    def merge(self, other: Survey) -> Survey:
        weight = self.weight + other.weight
        share = other.weight / weight if weight else 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            gap = other.mean - self.mean
            variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return Survey(
            self.n_rows + other.n_rows,
            self.n_missing + other.n_missing,
            weight,
            self.mean + share * gap,
            variance,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    @property
    def scale(self) -> Array:
        """Standard deviations, and 1 for a response that is constant."""
        return np.where(self.low < self.high, np.sqrt(self.variance), 1.0)

    def standardise(self, y: Array) -> Array:
        return (y - self.mean) / self.scale

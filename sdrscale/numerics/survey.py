"""What one look at the response tells: counts, range, mean and spread."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.numerics.spread import Spread, describe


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
        survey = cls(len(block.y), 0, *describe(block.y, block.weights))
        # A missing y shows in the mean, so complete rows need no mask.
        suspect = block.groups is not None or not math.isfinite(sum(survey.mean.tolist()))
        if suspect and not (complete := cls.complete_rows(block)).all():
            return cls.of(block.rows(complete))._replace(n_missing=int((~complete).sum()))
        return survey

    @staticmethod
    def total(surveys: Sequence[Survey]) -> Survey:
        return functools.reduce(Survey.merge, surveys)

    def merge(self, other: Survey) -> Survey:
        return Survey(
            self.n_rows + other.n_rows,
            self.n_missing + other.n_missing,
            *Spread(*self[2:5]).merge(Spread(*other[2:5])),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    @property
    def weight_scale(self) -> float:
        """Weights are frequencies, and each row that has any was seen at least once on average."""
        return max(self.n_rows / self.weight, 1.0) if self.n_rows else 1.0

    @property
    def is_constant(self) -> bool:
        return bool(self.low.tolist() == self.high.tolist())

    @property
    def scale(self) -> Array:
        """Standard deviations, and 1 for a response that is constant."""
        return np.where(self.low < self.high, np.sqrt(self.variance), 1.0)

    def standardise(self, y: Array) -> Array:
        return (y - self.mean) / self.scale

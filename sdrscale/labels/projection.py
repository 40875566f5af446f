"""Scores: new rows projected on fitted directions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.labels.features import Features
from sdrscale.labels.numbers import to_floats


@dataclass(frozen=True, eq=False)
class Projection:
    """Columns that the fit does not use are left out, since zero times NaN is NaN."""

    features: Features
    columns: Array  # (k,): the features in use
    mean: Array  # (k,)
    directions: Array  # (k, d)
    nan_policy: str

    def __call__(self, X: Any, xp: Any = np) -> Any:
        """(n, p) to (n, d), computed in the array namespace xp."""
        place = {} if xp is np else {"device": X.device}
        if X.ndim > 2:
            X = xp.reshape(X, (X.shape[0], math.prod(X.shape[1:])))
        if len(self.columns) < X.shape[1]:
            X = xp.take(X, xp.asarray(self.columns, **place), axis=1)
        mean, directions = xp.asarray(self.mean, **place), xp.asarray(self.directions, **place)
        with np.errstate(invalid="ignore"):
            scores = ((X if xp is np else xp.astype(X, mean.dtype)) - mean) @ directions
        if xp.all(xp.isfinite(scores if scores.shape[1] else X)):
            return scores
        if self.nan_policy == "omit":
            return xp.where(xp.isfinite(scores), scores, xp.full_like(scores, xp.nan))
        counts = (~np.isfinite(to_floats(X))).sum(axis=0)
        raise ValueError(
            f"X has missing values (NaN or inf) in {self.features.worst(self.columns, counts)}. "
            'With nan_policy="omit", those rows get NaN scores.'
        )

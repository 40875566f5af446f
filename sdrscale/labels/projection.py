"""Scores: new rows projected on fitted directions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine.block import rows_per_block, split_rows
from sdrscale.labels import kinds
from sdrscale.labels.cells import count_flagged, dense, is_not_finite
from sdrscale.labels.features import Features
from sdrscale.labels.wording import infinite_values


class Bends(NamedTuple):
    """What curves add to linear scores. Each is level beyond its knots."""

    places: Array  # (c,): among the features in use
    knots: Array  # (c, k)
    heights: Array  # (c, d, k)

    def __call__(self, terms: Any) -> Array:
        """(n, d)."""
        total = np.zeros((self.heights.shape[1], terms.shape[0]))
        for values, knots, heights in zip(dense(terms[:, self.places]).T, *self[1:], strict=True):
            for own, each in zip(total, heights, strict=True):
                own += np.interp(values, knots, each)
        return total.T


@dataclass(frozen=True, eq=False)
class Projection:
    """Columns that the fit does not use are left out, since zero times NaN is NaN."""

    features: Features
    columns: Array  # (k,): the features in use
    mean: Array  # (k,): also what fills an empty cell
    directions: Array  # (k, d)
    nan_policy: str
    bends: Bends | None = None

    def __call__(self, X: Any) -> Array:
        """(n, d) from what `read_cells` gave."""
        coding = self.features.coding
        if coding is None or coding.is_sparse or kinds.is_sparse(X):
            return self._project(self.terms(X))
        runs = split_rows(X.shape[0], max(rows_per_block(coding.size) // 8, 1))
        return np.concatenate([self._project(self.terms(X[run])) for run in runs])

    def terms(self, X: Any) -> Any:
        """(n, k): the features in use, dense or sparse, with any empty cells still NaN."""
        terms = self.features.terms(X)
        if len(self.columns) == terms.shape[1]:
            return terms
        return (
            terms[:, self.columns] if kinds.is_sparse(terms) else terms.take(self.columns, axis=1)
        )

    def completed(self, terms: Any) -> Any:
        """The terms filled or refused, by the policy. Under "omit" they are left as they are."""
        counts = count_flagged(terms, np.isinf if self.nan_policy == "impute" else is_not_finite, 0)
        where = self.features.worst(self.columns, counts)
        if where and self.nan_policy == "impute":
            raise ValueError(infinite_values(where))
        if where and self.nan_policy == "raise":
            raise ValueError(
                f'X has missing values (NaN or inf) in {where}. With nan_policy="impute" empty '
                'cells are filled, and with nan_policy="omit" those rows get NaN.'
            )
        return filled(terms, self.mean) if self.nan_policy == "impute" else terms

    def on_device(self, X: Any, xp: Any) -> Any:
        """The scores in the array namespace xp, or None if they must be computed on the host."""
        floats = xp.__array_namespace_info__().dtypes(device=X.device, kind="real floating")
        if self.features.coding is not None or self.bends or "float64" not in floats:
            return None
        X = xp.reshape(X, (X.shape[0], math.prod(X.shape[1:])))
        columns, mean, directions = (
            xp.asarray(part, device=X.device) for part in (self.columns, self.mean, self.directions)
        )
        with np.errstate(invalid="ignore"):
            scores = (xp.astype(xp.take(X, columns, axis=1), mean.dtype) - mean) @ directions
        return scores if xp.all(xp.isfinite(scores)) and scores.shape[1] else None

    def _project(self, terms: Any) -> Array:
        scores = self._multiply(terms)
        if scores.shape[1] and np.isfinite(scores).all():
            return scores
        scores = self._multiply(self.completed(terms))
        return np.where(np.isfinite(scores), scores, np.nan)

    def _multiply(self, terms: Any) -> Array:
        return self._linear(terms) + self.bends(terms) if self.bends else self._linear(terms)

    def _linear(self, terms: Any) -> Array:
        with np.errstate(invalid="ignore"):
            if kinds.is_sparse(terms):
                return terms @ self.directions - self.mean @ self.directions
            return (terms - self.mean) @ self.directions


def filled(X: Any, fills: Array) -> Any:
    """Dense or sparse rows, with each NaN replaced by its column's fill."""
    if not kinds.is_sparse(X):
        return np.where(np.isnan(X), fills, X)
    X = X.copy()
    X.data = np.where(np.isnan(X.data), fills[X.indices], X.data)
    return X

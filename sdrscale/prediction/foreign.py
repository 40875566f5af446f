"""A scikit-learn transformer, such as PCA, in the place of a reducer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import has_fit_parameter

from sdrscale.arrays import Array
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.features import Features
from sdrscale.labels.wording import missing_values
from sdrscale.methods.fitting.preparation import require_variation
from sdrscale.prediction.rows import indicators

#: A foreign transformer needs its rows in memory, so it gets a sample of lazy ones.
_MOST_FOREIGN_VALUES = 2**24
_LEAST_FOREIGN_ROWS = 2**10


@dataclass(frozen=True, eq=False)
class ForeignScores:
    """A fitted transformer as a function from (n, p) floats to scores, like a `Projection`."""

    transformer: Any
    features: Features
    columns: Array  # the features that it was fitted on
    nan_policy: str

    def __call__(self, X: Array) -> Array:
        X = X.reshape(len(X), self.features.size)[:, self.columns].astype(float)
        missing = ~np.isfinite(X)
        if self.nan_policy == "raise" and missing.any():
            raise ValueError(missing_values(self.features.worst(self.columns, missing.sum(axis=0))))
        # scikit-learn refuses an empty table, which an empty chunk is.
        filled = np.where(missing, 0, X) if len(X) else np.zeros((1, X.shape[1]))
        scores = np.array(self.transformer.transform(filled), dtype=float)
        scores = scores.reshape(len(filled), -1)[: len(X)]
        if not np.isfinite(scores[~missing.any(axis=1)]).all():
            raise ValueError(
                f"reducer={self.transformer!r} gave NaN or inf scores. Check its parameters."
            )
        scores[missing.any(axis=1)] = np.nan
        return scores


def fit_foreign(transformer: Any, rows: Rows, seed: int) -> int:
    """Fit on plain arrays and count the scores. PLS and its like get classes as indicators."""
    require_variation(rows, regularized=True)
    most = max(_MOST_FOREIGN_VALUES // len(rows.columns), _LEAST_FOREIGN_ROWS)
    block = rows.blocks.take(most if rows.blocks.items.lazy else rows.survey.n_rows, seed)
    if not np.isfinite(block.X).all():
        raise ValueError(missing_values(rows.describe_missing()))
    y = block.y[:, 0] if block.y.shape[1] == 1 else block.y
    if rows.classes is not None:
        y = indicators(block.y, len(rows.classes)) if is_regressor(transformer) else y.astype(int)
    is_weighted = block.weight is not None and has_fit_parameter(transformer, "sample_weight")
    weights = {"sample_weight": block.weight} if is_weighted else {}
    transformer.fit(block.X.astype(float), y, **weights)
    return int(np.size(transformer.transform(block.X[:1].astype(float))))

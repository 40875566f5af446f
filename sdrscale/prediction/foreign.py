"""A scikit-learn transformer, such as PCA, in the place of a reducer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import has_fit_parameter

from sdrscale.arrays import Array
from sdrscale.engine.block import rows_per_block, split_rows
from sdrscale.labels.cells import dense
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.features import Features
from sdrscale.labels.projection import Projection
from sdrscale.labels.wording import missing_values
from sdrscale.methods.fitting.preparation import require_variation
from sdrscale.prediction.rows import indicators

#: A foreign transformer needs its rows in memory, so it gets a sample of lazy ones.
_MOST_FOREIGN_VALUES = 2**24
_LEAST_FOREIGN_ROWS = 2**10


@dataclass(frozen=True, eq=False)
class ForeignScores:
    """A fitted transformer as a function from rows of X to scores, like a `Projection`."""

    transformer: Any
    features: Features
    columns: Array  # the features that it was fitted on
    fills: Array
    nan_policy: str

    def __call__(self, X: Any) -> Array:
        runs = split_rows(X.shape[0], rows_per_block(self.features.size))
        return np.concatenate([self._score(X[run]) for run in runs])

    def _score(self, cells: Any) -> Array:
        reader = Projection(self.features, self.columns, self.fills, np.empty(0), self.nan_policy)
        X = dense(reader.completed(reader.terms(cells))).astype(float)
        missing = ~np.isfinite(X)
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

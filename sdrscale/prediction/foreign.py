"""A scikit-learn transformer, such as PCA or a pipeline, in the place of a reducer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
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
        table = _named(filled, self.transformer, self.features, self.columns)
        scores = np.array(self.transformer.transform(table), dtype=float)
        scores = scores.reshape(len(filled), -1)[: len(X)]
        if not np.isfinite(scores[~missing.any(axis=1)]).all():
            raise ValueError(
                f"reducer={self.transformer!r} gave NaN or inf scores. Check its parameters."
            )
        scores[missing.any(axis=1)] = np.nan
        return scores


def fit_foreign(transformer: Any, rows: Rows, seed: int) -> int:
    """Fit on the numeric terms and count the scores. PLS and its like get classes as indicators."""
    require_variation(rows, regularized=True)
    most = max(_MOST_FOREIGN_VALUES // len(rows.columns), _LEAST_FOREIGN_ROWS)
    block = rows.blocks.take(most if rows.blocks.source.lazy else rows.survey.n_rows, seed)
    if not np.isfinite(block.X).all():
        raise ValueError(missing_values(rows.describe_missing()))
    y = block.y[:, 0] if block.y.shape[1] == 1 else block.y
    if rows.classes is not None:
        y = indicators(block.y, len(rows.classes)) if is_regressor(transformer) else y.astype(int)
    names = [] if block.weight is None else _weight_parameters(transformer)
    table = _named(block.X.astype(float), transformer, rows.features, rows.columns)
    transformer.fit(table, y, **dict.fromkeys(names, block.weight))
    return int(np.size(transformer.transform(table[:1])))


def _named(X: Array, transformer: Any, features: Features, columns: Array) -> Any:
    """A frame where the columns have labels, in the order that a fitted transformer knows."""
    labels = features.axes[0].labels
    known = getattr(transformer, "feature_names_in_", None)
    if len(features.axes) > 1 or labels is None:
        return X
    table = pd.DataFrame(X, columns=labels[columns], copy=False)
    if known is not None:
        return table[known]
    has_text = [isinstance(label, str) for label in labels]
    # scikit-learn refuses mixed names, and warns of names that a frozen fit did not see.
    is_plain = any(has_text) and (not all(has_text) or isinstance(transformer, FrozenEstimator))
    return X if is_plain else table


def _weight_parameters(transformer: Any) -> list[str]:
    """The keywords under which `fit` takes weights: one for each such step of a pipeline."""
    if not isinstance(transformer, Pipeline):
        takes_them = hasattr(transformer, "fit") and has_fit_parameter(transformer, "sample_weight")
        return ["sample_weight"] * takes_them
    names = [
        f"{step}__{name}" for step, each in transformer.steps for name in _weight_parameters(each)
    ]
    return ["sample_weight"] * bool(names) if get_config()["enable_metadata_routing"] else names

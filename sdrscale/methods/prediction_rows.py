"""Fit any reducer, ours or scikit-learn's, and turn rows of X into its scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import has_fit_parameter

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.labels.cleaning import Rows, clean
from sdrscale.labels.features import Features
from sdrscale.labels.source import Source
from sdrscale.methods.fitting.preparation import require_variation
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.survey import Survey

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
            raise _missing_values(self.features.worst(self.columns, missing.sum(axis=0)))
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
        raise _missing_values(rows.describe_missing())
    y = block.y[:, 0] if block.y.shape[1] == 1 else block.y
    if rows.classes is not None:
        y = indicators(block.y, len(rows.classes)) if is_regressor(transformer) else y.astype(int)
    is_weighted = block.weight is not None and has_fit_parameter(transformer, "sample_weight")
    weights = {"sample_weight": block.weight} if is_weighted else {}
    transformer.fit(block.X.astype(float), y, **weights)
    return int(np.size(transformer.transform(block.X[:1].astype(float))))


def scored_rows(source: Source, to_scores: Callable[[Array], Array], nan_policy: str) -> Rows:
    """The complete rows, with scores in place of X."""
    blocks = source.blocks.map(lambda block: _scored(block, to_scores))
    # Scores have no masked cells, so cleaning need not look for any.
    return clean(source._replace(features=Features.of_table(1), blocks=blocks), nan_policy)


def as_classes(rows: Rows, most: int, method: str) -> Rows:
    """The same rows with y as codes, even where the labels are numbers."""
    if len(rows.survey.mean) > 1:
        raise ValueError(
            f"{method} takes one label for each row, but y has {len(rows.survey.mean)} columns."
        )
    if rows.classes is not None and len(rows.classes) <= most:
        return rows
    ranks = Ranks(rows.responses)
    if (ranks.histogram.low % 1).any():
        raise ValueError(
            f"Unknown label type: y is continuous, but {method} needs classes. Use SDRRegressor."
        )
    if rows.classes is not None or (values := ranks.distinct(most)) is None:
        raise ValueError(
            f"y has more than {most} classes, which is the limit of {method}. Join rare classes, "
            "or use SDRRegressor for numbers."
        )
    classes = values.astype(np.int64) if np.abs(values).max() < 2**63 else values
    return _recoded(rows, values.searchsorted, classes)


def as_numbers(rows: Rows) -> Rows:
    """The same rows with y as numbers, even where those came as booleans or categories."""
    if (labels := rows.classes) is None:
        return rows
    if labels.dtype == object:
        raise ValueError(
            f"y holds class labels such as {labels[0]!r}, but SDRRegressor needs numbers. "
            "Use SDRClassifier."
        )
    return _recoded(rows, lambda codes: labels[codes.astype(int)], None)


def indicators(codes: Array, n_classes: int) -> Array:
    """(n, 1) codes to (n, n_classes) zeros and ones."""
    return (codes == np.arange(n_classes)).astype(float)


def _recoded(rows: Rows, recode: Callable[[Array], Array], classes: Array | None) -> Rows:
    def convert(block: Block) -> Block:
        return block._replace(y=recode(block.y).astype(float))

    blocks, responses = rows.blocks.map(convert), rows.responses.map(convert)
    survey = responses.reduce(Survey.of)._replace(n_missing=rows.survey.n_missing)
    return replace(rows, blocks=blocks, responses=responses, survey=survey, classes=classes)


def _scored(block: Block, to_scores: Callable[[Array], Array]) -> Block:
    if block.weight is not None and not block.weight.all():
        # A row of no weight may hold NaN. Cleaning drops it, after the scores have been made.
        used = block.weight != 0
        found = to_scores(block.X[used])
        scores = np.zeros((block.n_rows, found.shape[1]))
        scores[used] = found
        return block._replace(X=scores)
    return block._replace(X=to_scores(block.X))


def _missing_values(where: str) -> ValueError:
    return ValueError(
        f'X has missing values (NaN or inf) in {where}. Fill them in, or pass nan_policy="omit".'
    )

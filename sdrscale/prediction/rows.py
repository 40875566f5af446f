"""Rows as a predictor takes them: scores in place of X, and y as classes or as numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.labels.cleaning import Rows, clean_responses
from sdrscale.labels.features import Features
from sdrscale.labels.source import Source
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.survey import Survey

_EXACT_INTEGERS = 2**53


def scored_rows(source: Source, to_scores: Callable[[Array], Array], nan_policy: str) -> Rows:
    """The complete rows, with scores in place of X."""
    blocks = source.blocks.map(lambda block: _scored(block, to_scores))
    # Scores have no masked cells, so cleaning need not look for any.
    return clean_responses(
        source._replace(features=Features.of_table(1), blocks=blocks), nan_policy
    )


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
    if np.abs(values).max() >= _EXACT_INTEGERS:
        raise ValueError(
            f"y has class codes of 2**53 or more, which {method} would round. Pass them as text "
            "or as a pandas Categorical."
        )
    return _recoded(rows, values.searchsorted, values.astype(np.int64))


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
    def convert(y: Array) -> Array:
        return recode(y).astype(float)

    blocks, responses = rows.blocks.with_responses(convert), rows.responses.with_responses(convert)
    survey = responses.reduce(Survey.of)._replace(n_missing=rows.survey.n_missing)
    cells = rows.cells and rows.cells.with_responses(convert)
    return replace(
        rows, blocks=blocks, cells=cells, responses=responses, survey=survey, classes=classes
    )


def _scored(block: Block, to_scores: Callable[[Array], Array]) -> Block:
    if block.weight is not None and not block.weight.all():
        # A row of no weight may hold NaN. Cleaning drops it, after the scores have been made.
        used = block.weight != 0
        found = to_scores(block.X[used])
        scores = np.zeros((block.n_rows, found.shape[1]))
        scores[used] = found
        return block._replace(X=scores)
    return block._replace(X=to_scores(block.X))

"""From aligned rows to the rows that a fit uses: weighted, complete and encoded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks, merge
from sdrscale.labels.columns import encode, labels_in, sorted_classes
from sdrscale.labels.features import Features
from sdrscale.labels.numbers import holds_numbers, to_floats
from sdrscale.labels.source import Source
from sdrscale.labels.wording import counted
from sdrscale.numerics.histogram import Histogram
from sdrscale.numerics.survey import Survey


@dataclass(eq=False, slots=True)
class Rows:
    """Rows of positive weight with a complete y, without the masked cells of a grid.

    Under nan_policy="raise", X has not been read yet: its first pass finds what is missing.
    """

    features: Features
    blocks: Blocks
    responses: Blocks
    survey: Survey
    columns: Array  # the features that the blocks hold
    classes: Array | None = None  # what the codes in y stand for
    group_labels: Array | None = None
    weight_scale: float = 1.0  # what the user's weights were multiplied by
    #: One pass that says which columns have how many missing values.
    describe_missing: Callable[[], str] = str
    #: A histogram of the first response, and the blocks that it was found for.
    ranked: tuple[Blocks, Histogram] | None = None


def clean(source: Source, nan_policy: str, unmasked: Array | None = None) -> Rows:
    """`unmasked` lists cells that earlier rows had, so that NaN there is a gap and no mask."""
    features, blocks, responses = source.features, source.blocks, source.responses
    if "sample_weight" in source.columns:
        blocks, responses = blocks.map(_drop_unweighted), responses.map(_drop_unweighted)
    columns, lazy = np.arange(features.size), blocks.source.lazy
    if features.sample_dims:
        blocks, columns = _without_masked_cells(blocks, columns, unmasked)
    unfiltered = blocks

    def describe_missing() -> str:
        counts = unfiltered.reduce(lambda block: (~np.isfinite(block.X)).sum(axis=0))
        return features.worst(columns, counts)

    if nan_policy == "omit":
        blocks = blocks.map(_mark_incomplete)
        responses = blocks.map(Block.without_predictors)
    elif lazy:
        responses = responses.map(Block.without_predictors)
    if responses.maps:
        responses = responses.persist(8 * source.expected_rows * _width(source))

    encoder: Callable[[Block], Block]
    labels = {argument: column.classes for argument, column in source.columns.items()}
    for argument, column in source.columns.items():
        if column.has_labels and column.classes is None:
            if column.may_be_numbers and not responses.reduce(_holds_labels):
                encoder = _as_numbers
            else:
                labels[argument], encoder = _find_classes(responses, argument)
            blocks, responses = blocks.map(encoder), responses.map(encoder)

    histogram = None
    if responses.source.lazy:  # most methods need ranks, and a pass costs more than a sort
        surveys, histogram = responses.items.map(_survey_and_rank).fold(merge)
    else:
        surveys = responses.collect(Survey.of)
    survey = Survey.total(surveys)
    if not survey.n_rows + survey.n_missing:
        if "sample_weight" in labels and source.expected_rows:
            raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
        raise ValueError("X and y are empty: they have 0 rows (0 samples).")
    if survey.n_missing:
        if nan_policy == "raise":
            raise ValueError(
                f"{'y or groups' if 'groups' in labels else 'y'} has "
                f"{counted(survey.n_missing, 'missing value')} (NaN, None or inf). "
                'Pass nan_policy="omit" to drop those rows.'
            )
        blocks, responses = blocks.map(_drop_missing), responses.map(_drop_missing)
    if lazy:
        blocks = Blocks(blocks.items.map(_verifier(surveys)))

    scale = survey.weight_scale
    if scale > 1:
        survey = survey._replace(weight=survey.weight * scale)
        blocks, responses = (
            part.map(lambda block: block._replace(weight=block.weights * scale))
            for part in (blocks, responses)
        )
    sizes = np.array([part.n_rows for part in surveys])
    masses = np.array([part.weight * scale for part in surveys])
    responses = responses.numbered(sizes, masses)
    return Rows(
        features,
        blocks.numbered(sizes, masses),
        responses,
        survey,
        columns,
        labels["y"],
        labels.get("groups"),
        scale,
        describe_missing,
        histogram and (responses, histogram.weighted(scale)),
    )


def _survey_and_rank(block: Block, _: int) -> tuple[list[Survey], Histogram]:
    complete = _drop_missing(block)
    return [Survey.of(block)], Histogram.of(complete.y[:, 0], complete.weight)


def _width(source: Source) -> int:
    y = source.columns["y"].data
    return len(source.columns) - 1 + (y.shape[1] if y.ndim == 2 else 1)


def _drop_unweighted(block: Block) -> Block:
    weight = block.weights
    least = weight.min(initial=1)
    if not (least >= 0 and np.isfinite(weight.sum())):
        found = "negative values" if least < 0 else "NaN or inf"
        raise ValueError(f"sample_weight has {found}. Weights must be finite and not negative.")
    return block if least > 0 else block.rows(weight > 0)


def _without_masked_cells(
    blocks: Blocks, columns: Array, unmasked: Array | None
) -> tuple[Blocks, Array]:
    """Drop the cells that are NaN in every row. A complete first row rules them out cheaply."""

    def observed(block: Block) -> Array:
        return np.logical_not(np.isnan(block.X).all(axis=0))

    first = blocks.items.map(lambda block, _: observed(block.rows(slice(1))).all())
    if all(first.combine(bool, [[0]]).results()):
        return blocks, columns
    kept = blocks.reduce(observed).nonzero()[0]
    if unmasked is not None:
        kept = np.union1d(kept, unmasked)
    if len(kept) in (0, len(columns)):
        return blocks, columns
    return blocks.map(lambda block: block._replace(X=block.X.take(kept, axis=1))), kept


def _mark_incomplete(block: Block) -> Block:
    """Make y missing wherever X is, so that y alone says which rows to drop."""
    complete = np.isfinite(block.X).all(axis=1, keepdims=True)
    return block if complete.all() else block._replace(y=np.where(complete, block.y, np.nan))


def _drop_missing(block: Block) -> Block:
    complete = Survey.complete_rows(block)
    return block if complete.all() else block.rows(complete)


def _holds_labels(block: Block) -> int:
    return int(not holds_numbers(block.y.ravel()))


def _as_numbers(block: Block) -> Block:
    return block._replace(y=to_floats(block.y, "y"))


def _find_classes(responses: Blocks, field: str) -> tuple[Array, Callable[[Block], Block]]:
    """The labels of all blocks, and the step that encodes them alike in each."""
    found = responses.items.map(lambda block, _: set(labels_in(getattr(block, field), field)))
    classes = sorted_classes(found.fold(lambda a, b: set(sorted_classes(a | b, field))), field)

    def encoder(block: Block) -> Block:
        codes: dict[str, Any] = {field: encode(getattr(block, field), classes)}
        return block._replace(**codes)

    return classes, encoder


def _verifier(surveys: list[Survey]) -> Callable[[Block, int], Block]:
    expected = np.array([(part.n_rows, part.low[0], part.high[0]) for part in surveys])

    def verify(block: Block, index: int) -> Block:
        y = block.y[:, 0]
        found = (len(y), y.min(initial=np.inf), y.max(initial=-np.inf))
        if not np.allclose(found, expected[index], rtol=1e-6, atol=0):
            raise ValueError(
                f"Chunk {index} held different rows on two reads of the source. Seed the loader, "
                "or store the data first with persist(), to_zarr() or to_parquet()."
            )
        return block

    return verify

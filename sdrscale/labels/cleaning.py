"""From aligned rows to the rows that a fit uses: weighted, complete and encoded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks, merge
from sdrscale.labels.cells import count_flagged, is_not_finite
from sdrscale.labels.census import Census
from sdrscale.labels.columns import FIELDS, encode, labels_in, sorted_classes
from sdrscale.labels.features import Features
from sdrscale.labels.numbers import holds_numbers, to_floats
from sdrscale.labels.source import Source
from sdrscale.labels.terms import Design, densified
from sdrscale.labels.wording import counted, unstable_rows
from sdrscale.numerics.histogram import Histogram
from sdrscale.numerics.survey import Survey

_ORDER_ROWS = 2**13


@dataclass(eq=False, slots=True)
class Rows:
    """Rows of positive weight with a complete y, as dense terms without a grid's masked cells.

    Dense numbers under nan_policy="raise" have not been read yet: their first pass finds what is
    missing.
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
    #: The same rows before their factors were coded and their gaps filled.
    cells: Blocks | None = None
    #: Known wherever X took a census: for labels, sparse rows and nan_policy="impute".
    design: Design | None = None
    #: What was done to the rows, for the fit's warnings.
    notes: tuple[str, ...] = ()
    #: Cleans the source again, without the rows that a function of their cells and y picks.
    without: Callable[[Callable[[Block], Array]], Rows] | None = None

    @property
    def sparse(self) -> Blocks | None:
        """The same blocks as sparse rows, if they are read as such."""
        if self.design is None or self.cells is None or self.design.density is None:
            return None
        return self.design.read(self.cells)

    @property
    def owners(self) -> Array:
        """The user's column behind each of the `columns`."""
        return self.features.owners[self.columns]

    @property
    def n_free(self) -> int:
        """The columns less one for each factor, whose dummies sum to a constant."""
        coding = self.features.coding
        return len(self.columns) - (len(coding.factors) if coding else 0)

    def with_blocks(self, blocks: Blocks, **changes: Any) -> Rows:
        """Other rows or columns, of which the census knows nothing."""
        return replace(self, blocks=blocks, cells=None, design=None, without=None, **changes)


def clean(
    source: Source,
    nan_policy: str,
    unmasked: Array | None = None,
    as_batch: bool = False,
    left_out: Callable[[Block], Array] | None = None,
) -> Rows:
    """The rows that a fit uses.

    `unmasked` lists cells that earlier rows had, so that NaN there is a gap and no mask. A batch
    keeps the levels of what looks like identifiers, since later rows may repeat them.
    """
    rows = clean_responses(source, nan_policy, unmasked, left_out)
    rows.cells = rows.blocks
    rows.without = lambda picks: clean(source, nan_policy, unmasked, as_batch, picks)
    if rows.survey.n_rows and (source.has_labels or source.is_sparse or nan_policy == "impute"):
        census = rows.cells.items.map(lambda block, _: Census.of(block)).fold(merge)
        layout = rows.features, rows.columns, rows.survey.weight
        rows.design = design = Design.of(census, *layout, nan_policy, source.is_sparse, as_batch)
        rows.features, rows.columns, rows.blocks = (
            design.features,
            design.columns,
            design.read(rows.cells),
        )
        if design.density is not None:
            rows.blocks = densified(rows.blocks, len(rows.columns))
    return rows


def clean_responses(
    source: Source,
    nan_policy: str,
    unmasked: Array | None = None,
    left_out: Callable[[Block], Array] | None = None,
) -> Rows:
    """As `clean`, with X left as it was read."""
    features, blocks, responses = source.features, source.blocks, source.responses
    if "sample_weight" in source.columns:
        blocks, responses = blocks.map(_drop_unweighted), responses.map(_drop_unweighted)
    columns, lazy = np.arange(features.size), blocks.source.lazy
    if features.sample_dims:
        blocks, columns = _without_masked_cells(blocks, columns, unmasked)
    unfiltered = blocks

    def describe_missing() -> str:
        counts = unfiltered.reduce(lambda block: count_flagged(block.X, is_not_finite, 0))
        return features.worst(columns, counts)

    if nan_policy == "omit":
        blocks = blocks.map(_mark_incomplete)
        responses = blocks.map(Block.without_predictors)
    elif lazy:
        responses = responses.map(Block.without_predictors)
    n_bytes = 8 * source.expected_rows * _width(source)
    if responses.maps:
        responses = responses.persist(n_bytes)

    encoder: Callable[[Block], Block]
    labels = {argument: column.classes for argument, column in source.columns.items()}
    for argument, column in source.columns.items():
        if column.has_labels and column.classes is None:
            if column.may_be_numbers and not responses.reduce(_holds_labels):
                encoder = _as_numbers
            else:
                labels[argument], encoder = _find_classes(responses, argument)
            blocks, responses = blocks.map(encoder), responses.map(encoder)
    if left_out is not None:
        blocks = blocks.map(lambda block: block.rows(~left_out(block)))
        responses = blocks.map(Block.without_predictors).persist(n_bytes)

    histogram = None
    if responses.source.lazy:  # most methods need ranks, and a pass costs more than a sort
        surveys, orders, histogram = responses.items.map(_survey_and_rank).fold(merge)
    elif lazy:
        surveys, orders = responses.items.map(_survey_and_order).fold(merge)
    else:
        surveys = responses.collect(Survey.of)
    survey = Survey.total(surveys)
    if not survey.n_rows + survey.n_missing:
        if "sample_weight" in labels and source.expected_rows:
            raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
        raise ValueError("X and y are empty: they have 0 rows (0 samples).")
    if survey.n_missing:
        _check_missing_responses(responses, survey.n_missing, nan_policy, labels)
        blocks, responses = blocks.map(_drop_missing), responses.map(_drop_missing)
    if lazy:
        blocks = Blocks(
            blocks.items.map(_verifier(surveys, None if source.moves_together else orders))
        )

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
        labels.get("groups", labels.get("clusters")),
        scale,
        describe_missing,
        histogram and (responses, histogram.weighted(scale)),
    )


def _check_missing_responses(
    responses: Blocks, count: int, nan_policy: str, arguments: Any
) -> None:
    if nan_policy == "raise":
        raise ValueError(
            f"{' or '.join(a for a in arguments if a != 'sample_weight')} has "
            f"{counted(count, 'missing value')} (NaN, None "
            'or inf). Pass nan_policy="omit" or "impute" to drop those rows.'
        )
    if nan_policy == "impute" and (count := responses.reduce(lambda b: np.isinf(b.y).sum())):
        raise ValueError(
            f"y has {counted(count, 'infinite value')} (inf). Replace them by NaN to drop those "
            "rows, or by a number."
        )


def _survey_and_order(block: Block, _: int) -> tuple[list[Survey], list[float]]:
    survey = Survey.of(block)
    return [survey], [_order_of(_drop_missing(block) if survey.n_missing else block)]


def _survey_and_rank(block: Block, index: int) -> tuple[list[Survey], list[float], Histogram]:
    complete = _drop_missing(block)
    return *_survey_and_order(block, index), Histogram.of(complete.y[:, 0], complete.weight)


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
    complete = count_flagged(block.X, is_not_finite, 1)[:, None] == 0
    return block if complete.all() else block._replace(y=np.where(complete, block.y, np.nan))


def _drop_missing(block: Block) -> Block:
    complete = Survey.complete_rows(block)
    return block if complete.all() else block.rows(complete)


def _holds_labels(block: Block) -> int:
    return int(not holds_numbers(block.y.ravel()))


def _as_numbers(block: Block) -> Block:
    return block._replace(y=to_floats(block.y, "y"))


def _find_classes(responses: Blocks, argument: str) -> tuple[Array, Callable[[Block], Block]]:
    """The labels of all blocks, and the step that encodes them alike in each."""
    field = FIELDS[argument]
    found = responses.items.map(lambda block, _: set(labels_in(getattr(block, field), argument)))
    classes = sorted_classes(
        found.fold(lambda a, b: set(sorted_classes(a | b, argument))), argument
    )

    def encoder(block: Block) -> Block:
        codes: dict[str, Any] = {field: encode(getattr(block, field), classes)}
        return block._replace(**codes)

    return classes, encoder


def _order_of(block: Block) -> float:
    """A number that changes when y is reordered: where its steps up lie, among a few thousand."""
    y = block.y[:: block.n_rows // _ORDER_ROWS + 1, 0]
    rises = np.flatnonzero(y[1:] > y[:-1])
    return float(rises @ rises)


def _verifier(surveys: list[Survey], orders: list[float] | None) -> Callable[[Block, int], Block]:
    """Checks that a pass over X meets the y that the survey did, in the same order if given."""
    expected = np.array([(part.n_rows, part.low[0], part.high[0]) for part in surveys])

    def verify(block: Block, index: int) -> Block:
        y = block.y[:, 0]
        found = (len(y), y.min(initial=np.inf), y.max(initial=-np.inf))
        is_moved = orders is not None and _order_of(block) != orders[index]
        if is_moved or not np.allclose(found, expected[index], rtol=1e-6, atol=0):
            raise ValueError(unstable_rows(index))
        return block

    return verify

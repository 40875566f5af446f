"""A bounded sample of new rows, laid out as the features of a fit, for plots and checks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from sdrscale.arrays import Array
from sdrscale.engine import Block, running
from sdrscale.labels.cleaning import clean_responses
from sdrscale.labels.features import Features
from sdrscale.labels.source import read_source


class Sample(NamedTuple):
    block: Block
    classes: Array | None  # what the codes in y stand for
    n_rows: int  # of the data that it was drawn from


def sample_rows(
    fit: Any, X: Any, y: Any, sample_weight: Any, convert: Callable[[Any], Array], size: int
) -> Sample:
    """At most `size` complete rows, whatever the chunks, with `convert` applied to their X."""
    beside = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    features, method = fit.result_.features, type(fit).__name__
    with running("Sampling rows"):
        source = read_source(X, beside, fit.sample_dim, fit.n_jobs, features, method)
        policy = fit._projection().nan_policy
        # Converted rows have no masked cells, so cleaning need not spend a pass to find them.
        source = source._replace(features=Features.of_table(features.size))

        def converted(block: Block) -> Block:
            return block._replace(X=convert(block.X))

        if policy == "omit":
            rows = clean_responses(source._replace(blocks=source.blocks.map(converted)), policy)
        else:
            rows = clean_responses(source, policy)
            rows.blocks = rows.blocks.map(converted, features.size)
        if not rows.survey.n_rows:
            raise ValueError("Every row has a missing value, so there is nothing to look at.")
        return Sample(rows.blocks.take(size, seed=0), rows.classes, rows.survey.n_rows)

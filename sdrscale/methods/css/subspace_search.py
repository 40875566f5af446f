"""What the methods that search over subspaces share: their samples, limits and reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block, Blocks
from sdrscale.labels.result import Detail
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.grassmann import OUT_OF_STEPS, Descent, Objective, descend
from sdrscale.numerics.monomials import count_monomials

T = TypeVar("T")

#: Radians: enough to tell local minima apart, and to make the answer repeatable.
ROUGH, FINE = 1e-2, 1e-7
#: The evaluations on all rows, when they are more than a sample.
MAX_FULL_PASSES = 6
MAX_UNKNOWNS = 1_000
MAX_TERMS = 250
MAX_DEGREE = 10

_PIECE_ROWS, _PIECE_VALUES = 2**12, 2**17
_SEARCH_ROWS, _SAMPLE_ROWS, _ROWS_PER_COLUMN = 2_000, 20_000, 80


class Samples(NamedTuple):
    """Rows in memory. Every start is run on `small`, and the best few on `large`."""

    small: Block
    large: Block

    @classmethod
    def of(cls, data: Training, seed: int) -> Samples:
        """One pass over X."""

        def take() -> Samples:
            size = max(_SEARCH_ROWS, min(_ROWS_PER_COLUMN * data.n_features, _SAMPLE_ROWS))
            large = data.blocks.take(_SAMPLE_ROWS, seed)
            return cls(large if large.n_rows <= size else Blocks.of(large).take(size, seed), large)

        return data.remember(("samples", seed), take)


def is_sampled(data: Training) -> bool:
    return data.n_rows > _SAMPLE_ROWS


def pieces(block: Block) -> Iterable[Block]:
    """Runs of rows that are short enough for their monomials to stay in the cache."""
    return block.pieces(_piece_rows(block.X.shape[1]))


def _piece_rows(p: int) -> int:
    return min(_PIECE_ROWS, max(_PIECE_VALUES // max(p, 1), 256))


def sum_pieces(data: Training, statistic: Callable[[Block], T]) -> T:
    """One pass over X."""
    return data.blocks.reduce_tiles(statistic, _piece_rows(data.n_features))


def polish(
    objective: Objective, basis: Array, data: Training, max_iter: int, noise: float
) -> Descent:
    """A few steps at one pass each, from the minimum on a sample.

    A step as short as the sampling error is the last, since it leaves a small part of its length.
    `noise` is a change in the loss that another sample of as many rows would bring.
    """
    tolerance, steps = np.sqrt(basis.size / data.n_rows), min(max_iter, MAX_FULL_PASSES - 1)
    return descend(objective, basis[None], tolerance, steps, negligible=noise)


def most_terms(data: Training) -> int:
    return min(data.n_rows // 2, MAX_TERMS)


def check_size(name: str, data: Training, d: int, degree: int | str) -> None:
    """Refuse a search that is too large, or a basis that would interpolate the rows."""
    unknowns = d * (data.n_features - d)
    if unknowns > MAX_UNKNOWNS:
        raise FitRefused(
            f"{name} with n_components={d} and {data.n_features:,} features has {unknowns:,} "
            f"unknowns, above the limit of {MAX_UNKNOWNS:,}. Lower n_components, or reduce the "
            "features first, with PCA for example."
        )
    if isinstance(degree, str):
        return
    terms, most = count_monomials(d, degree), most_terms(data)
    if degree > MAX_DEGREE or terms > most:
        raise FitRefused(
            f"degree={degree} is too large: with n_components={d} it gives {terms:,} monomials, "
            f"and {data.n_rows:,} rows allow {most} (half the rows, up to {MAX_TERMS} monomials "
            f"and degree {MAX_DEGREE}). Lower degree or n_components."
        )


def report(
    name: str, search: Descent, kinds: list[str], chosen: int, data: Training
) -> tuple[dict[str, Detail], tuple[Warning, ...]]:
    """The details of every start and of the chosen one, and a warning if that was cut short."""
    reason, n_iter = str(search.stop_reason[chosen]), int(search.n_iter[chosen])
    details = {
        "loss": Detail(float(search.loss[chosen])),
        "n_iter": Detail(n_iter),
        "converged": Detail(reason != OUT_OF_STEPS),
        "stop_reason": Detail(reason),
        "chosen_start": Detail(int(chosen)),
        "start_kind": Detail(np.array(kinds), ("start",)),
        "start_loss": Detail(search.loss, ("start",)),
        "start_n_iter": Detail(search.n_iter, ("start",)),
        "start_stop_reason": Detail(search.stop_reason, ("start",)),
        "loss_history": Detail(search.history, ("start", "iteration")),
    }
    if reason != OUT_OF_STEPS:
        return details, ()
    limit = (
        f"max_iter or {MAX_FULL_PASSES} passes over all rows" if is_sampled(data) else "max_iter"
    )
    message = (
        f"{name} has not converged: it stopped after {n_iter} steps, at {limit}. Unless max_iter "
        "is small, the loss is nearly flat along a direction that this method hardly identifies. "
        "Lower n_components, or try another method."
    )
    return details, (ConvergenceWarning(message),)

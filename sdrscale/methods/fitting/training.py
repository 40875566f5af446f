"""The training data as a method sees it: clean blocks, and what earlier passes found."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.wording import missing_values
from sdrscale.methods.fitting.reduction import Reduction
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.spread import Spread
from sdrscale.numerics.sums import Sums, Terms
from sdrscale.numerics.survey import Survey
from sdrscale.numerics.whitening import Whitening, whiten

T = TypeVar("T")

_ALL_CONSTANT = "Every column of X is constant, so there are no directions to find."

#: Gives the functions of y against which a moment method sums, on the rows of a block.
ResponseFunctions = Callable[[Block], Terms]


class Training:
    """Shared by every method that is fitted to the same rows, so that no pass is made twice.

    Attributes
    ----------
    blocks, responses : Blocks
        The rows with X, and the same rows without it, which are cheap to read.
    survey : Survey
        The counts, and the range, mean and spread of y. `survey.weight` is the n of formulas.
    ridge : float or ndarray
        What whitening adds to the diagonal of the correlation matrix.
    reduction : Reduction, optional
        Set when the blocks hold a few columns that stand in for a wide X.
    """

    def __init__(
        self, rows: Rows, ridge: float | Array = 0.0, reduction: Reduction | None = None
    ) -> None:
        self.rows, self.ridge, self.reduction = rows, ridge, reduction
        self.blocks, self.responses, self.survey = rows.blocks, rows.responses, rows.survey
        self.n_rows, self.n_features = rows.survey.n_rows, len(rows.columns)
        self.n_responses = len(rows.survey.mean)
        self.classes = rows.classes
        self.n_classes = 0 if rows.classes is None else len(rows.classes)
        self._known: dict[Hashable, Any] = {}

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def ranks(self, column: int = 0, group: int | None = None) -> Ranks:
        def find() -> Ranks:
            blocks, histogram = self.rows.ranked or (None, None)
            known = histogram if (blocks, column, group) == (self.responses, 0, None) else None
            return Ranks(self.responses, column, group, known)

        return self.remember(("ranks", column, group), find)

    def sums(self, functions: ResponseFunctions) -> Sums:
        """Sums about the mean. They take a pass over X, unless they are known."""
        if (sums := self._known.get(functions)) is None:
            sums = self.blocks.reduce(lambda block: Sums.of(block, functions(block))).centred()
            self.provide(functions, sums)
        return sums

    def sum_together(self, functions: Iterable[ResponseFunctions]) -> None:
        """One pass over X that makes the sums of several methods known."""
        if new := [each for each in dict.fromkeys(functions) if each not in self._known]:
            found = self.blocks.reduce(lambda block: tuple(Sums.of(block, f(block)) for f in new))
            for each, sums in zip(new, found, strict=True):
                self.provide(each, sums.centred())

    def provide(self, functions: ResponseFunctions, sums: Sums) -> None:
        """Record centred sums of these rows. The first to come also give the whitening."""
        if not all(map(math.isfinite, sums.second[0].diagonal().tolist())):
            raise ValueError(self._why_not_finite())
        self._known[functions] = sums
        self._known.setdefault("spread", sums)

    def moments(self, functions: ResponseFunctions) -> Moments:
        """The moments of whitened z."""
        return Moments.of(self.sums(functions)).mapped(self.whitening.matrix)

    @property
    def whitening(self) -> Whitening:
        """Takes a pass over X, which also finds missing values, unless `sums` has made one."""
        return self.remember("whitening", self._whiten)

    def spread(self) -> Spread:
        """A pass over X that finds each column's mean and variance, and no p x p matrix."""
        spread = self.blocks.reduce(lambda block: Spread.of(block.X, block.weights))
        if not np.isfinite(spread.variance).all():
            raise ValueError(self._why_not_finite())
        if not spread.variance.any():
            raise ValueError(_ALL_CONSTANT)
        return spread

    def whitened(self) -> Blocks:
        """Blocks that hold z in place of X. They are kept where they fit in memory."""
        whitening, n_bytes = self.whitening, 8 * self.n_rows * self.n_features

        def compute() -> Blocks:
            blocks = self.blocks.map(lambda block: block._replace(X=whitening.apply(block.X)))
            return blocks.persist(n_bytes)

        return self.remember("whitened", compute)

    def subset(self, block: Block) -> Training:
        """Other rows of the same features, such as a sample or a fold, in memory."""
        blocks = Blocks.of(block, self.blocks.items.n_jobs)
        responses = blocks.map(Block.without_predictors).persist()
        rows = replace(self.rows, blocks=blocks, responses=responses, survey=Survey.of(block))
        return Training(rows, self.ridge, self.reduction)

    def require_numeric_response(self, method: str, several: bool = False) -> None:
        """Two classes pass as 0 and 1, since any other coding gives the same directions."""
        if self.classes is not None and self.ranks().distinct(2) is None:
            raise ValueError(
                f"{method} needs a numeric y, but y holds class labels. Use SIR, SAVE, DR or "
                'Fourier(target="central") for classes.'
            )
        if self.n_responses > 1 and not several:
            raise ValueError(
                f"{method} takes one response, but y has {self.n_responses} columns. Use SIR, "
                "SAVE, DR, PIR, CANCOR or Fourier for several."
            )

    def _whiten(self) -> Whitening:
        if "spread" not in self._known:
            self.sums(no_functions)
        sums = self._known["spread"]
        whitening = whiten(sums.origin, sums.second[0] / sums.totals.item(0), self.ridge)
        if not whitening.rank:
            raise ValueError(_ALL_CONSTANT)
        return whitening

    def _why_not_finite(self) -> str:
        if where := self.rows.describe_missing():
            return missing_values(where)
        return "X has values too large to square in float64. Rescale its columns."


def no_functions(block: Block) -> Terms:
    return Terms()

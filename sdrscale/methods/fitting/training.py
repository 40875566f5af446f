"""The training data as a method sees it: clean blocks, and what earlier passes found."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
import scipy.linalg

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block, Blocks
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.wording import missing_values
from sdrscale.methods.fitting.reduction import Reduction
from sdrscale.numerics.extremes import Extremes
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.slicing import FEW_LEVELS, find_levels
from sdrscale.numerics.sparse_sums import sum_sparse
from sdrscale.numerics.spread import Spread
from sdrscale.numerics.sums import Sums, Terms
from sdrscale.numerics.survey import Survey
from sdrscale.numerics.whitening import Whitening, whiten, whiten_without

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
        #: What the result is to say of how the rows were prepared.
        self.details: dict[str, Any] = {}
        self._known: dict[Hashable, Any] = {}
        if rows.design is not None:
            self._known["extremes"] = rows.design.extremes

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def know(self, spread: Spread, extremes: Extremes) -> None:
        """Spare the pass that would find these."""
        self._known |= {"spread": spread, "extremes": extremes}

    def ranks(self, column: int = 0, group: int | None = None) -> Ranks:
        def find() -> Ranks:
            blocks, histogram = self.rows.ranked or (None, None)
            known = histogram if (blocks, column, group) == (self.responses, 0, None) else None
            return Ranks(self.responses, column, group, known)

        return self.remember(("ranks", column, group), find)

    def levels(self, few: float = FEW_LEVELS) -> Array | None:
        """The values of y, if they may stand for classes: they are few, or each has many rows."""
        return find_levels(self.ranks(), self.n_rows, few) if self.n_responses == 1 else None

    def sums(self, functions: ResponseFunctions) -> Sums:
        """Sums about the mean. They take a pass over X, unless they are known."""
        if (sums := self._known.get(functions)) is None:
            self.sum_together([functions])
            return self._known[functions]
        return sums

    def sum_together(self, functions: Iterable[ResponseFunctions]) -> None:
        """One pass over X that makes the sums of several methods known."""
        if new := [each for each in dict.fromkeys(functions) if each not in self._known]:
            for each, sums in zip(new, self._sum(new), strict=True):
                self.provide(each, sums.centred())

    def provide(self, functions: ResponseFunctions, sums: Sums) -> None:
        """Record centred sums of these rows. The first to come also give the whitening."""
        if not all(map(math.isfinite, sums.second[0].diagonal().tolist())):
            raise FitRefused(self._why_not_finite(sums.second[0].diagonal()))
        self._known[functions] = sums
        self._known.setdefault("first sums", sums)

    def moments(self, functions: ResponseFunctions) -> Moments:
        """The moments of whitened z."""
        moments = Moments.of(self.sums(functions)).mapped(self.whitening.matrix)
        return moments.muted(self.idle_rare_axes(functions)) if len(moments.second) else moments

    def idle_rare_axes(self, functions: ResponseFunctions) -> Array:
        """(r, k) orthonormal: the axes of z that hold the rare dummies on which y does not depend.

        A dummy's square is the dummy again, magnified by its rarity. It tells nothing that the
        first moments do not, and its noise would take over a method on second moments.
        """
        sums, whitening, extremes = self.sums(functions), self.whitening, self.extremes
        rare = () if extremes.is_plain else extremes.rare_dummies(self.spread()).nonzero()[0]
        if not (len(rare) and len(sums.second) > 1):
            return np.empty((whitening.rank, 0))
        idle = np.asarray(rare)[~Moments.of(sums).depends_on(np.asarray(rare), self.n_rows)]
        return scipy.linalg.orth(
            whitening.matrix.T @ whitening.covariance[:, idle] / whitening.scale[idle], 1e-7
        )

    @property
    def extremes(self) -> Extremes:
        """Found by the first pass over X."""
        if "extremes" not in self._known:
            self.spread()
        return self._known["extremes"]

    @property
    def whitening(self) -> Whitening:
        """Takes a pass over X, which also finds missing values, unless `sums` has made one."""
        return self.remember("whitening", self._whiten)

    def spread(self) -> Spread:
        """Each column's mean and variance. Unless they are known, a pass with no p x p matrix."""
        return self.remember("spread", self._find_spread)

    def _find_spread(self) -> Spread:
        def of_block(block: Block) -> tuple[Spread, Extremes]:
            spread = Spread.of(block.X, block.weights)
            return spread, Extremes.of(block.X, spread.mean, spread.variance)

        if (sums := self._known.get("first sums")) is not None:
            return Spread(self.survey.weight, *sums.mean_and_variance())
        if self.rows.design is not None:
            spread = self.rows.design.spread
        else:
            spread, self._known["extremes"] = self.blocks.reduce(of_block)
        if not np.isfinite(spread.variance).all():
            raise FitRefused(self._why_not_finite(spread.variance))
        if not spread.variance.any():
            raise FitRefused(_ALL_CONSTANT)
        return spread

    def whitened(self) -> Blocks:
        """Blocks that hold z in place of X. Unless X is sparse, they are kept where they fit."""
        whitening = self.whitening
        n_bytes = 8 * self.n_rows * self.n_features if self.rows.sparse is None else math.inf

        def compute() -> Blocks:
            blocks = self.blocks.map(lambda block: block._replace(X=whitening.apply(block.X)))
            return blocks.persist(n_bytes)

        return self.remember("whitened", compute)

    def subset(self, block: Block) -> Training:
        """Other rows of the same features, such as a sample or a fold, in memory."""
        blocks = Blocks.of(block, self.blocks.source.n_jobs)
        responses = blocks.map(Block.without_predictors).persist()
        rows = self.rows.with_blocks(blocks, responses=responses, survey=Survey.of(block))
        return Training(rows, self.ridge, self.reduction)

    def require_numeric_response(self, method: str, several: bool = False) -> None:
        """Two classes pass as 0 and 1, since any other coding gives the same directions."""
        if self.classes is not None and self.ranks().distinct(2) is None:
            raise FitRefused(
                f"{method} needs a numeric y, but y holds class labels. Use SIR, SAVE, DR or "
                'Fourier(target="central") for classes.'
            )
        if self.n_responses > 1 and not several:
            raise FitRefused(
                f"{method} takes one response, but y has {self.n_responses} columns. Use SIR, "
                "SAVE, DR, PIR, CANCOR or Fourier for several."
            )

    def _sum(self, functions: list[ResponseFunctions]) -> tuple[Sums, ...]:
        design, sparse = self.rows.design, self.rows.sparse
        if design is not None and sparse is not None and design.is_sparse:
            return tuple(sum_sparse(sparse, each, design.origin) for each in functions)

        def of_block(block: Block) -> tuple[Sums, ...]:
            return tuple([Sums.of(block, each(block)) for each in functions])

        def with_extremes(block: Block) -> tuple[tuple[Sums, ...], Extremes]:
            sums = of_block(block)
            return sums, Extremes.of(block.X, *sums[0].mean_and_variance())

        if "extremes" in self._known:
            return self.blocks.reduce(of_block)
        sums, self._known["extremes"] = self.blocks.reduce(with_extremes)
        return sums

    def _whiten(self) -> Whitening:
        sums = self._known.get("first sums") or self.sums(no_functions)
        covariance = sums.second[0] / sums.totals.item(0)
        if spare := self._commonest_levels(sums.origin):
            whitening = whiten_without(sums.origin, covariance, np.array(spare))
        else:
            whitening = whiten(sums.origin, covariance, self.ridge)
        if not whitening.rank:
            raise FitRefused(_ALL_CONSTANT)
        return whitening

    def _commonest_levels(self, mean: Array) -> list[int]:
        """One dummy of each factor, which the others imply. A ridge needs none to be left out."""
        coding = self.rows.features.coding
        if coding is None or self.reduction is not None or self.ridge or len(mean) < coding.size:
            return []
        return [int(own.start + mean[own].round(12).argmax()) for own in coding.factors]

    def _why_not_finite(self, variance: Array) -> str:
        if where := self.rows.describe_missing():
            return missing_values(where)
        columns = self.rows.columns[~np.isfinite(variance)]
        return (
            f"X has values too large to square in float64, in {self.rows.features.names(columns)}. "
            "Rescale those columns, or replace the values by NaN."
        )


def no_functions(block: Block) -> Terms:
    return Terms()

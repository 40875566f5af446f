"""The training data as local regression takes it: a table in memory, and a stream of all rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block, merge
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.local.bulk import Frame
from sdrscale.methods.local.responses import Indicators, RankCurves, Standardised
from sdrscale.methods.local.stream import Stream
from sdrscale.numerics.local_linear import Table
from sdrscale.numerics.sampling import sample_size, take_with_rare_values
from sdrscale.numerics.slicing import FEW_LEVELS

T = TypeVar("T")

MAX_RESPONSES = 200


@dataclass(frozen=True, eq=False)
class Problem:
    """`table` holds all the rows or a sample of them, in the coordinates of `frame`."""

    data: Training
    table: Table
    frame: Frame
    responses: Callable[[Array], Array]
    #: (q, k): the combinations of the responses that the table holds.
    mixing: Array
    n_searched: int
    n_trimmed: int

    @classmethod
    def of(cls, data: Training, target: str, robust: bool = True, seed: int = 0) -> Problem:
        """One pass over X after the whitening's. `robust` leaves out rows far from the rest."""
        sample = data.remember(("local sample", seed), lambda: _take(data, seed))
        z, weight = sample.X, sample.weights
        frame = Frame.sparing(z, weight, sample.y) if robust else Frame.identity(z.shape[1])
        x = frame.apply(z)
        near = frame.is_near(x)
        responses = _choose_responses(data, target, sample.y[near], weight[near])
        table = Table.of(x[near], responses(sample.y[near]), weight[near])
        mixing, n_trimmed = np.eye(len(table.y)), int((~near).sum())
        return cls(data, table, frame, responses, mixing, sample.n_rows, n_trimmed)

    @property
    def is_sampled(self) -> bool:
        return self.data.n_rows > sample_size(self.data.n_rows, self.data.whitening.rank)

    @property
    def size(self) -> float:
        return self.data.n_rows if self.is_sampled else self.table.size

    @property
    def n_functions(self) -> int:
        """How many independent functions of y are fitted. Indicators sum to a constant."""
        return len(self.mixing) - isinstance(self.responses, Indicators)

    @property
    def describes_distribution(self) -> bool:
        """Whether the responses only stand for y's distribution, so that any mixing will do."""
        return isinstance(self.responses, Indicators | RankCurves) and self.n_functions > 1

    def mixed(self, mixing: Array) -> Problem:
        return replace(self, table=self.table.mixed(mixing), mixing=self.mixing @ mixing)

    def stream(self) -> Stream:
        responses, mixing = self.responses, self.mixing
        return Stream(self.data.whitened(), self.frame, lambda y: responses(y) @ mixing)

    def reduce(self, statistic: Callable[[Table], T], n_anchors: int, all_rows: bool) -> T:
        """The sum over tiles of the table or, in one pass where they differ, of all rows."""
        if all_rows and self.is_sampled:
            return self.stream().reduce(statistic, np.eye(len(self.table.x)), n_anchors)
        return functools.reduce(merge, map(statistic, self.table.tiles(n_anchors)))

    def to_z(self, basis: Array) -> Array:
        """An orthonormal basis for z whose first k directions keep their span, for each k."""
        return np.linalg.qr(self.frame.matrix @ basis)[0]

    def from_z(self, basis: Array) -> Array:
        return np.linalg.qr(np.linalg.solve(self.frame.matrix, basis))[0]


def _take(data: Training, seed: int) -> Block:
    size = sample_size(data.n_rows, data.whitening.rank)
    sample = take_with_rare_values(data.whitened(), data.responses, size, seed)
    if not np.ptp(sample.y, axis=0).any():
        raise FitRefused(
            f"y is constant on the {size:,} rows that were sampled to place the local fits, since "
            "nearly all its values are equal. Weight the other rows up, or use SIR or DR."
        )
    return sample


def _choose_responses(
    data: Training, target: str, y: Array, weight: Array
) -> Callable[[Array], Array]:
    responses: Callable[[Array], Array]
    if data.classes is not None or (
        target == "central" and data.levels(min(FEW_LEVELS, len(y) / 2)) is not None
    ):
        responses = Indicators.of(y, weight)
    else:
        responses = RankCurves.of(y, weight) if target == "central" else Standardised.of(y, weight)
    if (width := responses(y[:1]).shape[1]) > MAX_RESPONSES:
        raise FitRefused(
            f"y gives {width:,} classes or functions to fit, above local regression's limit of "
            f"{MAX_RESPONSES}. Merge classes or drop columns of y, or use SIR."
        )
    return responses

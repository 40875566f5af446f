"""The rows on which the model is searched for: all of them, or a seeded sample, in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.forward.evidence import weigh
from sdrscale.methods.forward.model import Observations
from sdrscale.methods.forward.response import Reading
from sdrscale.methods.forward.ridge import Regressors
from sdrscale.numerics.sampling import Boost, take_boosted
from sdrscale.numerics.slicing import MANY_LEVELS

_SAMPLE_ROWS, _ROWS_PER_COLUMN, _LEAST_ROWS = 6000, 40, 1000
_MOST_VALUES = 2**25
#: No training value lies further out than this, in z. So a rare dummy, or a pixel that is almost
#: never lit, is not blown up to unit variance.
_REACH = 6.0
_FEW_ROWS = 8.5


@dataclass(frozen=True, eq=False)
class Scaling:
    """z = (x - mean) * factor, and then a 1."""

    mean: Array
    factor: Array  # zero for a constant column

    @classmethod
    def of(cls, data: Training) -> Scaling:
        spread, (low, high) = data.spread(), data.extremes[:2]
        reach = np.maximum(high - spread.mean, spread.mean - low)
        scale = np.where(spread.variance > 0, np.maximum(spread.scale, reach / _REACH), np.inf)
        # A column that stands out in one row alone has no known scale, and nothing to check it by.
        nearest = np.minimum(high - spread.mean, spread.mean - low)
        n_outstanding = data.n_rows * nearest / np.where(high > low, high - low, np.inf)
        trust = 1 - 1 / np.maximum(n_outstanding, 1.001)
        return cls(spread.mean, np.where(n_outstanding < _FEW_ROWS, trust, 1) / scale)

    def __call__(self, X: Any) -> Regressors:
        return Regressors.of(X, self.mean, self.factor)


@dataclass(frozen=True, eq=False)
class Subsample:
    """Rare values of y are drawn more often and left so, which changes no direction."""

    blocks: Blocks  # all the rows, sparse where that is cheaper
    scaling: Scaling
    boost: Boost | None
    regressors: Regressors
    y: Array
    mass: Array  # each row's weight, with its twins'
    weight: Array  # its evidence
    owners: Array
    is_whole: bool
    #: How many times a row of the data is there, as far as the sample shows.
    copies: float

    @classmethod
    def draw(cls, data: Training, owners: Array, are_frequencies: bool, seed: int) -> Subsample:
        design, blocks, width = data.rows.design, data.blocks, data.n_features
        if design is not None and design.is_sparse and (sparse := data.rows.sparse) is not None:
            blocks, width = sparse, int(2 * width * (design.density or 0)) + 1
        size = max(_SAMPLE_ROWS, _ROWS_PER_COLUMN * data.n_features)
        size = max(min(size, _MOST_VALUES // width), _LEAST_ROWS)
        is_whole, boost = data.n_rows <= size, None
        if not is_whole and blocks.source.lazy:
            blocks = blocks.persist(8 * data.n_rows * width)
        if not is_whole and data.n_responses == 1:
            boost = Boost.of(data.ranks(), MANY_LEVELS, 0.5, data.n_rows / size)
        block = take_boosted(blocks, data.responses, size, seed, boost)
        scaling, share = Scaling.of(data), block.n_rows / data.n_rows
        total = data.survey.weight * share if are_frequencies else None
        block, mass, n_twins = weigh(block, lambda X: scaling(X).settled(), total)
        regressors, weight, copies = scaling(block.X).settled(), block.weights, 1 + n_twins / share
        owners = np.unique(owners, return_inverse=True)[1]
        return cls(
            blocks, scaling, boost, regressors, block.y, mass, weight, owners, is_whole, copies
        )

    def observations(self, reading: Reading) -> Observations:
        return Observations(self.regressors, reading.encode(self.y), self.weight, self.owners)

    def with_scores(self, scores: Array) -> Block:
        """Its rows, with these scores (d, n) in place of X."""
        return Block(scores.T, self.y, self.weight)

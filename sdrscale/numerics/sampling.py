"""The rows on which local fits are placed and tuned, when there are too many for memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.numerics.histogram import Ranks

#: A numeric y with at most this many values is a set of classes.
MAX_LEVELS = 20

_LEAST_ROWS, _MOST_ROWS = 2**12, 2**15
_ROWS_PER_VARIABLE = 40
_MOST_VALUES = 2**23
_RARE = 0.25


def sample_size(n: int, p: int) -> int:
    """It grows with n, to find weaker effects, but stays a small part of the work."""
    wanted = max(n // 128, _ROWS_PER_VARIABLE * p)
    return max(min(wanted, _MOST_ROWS, _MOST_VALUES // max(p, 1)), _LEAST_ROWS)


class Boost(NamedTuple):
    """A factor on the chance of drawing a row, for each value of a discrete y."""

    values: Array
    factors: Array

    @classmethod
    def of(cls, ranks: Ranks, most_values: int, share: float, most: float = np.inf) -> Boost | None:
        """One that lifts each rare value to this share of an equal part, if any is rare."""
        if (values := ranks.distinct(most_values)) is None:
            return None
        factors = (share * ranks.weight / (len(values) * ranks.histogram.weight)).clip(1, most)
        return None if (factors == 1).all() else cls(values, factors)

    def __call__(self, block: Block) -> Array:
        return self.factors[self.values.searchsorted(block.y[:, 0])]

    def take(self, blocks: Blocks, responses: Blocks, size: int, seed: int) -> Block:
        """`Blocks.take`, with the boost undone by the sample's weights."""
        masses = np.array(responses.collect(lambda block: block.weights @ self(block)))
        return blocks.take(size, seed, (self.__call__, masses))


def take_boosted(
    blocks: Blocks, responses: Blocks, size: int, seed: int, boost: Boost | None
) -> Block:
    """`Blocks.take`, with any boost left in the sample's weights."""
    if boost is None:
        return blocks.take(size, seed)
    block = boost.take(blocks, responses, size, seed)
    return block._replace(weight=block.weights * boost(block))


def take_with_rare_values(blocks: Blocks, responses: Blocks, size: int, seed: int) -> Block:
    """`Blocks.take`, with rare values of a discrete y drawn more often and weighted back down."""
    boost = Boost.of(Ranks(responses), MAX_LEVELS, _RARE) if blocks.n_rows > size else None
    return blocks.take(size, seed) if boost is None else boost.take(blocks, responses, size, seed)

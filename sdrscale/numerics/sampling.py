"""The rows on which local fits are placed and tuned, when there are too many for memory."""

from __future__ import annotations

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


def take_with_rare_values(blocks: Blocks, responses: Blocks, size: int, seed: int) -> Block:
    """`Blocks.take`, with rare values of a discrete y drawn more often and weighted back down."""
    if blocks.n_rows <= size:
        return blocks.take(size, seed)
    ranks = Ranks(responses)
    values = ranks.distinct(MAX_LEVELS)
    if values is None:
        return blocks.take(size, seed)
    shares = ranks.histogram.weight / ranks.weight
    boosts = np.maximum(_RARE / (len(values) * shares), 1)
    if (boosts == 1).all():
        return blocks.take(size, seed)

    def boost(block: Block) -> Array:
        return boosts[values.searchsorted(block.y[:, 0])]

    masses = np.array(responses.collect(lambda block: block.weights @ boost(block)))
    return blocks.take(size, seed, (boost, masses))

"""All the rows as tables for local regression, a tile at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks, merge
from sdrscale.methods.local.bulk import Frame
from sdrscale.numerics.local_linear import Table

T = TypeVar("T")


class Stream(NamedTuple):
    """x is block.X in the frame, y is responses(block.y), and far rows have no weight."""

    blocks: Blocks
    frame: Frame
    responses: Callable[[Array], Array]

    def reduce(self, statistic: Callable[[Table], T], axes: Array, n_anchors: int) -> T:
        """One pass, with x on the given axes."""
        blocks, frame, responses = self
        unit = 1.0 if blocks.masses is None else blocks.n_rows / blocks.masses.sum()

        def of_block(block: Block) -> T:
            x = frame.apply(block.X)
            weight = block.weights * unit * frame.is_near(x)
            table = Table(axes.T @ x.T, responses(block.y).T, weight)
            return functools.reduce(merge, map(statistic, table.tiles(n_anchors)))

        return blocks.reduce(of_block)

"""The way back from a few columns that stand in for a wide X."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Blocks
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.result import Detail
from sdrscale.numerics.spread import Spread


@dataclass(frozen=True, eq=False)
class Reduction:
    """The stand-ins are linear in X: its principal components, or the columns selected."""

    columns: Array  # (p,): the features of X, without masked cells
    spread: Spread
    #: From directions (r, d) for the stand-ins to the directions and the patterns (p, d) for X.
    lift: Callable[[Array], tuple[Array, Array]]
    details: dict[str, Detail]
    #: The `Training` with all the columns.
    whole: Any


def standing_in(rows: Rows, blocks: Blocks, width: int) -> Rows:
    return rows.with_blocks(blocks, columns=np.arange(width))

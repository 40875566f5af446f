"""What counts as independent: rows, blocks of successive rows, or clusters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.labels import kinds
from sdrscale.labels.columns import MAX_CLASSES


@dataclass(frozen=True)
class Units:
    """A row's unit follows from its position or its group, and never from the chunks."""

    n_rows: int
    block_length: int = 1
    n_clusters: int = 0
    has_frequencies: bool = False

    @property
    def count(self) -> int:
        return self.n_clusters or self.n_rows // self.block_length

    @property
    def serial(self) -> bool:
        return self.block_length > 1

    @property
    def are_rows(self) -> bool:
        return not (self.serial or self.n_clusters)

    @property
    def are_copies(self) -> bool:
        """Whether a weight w stands for w independent rows."""
        return self.has_frequencies and self.are_rows

    def of(self, block: Block) -> Array:
        """Each row's unit, in [0, count). The blocks share the spare rows among them."""
        if block.groups is not None:
            return block.groups.astype(np.int64)
        return (positions(block) * (self.count / self.n_rows)).astype(np.int64)

    def deal(self, block: Block, n_bundles: int, seed: int) -> Array:
        """Each row's bundle: its unit if there are few, or else a union of whole units.

        Rows and clusters are dealt at random, since their order may mean something. Blocks are
        joined to their neighbours, which only makes them more independent.
        """
        if n_bundles >= self.count:
            return self.of(block)
        if self.serial:
            return self.of(block) * n_bundles // self.count
        return (lottery(self.of(block), seed) * n_bundles).astype(np.int64)

    def spread(self, block: Block) -> Array:
        """What a row adds to its unit's sum."""
        return np.sqrt(block.weights) if self.are_copies else block.weights


def within_label_limit(groups: Any) -> Any:
    """Join clusters in memory if they are too many to encode. Their unions stay independent."""
    if kinds.is_lazy(groups.data if kinds.is_xarray(groups) else groups):
        return groups
    labels = np.asarray(groups)
    codes, distinct = pd.factorize(labels.ravel())
    if len(distinct) <= MAX_CLASSES:
        return groups
    joined = np.where(codes < 0, np.nan, codes % MAX_CLASSES).reshape(labels.shape)
    if kinds.is_pandas(groups):
        return pd.DataFrame(joined, groups.index)
    return groups.copy(data=joined) if kinds.is_xarray(groups) else joined


def positions(block: Block) -> Array:
    return np.arange(block.start, block.start + block.n_rows, dtype=np.int64)


def lottery(labels: Array, seed: int) -> Array:
    """A number in [0, 1) for each label, as if drawn at random: the SplitMix64 generator."""
    state = labels.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return (state >> np.uint64(11)) * 2.0**-53


def draw_multipliers(rng: np.random.Generator, n_units: int) -> Array:
    """Positive weights of mean and variance 1, the Bayesian bootstrap.

    Counts of draws with replacement would lose a rare class or dummy in some replicates.
    """
    draws = rng.standard_exponential(n_units)
    return draws / draws.mean()

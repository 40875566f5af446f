"""What one pass finds in the columns of X: their levels, their empty cells and their moments."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.kernels import columns as tallies
from sdrscale.kernels.compilation import read_only
from sdrscale.kernels.dummies import count_codes
from sdrscale.labels import kinds
from sdrscale.labels.cells import Cells, values_of

#: The most levels of one column that are told apart.
MAX_LEVELS = 100_000


class Levels(NamedTuple):
    """The labels of one column. Beyond MAX_LEVELS, the counts are those of the first blocks."""

    rows: Counter[Any]
    weights: Counter[Any]
    n_rows: int  # that hold a label
    declared: bool

    @classmethod
    def of(cls, codes: Array, labels: list[Any], weight: Array, declared: bool) -> Levels:
        rows, weights = totals = np.zeros((2, len(labels)))
        count_codes(codes, weight, totals)
        held = [labels[code] for code in rows.nonzero()[0].tolist()]
        by_row, by_weight = (
            Counter(dict(zip(held, v[rows > 0].tolist(), strict=True))) for v in (rows, weights)
        )
        return cls(by_row, by_weight, int(rows.sum()), declared)

    def merge(self, other: Levels) -> Levels:
        n_rows = self.n_rows + other.n_rows
        if len(self.rows) > MAX_LEVELS:
            return self._replace(n_rows=n_rows)
        return Levels(self.rows + other.rows, self.weights + other.weights, n_rows, self.declared)


class Census(NamedTuple):
    """Arrays have an entry for each column. The moments of a column of labels mean nothing."""

    n_rows: int
    weight: Array  # of the cells that hold a finite value
    mean: Array
    scatter: Array
    low: Array
    high: Array
    n_empty: Array
    n_infinite: Array
    levels: dict[int, Levels]
    n_stored: int  # the cells that a sparse X stores, or else all

    @classmethod
    def of(cls, block: Block) -> Census:
        X, weight = values_of(block.X), read_only(block.weights)
        tally = np.zeros((8, X.shape[1]))
        tally[tallies.LOW], tally[tallies.HIGH] = np.inf, -np.inf
        if kinds.is_sparse(X):
            stored = X.tocsc()
            tallies.tally_stored(stored.indptr, stored.indices, stored.data, weight, tally)
        else:
            tallies.tally_columns(read_only(X), weight, tally)
        total, first, second, origin, low, high, *counts = tally
        labels = block.X.labels if isinstance(block.X, Cells) else {}
        levels = {
            k: Levels.of(X[:, k], own, weight, k in block.X.declared) for k, own in labels.items()
        }
        with np.errstate(over="ignore", invalid="ignore"):
            shift = first / np.where(total > 0, total, 1)
            moments = total, origin + shift, np.maximum(second - first * shift, 0)
        n_empty, n_infinite = (count.astype(np.int64) for count in counts)
        return cls(block.n_rows, *moments, low, high, n_empty, n_infinite, levels, X.size)

    def merge(self, other: Census) -> Census:
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            gap = other.mean - self.mean
            scatter = self.scatter + other.scatter + self.weight * share * gap * gap
        both = self.levels.keys() & other.levels.keys()
        levels = {k: self.levels[k].merge(other.levels[k]) for k in both}
        return Census(
            self.n_rows + other.n_rows,
            weight,
            self.mean + share * gap,
            scatter,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.n_empty + other.n_empty,
            self.n_infinite + other.n_infinite,
            self.levels | other.levels | levels,
            self.n_stored + other.n_stored,
        )

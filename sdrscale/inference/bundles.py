"""Moments summed over independent bundles of rows, from which their sampling error follows.

One pass deals the rows into a bounded number of bundles. Reweighting the bundles then gives any
number of bootstrap replicates, and differentiating along them gives the influence function of
anything that is computed from moments.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.inference.derivatives import differentiate, places_that_matter
from sdrscale.inference.layout import Layout
from sdrscale.inference.units import Units
from sdrscale.kernels.bundle_sums import add_to_bundles
from sdrscale.methods.fitting.training import ResponseFunctions
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.sums import Terms

#: The most numbers that a bundle may hold; the fewest bundles then take 256 MiB.
MAX_WIDTH = 2**18
_LEAST_BUNDLES, _POOLED_BUNDLES = 128, 1024
_MOST_VALUES = 2**22
_MOST_PRODUCTS = 2e9


@dataclass(frozen=True, eq=False)
class _BundleSums:
    """The sums of the bundles that some rows fall in."""

    labels: Array
    sums: Array

    def merge(self, other: _BundleSums) -> _BundleSums:
        if np.array_equal(self.labels, other.labels):
            return _BundleSums(self.labels, self.sums + other.sums)
        labels = np.union1d(self.labels, other.labels)
        sums = np.zeros((len(labels), self.sums.shape[1]))
        for part in (self, other):
            sums[labels.searchsorted(part.labels)] += part.sums
        return _BundleSums(labels, sums)


def _sum_by_bundle(block: Block, terms: Terms, bundles: Array, layout: Layout) -> _BundleSums:
    labels, bundles = np.unique(bundles, return_inverse=True)
    count, weight, p = len(labels), block.weights, layout.p
    numbers, values = _entries(terms, block.n_rows)
    values = values * weight[:, None]
    first = np.zeros((count, 1 + layout.n_terms, p))
    second = np.zeros((count, 1 + layout.n_second, p * (p + 1) // 2))
    add_to_bundles(np.array(block.X, float, order="C"), bundles, numbers, values, first, second)
    places = (bundles[:, None] * first.shape[1] + numbers).ravel()
    totals = np.bincount(places, values.ravel(), count * first.shape[1])
    gram = np.zeros((count, layout.n_values, layout.n_values))
    if terms.values is not None:
        for row, column in zip(*np.tril_indices(layout.n_values), strict=True):
            products = values[:, 1 + row] * terms.values[:, column]
            gram[:, row, column] = gram[:, column, row] = np.bincount(bundles, products, count)
    parts = totals.reshape(first.shape[:2]), gram, first, second
    sums = np.hstack([part.reshape(count, math.prod(part.shape[1:])) for part in parts])
    return _BundleSums(labels, sums)


def _entries(terms: Terms, n: int) -> tuple[Array, Array]:
    """The numbers and the values (n, l) of the functions that are not zero on each row."""
    values = np.ones((n, 1)) if terms.values is None else np.c_[np.ones(n), terms.values]
    numbers = np.tile(np.arange(values.shape[1]), (n, 1))
    if terms.codes is None:
        return numbers, np.ascontiguousarray(values)
    within = np.ones((n, 1)) if terms.within is None else terms.within
    sliced = values.shape[1] + terms.codes[:, None] * within.shape[1] + np.arange(within.shape[1])
    return np.hstack([numbers, sliced]), np.ascontiguousarray(np.hstack([values, within]))


def count_bundles(n_units: int, width: int, n_outputs: int) -> int:
    """One for each unit where memory and time allow, since nothing is then left to chance."""
    affordable = min(
        _MOST_VALUES / max(width, n_outputs),
        max(_MOST_PRODUCTS / n_outputs**2, math.sqrt(_MOST_PRODUCTS / n_outputs)),
    )
    if n_units <= max(affordable, _LEAST_BUNDLES):
        return n_units
    return int(np.clip(affordable, _LEAST_BUNDLES, _POOLED_BUNDLES))


def sum_influence(
    blocks: Blocks,
    influence: Callable[[Block], Array],
    size: int,
    units: Units,
    seed: int,
    tile_rows: int,
) -> Array:
    """One pass: (G, size), each bundle's part in an error whose influence on a row is known."""
    count = count_bundles(units.count, size, 1)

    def of_tile(tile: Block) -> tuple[_BundleSums, float]:
        labels, bundles = np.unique(units.deal(tile, count, seed), return_inverse=True)
        sums = np.zeros((len(labels), size))
        if tile.n_rows:
            values = influence(tile._replace(groups=None)).reshape(-1, size)
            np.add.at(sums, bundles, values * units.spread(tile)[:, None])
        return _BundleSums(labels, sums), tile.weights.sum()

    found, weight = blocks.reduce_tiles(of_tile, tile_rows)
    return (found.sums - found.sums.mean(axis=0) * (count < units.count)) / weight


@dataclass(frozen=True, eq=False)
class Bundles:
    """The error of `centre` is about the sum of G independent `deviations`."""

    layout: Layout
    centre: Array  # (width,)
    deviations: Array  # (G, width)
    shares: Array  # (G,): of the weight
    copies: Array  # (G,): the independent rows that a weighted row stands for, and otherwise 1
    units: Units

    @classmethod
    def of(
        cls,
        blocks: Blocks,
        functions: ResponseFunctions,
        moments: Moments,
        transform: Callable[[Array], Array],
        units: Units,
        seed: int,
        n_outputs: int,
    ) -> Bundles:
        """One pass. `moments` are those of transform(X), which has mean zero.

        n_outputs is the size of the largest thing that will be differentiated.
        """
        layout = Layout.of(moments)
        count = count_bundles(units.count, layout.width, n_outputs)

        def sums_of(block: Block) -> tuple[_BundleSums, float]:
            rows = Block(transform(block.X), block.y, units.spread(block))
            terms, labels = functions(block._replace(groups=None)), units.deal(block, count, seed)
            return _sum_by_bundle(rows, terms, labels, layout), block.weights.sum()

        found, weight = blocks.reduce(sums_of)
        centre, totals = layout.pack(moments), found.sums[:, 0]
        deviations = (found.sums[:, 1:] - np.outer(totals, centre)) / weight
        copies = np.ones(len(totals))
        if count < units.count:
            deviations -= deviations.mean(axis=0)
        elif units.are_copies:
            copies = np.maximum(totals**2, 1)
        return cls(layout, centre, deviations, totals / weight, copies, units)

    @property
    def moments(self) -> Moments:
        return self.layout.unpack(self.centre)

    def mapped(self, matrix: Array) -> Bundles:
        """The bundles of v @ matrix."""
        vectors = self.layout.mapped(np.vstack([self.centre, self.deviations]), matrix)
        layout = self.layout._replace(p=matrix.shape[1])
        return replace(self, layout=layout, centre=vectors[0], deviations=vectors[1:])

    def muted(self, axes: Array) -> Bundles:
        """Without errors in what `Moments.muted` holds fixed."""
        if not (axes.size and self.layout.n_second):
            return self
        return replace(self, deviations=self.layout.muted(self.deviations, self.centre, axes))

    def reweighted(self, multipliers: Array) -> list[Moments]:
        """The moments under each row of multipliers (B, G) of the bundles' weights."""
        changes = multipliers - 1
        moves = changes @ self.deviations / np.maximum(1 + changes @ self.shares, 1e-3)[:, None]
        return [self.layout.unpack(self.centre + move) for move in moves]

    def influence(
        self, function: Callable[[Moments], Array], at: Moments | None = None, batched: bool = False
    ) -> Array:
        """(G, m): what each bundle adds to the error of the function, flattened.

        `at` gives moments, such as those under a null hypothesis, to measure errors from. A
        `batched` function keeps the batch axes of its moments, which saves a call for each bundle.
        """
        point, deviations = self.centre, self.deviations
        if at is not None:
            point = self.layout.pack(at)
            deviations = deviations + np.outer(self.shares, self.centre - point)

        def one_by_one(vectors: Array) -> Array:
            return np.array([function(self.layout.unpack(vector)).ravel() for vector in vectors])

        def together(vectors: Array) -> Array:
            return function(self.layout.unpack(vectors)).reshape(len(vectors), -1)

        if not batched:
            return differentiate(one_by_one, point, deviations, slice(None))
        scalars = self.layout.n_scalars
        result = differentiate(together, point, deviations, slice(scalars, None), quadratic=True)
        # KIR and SCR have hundreds of shares, of which their contrasts read few or none.
        moving = places_that_matter(one_by_one, point, deviations, np.arange(scalars))
        return result + differentiate(one_by_one, point, deviations, moving)

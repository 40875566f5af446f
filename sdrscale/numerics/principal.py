"""Principal components of the standardised columns, through the smaller side of X."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.engine.block import concatenate
from sdrscale.numerics.sparse_sums import shifted
from sdrscale.numerics.spectra import resolved_eigh
from sdrscale.numerics.spread import Spread
from sdrscale.numerics.whitening import RESOLUTION


class Principal(NamedTuple):
    variances: Array  # (r,), descending
    scores: Blocks  # the rows, with their r scores in place of X
    #: From combinations of the leading components, (k, d), to those of standardised columns.
    expand: Callable[[Array], Array]


def from_covariance(blocks: Blocks, spread: Spread, covariance: Array) -> Principal:
    """For more rows than columns. The scores are computed whenever they are read."""
    inverse = spread.inverse_scale
    variances, axes = resolved_eigh(covariance * inverse * inverse[:, None], RESOLUTION)
    mean, matrix = spread.mean, inverse[:, None] * axes
    scores = blocks.map(lambda block: block._replace(X=(block.X - mean) @ matrix))
    return Principal(variances, scores, lambda basis: axes[:, : len(basis)] @ basis)


def from_row_products(blocks: Blocks, spread: Spread) -> Principal:
    """For more columns than rows: the n x n products of the rows stand in for the p x p matrix."""

    def standardise(block: Block) -> Block:
        X = block.X - spread.mean
        X *= spread.inverse_scale
        return block._replace(X=X)

    grid = blocks.map(standardise).grid()
    rows = concatenate(grid.collect(Block.without_predictors))
    products = np.empty((rows.n_rows, rows.n_rows))
    for top, left, tile in grid.pairs(lambda a, b: [(a.start, b.start, a.X @ b.X.T)]):
        down, across = slice(top, top + tile.shape[0]), slice(left, left + tile.shape[1])
        products[down, across], products[across, down] = tile, tile.T

    def combine(mixture: Array) -> Array:
        return grid.reduce(lambda block: block.X.T @ mixture[block.start :][: block.n_rows])

    return _decompose(rows, products, combine, blocks.source.n_jobs)


def from_sparse_rows(blocks: Blocks, spread: Spread, origin: Array) -> Principal:
    """As `from_row_products`, with the centring applied to the products."""
    rows = blocks.gather(lambda piece: piece)
    v = (shifted(rows.X, origin) * spread.inverse_scale).tocsr()
    mean = (spread.mean - origin) * spread.inverse_scale
    products = (v @ v.T).toarray() - (v @ mean)[:, None] - v @ mean + mean @ mean

    def combine(mixture: Array) -> Array:
        return v.T @ mixture - np.outer(mean, mixture.sum(axis=0))

    return _decompose(rows, products, combine, blocks.source.n_jobs)


def _decompose(
    rows: Block, products: Array, combine: Callable[[Array], Array], n_jobs: int | None
) -> Principal:
    """`combine` turns mixtures (n, d) of the standardised rows into directions (p, d)."""
    roots = np.sqrt(rows.weights / rows.weights.sum())[:, None]
    variances, vectors = resolved_eigh(products * roots * roots.T, RESOLUTION)
    by_row = roots * vectors / np.sqrt(variances)  # each axis as a combination of the rows
    scores = Blocks.of(rows._replace(X=products @ by_row), n_jobs)
    return Principal(variances, scores, lambda basis: combine(by_row[:, : len(basis)] @ basis))

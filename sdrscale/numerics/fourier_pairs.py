"""The Fourier matrix as an exact sum over pairs of rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.numerics.pair_sums import Window, same_block, tiles


def pair_matrix(grid: Blocks, variances: Array, target: str, y_variance: float) -> Array:
    """M, from a grid whose X is (z, g)."""

    def statistic(left: Block, right: Block) -> tuple[Array, float]:
        same = same_block(left, right)
        total = _pair_sum(left, right, variances, target, y_variance)
        return total, float(left.weights.sum()) * same

    total, weight = grid.pairs(statistic)
    return (total + total.T) / weight**2


class _Side(NamedTuple):
    points: Array
    terms: Array

    @classmethod
    def of(cls, block: Block, variances: Array, target: str, y_variance: float) -> _Side:
        z, g = np.hsplit(block.X, 2)
        points, scaled = z * np.sqrt(variances), z * variances
        if target == "central":
            points = np.hstack([points, block.y * np.sqrt(y_variance)])
        terms = np.column_stack([np.ones(len(z)), g - scaled, scaled]) * block.weights[:, None]
        return cls(points, terms)


def _pair_sum(left: Block, right: Block, variances: Array, target: str, t: float) -> Array:
    same, p = same_block(left, right), len(variances)
    own, other = (_Side.of(block, variances, target, t) for block in (left, right))
    window = Window.between(own.points, other.points)
    products, column_sums = np.zeros_like(own.terms), np.zeros(right.n_rows)
    weight = np.ascontiguousarray(own.terms[:, 0])
    for rows, columns in tiles(left.n_rows, right.n_rows, same):
        tile = window.tile(rows, columns)
        if target == "mean":
            tile *= left.y[rows] @ right.y[columns].T
        if target == "classes":
            tile *= left.y[rows] == right.y[columns].T
        if same and rows == columns:
            tile *= 0.5
        products[rows] += tile @ other.terms[columns]
        column_sums[columns] += weight[rows] @ tile
    P, Q = slice(1, p + 1), slice(p + 1, None)
    total = own.terms[:, P].T @ products[:, P] + own.terms[:, Q].T @ products[:, Q]
    for side, block, sums in (own, left, products[:, 0]), (other, right, column_sums):
        total += (side.terms[:, P].T * sums) @ (block.X[:, :p] * variances)
    return total + np.diag(variances) * (weight @ products[:, 0])

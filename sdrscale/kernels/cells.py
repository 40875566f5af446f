"""Cells of nearby rows, whose means anchor local fits. Points are columns: (d, n)."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def cover(points: Array, spans: Array, first: int, most: int, reach: float, cells: Array) -> float:
    """Farthest-point traversal from `first`, until there are `most` cells or all are in reach.

    Point i measures squared distance in units of spans[i]. Writes each point's cell to cells
    (n,), and returns the largest squared distance from a point to the head of its cell.
    """
    n = points.shape[1]
    nearest, squares = np.empty(n), np.empty(n)
    nearest[:] = np.inf
    head, farthest = first, 0.0
    for cell in range(most):
        squares[:] = 0.0
        for axis in range(points.shape[0]):
            values, centre = points[axis], points[axis, head]
            for i in range(n):
                squares[i] += (values[i] - centre) * (values[i] - centre)
        farthest = 0.0
        for i in range(n):
            if squares[i] < nearest[i]:
                nearest[i], cells[i] = squares[i], cell
            if nearest[i] > farthest * spans[i]:
                head, farthest = i, nearest[i] / spans[i]
        if farthest <= reach:
            break
    return farthest


@kernel()
def add_by_cell(values: Array, weight: Array, cells: Array, totals: Array) -> None:
    """Add the weighted columns of values (k, n) to the columns of totals (k, m)."""
    for variable in range(values.shape[0]):
        for i in range(values.shape[1]):
            totals[variable, cells[i]] += weight[i] * values[variable, i]

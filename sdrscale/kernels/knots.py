"""Knots for a spline in a few variables, and distances to them. Points are columns: (d, n)."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def split_cells(points: Array, weight: Array, least: float, means: Array, cells: Array) -> int:
    """Halve the cell of the largest scatter, at the mean of its widest axis, again and again.

    A cell whose variance along that axis is below `least` stays whole. Writes the cells' means to
    the columns of means (d, most) and each point's cell to cells (n,), and returns their number.
    """
    d, most = means.shape
    order = np.arange(points.shape[1])
    starts, stops, axes = np.zeros(most, np.intp), np.zeros(most, np.intp), np.zeros(most, np.intp)
    scatters = np.zeros(most)
    stops[0] = len(order)
    parent, count = 0, 1
    while True:
        for cell in (parent, count - 1):
            scatters[cell] = 0.0
            for axis in range(d):
                total = first = second = 0.0
                for i in order[starts[cell] : stops[cell]]:
                    total += weight[i]
                    first += weight[i] * points[axis, i]
                    second += weight[i] * points[axis, i] ** 2
                means[axis, cell] = first / total
                scatter = second - first * first / total
                if scatter > max(scatters[cell], least * total):
                    scatters[cell], axes[cell] = scatter, axis
        parent = 0
        for cell in range(count):
            if scatters[cell] > scatters[parent]:
                parent = cell
        if count == most or scatters[parent] == 0:
            for cell in range(count):
                for i in order[starts[cell] : stops[cell]]:
                    cells[i] = cell
            return count
        middle = starts[parent]
        for k in range(starts[parent], stops[parent]):
            if points[axes[parent], order[k]] < means[axes[parent], parent]:
                order[k], order[middle] = order[middle], order[k]
                middle += 1
        starts[count], stops[count], stops[parent] = middle, stops[parent], middle
        count += 1


@kernel()
def write_distances(points: Array, knots: Array, distances: Array, cubes: Array) -> None:
    """From each knot (d, k) to each point, and their third powers: both (k, n)."""
    for k in range(knots.shape[1]):
        own, cubed = distances[k], cubes[k]
        own[:] = 0.0
        for axis in range(points.shape[0]):
            values, centre = points[axis], knots[axis, k]
            for i in range(len(own)):
                own[i] += (values[i] - centre) * (values[i] - centre)
        for i in range(len(own)):
            root = np.sqrt(own[i])
            cubed[i] = root * own[i]
            own[i] = root

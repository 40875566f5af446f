"""Cheap bases from which refined local regression sets out."""

from __future__ import annotations

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.local.steps import candidate_matrix
from sdrscale.numerics.local_linear import Planes, Table, Windows, plane_sums, reference_bandwidth
from sdrscale.numerics.spectra import descending_eigh

_SCREENED = 20
_ANCHORS = 40
_ROUNDS = 3
_MOST_STRETCH = 2.0


def starting_bases(table: Table, d: int) -> list[Array]:
    """Orthonormal (p, d) bases: from OPG in ever flatter windows, and from a quadratic fit."""
    screen = _screen(table, max(_SCREENED, 2 * d))
    narrow = table.along(screen)
    found = _adaptive_axes(narrow, d), _quadratic_axes(narrow)
    return [screen @ axes[:, :d] for axes in found]


def plain_bandwidth(size: float, p: int) -> float:
    """For windows in all p variables, where distances grow as √p."""
    return 0.5 * p**0.5 * reference_bandwidth(size, p)


def _screen(table: Table, count: int) -> Array:
    """The `count` axes with the most slope or curvature, since both starts cost p² a row."""
    x, weighted = table.x, table.weight / table.size
    if len(x) <= count:
        return np.eye(len(x))
    slopes = (x * weighted) @ table.y.T
    residuals = table.y - slopes.T @ x
    residuals -= (residuals @ weighted)[:, None]
    curvatures = ((x * (weighted * residual)) @ x.T for residual in residuals)
    # An entry of a curvature is as noisy as one of a slope, and there are p times as many.
    matrix = len(x) * slopes @ slopes.T + sum(each @ each for each in curvatures)
    return descending_eigh(matrix)[1][:, :count]


def _adaptive_axes(table: Table, d: int) -> Array:
    """Each round stretches the windows along the axes in which the last found little slope."""
    metric = axes = np.eye(len(table.x))
    rows = Windows.scattered(table, 1.0, _ANCHORS)
    for _ in range(_ROUNDS):
        spread = float((metric**2).sum())
        windows = rows.along(metric)._replace(bandwidth=0.35 * spread**0.5)
        sums = plane_sums(table, windows.at(metric.T @ table.x))
        values, axes = descending_eigh(
            candidate_matrix(Planes.solve(sums, windows).slopes, windows)
        )
        floor = 1e-6 * values[0] + 1e-300
        metric = axes * np.sqrt(
            np.clip((values + floor) / (values[d - 1] + floor), 0, _MOST_STRETCH)
        )
    return axes


def _quadratic_axes(table: Table) -> Array:
    """The axes of the mean outer product of the gradient of a ridge fit of degree 2."""
    p, q = len(table.x), len(table.y)
    first, second = np.triu_indices(p)
    scales = np.where(first == second, 0.5**0.5, 1)[:, None]  # so that no rotation is favoured
    terms = np.concatenate([table.x, table.x[first] * table.x[second] * scales])
    terms -= (terms @ table.weight / table.size)[:, None]
    terms *= np.sqrt(table.weight)
    ridge = np.r_[np.full(p, 1e-3), np.full(len(first), 0.2 * len(first))]
    pull = terms @ (table.y * np.sqrt(table.weight)).T
    coefficients = np.linalg.solve(terms @ terms.T + np.diag(ridge), pull)
    halves = np.zeros((p, p, q))
    halves[first, second] = coefficients[p:] * scales
    gradients = np.hstack([coefficients[:p], (halves + halves.swapaxes(0, 1)).reshape(p, -1)])
    return descending_eigh(gradients @ gradients.T)[1]

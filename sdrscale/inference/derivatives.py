"""Derivatives of a function of a vector, along many directions, by central differences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sdrscale.arrays import Array

_BATCH_VALUES = 2**20
_FEW_SCALARS = 12
#: Of a standard error. Central differences are exact for contrasts, but for their shares.
_STEP = 1e-3


def places_that_matter(
    function: Callable[[Array], Array], point: Array, directions: Array, places: Array
) -> Array:
    """The places on which the function depends, found by moving halves of them."""
    if len(places) <= _FEW_SCALARS:
        return places
    moved = point.copy()
    sizes = np.linalg.norm(directions[:, places], axis=0)
    moved[places] += _STEP * sizes * np.cos(places)
    before, after = function(np.array([point, moved]))
    if np.array_equal(before, after):
        return places[:0]
    halves = np.array_split(places, 2)
    return np.concatenate(
        [places_that_matter(function, point, directions, half) for half in halves]
    )


def differentiate(
    function: Callable[[Array], Array], point: Array, directions: Array, part: slice | Array
) -> Array:
    """Derivatives along a part of each direction: directly, or by a Jacobian if that is smaller."""
    sizes = np.sqrt(np.einsum("gf,gf->f", directions, directions))
    moving = np.arange(len(point))[part][sizes[part] > 1e-14]
    n_outputs = function(point[None]).shape[1]
    by_jacobian = len(moving) < len(directions)
    steps = np.diag(sizes[moving]) if by_jacobian else directions[:, moving]
    slopes = np.empty((len(steps), n_outputs))
    batch = max(_BATCH_VALUES // max(len(point), n_outputs), 1)
    for start in range(0, len(steps), batch):
        moves = np.zeros((len(steps[start : start + batch]), len(point)))
        moves[:, moving] = _STEP * steps[start : start + batch]
        slopes[start : start + batch] = function(point + moves) - function(point - moves)
    slopes /= 2 * _STEP
    return (directions[:, moving] / sizes[moving]) @ slopes if by_jacobian else slopes

"""Derivatives of a function of a vector, along many directions, by finite differences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sdrscale.arrays import Array

_BATCH_VALUES = 2**16
_FEW_SCALARS = 12
#: Of one direction, which is itself a small part of a standard error.
_STEP = 1e-4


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
    base, by_jacobian = function(point[None]), len(moving) < len(directions)
    slopes = np.empty((len(moving) if by_jacobian else len(directions), base.shape[1]))
    steps = np.zeros(len(point))
    steps[moving] = _STEP
    batch = max(_BATCH_VALUES // max(len(point), base.size), 1)
    for start in range(0, len(slopes), batch):
        if by_jacobian:
            places = moving[start : start + batch, None]
            moves = (places == np.arange(len(point))) * (_STEP * sizes[places])
        else:
            moves = directions[start : start + batch] * steps
        moves += point
        slopes[start : start + batch] = (function(moves) - base) / _STEP
    return (directions[:, moving] / sizes[moving]) @ slopes if by_jacobian else slopes

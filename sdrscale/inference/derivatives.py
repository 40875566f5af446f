"""Derivatives of a function of a vector, along many directions, by finite differences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sdrscale.arrays import Array

_BATCH_VALUES = 2**16
_FEW_SCALARS = 12
#: Of a direction, which is at most a standard error.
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
    function: Callable[[Array], Array],
    point: Array,
    directions: Array,
    part: slice | Array,
    quadratic: bool = False,
) -> Array:
    """Derivatives along a part of each direction: directly, or along fewer axes that span them.

    Only a `quadratic` function is moved an entry at a time. Any other may invert a Gram matrix
    that is nearly singular, and then bears only the moves that rows themselves can make.
    """
    sizes = np.sqrt(np.einsum("gf,gf->f", directions, directions))
    moving = np.arange(len(point))[part][sizes[part] > 1e-14]
    if len(moving) >= len(directions):
        return _slopes(function, point, directions, moving)
    if quadratic:
        mixtures, spanning = directions[:, moving] / sizes[moving], np.diag(sizes[moving])
    else:
        mixtures, spanning = np.linalg.qr(directions[:, moving])
    axes = np.zeros((len(moving), len(point)))
    axes[:, moving] = spanning
    return mixtures @ _slopes(function, point, axes, moving)


def _slopes(function: Callable[[Array], Array], point: Array, axes: Array, moving: Array) -> Array:
    base, steps = function(point[None]), np.zeros(len(point))
    steps[moving] = _STEP
    slopes = np.empty((len(axes), base.shape[1]))
    batch = max(_BATCH_VALUES // max(len(point), base.size), 1)
    for start in range(0, len(axes), batch):
        moved = axes[start : start + batch] * steps
        moved += point
        slopes[start : start + batch] = (function(moved) - base) / _STEP
    return slopes

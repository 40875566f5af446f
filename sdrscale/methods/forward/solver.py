"""The two halves of a Newton step: solving for it, and finding how much of it to take."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sdrscale.arrays import Array

_HALVINGS = 8


def conjugate_gradients(
    product: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    gradient: Array,
    tolerance: float,
    most_steps: int,
) -> Array:
    """The x with product(x) = gradient, to within this share of the gain that it brings."""
    solution, residual = np.zeros_like(gradient), gradient.copy()
    direction = precondition(residual)
    first = size = np.vdot(residual, direction)
    for _ in range(most_steps):
        if not size > tolerance * first:
            break
        image = product(direction)
        length = size / np.vdot(direction, image)
        solution += length * direction
        residual -= length * image
        preconditioned = precondition(residual)
        size, before = np.vdot(residual, preconditioned), size
        direction = preconditioned + size / before * direction
    return solution


def backtrack(objective: Callable[[float], float], at_zero: float, slope: float) -> float:
    """The first of 1, 1/2, 1/4, ... that gains a fair part of what the slope promises, or 0."""
    length = 1.0
    for _ in range(_HALVINGS):
        if objective(length) >= at_zero + 0.15 * length * slope - 1e-9 * abs(at_zero):
            return length
        length /= 2
    return 0.0

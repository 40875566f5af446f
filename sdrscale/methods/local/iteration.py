"""Repeat a local-regression step until the basis settles, in memory or over blocks."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.local.steps import Rule, Step
from sdrscale.methods.local.stream import Stream
from sdrscale.numerics.local_linear import Planes, Table, Windows
from sdrscale.numerics.spectra import descending_eigh
from sdrscale.numerics.subspaces import complete, orthonormal

SETTLED, OUT_OF_STEPS = "step below tol", "reached max_iter"
STALLED = "the loss stopped falling; y may depend on fewer directions"

_LONGEST_STEP, _PATIENCE = 1.0, 20
_LEAST_RELAXATION, _MOST_RELAXATION = 0.1, 3.0
#: Of a standardised response. An exact fit would otherwise make every step look large.
_LEAST_NOISE = 1e-6

#: From orthonormal axes (p, p), the first d of them the basis, and the last step if any.
Stepper = Callable[[Array, Step | None], Step]


class Iteration(NamedTuple):
    basis: Array  # (p, d), orthonormal
    windows: Windows
    last: Step
    losses: list[float]
    sizes: list[float]  # of each step, in standard errors
    stop_reason: str

    @property
    def converged(self) -> bool:
        return self.stop_reason != OUT_OF_STEPS

    def ordered(self) -> tuple[Array, Array]:
        """The importance of each direction, descending, and the basis rotated to match."""
        values, vectors = descending_eigh(self.last.importance)
        return values, self.basis @ vectors

    def after(self, earlier: Iteration) -> Iteration:
        return self._replace(losses=earlier.losses + self.losses, sizes=earlier.sizes + self.sizes)


class Stop(NamedTuple):
    """Stop after a step of under `tol` standard errors, once stalled, or after `max_iter` steps."""

    tol: float
    max_iter: int


def iterate(
    rule: Rule, table: Table, basis: Array, windows: Windows, stop: Stop, refined: bool = True
) -> Iteration:
    """On rows in memory. Refined windows lie in the current basis; the others in all of x."""
    d, fixed = basis.shape[1], None if refined else windows.at(table.x)

    def stepper(axes: Array, _: Step | None) -> Step:
        rotated = table.along(axes)
        scores = Table(rotated.x[:d], table.y, table.weight)
        own = windows.along(axes[:, :d]) if refined else windows
        heights = own.at(scores.x) if fixed is None else fixed
        guide = Planes.fit(scores, heights, own)
        return rule.step(rule.sums(rotated, heights, guide), own, guide, axes)

    return _step_until_settled(stepper, basis, windows, table.size, stop)


def iterate_over_stream(
    rule: Rule,
    stream: Stream,
    basis: Array,
    windows: Windows,
    first_guide: Planes,
    stop: Stop,
    refined: bool = True,
) -> Iteration:
    """One pass for each step, guided by the planes of the pass before."""
    reach = basis.shape[1] if refined else len(basis)

    def stepper(axes: Array, last: Step | None) -> Step:
        guide = first_guide if last is None else last.planes
        own = windows.along(axes[:, :reach])
        sums = stream.reduce(
            lambda tile: rule.sums(tile, own.at(tile.x[:reach]), guide), axes, len(own.masses)
        )
        return rule.step(sums, own, guide, axes)

    return _step_until_settled(stepper, basis, windows, stream.blocks.n_rows, stop)


def _step_until_settled(
    stepper: Stepper, basis: Array, windows: Windows, size: float, stop: Stop
) -> Iteration:
    """Steps that keep their direction are lengthened, and those that turn back are shortened."""
    losses, sizes, relaxation, reason = [], [], 1.0, OUT_OF_STEPS
    step: Step | None = None
    for _ in range(stop.max_iter):
        earlier, step = step, stepper(complete(basis), step)
        losses.append(float(step.loss))
        sizes.append(_in_standard_errors(step, size))
        if earlier is not None:
            relaxation = _aitken(relaxation, earlier, step)
        length = np.sqrt(np.vdot(step.change, step.change)) + 1e-300
        basis = orthonormal(basis + step.change * min(relaxation, _LONGEST_STEP / length))
        if sizes[-1] < stop.tol or _has_stalled(losses, sizes):
            reason = SETTLED if sizes[-1] < stop.tol else STALLED
            break
    assert step is not None
    return Iteration(basis, windows, step, losses, sizes, reason)


def _has_stalled(losses: list[float], sizes: list[float]) -> bool:
    """Whether the basis only wanders among equally good fits, as a spare direction lets it."""
    return len(sizes) - max(losses.index(min(losses)), sizes.index(min(sizes))) > _PATIENCE


def _in_standard_errors(step: Step, size: float) -> float:
    """The root mean square over the free parameters, by the information of a linear model."""
    p, d = step.change.shape
    noise = max(step.noise / step.planes.slopes.shape[2], _LEAST_NOISE)
    moved = np.vdot(step.change @ step.importance, step.change)
    return float(np.sqrt(max(moved, 0) * size / (noise * d * (p - d))))


def _aitken(relaxation: float, earlier: Step, step: Step) -> float:
    turn = earlier.change - step.change
    ratio = np.vdot(earlier.change, turn) / (np.vdot(turn, turn) + 1e-300)
    wanted = relaxation * ratio if ratio > 0 else 2 * relaxation
    return float(min(max(wanted, _LEAST_RELAXATION), _MOST_RELAXATION))

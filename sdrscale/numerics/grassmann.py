"""Least squares over subspaces, from many starts at once.

A subspace is held as a *frame*: an orthogonal (r, r) matrix whose first d columns span it. The
tangent direction j * d + a tilts column a toward column d + j.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array

CONVERGED, DUPLICATE, HOPELESS, OUT_OF_STEPS = "converged", "duplicate", "hopeless", "max_iter"

_LONGEST_STEP = 0.7  # radians
_SAME_BASIN = 0.02  # the sum of squared sines between two starts
_ROUNDING = 1e-13  # of the loss, relative to its scale


class Quadratic(NamedTuple):
    """‖R‖², JᵀR and JᵀJ for the residuals R and their Jacobian J at each of S frames."""

    loss: Array  # (S,)
    gradient: Array  # (S, q)
    curvature: Array  # (S, q, q)


class Objective(NamedTuple):
    evaluate: Callable[[Array], Quadratic]  # at frames (S, r, r)
    scale: float  # the loss when nothing is explained
    batch: int = 1  # how many frames to evaluate at once


class Descent(NamedTuple):
    """Where each of S starts went."""

    bases: Array  # (S, r, d), orthonormal
    loss: Array  # (S,)
    n_iter: Array  # (S,)
    stop_reason: Array  # (S,) of text
    history: Array  # (S, iterations): the loss, and NaN after the stop

    @property
    def finishers(self) -> Array:
        """The starts that were not cut short, the lowest loss first."""
        order = self.loss.argsort(kind="stable")
        return order[(self.stop_reason[order] != DUPLICATE) & (self.stop_reason[order] != HOPELESS)]

    def continued(self, which: Array | list[int], more: Descent) -> Descent:
        """With these starts carried further."""
        fields = [field.copy() for field in self[:4]]
        for field, later in zip(fields, more[:4], strict=True):
            field[which] = later
        fields[2][which] += self.n_iter[which] + 1
        history = np.full((len(self.loss), fields[2].max() + 1), np.nan)
        history[:, : self.history.shape[1]] = self.history
        for start, losses, count in zip(which, more.history, more.n_iter + 1, strict=True):
            history[start, self.n_iter[start] + 1 :][:count] = losses[:count]
        return Descent(*fields, history)  # type: ignore[call-arg]


def frames_of(bases: Array) -> Array:
    """(..., r, r) for bases (..., r, d). The first k columns keep their span for each k."""
    return np.linalg.qr(bases, mode="complete")[0]


def tilt(frames: Array, steps: Array) -> Array:
    """Frames moved by steps (..., r - d, d). A Cayley rotation carries the tangents along."""
    r, d = frames.shape[-1], steps.shape[-1]
    half = np.zeros(frames.shape)
    half[..., d:, :d] = -steps / 2
    half[..., :d, d:] = steps.swapaxes(-1, -2) / 2
    return 2 * frames @ np.linalg.inv(np.eye(r) + half) - frames


def descend(
    objective: Objective,
    bases: Array,
    tolerance: float = 1e-7,
    max_iter: int = 200,
    n_protected: int | None = None,
    negligible: float = 0.0,
) -> Descent:
    """Levenberg-Marquardt from bases (S, r, d), until a step is below `tolerance` radians.

    A start that meets a lower one stops. So does one that is too high and too slow to catch up,
    unless it is among the first n_protected (by default, all). The objective is evaluated at most
    1 + max_iter times at each start; one that has then only a `negligible` gain left has converged.
    """
    count, r, d = bases.shape
    frames = frames_of(bases)
    loss, gradient, curvature = _evaluate(objective, frames)
    reasons = np.full(count, CONVERGED, dtype="U9")
    history = np.full((count, max_iter + 1), np.nan)
    history[:, 0] = loss
    damping, n_iter = np.full(count, 0.05 if count > 1 else 1e-4), np.zeros(count, dtype=int)
    rounding = _ROUNDING * objective.scale
    active = np.arange(count if 0 < d < r else 0)
    while len(active):
        step, promised = _propose(gradient[active], curvature[active], damping[active], rounding)
        trial = tilt(frames[active], step.reshape(-1, r - d, d))
        moving = (step * step).sum(axis=1) > tolerance**2
        if not moving.all():
            frames[active[~moving]] = trial[~moving]
            active, step, promised, trial = (v[moving] for v in (active, step, promised, trial))
        if not len(active) or n_iter[active[0]] == max_iter:
            active = active[~(promised < negligible)]
            break
        found = _evaluate(objective, trial)
        gain = loss[active] - found.loss
        fidelity = np.minimum(np.maximum((gain + rounding) / (promised + rounding), -0.3), 1)
        damping[active] *= np.maximum(1 - (2 * fidelity - 1) ** 3, 0.2)
        better = gain > -rounding
        moved = active[better]
        secant = _secant_update(curvature[active], step, found.gradient - gradient[active], found)
        # Slow progress is the mark of large residuals, whose curvature JᵀJ misses.
        slow = (gain < 0.05 * found.loss)[:, None, None]
        learnt = better | (count == 1)  # a lone start's steps are dear, so it learns from failures
        curvature[active[learnt]] = np.where(slow, secant, found.curvature)[learnt]
        frames[moved], loss[moved] = trial[better], found.loss[better]
        gradient[moved] = found.gradient[better]
        n_iter[active] += 1
        history[active, n_iter[active]] = loss[active]
        if count > 1 and n_iter[active[0]] % 2 == 0:
            reasons[_hopeless(history, loss, active, n_iter[active[0]], n_protected)] = HOPELESS
            reasons[_duplicates(frames[..., :d], loss, active, reasons != HOPELESS)] = DUPLICATE
            active = active[reasons[active] == CONVERGED]
    reasons[active] = OUT_OF_STEPS
    return Descent(frames[..., :d], loss, n_iter, reasons, history[:, : n_iter.max() + 1])


def _evaluate(objective: Objective, frames: Array) -> Quadratic:
    if len(frames) <= objective.batch:
        return objective.evaluate(frames)
    starts = range(0, len(frames), objective.batch)
    parts = [objective.evaluate(frames[start : start + objective.batch]) for start in starts]
    return Quadratic(*map(np.concatenate, zip(*parts, strict=True)))


def _propose(
    gradient: Array, curvature: Array, damping: Array, floor: float
) -> tuple[Array, Array]:
    """The damped steps, and the fall in the loss that the quadratic promises for them."""
    q = gradient.shape[1]
    typical = np.abs(curvature.trace(axis1=1, axis2=2)) / q
    ridge = (damping + 1e-10) * typical + floor + 1e-100
    step = -np.linalg.solve(curvature + ridge[:, None, None] * np.eye(q), gradient[..., None])
    step *= _LONGEST_STEP / np.maximum(np.sqrt(step.swapaxes(1, 2) @ step), _LONGEST_STEP)
    promised = -((2 * gradient[..., None] + curvature @ step) * step).sum(axis=(1, 2))
    return step[..., 0], np.abs(promised)


def _secant_update(curvature: Array, step: Array, change: Array, found: Quadratic) -> Array:
    """BFGS, as in the hybrid of Fletcher and Xu; JᵀJ where the loss is not convex."""
    expected = curvature @ step[..., None]
    modelled, seen = step[:, None] @ expected, step[:, None] @ change[..., None]
    convex = (seen > 1e-3 * modelled) & (modelled > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        learnt = change[..., None] / seen * change[:, None]
        updated = curvature + learnt - expected / modelled * expected.swapaxes(1, 2)
    return np.where(convex, updated, found.curvature)


def _hopeless(
    history: Array, loss: Array, active: Array, iteration: int, n_protected: int | None
) -> Array:
    """The starts that would stay well above the lowest if they kept their pace for long."""
    if n_protected is None or iteration < 4:
        return active[:0]
    pace = history[active, iteration - 3] - loss[active]
    return active[(loss[active] - 3 * pace > 1.1 * loss.min()) & (active >= n_protected)]


def _duplicates(bases: Array, loss: Array, active: Array, eligible: Array) -> Array:
    """The active starts that lie next to an eligible one with a lower loss."""
    count, r, d = bases.shape
    columns = bases.swapaxes(1, 2).reshape(-1, r)
    overlap = ((columns @ columns.T) ** 2).reshape(count, d, count, d).sum(axis=(1, 3))
    place = loss.argsort(kind="stable").argsort()
    ahead = (d - overlap[active] < _SAME_BASIN) & (place < place[active, None]) & eligible
    return active[ahead.any(axis=1)]

"""The central-solution-space loss and its exact Jacobian, for any list of contrasts.

Rows enter through `PowerSums` alone. Every quantity below is computed for S frames at once,
beside its change along each of the q tangent directions.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.css.power_sums import PowerSums
from sdrscale.numerics.grassmann import Objective, Quadratic
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.monomials import (
    count_monomials,
    derivative_table,
    invert_gram,
    product_table,
)

_BATCH_VALUES = 2**17
_SHORT_STEP = 2**-17
#: Added to the residual's variances before it is whitened, since a column may be fitted exactly.
_RESIDUAL_RIDGE = 1e-8


class Moving(NamedTuple):
    value: Array  # (S, ...)
    change: Array  # (S, q, ...)


class MovingMoments(NamedTuple):
    first: Moving  # (S, K, p)
    second: Moving  # (S, 1 + K2, p, p): the covariance, then the second-order functions

    def mapped(self, matrix: Moving) -> MovingMoments:
        """The moments of v @ matrix, for a matrix (S, p, k)."""
        count, q, p, k = matrix.change.shape
        n_second = self.second.value.shape[1]
        first = _times(self.first.change, matrix.value) + self.first.value[:, None] @ matrix.change
        applied = _times(self.second.value, matrix.value).swapaxes(2, 3)
        inner = _times(_times(self.second.change, matrix.value / 2).swapaxes(3, 4), matrix.value)
        outer = applied.reshape(count, 1, n_second * k, p) @ matrix.change
        half = inner + outer.reshape(count, q, n_second, k, k)
        return MovingMoments(
            Moving(self.first.value @ matrix.value, first),
            Moving(_times(applied, matrix.value), half + half.swapaxes(3, 4)),
        )


@dataclass(frozen=True, eq=False)
class SolutionSpaceLoss:
    """L(η) = Σ ‖A_k(x) - A_k(u)‖², where u is the least-squares fit of x on monomials of ηᵀz.

    The studentized loss compares the contrasts of (ηᵀz, whitened residual) with those of
    (ηᵀz, 0) instead. With d = 0, u is zero.

    Attributes
    ----------
    read : callable
        (bases, degree, with_zz) -> `PowerSums` of the centred rows, as means and not totals.
    moments : Moments
        Of z on the same rows.
    contrasts : callable
        Moments -> (..., J, p, 1) or (..., J, p, p). It must be of degree at most two, give
        symmetric matrices, and follow linear maps of the variable.
    metric : (r, r) array, or None for the studentized loss
        x = z @ metric are the standardised predictors.
    rough : bool
        Takes the contrasts on one side only, for half the cost and five digits of the Jacobian.
    """

    read: Callable[[Array, int, bool], PowerSums]
    moments: Moments
    contrasts: Callable[[Moments], Array]
    metric: Array | None
    d: int
    degree: int
    rough: bool = False

    @cached_property
    def observed(self) -> Array:
        """The contrasts of x, or of z for the studentized loss."""
        moments = self.moments if self.metric is None else self.moments.mapped(self.metric)
        return self.contrasts(moments)

    @property
    def scale(self) -> float:
        """The loss at d = 0."""
        return float((self.observed**2).sum())

    @property
    def objective(self) -> Objective:
        """What `descend` takes."""
        r, m = len(self.moments.covariance), count_monomials(self.d, self.degree)
        width = m + r * (self.metric is None)
        matrices = 1 + len(self.moments.second) + len(self.observed) * self._second_order
        values = self.d * r * (matrices * width**2 + (len(self.moments.first) + r) * width)
        return Objective(self.quadratic, self.scale, max(_BATCH_VALUES // max(values, 1), 1))

    def residuals(self, frames: Array) -> Moving:
        """The residual contrasts (S, J, r, 1 or r) and their Jacobian (S, q, J, r, 1 or r).

        Published residuals are in the coordinates of x. Studentized ones are in those of the
        frame, with a zero block for ηᵀz alone.
        """
        if self.metric is None:
            return self._studentized(frames)
        moments, coefficients = self._fit(frames)
        fitted = self._moving_contrasts(moments.mapped(coefficients))
        return Moving(self.observed - fitted.value, -fitted.change)

    def quadratic(self, frames: Array) -> Quadratic:
        if self.metric is None or len(self.metric) <= count_monomials(self.d, self.degree):
            return _normal_equations(self.residuals(frames))
        return self._within_fitted_span(frames)

    @property
    def _second_order(self) -> bool:
        return self.observed.shape[-1] > 1

    def _within_fitted_span(self, frames: Array) -> Quadratic:
        """The same without an r x r matrix for each tangent: u spans only m - 1 dimensions.

        The Jacobian splits into the change within that span, and the turning of the span itself.
        """
        moments, (coefficients, change) = self._fit(frames)
        span = np.linalg.qr(coefficients[:, 1:].swapaxes(1, 2))[0]
        back = span.swapaxes(1, 2)
        inside = Moving(coefficients @ span, _times(change, span))
        turning = change - _times(inside.change, back)
        fitted = self._moving_contrasts(moments.mapped(inside))
        mixed = self.contrasts(self._as_moments(moments.first.value, moments.second.value))
        observed, sides = self.observed, 1
        if self._second_order:
            mixed, observed, sides = mixed @ inside.value[:, None], observed @ span[:, None], 2
        outside = observed - span[:, None] @ fitted.value
        within = _normal_equations(Moving(back[:, None] @ outside, -fitted.change))
        pull = (mixed @ outside.swapaxes(2, 3)).sum(axis=1)
        weights = (mixed @ mixed.swapaxes(2, 3)).sum(axis=1)
        whole = span[:, None] @ fitted.value
        residuals = self.observed - (_times(whole, back) if self._second_order else whole)
        rows, weighted = _flatten(turning, 2), _flatten(weights[:, None] @ turning, 2)
        return Quadratic(
            (residuals**2).sum(axis=(1, 2, 3)),
            within.gradient - sides * (rows @ _flatten(pull, 1)[..., None])[..., 0],
            within.curvature + sides * rows @ weighted.swapaxes(1, 2),
        )

    def _fit(self, frames: Array) -> tuple[MovingMoments, Moving]:
        """The moments of the monomials, and the coefficients (S, m, r) of x on them."""
        assert self.metric is not None
        sums = self.read(frames[..., : self.d], self.degree, False)
        moments = self._monomial_moments(sums, frames)
        coefficients = _regress(moments.second, self._cross_moments(sums, frames))
        return moments, Moving(*(_times(part, self.metric) for part in coefficients))

    def _studentized(self, frames: Array) -> Moving:
        d, (count, r, _) = self.d, frames.shape
        sums = self.read(frames[..., :d], self.degree, True)
        monomials, cross = self._monomial_moments(sums, frames), self._cross_moments(sums, frames)
        coefficients, change = _regress(monomials.second, cross)
        moments = _with_predictors(monomials, cross, self.moments)
        # (G, z) to the residual in the complement. A turn of the complement toward η is in G.
        complement, m = frames[..., d:], coefficients.shape[1]
        residual = np.concatenate([-coefficients @ complement, complement], axis=1)
        residual_change = np.zeros((count, change.shape[1], m + r, r - d))
        residual_change[:, :, :m] = -_times(change, complement)
        # Least squares is stationary, so the change in the coefficients adds nothing here.
        spread, spread_change = moments.second.value[:, 0], moments.second.change[:, :, 0]
        back = residual.swapaxes(1, 2)
        root = _inverse_root(
            Moving(back @ spread @ residual, back[:, None] @ _times(spread_change, residual))
        )
        matrix = Moving(np.zeros((count, m + r, r)), np.zeros((*change.shape[:2], m + r, r)))
        matrix.value[:, 1 : 1 + d, :d] = np.eye(d)
        matrix.value[..., d:] = residual @ root.value
        matrix.change[..., d:] = _times(residual_change, root.value)
        matrix.change[..., d:] += residual[:, None] @ root.change
        outside_span = np.ones(self.observed.shape[1:])
        outside_span[:d, :d] = 0
        contrasts = self._moving_contrasts(moments.mapped(matrix))
        return Moving(contrasts.value * outside_span, contrasts.change * outside_span)

    def _monomial_moments(self, sums: PowerSums, frames: Array) -> MovingMoments:
        d, degree = self.d, self.degree
        products, lower = product_table(d, degree), count_monomials(d, 2 * degree - 1)
        change = self._along_tangents(sums.second_z[:, :, :lower], frames, 2 * degree)
        return MovingMoments(
            Moving(sums.first, self._along_tangents(sums.first_z, frames, degree)),
            Moving(sums.second.take(products, axis=-1), change.take(products, axis=-1)),
        )

    def _cross_moments(self, sums: PowerSums, frames: Array) -> Moving:
        """E[b G zᵀ], for the functions whose sums against z zᵀ were read."""
        count, n_functions, lower, r, _ = sums.second_zz.shape
        m = count_monomials(self.d, self.degree)
        table = sums.second_zz.swapaxes(2, 3).reshape(count, n_functions * r, lower, r)
        change = self._along_tangents(table, frames, self.degree)
        change = change.reshape(*change.shape[:2], n_functions, r, m).swapaxes(3, 4)
        return Moving(sums.second_z[:, :n_functions, :m], change)

    def _along_tangents(self, lower_z: Array, frames: Array, degree: int) -> Array:
        """(S, q, K, m): the change in E[b t^α], from E[b t^α z] (S, K, lower, r)."""
        d, (count, n_functions, lower, r) = self.d, lower_z.shape
        table = derivative_table(d, degree)
        outside = frames[..., d:].swapaxes(1, 2) @ lower_z.reshape(count, -1, r).swapaxes(1, 2)
        change = outside.reshape(count, r - d, 1, n_functions, lower) @ table
        return change.reshape(count, (r - d) * d, n_functions, table.shape[2])

    def _moving_contrasts(self, moments: MovingMoments) -> Moving:
        """A central difference is exact for a quadratic, and so gives the derivative."""
        steps = (_SHORT_STEP,) if self.rough else (0.5, -0.5)
        found = self.contrasts(self._as_moments(*(_stepped(field, steps) for field in moments)))
        q = moments.first.change.shape[1]
        if self.rough:
            return Moving(found[:, 0], (found[:, 1:] - found[:, :1]) / _SHORT_STEP)
        return Moving(found[:, 0], found[:, 1 : 1 + q] - found[:, 1 + q :])

    def _as_moments(self, first: Array, second: Array) -> Moments:
        covariance, second = second[..., 0, :, :], second[..., 1:, :, :]
        return self.moments._replace(first=first, second=second, covariance=covariance)


def _stepped(moving: Moving, steps: tuple[float, ...]) -> Array:
    """(S, 1 + steps * q, ...): the value, then the value plus each step times each change."""
    value = moving.value[:, None]
    return np.concatenate([value, *(value + step * moving.change for step in steps)], axis=1)


def _regress(second: Moving, cross: Moving) -> Moving:
    """The coefficients of z on G, from the moments against the constant."""
    inverse = invert_gram(second.value[:, 0])
    coefficients = inverse @ cross.value[:, 0]
    unexplained = cross.change[:, :, 0] - _times(second.change[:, :, 0], coefficients)
    return Moving(coefficients, inverse[:, None] @ unexplained)


def _with_predictors(monomials: MovingMoments, cross: Moving, z: Moments) -> MovingMoments:
    """The moments of G and z side by side."""

    def join(first: Array, second: Array, mixed: Array, keep: int) -> tuple[Array, Array]:
        m, size = first.shape[-1], first.shape[-1] + len(z.covariance)
        firsts = np.empty((*first.shape[:-1], size))
        firsts[..., :m], firsts[..., m:] = first, keep * z.first
        seconds = np.empty((*second.shape[:-2], size, size))
        seconds[..., :m, :m], seconds[..., :m, m:] = second, mixed
        seconds[..., m:, :m] = mixed.swapaxes(-1, -2)
        seconds[..., m:, m:] = keep * np.concatenate([z.covariance[None], z.second])
        return firsts, seconds

    return MovingMoments(*map(Moving, *map(join, *monomials, cross, (1, 0))))


def _inverse_root(covariance: Moving) -> Moving:
    """The symmetric inverse square root, which favours no basis."""
    variances, axes = np.linalg.eigh(covariance.value)
    roots = np.sqrt(np.maximum(variances, 0) + _RESIDUAL_RIDGE)
    left, right, back = roots[:, :, None], roots[:, None, :], axes.swapaxes(1, 2)
    divisors = (left * right * (left + right))[:, None]
    change = -(back[:, None] @ _times(covariance.change, axes)) / divisors
    return Moving(axes / right @ back, axes[:, None] @ _times(change, back))


def _normal_equations(residuals: Moving) -> Quadratic:
    values, jacobian = _flatten(residuals.value, 1), _flatten(residuals.change, 2)
    gradient = (jacobian @ values[..., None])[..., 0]
    return Quadratic((values**2).sum(axis=1), gradient, jacobian @ jacobian.swapaxes(1, 2))


def _times(stack: Array, matrix: Array) -> Array:
    """stack (S, ..., p) @ matrix ([S,] p, k), as one large product for each frame."""
    rows = stack.reshape(len(stack), math.prod(stack.shape[1:-1]), stack.shape[-1])
    return (rows @ matrix).reshape(*stack.shape[:-1], matrix.shape[-1])


def _flatten(values: Array, n_kept: int) -> Array:
    return values.reshape(*values.shape[:n_kept], math.prod(values.shape[n_kept:]))

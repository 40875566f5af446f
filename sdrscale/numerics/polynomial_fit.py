"""Least squares of functions of y on polynomials of ηᵀz, by variable projection."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.grassmann import Descent, Objective, Quadratic, descend
from sdrscale.numerics.monomials import (
    count_monomials,
    derivative_table,
    expand,
    invert_gram,
)
from sdrscale.numerics.spectra import descending_eigh

_BATCH_VALUES = 2**18
#: A start needs only to show which basin it is in.
_SEARCH_TOLERANCE, _SEARCH_STEPS = 0.03, 12


class ForwardSums(NamedTuple):
    """Weighted sums of products of the monomials G, the targets Y and the fit's Jacobian J."""

    gram: Array  # (S, m, m): G Gᵀ
    cross: Array  # (S, m, L): G Yᵀ
    total: Array  # (): Yᵀ Y
    with_monomials: Array  # (S, L, q, m): J Gᵀ
    with_targets: Array  # (S, q): Jᵀ Y
    squares: Array  # (S, q, q): Jᵀ J

    def merge(self, other: ForwardSums) -> ForwardSums:
        return ForwardSums(*map(np.add, self, other))

    def solve(self) -> tuple[Array, Quadratic]:
        """The best coefficients (S, m, L), and the loss with them projected out (Kaufman)."""
        inverse = invert_gram(self.gram)
        coefficients = inverse @ self.cross
        # This form errs only to second order in the coefficients.
        explained = (2 * self.cross - self.gram @ coefficients) * coefficients
        fitted = self.with_monomials @ coefficients.swapaxes(1, 2)[..., None]
        absorbed = self.with_monomials @ inverse[:, None] @ self.with_monomials.swapaxes(2, 3)
        return coefficients, Quadratic(
            np.maximum(self.total - explained.sum(axis=(1, 2)), 0),
            fitted.sum(axis=(1, 3)) - self.with_targets,
            self.squares - absorbed.sum(axis=1),
        )


class Polynomial(NamedTuple):
    """A fitted function of z."""

    basis: Array  # (r, d)
    degree: int
    coefficients: Array  # (m, L)

    def __call__(self, z: Array) -> Array:
        """(L, n) at the columns of z (r, n)."""
        return self.coefficients.T @ expand(self.basis.T @ z, self.degree)

    def slopes(self, z: Array) -> Array:
        """(d, L, n): the derivatives along each index."""
        table = derivative_table(self.basis.shape[1], self.degree) @ self.coefficients
        return table.swapaxes(1, 2) @ expand(self.basis.T @ z, self.degree - 1)


class ForwardRows:
    """Weighted rows of z (n, r) and of targets (n, L), held as columns, ready for many bases.

    `offset` is a constant that is added to the loss.
    """

    def __init__(self, z: Array, targets: Array, weight: Array, offset: float = 0) -> None:
        self.z, self.targets = np.ascontiguousarray(z.T), np.ascontiguousarray(targets.T)
        self.weight, self.root = weight, np.sqrt(weight)
        self.rooted = self.targets * self.root
        self.total = (self.rooted**2).sum() + offset

    def objective(self, d: int, degree: int) -> Objective:
        """The weighted sum of squared residuals, as `descend` takes it."""
        r, n = self.z.shape
        values = n * (count_monomials(d, degree) + len(self.targets) * d * r)
        batch = max(_BATCH_VALUES // max(values, 1), 1)
        return Objective(lambda frames: self.sum(frames, d, degree).solve()[1], self.total, batch)

    def sum(
        self, frames: Array, d: int, degree: int, coefficients: Array | None = None
    ) -> ForwardSums:
        """At frames (S, r, r). The Jacobian is that of these coefficients, or of the best ones."""
        count, (r, n), n_targets = len(frames), self.z.shape, len(self.targets)
        turned = frames.swapaxes(1, 2) @ self.z
        monomials = expand(turned[:, :d].swapaxes(0, 1), degree, self.root).swapaxes(0, 1)
        gram, cross = monomials @ monomials.swapaxes(1, 2), monomials @ self.rooted.T
        if coefficients is None:
            coefficients = invert_gram(gram) @ cross
        table = derivative_table(d, degree) @ coefficients[:, None]
        lower, q = table.shape[2], (r - d) * d
        slopes = table.transpose(0, 3, 1, 2).reshape(count, -1, lower) @ monomials[:, :lower]
        jacobian = slopes.reshape(count, n_targets, 1, d, n) * turned[:, None, d:, None]
        jacobian = jacobian.reshape(count, n_targets, q, n)
        return ForwardSums(
            gram,
            cross,
            self.total,
            jacobian @ monomials.swapaxes(1, 2)[:, None],
            (jacobian @ self.rooted[..., None]).sum(axis=(1, 3)),
            (jacobian @ jacobian.swapaxes(2, 3)).sum(axis=1),
        )

    def fit(self, basis: Array, degree: int) -> Polynomial:
        monomials = expand(basis.T @ self.z, degree, self.root)
        inverse = invert_gram(monomials @ monomials.T)
        return Polynomial(basis, degree, inverse @ (monomials @ self.rooted.T))

    def principal_axes(self, basis: Array, degree: int) -> tuple[Array, Array]:
        """The mean outer product of the fit's gradients: its eigenvalues, and the turned basis."""
        slopes = (self.fit(basis, degree).slopes(self.z) * self.root).reshape(basis.shape[1], -1)
        values, axes = descending_eigh(slopes @ slopes.T / self.weight.sum())
        return values, basis @ axes

    def search(self, starts: Array, degree: int) -> tuple[Descent, Array]:
        """A rough descent from starts (S, r, d), and the principal axes of the lowest."""
        objective = self.objective(starts.shape[2], degree)
        found = descend(objective, starts, _SEARCH_TOLERANCE, _SEARCH_STEPS, n_protected=0)
        return found, self.principal_axes(found.bases[found.loss.argmin()], degree)[1]

    def moment_starts(self, d: int) -> Array:
        """(S, r, d): spans that mix the linear fits with the principal Hessian directions."""
        z, weighted = self.z, self.targets * self.weight / self.weight.sum()
        linear = weighted @ z.T
        residuals = weighted - (linear @ z) * self.weight / self.weight.sum()
        hessians = np.array([z * residual @ z.T for residual in residuals])
        slope, bend = linear.T @ linear, (hessians @ hessians).sum(axis=0)
        return np.array([descending_eigh(slope + k * bend)[1][:, :d] for k in (0.01, 0.3, 100)])


def objective_over_passes(
    read: Callable[[Array, Polynomial], ForwardSums],
    start: Polynomial,
    scale: float,
) -> Objective:
    """For one start and rows in many blocks, at one pass an evaluation.

    `read(frames, guess)` sums the rows, with the Jacobian of a guess at the fit: the coefficients
    of the evaluation before. The loss is exact, and so is the gradient once the steps are small.
    """
    latest = start

    def evaluate(frames: Array) -> Quadratic:
        nonlocal latest
        basis = frames[0, :, : start.basis.shape[1]]
        # `descend` may have flipped the signs of the start's columns.
        signs = expand(np.sign((basis * latest.basis).sum(axis=0))[:, None], start.degree)
        guess = Polynomial(basis, start.degree, signs * latest.coefficients)
        coefficients, quadratic = read(frames, guess).solve()
        latest = guess._replace(coefficients=coefficients[0])
        return quadratic

    return Objective(evaluate, scale)


def vary_last(basis: Array, count: int, rng: np.random.Generator) -> Array:
    """(count, r, d): the basis, then copies whose last direction is drawn at random."""
    starts = np.repeat(basis[None], count, axis=0)
    starts[1:, :, -1] = rng.standard_normal(starts[1:].shape[:2])
    return starts

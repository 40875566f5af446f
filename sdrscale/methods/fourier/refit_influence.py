"""The influence of each row on the directions of a `Refit`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.methods.fourier.refit import Refit
from sdrscale.numerics.grassmann import tilt
from sdrscale.numerics.monomials import expand
from sdrscale.numerics.polynomial_fit import (
    Polynomial,
)

_STEP = 1e-6


class RefitInfluence(NamedTuple):
    """As `FourierInfluence`, with the projection on the refitted directions in place of M.

    It comes from the normal equations. The taper, the functions of y and the scale of the
    ridge are held fixed, so it is approximate.
    """

    matrix: Array
    rotation: Array
    refit: Refit
    across: Array  # (r, r - d): the other directions
    mean_pull: Array  # (1 + d, d): against 1 and the indices, which only the ridge keeps from zero
    by_equations: Array  # (equations, tilts)

    @classmethod
    def of(cls, refit: Refit, rotation: Array, sample: Block) -> RefitInfluence:
        fit, shares = refit.fit, sample.weights / sample.weights.sum()
        z, (r, d) = refit.plan.frame.apply(sample.X), fit.basis.shape
        frame = np.hstack([fit.basis, null_space(fit.basis.T)])
        n_tilts, size = (r - d) * d, (r - d) * d + fit.coefficients.size

        def mean(step: Array) -> Array:
            axes = tilt(frame, step[:n_tilts].reshape(r - d, d))
            coefficients = fit.coefficients + step[n_tilts:].reshape(fit.coefficients.shape)
            moved = refit._replace(fit=Polynomial(axes[:, :d], fit.degree, coefficients))
            pulls, terms = moved.equations(sample)
            return np.append((z @ axes[:, d:]).T * shares @ pulls, shares @ terms)

        slopes = (np.array([mean(e) for e in _STEP * np.eye(size)]) - mean(np.zeros(size))) / _STEP
        mean_pull = expand((z @ fit.basis).T, 1, shares) @ refit.equations(sample)[0]
        basis, solved = rotation @ fit.basis, -np.linalg.pinv(slopes, 1e-9)[:, :n_tilts]
        return cls(basis @ basis.T, rotation, refit, frame[:, d:], mean_pull, solved)

    def __call__(
        self, block: Block, left: Array | None = None, right: Array | None = None
    ) -> Array:
        basis, z = self.refit.fit.basis, self.refit.plan.frame.apply(block.X)
        pulls, terms = self.refit.equations(block)
        pulls -= expand((z @ basis).T, 1).T @ self.mean_pull  # the row also moves the whitening
        own = (z @ self.across)[:, :, None] * pulls[:, None]
        tilts = np.hstack([*own.swapaxes(0, 1), terms]) @ self.by_equations
        half = self.rotation @ self.across @ tilts.reshape(own.shape) @ (self.rotation @ basis).T
        left, right = (np.eye(len(basis)) if each is None else each for each in (left, right))
        return left.T @ (half + half.swapaxes(1, 2)) @ right

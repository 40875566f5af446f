"""Where to look for one more direction. Each start is a row (p,) of coefficients for z."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from sdrscale.arrays import Array
from sdrscale.methods.forward.model import Model, Observations
from sdrscale.methods.forward.prior import Prior
from sdrscale.numerics.spectra import descending_eigh, resolved_eigh

#: The kernel machine costs the cube of its rows.
_KERNEL_ROWS, _KERNEL_RIDGE, _KERNEL_ROUNDS = 500, 0.05, 4
#: A column with this much of a score's variance is in use.
_IN_USE = 0.03
#: A squared column has heavier tails than the column, so its statistic is discounted.
_SQUARE_DISCOUNT = 0.7


class Space(NamedTuple):
    """Nearly white variables, made of few enough columns for methods on second moments."""

    values: Array  # (r, n)
    directions: Array  # (r, p): what gives them

    @classmethod
    def of(cls, rows: Observations, columns: Array) -> Space:
        values = rows.centred(rows.regressors.columns(columns))
        variances, axes = resolved_eigh(values * rows.share @ values.T, 1e-9)
        mapping = axes.T / np.sqrt(variances + len(columns) / rows.size)[:, None]
        directions = np.zeros((len(mapping), rows.regressors.shape[1]))
        directions[:, columns] = mapping
        return cls(mapping @ values, directions)


def residuals(model: Model, rows: Observations) -> Array:
    """(K, n): the rows' weighted scores in their held-out outputs, centred and of unit length."""
    score = model.fit.family.derivatives(rows.target, model.fit.held_out, rows.weight).score
    score = score - np.outer(score.sum(axis=1), rows.share)
    lengths = np.linalg.norm(score, axis=1, keepdims=True) + 1e-300
    return score / (lengths.max() if model.fit.family.is_exchangeable else lengths)


def interactions(model: Model, rows: Observations, residuals: Array) -> Array:
    """The residuals times each of the leading scores."""
    scores = rows.centred(model.held_out[:3]).clip(-3, 3)
    return (scores[:, None] * residuals).reshape(-1, residuals.shape[1])


class Slopes:
    """Ridge regressions on the terms, of which the prior expects a score of unit variance."""

    def __init__(self, rows: Observations) -> None:
        self._Z, (n, p) = rows.regressors, rows.regressors.shape
        variance = Prior.ridge(np.array([1 / p]), p).variance[0]
        self._posterior = self._Z.posterior(rows.weight, variance, np.zeros(n))

    def solve(self, sums: Array) -> Array:
        return np.array([self._posterior.times(each) for each in sums])

    def leading(self, residuals: Array) -> Array:
        """The direction that explains most of these residuals (K, n)."""
        sums = self._Z.sums(residuals)
        solved = self.solve(sums)
        return descending_eigh(solved @ sums.T)[1][:, 0] @ solved


def promising_columns(model: Model, rows: Observations, residuals: Array, count: int) -> Array:
    """Those in use, and those that explain the residuals: alone, with a score, or squared."""
    Z = rows.regressors
    variances = np.maximum(Z.squares_by_column(rows.share), 1e-9)
    firsts = np.vstack([residuals, interactions(model, rows, residuals)])
    linear = Z.sums(firsts) ** 2 / np.maximum(Z.squares_by_column(firsts**2), 1e-12)
    squared = Z.squares_by_column(residuals) ** 2 / (2 * np.maximum(variances, 1) ** 2)
    strength = np.maximum(linear.max(axis=0), _SQUARE_DISCOUNT * squared.max(axis=0))
    is_used = (model.directions**2).max(axis=0, initial=0) * variances > _IN_USE
    return np.sort(np.lexsort([-strength[:-1], ~is_used[:-1]])[:count])


def hessian_direction(model: Model, rows: Observations, residuals: Array, space: Space) -> Array:
    """The residuals' leading principal Hessian direction (Li 1992), off the model's scores."""
    scores = rows.centred(model.scores)
    z = space.values - space.values * rows.share @ scores.T @ scores
    lengths = np.einsum("rn,rn->n", z, z)
    z = z * np.minimum(1, np.sqrt(3 * np.median(lengths) / (lengths + 1e-300)))
    z = z.astype(np.float32)
    hessians = ((z * each @ z.T).astype(float) for each in residuals.astype(np.float32))
    return (
        descending_eigh(np.sum([each @ each for each in hessians], axis=0))[1][:, 0]
        @ space.directions
    )


def gradient_directions(space: Space, features: Array) -> Array:
    """(r, p): the axes of the recursive feature machine (Radhakrishnan et al. 2024).

    Each round is a kernel ridge regression of the features (k, n) of y, and the outer product of
    its gradients becomes the next round's metric.
    """
    n = min(features.shape[1], _KERNEL_ROWS)
    picks = np.arange(n) * features.shape[1] // n
    z, features, root = space.values[:, picks], features[:, picks], np.eye(len(space.values))
    features = features - features.mean(axis=1, keepdims=True)
    for _ in range(_KERNEL_ROUNDS):
        x = root @ z
        lengths = np.einsum("rn,rn->n", x, x)
        distances = np.sqrt(np.maximum(lengths + lengths[:, None] - 2 * x.T @ x, 0))
        width = 2 * np.sqrt(2 * np.median(lengths)) + 1e-100
        kernel = np.exp(distances / -width)
        slopes = kernel / np.where(distances > 1e-4 * width, distances, np.inf)
        kernel.flat[:: n + 1] += _KERNEL_RIDGE
        factor = linalg.cho_factor(kernel, check_finite=False)
        outer = np.zeros_like(root)
        for amplitudes in linalg.cho_solve(factor, features.T, check_finite=False).T:
            gradients = root.T @ (x * amplitudes @ slopes - x * (amplitudes @ slopes))
            outer += gradients @ gradients.T
        values, axes = descending_eigh(outer)
        root = np.sqrt(np.maximum(values, 0) / (values[0] + 1e-300))[:, None] * axes.T
    return axes.T @ space.directions


def principal_direction(model: Model, rows: Observations) -> Array:
    """The leading principal component of what the model's scores leave of the terms."""
    Z, scores = rows.regressors, rows.centred(model.scores)
    axes = np.random.default_rng(0).normal(size=(min(8, Z.shape[1]), Z.shape[1]))
    for _ in range(12):
        basis = np.linalg.qr(axes.T)[0].T
        values = rows.centred(Z.scores(basis))
        axes = Z.sums((values - values * rows.share @ scores.T @ scores) * rows.share)
    return descending_eigh(axes @ basis.T)[1][:, 0] @ basis

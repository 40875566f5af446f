"""The posterior of a weighted ridge regression on the terms: exact, or else approximate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from sdrscale.arrays import Array
from sdrscale.numerics.spectra import descending_eigh, inverse_root

#: The most multiplications in a Gram matrix that is formed at every step.
_MOST_EXACT = 3e8
_MOST_FACTORS = 64
_GRID_MAKER = 1.5 * 2**27


class Posterior(NamedTuple):
    freedom: Array  # (p,): the share of each coefficient's prior variance that the rows remove
    held_out: Array  # (n,): the variance of each row's score, without that row
    times: Callable[[Array], Array]  # the covariance times a vector


@dataclass(frozen=True, eq=False)
class Regressors:
    """The matrix Z (n, p), which is `values - centre`. Its last column is 1, for an intercept."""

    values: Any  # dense or sparse
    centre: Array

    @classmethod
    def of(cls, X: Any, mean: Array, inverse_scale: Array) -> Regressors:
        """From dense or sparse rows of the terms."""
        n, p = X.shape
        if sparse.issparse(X):
            scaled = sparse.csr_array(X, dtype=float) @ sparse.diags_array(inverse_scale)
            values = sparse.hstack([scaled, sparse.csr_array(np.ones((n, 1)))], "csr")
            return cls(values, np.append(mean * inverse_scale, 0))
        values = np.ones((n, p + 1))
        np.subtract(X, mean, out=values[:, :p])
        values[:, :p] *= inverse_scale
        return cls(values, np.zeros(p + 1))

    def settled(self) -> Regressors:
        """The same without the traces of storage and chunks, which a search would magnify."""
        if sparse.issparse(self.values) and not self.is_small:
            return self
        # Products with a large matrix wait on memory, and the search needs few digits of them.
        values = to_grid(self.dense).astype(float if self.is_small else np.float32)
        return Regressors(values, np.zeros(self.shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def columns(self, which: Array) -> Array:
        """(k, n), dense."""
        values = self.values[:, which]
        return ((values.toarray() if sparse.issparse(values) else values) - self.centre[which]).T

    def scores(self, directions: Array) -> Array:
        """(d, n), for directions (d, p)."""
        return self._like(directions) @ self.values.T - (directions @ self.centre)[:, None]

    def sums(self, rows: Array) -> Array:
        """(d, p): the terms summed against rows (d, n)."""
        return self._like(rows) @ self.values - np.outer(rows.sum(axis=1), self.centre)

    @property
    def is_small(self) -> bool:
        n, p = self.values.shape
        return n * p * min(n, p) <= _MOST_EXACT

    @cached_property
    def dense(self) -> Array:
        return self.values.toarray() - self.centre if sparse.issparse(self.values) else self.values

    def _like(self, values: Array) -> Array:
        return values.astype(self.values.dtype, copy=False)

    @cached_property
    def _squares(self) -> Any:
        return self.values**2

    def squares_by_column(self, weights: Array) -> Array:
        """(p,) or (k, p): Σ w z²."""
        total = weights.sum(axis=-1)[..., None]
        if not self.centre.any():
            return (self._like(weights) @ self._squares).astype(float)
        first = 2 * weights @ self.values - total * self.centre
        return weights @ self._squares - self.centre * first

    def squares_by_row(self, weights: Array) -> Array:
        """(n,): Σ w z²."""
        if not self.centre.any():
            return (self._squares @ self._like(weights)).astype(float)
        shifted = self.centre * weights
        return self._squares @ weights - 2 * (self.values @ shifted) + self.centre @ shifted

    @cached_property
    def factors(self) -> Array:
        """(r, p): the F for which the columns' correlations are nearly FᵀF off the diagonal."""
        n, p = self.values.shape
        norms = np.sqrt(np.maximum(self.squares_by_column(np.ones(n)), 1e-12))
        axes = np.random.default_rng(0).normal(size=(min(_MOST_FACTORS, p, n), p))
        for _ in range(3):
            basis = np.linalg.qr(axes.T)[0].T
            axes = self.sums(self.scores(basis / norms)) / norms
        values, vectors = descending_eigh(axes @ basis.T)
        kept = values > 1e-9 * values[0]
        return (vectors[:, kept] / np.sqrt(values[kept])).T @ axes

    def posterior(self, weight: Array, variance: Array, before: Array) -> Posterior:
        """For rows of this precision (n,) and coefficients of this prior variance (p,).

        `before` is a guess of `held_out`.
        """
        n, p = self.values.shape
        if not self.is_small:
            return _approximate(self, weight, variance, before)
        return (_primal if p <= n else _dual)(self.dense, weight, variance)


def to_grid(values: Array) -> Array:
    """Values of about unit size, rounded to seven or eight digits."""
    return (values + _GRID_MAKER) - _GRID_MAKER


def _primal(Z: Array, weight: Array, variance: Array) -> Posterior:
    rooted = Z * np.sqrt(weight)[:, None]
    precision = rooted.T @ rooted
    precision.flat[:: len(precision) + 1] += 1e-12 * precision.diagonal() + 1 / variance
    root = inverse_root(precision)
    whitened = blas.dtrmm(1.0, root, Z.T, trans_a=1)
    spread = np.einsum("pn,pn->n", whitened, whitened)
    freedom = 1 - np.einsum("pq,pq->p", root, root) / variance
    return Posterior(
        freedom, spread / np.maximum(1 - spread * weight, 1e-6), lambda v: root @ (v @ root)
    )


def _dual(Z: Array, weight: Array, variance: Array) -> Posterior:
    weight = np.maximum(weight, 1e-9 * weight.max() + 1e-100)
    scale = np.sqrt(variance)
    rooted = Z * scale * np.sqrt(weight)[:, None]
    kernel = rooted @ rooted.T
    kernel.flat[:: len(kernel) + 1] += 1e-12 * kernel.diagonal() + 1
    root = inverse_root(kernel)
    whitened = blas.dtrmm(1.0, root, rooted.T, side=1, overwrite_b=1)  # (p, n)
    unexplained = np.einsum("nm,nm->n", root, root)

    def times(vector: Array) -> Array:
        scaled = vector * scale
        return scale * (scaled - whitened @ (scaled @ whitened))

    return Posterior(
        np.einsum("pn,pn->p", whitened, whitened),
        np.maximum(1 / unexplained - 1, 0) / weight,
        times,
    )


def _approximate(Z: Regressors, weight: Array, variance: Array, held_out: Array) -> Posterior:
    """Beyond a few common factors the columns count as unrelated, as in message passing."""
    factors = Z.factors
    own = np.maximum(1 - np.einsum("rp,rp->p", factors, factors), 1e-4)
    for _ in range(2):
        information = np.maximum(Z.squares_by_column(weight / (1 + weight * held_out)), 1e-12)
        alone = 1 / (1 / variance + own * information)
        loadings = factors * np.sqrt(information)
        root = inverse_root(np.eye(len(factors)) + loadings * alone @ loadings.T)
        shared = root.T @ loadings * alone
        freedom = own * information * alone + np.einsum("rp,rp->p", shared, shared) / variance
        held_out = np.maximum(Z.squares_by_row(freedom / information), 0)
    return Posterior(freedom, held_out, lambda v: alone * v - (shared @ v) @ shared)

"""Settle the loadings of discrete columns by a forward fit.

Along the continuous columns ψ holds derivatives, which lie in the subspace. Along a discrete one
it holds a difference, which after a large step does not. So the subspace is sought again in the
small span of the discrete columns and the leading continuous directions, and then set free.
"""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.fourier.plan import Plan
from sdrscale.numerics.explanation import Targets
from sdrscale.numerics.grassmann import descend
from sdrscale.numerics.monomials import expand, highest_degree, invert_gram
from sdrscale.numerics.polynomial_fit import (
    ForwardRows,
    ForwardSums,
    Polynomial,
    objective_over_passes,
)
from sdrscale.numerics.spectra import descending_eigh, inverse_root
from sdrscale.numerics.whitening import whiten_rows

_MOST_DIRECTIONS, _MOST_LOADINGS = 4, 400
_MOST_DEGREE, _MOST_TERMS, _ROWS_PER_TERM = 5, 35, 15
_LEAST_UNEXPLAINED = 1e-3
_RIDGE = 2e-2
#: The fall in -n log det of the residual covariance that earns a refit its place: for each row,
#: since a polynomial is never quite the link, and for each free loading.
_GAIN_PER_ROW, _GAIN_PER_LOADING = 0.02, 3
#: A continuous direction this many times above the noise must stay, at this cosine or more.
_CLEAR, _LEAST_COSINE = 5, 0.1
_MOST_PASSES = 3
_TILE_ROWS = 2048


class Refit(NamedTuple):
    """A polynomial in the plan's z."""

    plan: Plan
    targets: Targets
    fit: Polynomial

    @classmethod
    def of(cls, plan: Plan, matrix: Array, d: int, sample: Block) -> Refit | None:
        """None unless it explains the sample clearly better than the eigenvectors of M do."""
        k = len(plan.discrete.columns)
        if not k or d >= len(matrix) or d > _MOST_DIRECTIONS or len(matrix) * d > _MOST_LOADINGS:
            return None
        values, continuous = descending_eigh(matrix[k:, k:])
        span = block_diag(np.eye(k), continuous[:, :d])
        tapered = _prepared(plan, sample.rows(sample.weights > 0))
        z, weight = tapered.X, tapered.weights
        n = min(weight.sum(), sample.n_rows)
        degree = highest_degree(d, min(n / _ROWS_PER_TERM, _MOST_TERMS), _MOST_DEGREE)
        targets = _targets(plan, tapered)
        plain, leading = targets(tapered.y), descending_eigh(matrix)[1][:, :d]
        if degree < 2 or not plain.size:
            return None
        rows = _SmoothRows(z @ span, plain, weight)
        starts = _starts(rows, span.T @ leading, k)
        # Low degrees have fewer false minima, and lead the way.
        rough = [rows.search(starts, lower)[1] for lower in range(2, min(degree, 4))]
        basis = rows.search(np.array([starts[0], *rough]), degree)[1]
        basis = span @ basis
        rows = whole = _SmoothRows(z, plain, weight)
        for _ in range(2):
            targets = _sharpened(targets, rows, rows.fit(basis, degree))
            rows = _SmoothRows(z, targets(tapered.y), weight)
            basis = descend(rows.objective(d, degree), basis[None], 1e-6, 15).bases[0]
        gain = whole.log_unexplained(leading, degree) - whole.log_unexplained(basis, degree)
        if gain < _GAIN_PER_ROW + _GAIN_PER_LOADING * d * (len(matrix) - d) / n:
            return None
        # Least squares can gain by chasing a few large y, which their ranks do not reward.
        if plan.response.values is None:
            ranked = _SmoothRows(z, Targets.of(tapered)(tapered.y), weight)
            if ranked.log_unexplained(basis, degree) > ranked.log_unexplained(leading, degree):
                return None
        # A polynomial that misses a sharp link may spend a direction on patching it.
        n_clear = (values[:d] > _CLEAR * values[d]).sum() if len(values) > d else 0
        kept = np.linalg.svd(continuous[:, :n_clear].T @ basis[k:])[1]
        if (kept < _LEAST_COSINE).any():
            return None
        return cls(plan, targets, rows.fit(rows.principal_axes(basis, degree)[1], degree))

    def on_all_rows(self, blocks: Blocks) -> Refit:
        """A few more steps, at one pass each."""
        basis, degree, _ = self.fit

        def read(frames: Array, guess: Polynomial) -> ForwardSums:
            def sums(tile: Block) -> ForwardSums:
                rows = _prepared(self.plan, tile)
                forward = _SmoothRows(rows.X, self.targets(rows.y), rows.weights)
                return forward.sum(frames, basis.shape[1], degree, guess.coefficients[None])

            return blocks.reduce_tiles(sums, _TILE_ROWS)

        objective = objective_over_passes(read, self.fit, 1.0)
        found = descend(objective, basis[None], 1e-3, _MOST_PASSES - 1).bases[0]
        signs = np.sign((found * basis).sum(axis=0))
        return self._replace(fit=self.fit._replace(basis=found * signs))

    def equations(self, block: Block) -> tuple[Array, Array]:
        """Each row's pull on the indices (n, d), and its equations for the coefficients."""
        rows, fit = _prepared(self.plan, block._replace(weight=None)), self.fit
        residuals = (self.targets(rows.y).T - fit(rows.X.T)) * rows.weights
        terms = expand(fit.basis.T @ rows.X.T, fit.degree)[:, None] * residuals
        ridge = _roughness(fit.basis.shape[1], fit.degree) @ fit.coefficients
        terms -= ridge[..., None] * rows.weights
        return (fit.slopes(rows.X.T) * residuals).sum(axis=1).T, np.vstack(terms).T


class _SmoothRows(ForwardRows):
    """Least squares with a ridge on the polynomial's mean square under the normal law.

    Without it, b + εx would fit as well as any index: it holds both b and x, and a polynomial
    that is wild between the levels of b can read them off.
    """

    def sum(
        self, frames: Array, d: int, degree: int, coefficients: Array | None = None
    ) -> ForwardSums:
        if coefficients is None:
            coefficients = np.array([self.fit(each[:, :d], degree).coefficients for each in frames])
        sums = super().sum(frames, d, degree, coefficients)
        return sums._replace(gram=sums.gram + self.weight.sum() * _roughness(d, degree))

    def fit(self, basis: Array, degree: int) -> Polynomial:
        monomials = expand(basis.T @ self.z, degree, self.root)
        gram = monomials @ monomials.T + self.weight.sum() * _roughness(basis.shape[1], degree)
        return Polynomial(basis, degree, invert_gram(gram) @ (monomials @ self.rooted.T))

    def log_unexplained(self, basis: Array, degree: int) -> float:
        left = (self.targets - self.fit(basis, degree)(self.z)) * self.weight @ self.targets.T
        return float(np.linalg.slogdet(left)[1])


@functools.cache
def _roughness(d: int, degree: int) -> Array:
    """The ridge: the monomials' Gram matrix under the normal law, by exact quadrature."""
    nodes, masses = np.polynomial.hermite_e.hermegauss(degree + 1)
    grid = np.indices((degree + 1,) * d).reshape(d, -1)
    monomials = expand(nodes[grid], degree, np.sqrt((masses / masses.sum())[grid].prod(axis=0)))
    return _RIDGE * monomials @ monomials.T


def _prepared(plan: Plan, block: Block) -> Block:
    y = plan.response._replace(fences=None).prepare(block.y)
    return plan.whiten(block)._replace(y=y)


def _targets(plan: Plan, rows: Block) -> Targets:
    """Only gross outliers of y are drawn in, since a bend in y would pass for one in the link."""
    if plan.response.values is not None:
        return Targets.of(rows, len(plan.response.values))
    tight = Targets.of(rows, values=True, spread=plan.response.kind == "central")
    assert tight.bulk is not None
    raw = replace(tight, bulk=tight.bulk + 1.5 * (tight.bulk - tight.bulk[::-1]), matrix=None)
    whitening = whiten_rows(raw(rows.y), rows.weights)
    return replace(raw, mean=whitening.mean, matrix=whitening.matrix)


def _starts(rows: ForwardRows, leading: Array, k: int) -> Array:
    """M's own answer, the moments', and the continuous directions, each shifted either way."""
    size, d = leading.shape
    slopes = rows.targets * rows.weight @ rows.z[:k].T
    discrete = block_diag(descending_eigh(slopes.T @ slopes)[1], np.eye(size - k))
    counts = range(max(d - k, 0), size - k + 1)
    mixes = [np.hstack([discrete[:, k : k + c], discrete[:, : d - c]]) for c in counts]
    shifts = [np.outer(discrete[:, 0], e) for e in (*np.eye(d), *-np.eye(d))] * (size - k == d)
    return np.array([leading, *rows.moment_starts(d), *mixes, *(mixes[-1] + s for s in shifts)])


def _sharpened(targets: Targets, rows: ForwardRows, fit: Polynomial) -> Targets:
    """With white residuals, so that the functions of y that are fitted best count the most."""
    residuals = (rows.targets - fit(rows.z)) * rows.root
    covariance = residuals @ residuals.T + _LEAST_UNEXPLAINED * rows.rooted @ rows.rooted.T
    assert targets.matrix is not None
    return replace(targets, matrix=targets.matrix @ inverse_root(covariance / rows.weight.sum()))

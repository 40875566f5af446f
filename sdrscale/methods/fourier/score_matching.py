"""The score g = ∇ log f, fitted in a basis b by Stein's identity E[b gᵀ] = -E[∇b]."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.fourier.score_bases import Additive, Basis, Monomials, Stein

_MOST_COLUMNS = {3: 12, 2: 30}
_ROWS_PER_TERM = 3
_TILE_ROWS = 2048
_TAPER_RADIUS = 3.0
_LEAST_SHRINKAGE = 3e-3
_SHRINKAGE_PER_TERM = 0.03
_FEW_ROWS = 1000


def choose_basis(n: float, axes: Array, n_discrete: int) -> Basis:
    """The richest basis that the rows support. axes (c, p) are the continuous columns in z."""
    p = axes.shape[1]
    for degree, most in _MOST_COLUMNS.items():
        if p <= most and n >= _ROWS_PER_TERM * math.comb(p + degree, degree):
            return Monomials(p, degree, n_discrete)
    return Monomials(p, 2, n_discrete) if p <= _MOST_COLUMNS[3] else Additive.along(axes)


def default_shrinkage(n: float, basis: Basis) -> float:
    """Constant once there are enough rows, so that the scale of the weights drops out."""
    terms_per_row = len(basis.normal_gram()) / n
    return max(_LEAST_SHRINKAGE, _SHRINKAGE_PER_TERM * terms_per_row * (1 + _FEW_ROWS / n))


def taper(z: Array) -> Array:
    """Weights that fade far rows of z (n, p), so that no polynomial is ruled by a heavy tail.

    Weighting rows by a function of x changes their density, which is what gets fitted, and
    leaves y given x alone.
    """
    radius = np.einsum("ij,ij->i", z, z) / (_TAPER_RADIUS * max(z.shape[1], 1))
    return 1 / (1 + np.square(radius * radius))


class ScoreFunction(NamedTuple):
    """g(z) = -z + coefficientsᵀ b(z)."""

    basis: Basis
    coefficients: Array  # (K, p)

    def __call__(self, z: Array) -> Array:
        """(n, p), for z (n, p)."""
        g = -z
        for start in range(0, len(z), _TILE_ROWS):
            rows = slice(start, start + _TILE_ROWS)
            g[rows] += self.basis.values(z[rows].T).T @ self.coefficients
        return g


class Score(NamedTuple):
    function: ScoreFunction
    stein: Stein
    factor: tuple[Array, bool]  # Cholesky's, of the penalised Gram matrix

    @classmethod
    def fit(cls, blocks: Blocks, basis: Basis, shrinkage: float) -> Score:
        """One pass. Shrinkage adds that share of normal rows, whose score is -z."""

        def sums(tile: Block) -> tuple[Array, float]:
            return basis.sums(np.ascontiguousarray(tile.X.T), tile.weights), tile.weights.sum()

        total, weight = blocks.reduce_tiles(sums, _TILE_ROWS)
        stein = basis.stein(total / weight)
        penalised = stein.gram + shrinkage * basis.normal_gram()
        # Nearly equal columns make nearly equal functions, even under the normal law.
        penalised[np.diag_indices_from(penalised)] *= 1 + 1e-12
        factor = cho_factor(penalised)
        return cls(ScoreFunction(basis, -cho_solve(factor, stein.discrepancy)), stein, factor)

"""Whitening that does not depend on units, and sets aside the columns that it cannot resolve."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.gram_schmidt import whiten_in_order
from sdrscale.numerics.spectra import inverse_root

#: The least variance that a unit combination of standardised columns may have. Exact
#: collinearity leaves up to 1e-9 after storage as float32 or rounding to four decimals.
RESOLUTION = 4e-9
_BLOCKED_COLUMNS = 64


class Whitening(NamedTuple):
    """z = (x - mean) @ matrix has identity covariance, unless a ridge was added."""

    mean: Array  # (p,)
    covariance: Array  # (p, p)
    scale: Array  # (p,): standard deviations
    matrix: Array  # (p, r), upper triangular on the kept rows and zero on the others
    kept: Array  # (r,): the indices of the columns in use

    @property
    def rank(self) -> int:
        return len(self.kept)

    def apply(self, X: Array) -> Array:
        """(n, r) float64 in C order."""
        return (X - self.mean) @ self.matrix


def whiten(mean: Array, covariance: Array, ridge: float | Array = 0.0) -> Whitening:
    """Whiten on the correlation matrix plus a ridge. Of collinear columns, the later goes."""
    p = len(covariance)
    if p >= _BLOCKED_COLUMNS and (whole := _whiten_all_columns(mean, covariance, ridge)):
        return whole
    ridges, scale, rows, kept = np.empty(p), np.empty(p), np.zeros((p, p)), np.empty(p, np.intp)
    ridges[:] = ridge
    rank = whiten_in_order(covariance.copy(), ridges, RESOLUTION, scale, rows, kept)
    return Whitening(mean, covariance, scale, rows[:rank].T, kept[:rank])


def whiten_without(mean: Array, covariance: Array, spare: Array) -> Whitening:
    """As `whiten`, with the columns listed as spare set aside whatever their place."""
    others = np.setdiff1d(np.arange(len(mean)), spare)
    part = whiten(mean[others], covariance[np.ix_(others, others)])
    matrix = np.zeros((len(mean), part.rank))
    matrix[others] = part.matrix
    scale = np.sqrt(np.maximum(covariance.diagonal(), 0))
    return Whitening(mean, covariance, scale, matrix, others[part.kept])


def whiten_rows(values: Array, weight: Array) -> Whitening:
    return whiten(*mean_and_covariance(values, weight))


def mean_and_covariance(values: Array, weight: Array) -> tuple[Array, Array]:
    """Of the columns of values (n, k)."""
    shares, shifted = weight / weight.sum(), values - values[0]
    mean = shares @ shifted
    return values[0] + mean, ((shifted - mean).T * shares) @ (shifted - mean)


def _whiten_all_columns(mean: Array, covariance: Array, ridge: float | Array) -> Whitening | None:
    """The same by LAPACK, which is faster on many columns; None if one may have to go."""
    if not (covariance.diagonal() > 0).all():
        return None
    scale = np.sqrt(covariance.diagonal())
    correlation = covariance / scale / scale[:, None]
    correlation[np.diag_indices(len(scale))] += ridge
    try:
        root = inverse_root(correlation)
    except np.linalg.LinAlgError:
        return None
    if not np.vdot(root, root) * RESOLUTION < 1:
        return None
    return Whitening(mean, covariance, scale, root / scale[:, None], np.arange(len(scale)))

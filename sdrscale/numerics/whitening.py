"""Whitening that does not depend on units, and sets aside the columns that it cannot resolve."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from sdrscale.arrays import Array

#: The least variance that a unit combination of standardised columns may have. Exact
#: collinearity leaves up to 1e-9 after storage as float32 or rounding to four decimals.
RESOLUTION = 4e-9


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
    """Whiten on the correlation matrix plus a diagonal ridge. Of collinear columns, the later goes."""
    scale = np.sqrt(np.maximum(covariance.diagonal(), 0))
    kept = scale.nonzero()[0]
    varying = covariance if len(kept) == len(scale) else covariance[np.ix_(kept, kept)]
    correlation = varying / scale[kept] / scale[kept, None]
    correlation.flat[:: len(kept) + 1] += ridge[kept] if isinstance(ridge, np.ndarray) else ridge
    resolved, root = _inverse_root(correlation)
    kept = kept[resolved]
    matrix = np.zeros((len(scale), len(kept)))
    matrix[kept] = root / scale[kept, None]
    return Whitening(mean, covariance, scale, matrix, kept)


def _inverse_root(correlation: Array) -> tuple[Array, Array]:
    """The columns that can be resolved, and the inverse Cholesky factor of their correlation."""
    size = len(correlation)
    if size:
        factor, failed = lapack.dpotrf(correlation)
        root = factor if failed else lapack.dtrtri(factor)[0]
        if not failed and (root * root).sum(axis=0).max() * RESOLUTION < 1:
            return np.arange(size), root
    # Gram-Schmidt, column by column: the same factor, with the freedom to skip a column.
    kept: list[int] = []
    rows = np.zeros((size, size))
    for column in range(size):
        earlier = rows[: len(kept), : column + 1]
        along = earlier @ correlation[column, : column + 1]
        residual = -along @ earlier
        residual[column] = 1
        variance = correlation[column, column] - along @ along
        if variance > RESOLUTION * (residual @ residual):
            rows[len(kept), : column + 1] = residual / np.sqrt(variance)
            kept.append(column)
    return np.array(kept, dtype=np.intp), rows[: len(kept), kept].T

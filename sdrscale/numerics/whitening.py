"""Whitening that does not depend on units, and sets aside the columns that it cannot resolve."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.spectra import inverse_root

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
    """Whiten on the correlation matrix plus a ridge. Of collinear columns, the later goes."""
    scale = np.sqrt(np.maximum(covariance.diagonal(), 0))
    kept = scale.nonzero()[0]
    whole = len(kept) == len(scale)
    inverse = 1 / (scale if whole else scale[kept])
    correlation = (
        (covariance if whole else covariance[np.ix_(kept, kept)]) * inverse * inverse[:, None]
    )
    if isinstance(ridge, np.ndarray) or ridge:
        correlation += np.diag(np.broadcast_to(ridge, len(scale))[kept])
    resolved, root = _inverse_root(correlation)
    if len(resolved) == len(scale):
        return Whitening(mean, covariance, scale, root * inverse[:, None], kept)
    matrix = np.zeros((len(scale), len(resolved)))
    matrix[kept[resolved]] = root * inverse[resolved, None]
    return Whitening(mean, covariance, scale, matrix, kept[resolved])


def _inverse_root(correlation: Array) -> tuple[Array, Array]:
    """The columns that can be resolved, and the inverse Cholesky factor of their correlation."""
    size = len(correlation)
    with contextlib.suppress(np.linalg.LinAlgError):
        root = inverse_root(correlation)
        if np.vdot(root, root) * RESOLUTION < 1:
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

"""Small decompositions, straight from LAPACK: NumPy's checks would cost as much again."""

import numpy as np
from scipy.linalg import lapack

from sdrscale.arrays import Array

_ROUNDING = 1e-12


def descending_eigh(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues of a symmetric matrix, largest first, and the eigenvectors as columns."""
    values, vectors, failed = lapack.dsyevd(matrix)
    if failed:
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    return values[::-1], vectors[:, ::-1]


def inverse_root(matrix: Array) -> Array:
    """The upper triangular R for which Rᵀ matrix R = I."""
    factor, failed = lapack.dpotrf(matrix)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return lapack.dtrtri(factor)[0] if len(matrix) else factor


def symmetric_inverse_root(matrix: Array, least: float = 0.0) -> Array:
    """The inverse root that turns a basis least, of matrices (..., p, p).

    Eigenvalues count as at least `least`.
    """
    values, vectors = np.linalg.eigh(matrix)
    floor = np.maximum(_ROUNDING * values[..., -1:], least)
    return vectors / np.sqrt(np.maximum(values, floor))[..., None, :] @ vectors.mT


def resolved_eigh(matrix: Array, share: float, scale: float | None = None) -> tuple[Array, Array]:
    """As descending_eigh, for the eigenvalues above a share of a scale: by default the largest."""
    values, vectors = descending_eigh(matrix)
    count = np.count_nonzero(values > share * (scale or values.max(initial=0)))
    return values[:count], vectors[:, :count]

"""Small decompositions, straight from LAPACK: NumPy's checks would cost as much again."""

import numpy as np
from scipy.linalg import lapack

from sdrscale.arrays import Array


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

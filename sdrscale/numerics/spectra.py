"""Eigenvectors in the order in which methods use them."""

import numpy as np
from scipy.linalg import lapack

from sdrscale.arrays import Array


def descending_eigh(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues of the symmetric part, largest first, and the eigenvectors as columns."""
    # Straight to LAPACK, since NumPy's checks cost as much as a small decomposition.
    values, vectors, failed = lapack.dsyevd((matrix + matrix.T) / 2)
    if failed:
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    return values[::-1], vectors[:, ::-1]

"""Eigenvectors in the order in which methods use them."""

import numpy as np

from sdrscale.arrays import Array


def descending_eigh(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues of the symmetric part, largest first, and the eigenvectors as columns."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return values[::-1], vectors[:, ::-1]

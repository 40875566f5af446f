"""How the leading eigenvectors of a matrix move when the matrix does."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.spectra import descending_eigh


def split_spectrum(matrix: Array, d: int) -> tuple[Array, Array, Array, Array]:
    """The eigenvalues, the first d eigenvectors, the others, and the gaps (r - d, d) between."""
    values, vectors = descending_eigh(matrix)
    gaps = np.maximum(values[:d] - values[d:, None], 1e-14 * abs(values[0]) + 1e-300)
    return values, vectors[:, :d].copy(), vectors[:, d:].copy(), gaps

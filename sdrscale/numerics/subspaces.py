"""Orthonormal bases, as columns."""

import numpy as np

from sdrscale.arrays import Array


def complete(basis: Array) -> Array:
    """(p, p) orthonormal columns that begin with those of the basis."""
    axes = np.linalg.svd(basis)[0]
    axes[:, : basis.shape[1]] = basis
    return axes


def orthonormal(basis: Array) -> Array:
    """The nearest orthonormal basis, so that scores keep their meaning from step to step."""
    left, _, right = np.linalg.svd(basis, full_matrices=False)
    return left @ right


def squared_sines(first: Array, second: Array) -> float:
    """The sum of the squared sines between two orthonormal bases."""
    return float(first.shape[1] - ((first.T @ second) ** 2).sum())

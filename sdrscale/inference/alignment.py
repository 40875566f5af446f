"""Put the directions of a replicate beside those of a fit."""

from __future__ import annotations

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.spectra import symmetric_inverse_root


def standardise(directions: Array, covariance: Array) -> Array:
    """Columns (..., p, d) with the same span and uncorrelated scores of unit variance."""
    return directions @ symmetric_inverse_root(directions.mT @ covariance @ directions)


def align(directions: Array, patterns: Array) -> Array:
    """Rotate and reflect directions (..., p, d) so that their scores match those of a fit.

    patterns (p, d) are the covariances of x with the fit's scores. This is Procrustes' problem.
    """
    left, _, right = np.linalg.svd(directions.swapaxes(-1, -2) @ patterns)
    return directions @ left @ right


def cosines(directions: Array, reference: Array, covariance: Array) -> Array:
    """The canonical correlations between the scores of directions (..., p, d) and a reference."""
    left, right = standardise(directions, covariance), standardise(reference, covariance)
    return np.minimum(np.linalg.svd(left.mT @ (covariance @ right), compute_uv=False), 1)

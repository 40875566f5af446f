"""The data that most speed cases fit, and the accuracy shown beside their times."""

from __future__ import annotations

import numpy as np

from benchmarks.timing import Timed
from sdrscale.arrays import Array
from sdrscale.metrics import rho_squared


def two_indices(n: int, p: int) -> tuple[Array, Array]:
    """x0 and x1, through a link that first and second moments both see."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] * (X[:, 1] + 2) + 0.5 * X[:, 1] ** 2 + 0.2 * rng.normal(size=n)


def accuracy(*fits: Timed | None) -> str:
    """Of timed directions, as rows, that were fitted to `two_indices`."""
    found = [fit.value for fit in fits if fit is not None]
    return "ρ² " + ", ".join(f"{rho_squared(v, np.eye(v.shape[1])[:2]):.3f}" for v in found)

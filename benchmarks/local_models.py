"""Models on which local regression is compared with R's MAVE package."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import sdrscale as sdr
from benchmarks.peers import fit_mave
from benchmarks.timing import Timed
from sdrscale.datasets import Simulation

P = 10
MEAN_MODELS = ("ratio", "product", "sine", "kink", "three", "curved")
CENTRAL_MODELS = ("ratio", "product", "spread", "curved")

#: R's name for each method, then ours for a given dimension, and the models that suit it.
METHODS: dict[str, tuple[Callable[[int], Any], Sequence[str]]] = {
    "meanMAVE": (lambda d: sdr.MAVE(d, n_jobs=1), MEAN_MODELS),
    "meanOPG": (lambda d: sdr.OPG(d, n_jobs=1), MEAN_MODELS),
    "csMAVE": (lambda d: sdr.MAVE(d, "central", n_jobs=1), CENTRAL_MODELS),
}


def draw(model: str, n: int, seed: int) -> Simulation:
    if model == "curved":
        return sdr.datasets.make_dong(8, n, P, random_state=seed)
    rng, axes = np.random.default_rng([seed, n, 1]), np.eye(P)
    X, noise, truth = rng.normal(size=(n, P)), rng.normal(size=n), axes[:2]
    if model == "ratio":
        y = X[:, 0] / (0.5 + (X[:, 1] + 1.5) ** 2) + 0.5 * noise
    elif model == "product":
        y = X[:, 0] * (X[:, 0] + X[:, 1] + 1) + 0.5 * noise
    elif model == "spread":
        y = X[:, 0] + 0.5 * np.exp(0.7 * X[:, 1]) * noise
    elif model == "sine":
        X = X @ np.linalg.cholesky(0.5 ** abs(np.arange(P) - np.arange(P)[:, None])).T
        y, truth = np.sin(1.5 * (X[:, 0] + X[:, 2])) + 0.3 * noise, axes[:1] + axes[2]
    elif model == "kink":
        X, truth = rng.exponential(size=(n, P)) - 1, np.array([axes[0] - axes[1], axes[2]])
        y = abs(X[:, 0] - X[:, 1]) + np.tanh(2 * X[:, 2]) + 0.4 * noise
    else:
        X, truth = rng.uniform(-1.7, 1.7, (n, P)), axes[:3]
        y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 0.3 * noise
    return Simulation(X, y, truth)


def fit_in_r(method: str, cases: Sequence[Simulation]) -> list[Timed] | None:
    """The cases share one dimension."""
    return fit_mave(method, len(cases[0].directions), [case[:2] for case in cases])


def mean_distance(fits: Sequence[Any], cases: Sequence[Simulation]) -> float:
    """The mean Frobenius error of the projector."""
    pairs = zip(fits, cases, strict=True)
    return float(np.mean([sdr.metrics.subspace_distance(f, c.directions) for f, c in pairs]))

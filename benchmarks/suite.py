"""A wide suite of models, unlike those of the published tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.datasets import Simulation

Random = np.random.Generator


def _correlated(rng: Random, n: int, p: int) -> Array:
    lags = abs(np.arange(p) - np.arange(p)[:, None])
    return rng.normal(size=(n, p)) @ np.linalg.cholesky(0.6**lags).T


def _discrete(rng: Random, n: int, p: int) -> Array:
    X = rng.normal(size=(n, p))
    X[:, 1::3] = rng.random((n, len(range(1, p, 3)))) < 0.3
    X[:, 2::3] = rng.poisson(2, (n, len(range(2, p, 3))))
    return X


def _curved(rng: Random, n: int, p: int) -> Array:
    X = rng.normal(size=(n, p))
    X[:, 3] = np.abs(X[:, 0] + X[:, 1]) + 0.6 * X[:, 3]
    X[:, 4] = X[:, 1] * X[:, 2] + 0.6 * X[:, 4]
    return X


PREDICTORS: dict[str, Callable[[Random, int, int], Array]] = {
    "normal": lambda rng, n, p: rng.normal(size=(n, p)),
    "correlated": _correlated,
    "skewed": lambda rng, n, p: rng.gamma(2, size=(n, p)),
    "discrete": _discrete,
    "uniform": lambda rng, n, p: rng.random((n, p)),
    "heavy": lambda rng, n, p: rng.standard_t(5, (n, p)),
    "curved": _curved,
}

#: The dimension, and y from standardised indices u (d, n) and two standard normal noises.
LINKS: dict[str, tuple[int, Callable[[Array, Array], Array]]] = {
    "linear": (1, lambda u, e: u[0] + e[0]),
    "sine": (1, lambda u, e: np.sin(2 * u[0]) + 0.4 * e[0]),
    "symmetric": (1, lambda u, e: np.abs(u[0]) + 0.4 * e[0]),
    "step": (1, lambda u, e: np.tanh(5 * u[0] - 2) + 0.4 * e[0]),
    "spread only": (1, lambda u, e: np.exp(0.6 * u[0]) * e[0]),
    "symmetric spread": (1, lambda u, e: (0.3 + np.abs(u[0])) * e[0]),
    "outlying noise": (1, lambda u, e: u[0] + 0.3 * u[0] ** 2 + 0.3 * e[0] / np.abs(e[1])),
    "log-normal": (1, lambda u, e: np.exp(u[0] + 0.5 * e[0])),
    "product": (2, lambda u, e: u[0] * u[1] + 0.5 * e[0]),
    "kinks": (2, lambda u, e: np.maximum(u[0], 0) + np.abs(u[1]) + 0.3 * e[0]),
    "ring": (2, lambda u, e: np.cos(1.5 * np.hypot(u[0], u[1])) + 0.3 * e[0]),
    "mean and spread": (2, lambda u, e: u[0] + 0.6 * np.exp(0.6 * u[1]) * e[0]),
    "switch": (2, lambda u, e: np.tanh(3 * u[0]) * np.log1p(np.abs(u[1] + 2)) + 0.2 * e[0]),
    "three": (3, lambda u, e: u[0] + u[1] ** 2 / 2 + 2 * np.cos(u[2]) + 0.4 * e[0]),
    "three with spread": (3, lambda u, e: u[0] * (u[1] + 1) + 0.5 * np.abs(u[2] + 1) * e[0]),
}


class Case(NamedTuple):
    link: str
    predictors: str
    n: int
    p: int
    dense: bool  # whether each index takes in all columns, or three

    def draw(self, seed: int) -> Simulation:
        rng = np.random.default_rng([seed, CASES.index(self) if self in CASES else len(CASES)])
        d, link = LINKS[self.link]
        X = PREDICTORS[self.predictors](rng, self.n, self.p)
        standard = (X - X.mean(axis=0)) / X.std(axis=0)
        basis = rng.normal(size=(self.p, d))
        if not self.dense:
            basis *= rng.permuted(np.tile(np.arange(self.p) < 3, (d, 1)), axis=1).T
        basis = basis @ np.linalg.inv(np.linalg.qr(standard @ basis / np.sqrt(self.n))[1])
        y = link((standard @ basis).T, rng.normal(size=(2, self.n)))
        return Simulation(X, y, basis.T / X.std(axis=0))


CASES = [
    Case(
        link, list(PREDICTORS)[(index + 3 * turn) % len(PREDICTORS)], n, p, (index + turn) % 2 == 0
    )
    for index, link in enumerate(LINKS)
    for turn, (n, p) in enumerate([(250, 8), (500, 10)])
]

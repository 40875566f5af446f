"""The curved predictors of eq. 5.1, with a response that depends on other columns, or on none."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import sdrscale as sdr
from sdrscale.arrays import Array
from sdrscale.datasets import make_dong
from sdrscale.metrics import rho_squared

DEFAULT = 15
LINKS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "model 1": lambda a, b, e: np.exp(a) + (b + 1.5) ** 2 + e,
    "model 3": lambda a, b, e: a / (0.5 + (b + 1.5) ** 2) + 0.1 * e,
    "model 7": lambda a, b, e: 3 * np.sin(a / 4) + 3 * np.sin(b / 4) + e,
    "model 8": lambda a, b, e: a**2 + 3 * np.sin(b / 4) + 0.5 * e,
    "X5 (X6 + 1)": lambda a, b, e: a * (b + 1) + 0.3 * e,
    "X5 + exp(X6) e": lambda a, b, e: a + 0.5 * np.exp(b) * e,
}


def _mean_accuracy(link: Callable[..., Array], columns: list[int], samples: int) -> dict[str, Any]:
    estimators: dict[str, Any] = {}
    for method in (sdr.SIR(n_jobs=1), sdr.DR(n_jobs=1)):
        name = type(method).__name__
        estimators[name], estimators[f"CSS-{name}"] = method, sdr.CSS(method, n_jobs=1)
        estimators[f"CSS-{name}, studentized"] = sdr.CSS(method, loss="studentized", n_jobs=1)
    found = []
    for sample in range(samples):
        X = make_dong(1, 200, 6, random_state=sample).X
        y = link(X[:, 4], X[:, 5], np.random.default_rng([1, 1, sample]).normal(size=len(X)))
        found.append([rho_squared(e.fit(X, y), np.eye(6)[columns], X) for e in estimators.values()])
    return dict(zip(estimators, np.mean(found, axis=0), strict=True))


def run(samples: int = DEFAULT) -> Iterator[dict[str, Any]]:
    for name, link in LINKS.items():
        yield {"y": name, "ρ² with": "X5, X6"} | _mean_accuracy(link, [4, 5], samples)
    yield {"y": "noise", "ρ² with": "X1, X2"} | _mean_accuracy(lambda a, b, e: e, [0, 1], samples)

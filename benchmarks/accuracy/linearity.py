"""How often `check_linearity` raises each flag, along the directions that DR fits."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import sdrscale as sdr
from sdrscale.arrays import Array

DEFAULT = 100


def _normal(X: Array, rng: np.random.Generator) -> Array:
    return X


def _elliptical(X: Array, rng: np.random.Generator) -> Array:
    return X / np.sqrt(rng.chisquare(5, (len(X), 1)) / 5)


def _curved(X: Array, rng: np.random.Generator) -> Array:
    X[:, 2] += 0.5 * X[:, 0] ** 2
    return X


def _fanning(X: Array, rng: np.random.Generator) -> Array:
    X[:, 2] *= np.exp(0.3 * X[:, 0])
    return X


def _thesis(X: Array, rng: np.random.Generator) -> Array:
    return sdr.datasets.make_dong(1, *X.shape, random_state=int(rng.integers(2**31))).X


PREDICTORS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "normal": _normal,
    "elliptical (t, 5 df)": _elliptical,
    "x2 curved in x0": _curved,
    "x2 fanning out in x0": _fanning,
    "Dong's curved predictors": _thesis,
}


def flags(predictors: str, n: int, seed: int) -> tuple[bool, bool]:
    rng = np.random.default_rng([n, seed])
    X = PREDICTORS[predictors](rng.normal(size=(n, 6)), rng)
    y = X[:, 0] * (X[:, 1] + 2) + 0.5 * X[:, 1] ** 2 + 0.2 * rng.normal(size=n)
    check = sdr.check_linearity(sdr.DR().fit(X, y), X)
    return bool(check.curved), bool(check.spread_varies)


def run(samples: int = DEFAULT) -> Iterator[dict[str, Any]]:
    for predictors in PREDICTORS:
        for n in (200, 1000):
            curved, uneven = np.mean([flags(predictors, n, seed) for seed in range(samples)], 0)
            yield {"predictors": predictors, "n": n, "curved": curved, "spread varies": uneven}

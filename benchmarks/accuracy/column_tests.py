"""Levels, coverage and power of the tests of columns, as one thing at a time gets awkward."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import sdrscale as sdr
from benchmarks.accuracy.forward import autoregression, generators
from sdrscale.arrays import Array

#: The rows, the columns, and what is awkward. Only the first two columns matter.
CELLS = [
    (500, 10, "nothing"),
    (1000, 5, "nothing"),
    (100, 25, "nothing"),
    (500, 50, "nothing"),
    (500, 10, "weights"),
    (500, 10, "skewed columns"),
    (500, 10, "two classes"),
    (2000, 10, "rare dummies and class"),
    (500, 10, "sorted rows"),
    (1000, 10, "series"),
]
METHODS = {"SIR": sdr.SIR(), "DR": sdr.DR(), "AutoSDR": sdr.AutoSDR()}


def draw(rng: np.random.Generator, n: int, p: int, kind: str) -> tuple[Array, Array, Any]:
    X, noise = np.hsplit(autoregression(rng, n, p + 1, 0.7 * (kind == "series")), [p])
    if kind == "skewed columns":
        X = np.exp(0.6 * X)
    elif kind == "sorted rows":
        X = X[X[:, 0].argsort()]
    y = X[:, 0] + 0.5 * X[:, 1] + noise[:, 0]
    if kind == "rare dummies and class":
        X[:, 2:], y = X[:, 2:] > 2.3, y > 3
    weight = 1000 * np.exp(0.7 * rng.normal(size=n)) if kind == "weights" else None
    return X, y > 0 if kind == "two classes" else y, weight


def levels(samples: int) -> Iterator[dict[str, Any]]:
    for index, (n, p, kind) in enumerate(CELLS):
        found: dict[str, list[float]] = {name: [] for name in (*METHODS, "AutoSDR's coverage")}
        for rng in generators(samples, index):
            data = draw(rng, n, p, kind)
            for name, method in METHODS.items():
                p_values = sdr.coordinate_test(method, *data).p_value.values[2:]
                found[name].append(np.mean(p_values < 0.05))
            result = sdr.asymptotic_covariance(sdr.AutoSDR(1), *data).isel(feature=slice(2, None))
            found["AutoSDR's coverage"].append(float((result.lower * result.upper <= 0).mean()))
        means = {name: float(np.mean(shares)) for name, shares in found.items()}
        yield {"idle columns rejected at 0.05": f"{n:,} × {p}", "awkward": kind, **means}


def power(samples: int) -> Iterator[dict[str, Any]]:
    for name, effect in {"0.13 x₂": lambda x: 0.13 * x, "0.3 x₂²": lambda x: 0.3 * x**2}.items():
        hits = []
        for rng in generators(samples):
            X = rng.normal(size=(500, 10))
            y = X[:, 0] + effect(X[:, 1]) + rng.normal(size=500)
            design = np.c_[np.ones(500), X]
            slopes, (squares,) = np.linalg.lstsq(design, y)[:2]
            error = np.sqrt(squares / 489 * np.linalg.inv(design.T @ design)[2, 2])
            ours = sdr.coordinate_test(sdr.AutoSDR(), X, y).p_value.values[1] < 0.05
            hits.append([ours, abs(slopes[2] / error) > 1.965])
        ours, theirs = np.mean(hits, axis=0)
        yield {"power for x₂ in y = x₁ + … + e": name, "AutoSDR": ours, "t test": theirs}


def run(samples: int = 100) -> Iterator[dict[str, Any]]:
    warnings.simplefilter("ignore", UserWarning)
    yield from levels(samples)
    yield from power(samples)

"""AutoSDR on noise, on series and among many columns, and the coverage of prediction intervals."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.signal import lfilter

import sdrscale as sdr
from benchmarks.accuracy.automatic import FIRST_SEED
from sdrscale.arrays import Array
from sdrscale.metrics import rho_squared

Row = dict[str, Any]

NOISES = {
    "normal": lambda e: e,
    "two classes": lambda e: e > 0,
    "skewed": lambda e: np.exp(1.3 * e),
    "counts": lambda e: np.floor(np.exp(0.7 * e)),
}
SHAPES = [(30, 30), (100, 100), (60, 30), (60, 1000), (400, 40), (1000, 10), (1_000_000, 10)]
LINKS = {
    "u + v²/2": lambda u, v, e: u + v**2 / 2 + 0.3 * e,
    "u(v + 1)": lambda u, v, e: u * (v + 1) + 0.3 * e,
    "u / (0.5 + (v + 1.5)²)": lambda u, v, e: u / (0.5 + (v + 1.5) ** 2) + 0.2 * e,
}
SPREADS = {
    "calm": lambda u, e: u + 0.5 * e,
    "fanning": lambda u, e: u + np.exp(0.7 * u) * e,
    "skewed": lambda u, e: np.exp(u + 0.7 * e),
    "heavy tails": lambda u, e: u + e**3,
    "counts": lambda u, e: np.floor(np.exp(0.7 * u + 0.5 * e)),
}


def generators(count: int, *cell: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([FIRST_SEED, *cell, seed]) for seed in range(count))


def autoregression(rng: np.random.Generator, length: int, count: int, memory: float) -> Array:
    """(length, count), of unit variance."""
    shocks = rng.normal(size=(length + 200, count))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)[200:]


def noise(samples: int) -> Iterator[Row]:
    for n, p in SHAPES:
        count = samples if n > 10**4 else 5 * samples
        row: Row = {"noise: share with no direction": f"{n:,} × {p:,}", "samples": count}
        for kind, (name, shape) in enumerate(NOISES.items()):
            fits = (
                sdr.AutoSDR().fit(rng.normal(size=(n, p)), shape(rng.normal(size=n)))
                for rng in generators(count, n, p, kind)
            )
            row[name] = float(np.mean([fit.n_components_ == 0 for fit in fits]))
        yield row


def series(samples: int) -> Iterator[Row]:
    for n, memory in [(200, 0.7), (600, 0.9), (2000, 0.9)]:
        hits = []
        for rng in generators(2 * samples, n):
            X, e = np.hsplit(autoregression(rng, n, 6, memory), [5])
            responses = e[:, 0], X[:, 0] + 0.7 * e[:, 0], X[:, 0] + X[:, 1] ** 2 + 0.5 * e[:, 0]
            hits.append(
                [sdr.AutoSDR().fit(X, y).n_components_ == d for d, y in enumerate(responses)]
            )
        shares = {f"d = {d}": share for d, share in enumerate(np.mean(hits, axis=0))}
        yield {"series: share with the right dimension": f"n = {n:,}, memory {memory}", **shares}


def many_columns(samples: int) -> Iterator[Row]:
    for n, p, n_used in [(1000, 100, 6), (400, 1000, 6), (2000, 200, 200)]:
        row: Row = {"median error": f"{n:,} × {p:,}, {n_used} columns in use"}
        for kind, (name, link) in enumerate(LINKS.items()):
            errors = []
            for rng in generators(samples, n, p, kind):
                X, truth = autoregression(rng, p, n, 0.5).T, np.zeros((2, p))
                used = rng.choice(p, n_used, replace=False)
                truth[np.arange(n_used) % 2, used] = rng.choice([-1, 1], n_used)
                indices = X @ truth.T
                y = link(*(indices / indices.std(axis=0)).T, rng.normal(size=n))
                errors.append(2 - rho_squared(sdr.AutoSDR(2).fit(X, y), truth, X))
            row[name] = f"{np.median(errors):.4f}"
        yield row


def weak_sparse_plane(samples: int) -> Iterator[Row]:
    """A model from Zeng, Mai and Zhang's study of SEAS, whose published error is 0.36."""
    errors: dict[str, list[float]] = {"AutoSDR": [], "SparseSIR": []}
    for rng in generators(samples):
        X, truth = autoregression(rng, 1000, 200, 0.5).T, np.zeros(1000)
        truth[:10] = rng.uniform(0.1, 0.4, 10)
        y = X @ truth + rng.normal(size=200)
        for name, found in errors.items():
            found.append(np.sqrt(1 - rho_squared(getattr(sdr, name)(1).fit(X, y), truth)))
    for name, found in errors.items():
        yield {"ten weak columns of 1,000": name, "mean error": float(np.mean(found))}


def intervals(samples: int) -> Iterator[Row]:
    for kind, (name, respond) in enumerate(SPREADS.items()):
        row: Row = {"coverage of 90% intervals": name}
        for n in (200, 2000):
            shares = []
            for rng in generators(samples, n, kind):
                X = rng.normal(size=(n + 2000, 10))
                y = respond(u := X[:, :3].sum(axis=1) / np.sqrt(3), rng.normal(size=len(X)))
                lower, upper = sdr.SDRRegressor().fit(X[:n], y[:n]).predict_interval(X[n:]).T
                covered = (lower <= y[n:]) & (y[n:] <= upper)
                shares.append([covered[u[n:] < 0].mean(), covered[u[n:] > 0].mean()])
            low, high = np.mean(shares, axis=0)
            row |= {f"n = {n:,}, u < 0": low, f"n = {n:,}, u > 0": high}
        yield row


def run(samples: int = 20) -> Iterator[Row]:
    for study in (intervals, noise, series, many_columns, weak_sparse_plane):
        yield from study(samples)

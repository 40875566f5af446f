"""The exact Fourier sum beside NumPy and itdr, and the default beside the exact sum."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import sdrscale as sdr
from benchmarks.peers import run_r
from benchmarks.timing import Comparison, Timed, timed
from sdrscale.arrays import Array
from sdrscale.metrics import rho_squared

P = 10
TRUTH = np.eye(P)[:2]
EXACT: dict[str, Any] = {"density": "normal", "n_frequencies": None}
ITDR = (
    'itdr(y, x, d = 2, wx = 0.1, wy = 1, space = "pdf", xdensity = "normal", method = "FM")$eta_hat'
)


def blocked_numpy(X: Array, y: Array, s: float = 0.1, t: float = 1.0, side: int = 256) -> Array:
    """The same sum over all ordered pairs, with BLAS and in-place NumPy on square tiles."""
    n, p = X.shape
    root = np.linalg.inv(np.linalg.cholesky(np.cov(X.T, bias=True))).T
    z = (X - X.mean(axis=0)) @ root
    points = np.column_stack([z * s**0.5, (y - y.mean()) / y.std() * t**0.5])
    halves = -0.5 * (points**2).sum(axis=1)
    left = np.column_stack([points, halves, np.ones(n)])
    right = np.column_stack([points, np.ones(n), halves])
    first, second = -(1 + s) * z, s * z
    terms = np.column_stack([np.ones(n), first, second])
    products = np.zeros_like(terms)
    runs = [slice(start, start + side) for start in range(0, n, side)]
    for rows in runs:
        for columns in runs:
            tile = left[rows] @ right[columns].T
            products[rows] += np.exp(tile, out=tile) @ terms[columns]
    cross = (first.T * products[:, 0]) @ second
    matrix = first.T @ products[:, 1 : p + 1] + second.T @ products[:, p + 1 :] + cross + cross.T
    return (root @ np.linalg.eigh(matrix)[1][:, :-3:-1]).T


def _data(n: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, P))
    return X, X[:, 0] / (0.5 + (X[:, 1] + 1.5) ** 2) + 0.1 * rng.normal(size=n)


def _ours(n: int, threads: int = 1, **options: Any) -> Timed:
    X, y = _data(n)
    return timed(lambda: sdr.Fourier(n_jobs=threads, **options).fit(X, y).components_, threads)


def _compare(case: str, ours: Timed, against: str, theirs: Timed | None) -> Comparison:
    found = [f"{rho_squared(each.value, TRUTH):.4f}" for each in (ours, theirs) if each]
    seconds = theirs.seconds if theirs else None
    return Comparison(case, ours.seconds, against, seconds, f"ρ² {', '.join(found)}")


def run(scale: float = 1.0) -> Iterator[Comparison]:
    """`scale` multiplies every number of rows."""
    small, medium, large, tenth, huge = (int(n * scale) for n in (3e3, 1e4, 5e4, 1e5, 1e6))
    for options in ({"n_frequencies": 16}, EXACT):
        sdr.Fourier(**options).fit(*_data(100))

    def exact(n: int) -> str:
        return f"Fourier exact, n = {n:,}, p = {P}"

    X, y = _data(medium)
    one = _ours(medium, **EXACT)
    yield _compare(exact(medium), one, "blocked NumPy", timed(lambda: blocked_numpy(X, y)))
    yield _compare(f"{exact(medium)}, 2 threads", _ours(medium, 2, **EXACT), "1 thread", one)
    longer = [_ours(3 * medium, threads, **EXACT) for threads in (2, 1)]
    yield _compare(f"{exact(3 * medium)}, 2 threads", longer[0], "1 thread", longer[1])
    itdr = run_r("itdr", ITDR, [_data(small)])
    yield _compare(exact(small), _ours(small, **EXACT), "R itdr", itdr[0] if itdr else None)

    case, default = f"Fourier default, n = {huge:,}, p = {P}", _ours(huge)
    yield _compare(case, default, f"our exact sum, n = {large:,}", _ours(large, **EXACT))
    yield _compare(f"{case}, 2 threads", _ours(huge, 2), "1 thread", default)
    case = f"Fourier default, n = {tenth:,}, p = {P}"
    yield _compare(case, _ours(tenth), "ten times the rows", default)

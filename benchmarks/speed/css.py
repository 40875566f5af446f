"""CSS against one start of BFGS on the plain loss, and against the method that it wraps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize

import sdrscale as sdr
from benchmarks.timing import Comparison, timed
from sdrscale.arrays import Array
from sdrscale.datasets import make_dong
from sdrscale.metrics import rho_squared

Contrasts = Callable[[Array, list[Array]], Array]


def _sir(v: Array, slices: list[Array]) -> Array:
    return np.array([v[rows].mean(axis=0) for rows in slices])


def _save(v: Array, slices: list[Array]) -> Array:
    return np.array([np.cov(v[rows].T, bias=True) for rows in slices]) - v.T @ v / len(v)


def _dr(v: Array, slices: list[Array]) -> Array:
    means = _sir(v, slices)
    squares = np.array([v[rows].T @ v[rows] / len(rows) for rows in slices])
    cross = means[:, None, :, None] * means[None, :, None, :]
    return 2 * v.T @ v / len(v) - squares - squares[:, None] + cross + cross.swapaxes(0, 1)


PLAIN: dict[str, tuple[Contrasts, int, int]] = {
    "SIR": (_sir, 10, 1),
    "SAVE": (_save, 5, 1),
    "DR": (_dr, 5, 2),
}


def plain_fit(name: str, X: Array, y: Array, start: Array) -> Array:
    """BFGS from directions (2, p), with SciPy's finite differences, on the loss in NumPy."""
    contrasts, n_slices, slices_in_a_contrast = PLAIN[name]
    scale = X.std(axis=0)
    x, slices = (X - X.mean(axis=0)) / scale, np.array_split(y.argsort(), n_slices)
    observed = contrasts(x, slices)

    def loss(eta: Array) -> float:
        a, b = eta.reshape(2, -1) @ x.T
        G = np.column_stack([np.ones(len(x)), a, b, a * a, a * b, b * b])
        gaps = observed - contrasts(G @ np.linalg.solve(G.T @ G, G.T @ x), slices)
        return float((gaps**2).sum()) / n_slices**slices_in_a_contrast

    return minimize(loss, (start * scale).ravel(), method="BFGS").x.reshape(2, -1) / scale


def against_bfgs(name: str, models: tuple[int, ...] = (7, 8, 9, 10, 11, 12)) -> Comparison:
    """The mean over one sample of each model, since the number of steps varies widely."""
    method, rows = getattr(sdr, name)(n_components=2, n_jobs=1), []
    for model in models:
        X, y, truth = make_dong(model, 200, 6)
        start = method.fit(X, y).components_
        ours = timed(lambda: sdr.CSS(method, n_jobs=1).fit(X, y))  # noqa: B023
        theirs = timed(lambda: plain_fit(name, X, y, start))  # noqa: B023
        accuracy = (rho_squared(each.value, truth, X) for each in (ours, theirs))
        rows.append([ours.seconds, theirs.seconds, *accuracy])
    ours_time, their_time, *rho = np.mean(rows, axis=0)
    return Comparison(
        f"CSS-{name}, n = 200, p = 6, all starts",
        ours_time,
        "one start of SciPy's BFGS",
        their_time,
        "ρ² {:.2f}, {:.2f}".format(*rho),
    )


def against_dr(label: str, estimator: Any, n: int, p: int) -> Comparison:
    X, y, truth = make_dong(8, n, p)
    ours, theirs = (timed(lambda e=e: e.fit(X, y)) for e in (estimator, sdr.DR(n_jobs=1)))  # type: ignore[misc]
    rho = (rho_squared(each.value, truth, X) for each in (ours, theirs))
    case = f"{label}, n = {n:,}, p = {p}"
    return Comparison(
        case, ours.seconds, "our DR", theirs.seconds, "ρ² {:.4f}, {:.4f}".format(*rho)
    )


def run() -> Iterator[Comparison]:
    sdr.CSS(sdr.DR()).fit(*make_dong(8)[:2])
    yield from map(against_bfgs, PLAIN)
    for n, p in ((10**6, 10), (10**5, 50)):
        yield against_dr("CSS-DR, degree 2", sdr.CSS(sdr.DR(), degree=2, n_jobs=1), n, p)
        yield against_dr("CSS-DR", sdr.CSS(sdr.DR(), n_jobs=1), n, p)
        yield against_dr("PolynomialIndex", sdr.PolynomialIndex(n_jobs=1), n, p)

"""The classical methods: against statsmodels, against our own SAVE, and as the rows grow."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import sdrscale as sdr
from benchmarks.timing import Comparison, Timed, timed
from sdrscale.arrays import Array
from sdrscale.metrics import rho_squared

METHODS = [
    sdr.OLS(),
    sdr.SIR(),
    sdr.KIR(),
    sdr.PIR(),
    sdr.CANCOR(),
    sdr.KthMoment(),
    sdr.IRE(),
    sdr.SIRII(),
    sdr.DR(),
    sdr.PHD(),
    sdr.PHD(residuals=True),
    sdr.IHT(),
    sdr.SCR(),
]


def two_indices(n: int, p: int) -> tuple[Array, Array]:
    """x0 and x1, through a link that first and second moments both see."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] * (X[:, 1] + 2) + 0.5 * X[:, 1] ** 2 + 0.2 * rng.normal(size=n)


def time_fit(method: Any, X: Array, y: Array) -> Timed:
    method.set_params(n_jobs=1).fit(X[:400], y[:400])
    return timed(lambda: method.fit(X, y).components_)


def accuracy(*fits: Timed) -> str:
    scores = (rho_squared(fit.value, np.eye(fit.value.shape[1])[:2]) for fit in fits)
    return "ρ² " + ", ".join(f"{score:.3f}" for score in scores)


def phd_against_statsmodels(n: int) -> Comparison:
    X, y = two_indices(n, 50)
    case, ours = f"PHD, n = {n:,}, p = 50 (target 25)", time_fit(sdr.PHD(), X, y)
    try:
        from statsmodels.regression.dimred import PHD
    except ImportError:
        return Comparison(case, ours.seconds, "statsmodels", None, accuracy(ours))
    theirs = timed(lambda: PHD(y, X).fit().params[:, :2].T)
    return Comparison(case, ours.seconds, "statsmodels", theirs.seconds, accuracy(ours, theirs))


def against_save_and_fewer_rows(n: int) -> Iterator[Comparison]:
    X, y = two_indices(n, 20)
    save = time_fit(sdr.SAVE(), X, y)
    for method in METHODS:
        name = repr(method.set_params(n_jobs=None)).removesuffix("()")
        ours, tenth = time_fit(method, X, y), time_fit(method, X[: n // 10], y[: n // 10])
        row = partial(Comparison, f"{name}, n = {n:,}, p = 20", ours.seconds)
        yield row("our SAVE (target 0.1)", save.seconds, accuracy(ours, save))
        yield row("a tenth of the rows (target 0.0667)", tenth.seconds, accuracy(ours, tenth))


def gcr_against_fourier(n: int) -> Comparison:
    X, y = two_indices(n, 10)
    ours, theirs = time_fit(sdr.GCR(), X, y), time_fit(sdr.Fourier(n_frequencies=None), X, y)
    case, against = f"GCR, n = {n:,}, p = 10 (target 1)", "our exact Fourier"
    return Comparison(case, ours.seconds, against, theirs.seconds, accuracy(ours, theirs))


def run(n: int = 1_000_000) -> Iterator[Comparison]:
    yield phd_against_statsmodels(n)
    yield from against_save_and_fewer_rows(n)
    yield gcr_against_fourier(n // 10)

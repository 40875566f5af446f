"""The classical methods: against our own SAVE, and as the rows grow."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import sdrscale as sdr
from benchmarks.inputs import accuracy, two_indices
from benchmarks.timing import Comparison, Timed, timed
from sdrscale.arrays import Array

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


def time_fit(method: Any, X: Array, y: Array) -> Timed:
    method.set_params(n_jobs=1).fit(X[:400], y[:400])
    return timed(lambda: method.fit(X, y).components_)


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
    ours, theirs = (
        time_fit(sdr.GCR(), X, y),
        time_fit(sdr.Fourier(n_frequencies=None, density="normal"), X, y),
    )
    case, against = f"GCR, n = {n:,}, p = 10 (target 1)", "our exact Fourier"
    return Comparison(case, ours.seconds, against, theirs.seconds, accuracy(ours, theirs))


def run(n: int = 1_000_000) -> Iterator[Comparison]:
    yield from against_save_and_fewer_rows(n)
    yield gcr_against_fourier(n // 10)

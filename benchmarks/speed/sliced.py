"""SIR, SAVE, DR and PHD beside statsmodels, R's dr and the floor: X.T @ X and one sort of y."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import sdrscale as sdr
from benchmarks.inputs import accuracy, two_indices
from benchmarks.peers import run_r
from benchmarks.timing import Comparison, Timed, peak_bytes, timed
from sdrscale.arrays import Array

#: statsmodels has no DR, which is set against its SAVE.
STATSMODELS = {
    "SIR": "SlicedInverseReg",
    "SAVE": "SlicedAverageVarianceEstimation",
    "DR": "SlicedAverageVarianceEstimation",
    "PHD": "PHD",
}
R_METHODS = {"SIR": '"sir", nslices = 10', "SAVE": '"save", nslices = 5', "PHD": '"phdy"'}


def ours(name: str, X: Array, y: Array, threads: int = 1) -> Timed:
    method = getattr(sdr, name)(n_jobs=threads)
    method.fit(X[:400], y[:400])
    return timed(lambda: method.fit(X, y).components_, threads)


def statsmodels(name: str, X: Array, y: Array) -> Timed | None:
    """With as many slices as ours, which is faster than its default of a few rows for each."""
    try:
        from statsmodels.regression import dimred
    except ImportError:
        return None
    peer = getattr(dimred, STATSMODELS[name])
    slices = {} if name == "PHD" else {"slice_n": len(y) // (10 if name == "SIR" else 5)}
    return timed(lambda: peer(y, X).fit(**slices).params[:, :2].T)


def r_dr(name: str, X: Array, y: Array) -> Timed | None:
    expression = f"dr(y ~ x, method = {R_METHODS[name]})$evectors[, 1:2]"
    runs = run_r("dr", expression, [(X, y)] * (5 if len(y) < 10_000 else 1))
    return runs and min(runs, key=lambda run: run.seconds)


def beside(case: str, fit: Timed, against: str, peer: Timed | None) -> Comparison:
    return Comparison(case, fit.seconds, against, peer and peer.seconds, accuracy(fit, peer))


def run(n: int = 1_000_000) -> Iterator[Comparison]:
    small, medium, (X, y) = two_indices(1000, 10), two_indices(n // 10, 20), two_indices(n, 50)
    for name in STATSMODELS:
        case, fit = f"{name}, n = 1,000, p = 10", ours(name, *small)
        yield beside(case, fit, "statsmodels", statsmodels(name, *small))
        if name in R_METHODS:
            yield beside(case, fit, "R's dr", r_dr(name, *small))
            case = f"{name}, n = {n // 10:,}, p = 20"
            yield beside(case, ours(name, *medium), "R's dr", r_dr(name, *medium))
    for name in STATSMODELS:
        floor, fit = timed(lambda: (X.T @ X, np.sort(y))), ours(name, X, y)
        two = ours(name, X, y, threads=2)
        share = peak_bytes(lambda name=name: getattr(sdr, name)(n_jobs=2).fit(X, y)) / X.nbytes
        case = f"{name}, n = {n:,}, p = 50"
        yield Comparison(case, fit.seconds, "the floor", floor.seconds, accuracy(fit))
        yield beside(case, fit, "statsmodels", statsmodels(name, X, y))
        yield beside(f"{case}, two threads (extra memory {share:.0%} of X)", two, "one thread", fit)

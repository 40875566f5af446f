"""AutoSDR beside one fit of R's meanMAVE, as the rows grow, and beside X.T @ X and a sort."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import sdrscale as sdr
from benchmarks.inputs import accuracy, two_indices
from benchmarks.peers import fit_mave
from benchmarks.timing import Comparison, Timed, timed


def ours(n: int, d: int | None) -> Timed:
    X, y = two_indices(n, 10)
    return timed(lambda: sdr.AutoSDR(d, n_jobs=1).fit(X, y).components_)


def run() -> Iterator[Comparison]:
    ours(5000, None)
    (peer,) = fit_mave("meanMAVE", 2, [two_indices(1000, 10)]) or [None]
    for d in (2, None):
        fit, case = ours(1000, d), f"AutoSDR({d}), n = 1,000, p = 10"
        yield Comparison(
            case, fit.seconds, "R's meanMAVE", peer and peer.seconds, accuracy(fit, peer)
        )
    for n in (10**4, 10**5, 10**6):
        tenth, fit, case = fit, ours(n, None), f"AutoSDR(None), n = {n:,}, p = 10"
        yield Comparison(
            case, fit.seconds, "a tenth of the rows", tenth.seconds, accuracy(fit, tenth)
        )
    for n, p in [(10**4, 500), (10**6, 50)]:
        X, y = two_indices(n, p)
        floor = timed(lambda X=X, y=y: (X.T @ X, np.sort(y)))
        fit = timed(lambda X=X, y=y: sdr.AutoSDR(n_jobs=1).fit(X, y))
        yield Comparison(
            f"AutoSDR(None), n = {n:,}, p = {p}", fit.seconds, "the floor", floor.seconds, ""
        )

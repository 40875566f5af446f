"""OPG and MAVE beside R's MAVE package and against the number of rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

import sdrscale as sdr
from benchmarks.local_models import METHODS, draw, fit_in_r, mean_distance
from benchmarks.timing import Comparison, timed
from sdrscale.datasets import Simulation

#: Rows, and how many of each method's models are drawn at that size.
BESIDE_R = ((200, 6), (1000, 4), (5000, 1))
GROWTH = (10_000, 100_000, 1_000_000)


def run(
    beside_r: Sequence[tuple[int, int]] = BESIDE_R,
    growth: Sequence[int] = GROWTH,
) -> Iterator[Comparison]:
    sdr.MAVE(target="central", n_jobs=1).fit(*draw("ratio", 5000, 0)[:2])
    for method, (_, models) in METHODS.items():
        for n, count in beside_r:
            if n <= 1000 or method != "csMAVE":  # which takes R most of a minute
                yield _beside_r(method, [draw(model, n, 0) for model in models[:count]])
    yield from _growth(growth)


def _beside_r(method: str, cases: Sequence[Simulation]) -> Comparison:
    """Mean time and mean Frobenius error over one sample of each model."""
    make = METHODS[method][0]
    ours = [timed(partial(make(len(truth)).fit, X, y)) for X, y, truth in cases]
    theirs = [found[0] for case in cases if (found := fit_in_r(method, [case]))]
    errors = (mean_distance([fit.value for fit in side], cases) for side in (ours, theirs) if side)
    return Comparison(
        f"{ours[0].value!r}, n = {len(cases[0].y):,}, mean of {len(cases)} model(s)",
        float(np.mean([fit.seconds for fit in ours])),
        f"R {method}",
        float(np.mean([fit.seconds for fit in theirs])) if theirs else None,
        "error " + ", ".join(f"{error:.3f}" for error in errors),
    )


def _growth(sizes: Sequence[int]) -> Iterator[Comparison]:
    """The ratio is the cost of the further rows."""
    for method in (sdr.MAVE, sdr.OPG):
        found = []
        for n in sizes:
            X, y, truth = draw("ratio", n, 0)
            seconds, fit = timed(partial(method(n_jobs=1).fit, X, y))
            found.append((n, seconds, 2 - sdr.metrics.rho_squared(fit, truth)))
            if len(found) > 1:
                (few, quick, rough), (many, slow, fine) = found[-2:]
                case, errors = f"{method.__name__}, n = {few:,}", f"{rough:.1e}, {fine:.1e}"
                yield Comparison(case, quick, f"itself, n = {many:,}", slow, f"2 - ρ² {errors}")

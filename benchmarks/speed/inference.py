"""200 bootstrap replicates of SIR, against as many fits by statsmodels."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import sdrscale as sdr
from benchmarks.timing import Comparison, timed
from sdrscale.arrays import Array

_REPLICATES = 200


def _refit_by_statsmodels(X: Array, y: Array) -> Array:
    """The standard errors of the direction. Drawing the rows counts toward its time."""
    from statsmodels.regression.dimred import SlicedInverseReg

    rng, directions = np.random.default_rng(0), []
    for _ in range(_REPLICATES):
        rows = rng.integers(len(y), size=len(y))
        direction = SlicedInverseReg(y[rows], X[rows]).fit(slice_n=len(y) // 10).params[:, 0]
        directions.append(direction * np.sign(direction[0]))
    return np.std(directions, axis=0)


def run(n: int = 100_000, p: int = 20) -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=n)
    estimator = sdr.SIR(n_components=1, n_jobs=1)
    sdr.bootstrap(estimator, X[:1000], y[:1000], n_replicates=2)
    ours = timed(lambda: sdr.bootstrap(estimator, X, y, n_replicates=_REPLICATES))
    accuracy, seconds = f"mean standard error {float(ours.value.standard_error.mean()):.2g}", None
    try:
        import statsmodels.regression.dimred  # noqa: F401
    except ImportError:
        pass
    else:
        seconds, errors = timed(lambda: _refit_by_statsmodels(X, y))
        accuracy += f", {errors.mean():.2g}"
    case = f"bootstrap of SIR, {_REPLICATES} replicates, n = {n:,}, p = {p}"
    yield Comparison(case, ours.seconds, f"{_REPLICATES} statsmodels fits", seconds, accuracy)

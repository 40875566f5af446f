"""Whether tests hold their level, intervals cover, and the chosen dimension is right.

Every null hypothesis here is true for the method's own matrix: the predictors are independent of
each other, or for CSS quadratic in the true indices. Costly cells take a share of the samples.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.signal import lfilter

import sdrscale as sdr
from sdrscale.arrays import Array

DEFAULT = 300
_N, _P = 1000, 4

Row = dict[str, Any]
#: From a generator and a number of columns to variables of mean 0 and variance 1.
Draw = Callable[[np.random.Generator, int], Array]


def normal(rng: np.random.Generator, p: int) -> Array:
    return rng.normal(size=(_N, p))


def skewed(rng: np.random.Generator, p: int) -> Array:
    """Gamma with shape 2, whose skewness is 1.4."""
    return (rng.gamma(2, size=(_N, p)) - 2) / np.sqrt(2)


def series(rng: np.random.Generator, p: int) -> Array:
    """AR(1) with coefficient 0.9."""
    return lfilter([np.sqrt(0.19)], [1, -0.9], rng.normal(size=(_N + 200, p)), axis=0)[200:]


def clustered(rng: np.random.Generator, p: int) -> Array:
    """100 clusters of 10 rows, which share half of their variance."""
    return (rng.normal(size=(_N // 10, p)).repeat(10, axis=0) + normal(rng, p)) / np.sqrt(2)


def curved(rng: np.random.Generator, p: int) -> Array:
    """The third and fourth columns are quadratic in the first two."""
    X = normal(rng, p)
    X[:, 2] = (X[:, 0] ** 2 - 1 + X[:, 2]) / np.sqrt(3)
    X[:, 3] = (X[:, 0] * X[:, 1] + X[:, 3]) / np.sqrt(2)
    return X


def simulate(draw: Draw, d: int, seed: int) -> tuple[Array, Array]:
    """y depends on the first d columns, through links that first and second moments both see."""
    table = draw(np.random.default_rng([seed, d]), _P + 1)
    X, noise = table[:, :_P], table[:, _P]
    a, b = X[:, 0], X[:, 1]
    signal = [0 * a, a + 0.5 * a**2, a * (b + 2) + 0.5 * b**2][d]
    return X, signal + 0.3 * noise


def rate(measure: Callable[..., Any], draw: Draw, d: int, samples: int) -> float:
    options = {"clusters": np.arange(_N) // 10} if draw is clustered else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [measure(*simulate(draw, d, seed), d, **options) for seed in range(samples)]
    return float(np.mean(found))


def rejects_dimension(estimator: Any, **settings: Any) -> Callable[..., Any]:
    def measure(X: Array, y: Array, d: int, **options: Any) -> Any:
        result = sdr.dimension_test(estimator, X, y, max_dimension=d, **settings, **options)
        return result.p_value.values[d] <= 0.05

    return measure


def rejects_coordinates(estimator: Any) -> Callable[..., Any]:
    def measure(X: Array, y: Array, d: int, **options: Any) -> Any:
        sized = estimator.set_params(n_components=d)
        return np.mean(sdr.coordinate_test(sized, X, y, **options).p_value.values[d:] <= 0.05)

    return measure


def covers(function: Callable[..., Any], estimator: Any) -> Callable[..., Any]:
    def measure(X: Array, y: Array, d: int, **options: Any) -> Any:
        result = function(estimator.set_params(n_components=d), X, y, **options)
        # The first d columns are uncorrelated, so any rotation of them is a true basis.
        left, _, right = np.linalg.svd(result.directions.values @ np.cov(X.T)[:, :d])
        truth = left @ right @ np.eye(d, _P)
        return np.mean((result.lower.values <= truth) & (truth <= result.upper.values))

    return measure


def chooses(estimator: Any, **settings: Any) -> Callable[..., Any]:
    def measure(X: Array, y: Array, d: int) -> Any:
        return sdr.AutoDimension(estimator, **settings).fit(X, y).n_components_ == d

    return measure


def table(
    title: str, cases: dict[str, Any], cells: list[tuple[Draw, int]], samples: int
) -> Iterator[Row]:
    samples = max(samples, 1)
    for name, measure in cases.items():
        rates = {f"{draw.__name__}, d = {d}": rate(measure, draw, d, samples) for draw, d in cells}
        yield {title: name, "samples": samples} | rates


def _named(make: Callable[[Any], Any], *estimators: Any) -> dict[str, Any]:
    return {repr(each).replace("estimator=", ""): make(each) for each in estimators}


def _classical() -> list[Any]:
    return [sdr.SIR(), sdr.SAVE(), sdr.DR(), sdr.PHD()]


def _solution_spaces() -> list[Any]:
    return [sdr.CSS(sdr.SIR(), degree=2), sdr.CSS(sdr.DR(), degree=2)]


def dimension_levels(samples: int) -> Iterator[Row]:
    cases = _named(rejects_dimension, *_classical(), sdr.PHD(residuals=True))
    for each in (sdr.SIR(), sdr.SAVE()):
        cases[f"{each!r}, chi-squared"] = rejects_dimension(each, test="chi-squared")
    cells = [(draw, d) for draw in (normal, skewed, series) for d in (0, 1)]
    yield from table("dimension_test", cases, cells, samples)


def other_levels(samples: int) -> Iterator[Row]:
    cases = _named(rejects_dimension, *_solution_spaces())
    yield from table("dimension_test", cases, [(curved, 0), (curved, 2)], samples // 3)
    cases = {
        "SIR(), permutation": rejects_dimension(sdr.SIR(), test="permutation", n_permutations=19)
    }
    yield from table("dimension_test", cases, [(normal, 1), (skewed, 1), (series, 0)], samples)


def coordinate_levels(samples: int) -> Iterator[Row]:
    cells = [(draw, 1) for draw in (normal, skewed, series, clustered)]
    yield from table(
        "coordinate_test", _named(rejects_coordinates, *_classical()), cells, samples // 2
    )


def coverage(samples: int) -> Iterator[Row]:
    cells = [(normal, 2), (skewed, 1), (series, 1), (clustered, 1)]
    for function in (sdr.bootstrap, sdr.asymptotic_covariance):
        cases = _named(lambda each, f=function: covers(f, each), sdr.SIR(), sdr.DR())  # type: ignore[misc]
        yield from table(function.__name__, cases, cells, samples // 3)


def other_coverage(samples: int) -> Iterator[Row]:
    estimators = *_solution_spaces(), sdr.Fourier()
    cases = _named(lambda each: covers(sdr.asymptotic_covariance, each), *estimators)
    cells = [(normal, 2), (skewed, 1), (curved, 2)]
    yield from table("asymptotic_covariance", cases, cells, samples * 2 // 15)


def choices(samples: int) -> Iterator[Row]:
    cells = [(normal, 0), (skewed, 0), (curved, 0), (series, 0), (normal, 2)]
    cases = _named(chooses, *_classical(), sdr.IRE(), sdr.CSS(), sdr.CSS(sdr.DR()))
    cases |= {f"{e!r}, ladle": chooses(e, criterion="ladle") for e in (sdr.SIR(), sdr.DR())}
    yield from table("AutoDimension", cases, cells, samples // 10)


def other_choices(samples: int) -> Iterator[Row]:
    cells = [(normal, 0), (skewed, 0), (curved, 0), (series, 0), (normal, 2)]
    estimators = sdr.KIR(), sdr.SCR(), sdr.IHT(), sdr.Fourier(), sdr.MAVE(), sdr.OPG()
    yield from table("AutoDimension", _named(chooses, *estimators), cells, samples // 30)


def run(samples: int = DEFAULT) -> Iterator[Row]:
    levels = dimension_levels, other_levels, coordinate_levels
    for study in (*levels, coverage, other_coverage, choices, other_choices):
        yield from study(samples)

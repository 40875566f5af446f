"""The Fourier defaults on non-normal and discrete predictors, and what frequencies lose."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

import sdrscale as sdr
from sdrscale.arrays import Array
from sdrscale.datasets import Simulation, make_dong, make_zhu_zeng
from sdrscale.metrics import rho_squared

Draw = Callable[[np.random.Generator, tuple[int, ...]], Array]
Row = dict[str, Any]

DEFAULT = 3
N_ROWS = 1500
KERNELS = list(product((0.6, 1.0, 1.4, 2.0), (0.0, 0.1)))

LINKS: list[Callable[[Array, Array, Array], Array]] = [
    lambda a, b, e: a / (0.5 + (b + 1.5) ** 2) + 0.1 * e,
    lambda a, b, e: 0.4 * a**2 + 3 * np.sin(b / 4) + 0.5 * e,
    lambda a, b, e: a * (b + 1) + 0.5 * e,
    lambda a, b, e: np.tanh(a) + np.abs(b) + 0.3 * e,
]
PREDICTORS: dict[str, Draw] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "two clusters": lambda rng, shape: (
        rng.normal(size=shape)
        + rng.choice([1, -1], (shape[0], 1), p=[0.4, 0.6]) * np.resize([-1, 0, 1, 0], shape[1])
    ),
    "three clusters": lambda rng, shape: (
        rng.normal(size=shape) + rng.normal(0, 1.5, (3, shape[1]))[rng.integers(0, 3, shape[0])]
    ),
    "curved (eq. 5.1)": lambda rng, shape: (
        make_dong(1, *shape, random_state=int(rng.integers(2**31))).X
    ),
    "gamma(3)": lambda rng, shape: (rng.gamma(3, size=shape) - 3) / 3**0.5,
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
    "independent t(5)": lambda rng, shape: rng.standard_t(5, shape),
    "multivariate t(3)": lambda rng, shape: (
        rng.normal(size=shape) / np.sqrt(rng.chisquare(3, (shape[0], 1)) / 3)
    ),
}
DISCRETE: dict[str, Draw] = {
    "binary, 50%": lambda rng, shape: rng.binomial(1, 0.5, shape),
    "binary, 10%": lambda rng, shape: rng.binomial(1, 0.1, shape),
    "binary, 1%": lambda rng, shape: rng.binomial(1, 0.01, shape),
    "Poisson(3)": lambda rng, shape: rng.poisson(3, shape),
    "Poisson(0.7)": lambda rng, shape: rng.poisson(0.7, shape),
    "Poisson(0.05)": lambda rng, shape: rng.poisson(0.05, shape),
}


def _continuous(draw: Draw, samples: int, n: int = N_ROWS) -> Iterator[Simulation]:
    for seed, (link, p, _) in enumerate(product(LINKS, (5, 10), range(samples))):
        rng = np.random.default_rng(seed)
        X, directions = draw(rng, (n, p)), np.eye(p)[:2]
        yield Simulation(X, link(X[:, 0], X[:, 1], rng.normal(size=n)), directions)


def _with_discrete(draw: Draw, relevant: bool, samples: int) -> Iterator[Simulation]:
    """Five normal columns and two discrete ones, of which the first may enter an index."""
    for seed, (link, _) in enumerate(product(LINKS, range(samples))):
        rng = np.random.default_rng(seed)
        discrete = draw(rng, (N_ROWS, 2))
        X = np.hstack([rng.normal(size=(N_ROWS, 5)), discrete - discrete.mean(axis=0)])
        directions = np.eye(7)[:2]
        directions[seed % 2, 5] = relevant / max(1, 2 * X[:, 5].std())
        a, b = directions @ X.T
        yield Simulation(X, link(a, b, rng.normal(size=N_ROWS)), directions)


def _accuracy(estimator: Any, cases: list[Simulation]) -> float:
    estimator.set_params(n_components=len(cases[0].directions))
    return float(np.mean([rho_squared(estimator.fit(X, y), truth, X) for X, y, truth in cases]))


def densities(samples: int) -> Iterator[Row]:
    """The error 2 - ρ². The best kernel is chosen for each row, with the truth in hand."""
    rows: list[Row] = []
    for name, draw in PREDICTORS.items():
        cases = list(_continuous(draw, samples))
        kernels = [sdr.Fourier(density="kde", bandwidth=h, trim=trim) for h, trim in KERNELS]
        rivals = {
            "default": [sdr.Fourier()],
            "normal": [sdr.Fourier(density="normal")],
            "slides' kde": [sdr.Fourier(density="kde", bandwidth=1.0, trim=0.1)],
            "default kde": [sdr.Fourier(density="kde")],
            "best kde": kernels,
        }
        rows.append({key: 2 - max(_accuracy(e, cases) for e in es) for key, es in rivals.items()})
        yield {"2 - ρ², predictors": name, **rows[-1]}
    means = {key: float(np.mean([row[key] for row in rows[1:]])) for key in rows[0]}
    yield {"2 - ρ², predictors": "mean of the non-normal", **means}


def discrete_columns(samples: int) -> Iterator[Row]:
    rivals = {
        "default": sdr.Fourier(),
        "normal": sdr.Fourier(density="normal"),
        "kde": sdr.Fourier(density="kde"),
        "DR": sdr.DR(),
    }
    for (name, draw), relevant in product(DISCRETE.items(), (False, True)):
        cases = list(_with_discrete(draw, relevant, samples))
        found = {key: _accuracy(estimator, cases) for key, estimator in rivals.items()}
        yield {"ρ², columns": name, "relevant": "yes" if relevant else "no", **found}


def large_steps(samples: int) -> Iterator[Row]:
    """A discrete column, correlated with x0, enters the second index with this coefficient."""
    links = [*LINKS, lambda a, b, e: a + b**2 + 0.3 * e]
    rivals = {"default": sdr.Fourier(), "mean": sdr.Fourier(target="mean"), "DR": sdr.DR()}
    for name, step in product(("binary, 50%", "binary, 10%", "Poisson(0.7)"), (2, 4)):
        cases, directions = [], np.eye(7)[:2]
        directions[1, 5] = step
        for seed, (link, _) in enumerate(product(links, range(samples))):
            rng = np.random.default_rng(seed)
            X = np.hstack([rng.normal(size=(N_ROWS, 5)), DISCRETE[name](rng, (N_ROWS, 2))])
            X[:, 0] += X[:, 5] / 2
            a, b = directions @ X.T
            cases.append(Simulation(X, link(a, b, rng.normal(size=N_ROWS)), directions))
        found = {key: _accuracy(estimator, cases) for key, estimator in rivals.items()}
        yield {"ρ², large steps": name, "step": step, **found}


def many_columns(samples: int) -> Iterator[Row]:
    """Normal predictors and dense directions, with one sample for each link."""
    for p, n in (30, 1500), (50, 2500), (100, 5000), (200, 10_000):
        rng = np.random.default_rng(p)
        X, directions = rng.normal(size=(n, p)), np.linalg.qr(rng.normal(size=(p, 2)))[0].T
        a, b = directions @ X.T
        cases = [Simulation(X, link(a, b, rng.normal(size=n)), directions) for link in LINKS]
        ours, theirs = (2 - _accuracy(each, cases) for each in (sdr.Fourier(), sdr.DR()))
        yield {"2 - ρ², p": p, "n": n, "default": ours, "DR": theirs}


def frequencies(samples: int) -> Iterator[Row]:
    counts = {"exact": None, "auto (512)": "auto", "256": 256, "64": 64}
    for name in ("normal", "two clusters", "curved (eq. 5.1)", "gamma(3)", "multivariate t(3)"):
        cases = list(_continuous(PREDICTORS[name], samples, 4200))
        found = {key: _accuracy(sdr.Fourier(n_frequencies=m), cases) for key, m in counts.items()}
        yield {"ρ² at n = 4,200, predictors": name, **found}


def slides(samples: int) -> Iterator[Row]:
    for example, target, d in (1, "mean", 2), (1, "central", 3), (2, "central", 2):
        drawn = (make_zhu_zeng(example, N_ROWS, random_state=seed) for seed in range(3 * samples))
        cases = [Simulation(X, y, directions[:d]) for X, y, directions in drawn]
        tuned = sdr.Fourier(target=target, x_variance="auto", y_variance="auto")
        found = {
            "default": _accuracy(sdr.Fourier(target=target), cases),
            'variances "auto"': _accuracy(tuned, cases),
        }
        yield {"ρ², slides' example": example, "target": target, "d": d, **found}


def run(samples: int = DEFAULT) -> Iterator[Row]:
    """Each cell averages four links and, for continuous predictors, p = 5 and 10."""
    for study in (densities, discrete_columns, large_steps, many_columns, frequencies, slides):
        yield from study(samples)

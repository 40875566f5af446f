"""AutoSDR's error d - ρ², beside the published tables, our single methods and R's MAVE."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

import sdrscale as sdr
from benchmarks.peers import fit_mave, reference_folder
from benchmarks.suite import CASES
from sdrscale.datasets import Simulation
from sdrscale.metrics import rho_squared

#: Far from the seeds on which AutoSDR was developed.
FIRST_SEED = 1_000_000
SINGLE = {
    "SIR": sdr.SIR,
    "DR": sdr.DR,
    "CSS-DR": lambda d: sdr.CSS(sdr.DR(), d),
    "Fourier": sdr.Fourier,
    "PolynomialIndex": sdr.PolynomialIndex,
    "MAVE": sdr.MAVE,
    "MAVE (central)": lambda d: sdr.MAVE(d, "central"),
}


def error(fits: Sequence[Any], draws: Sequence[Simulation]) -> float:
    scores = [rho_squared(f, draw.directions, draw.X) for f, draw in zip(fits, draws, strict=True)]
    return len(draws[0].directions) - float(np.mean(scores))


def ours(make: Any, draws: Sequence[Simulation]) -> float:
    return error([make(len(truth)).fit(X, y) for X, y, truth in draws], draws)


def in_r(method: str, draws: Sequence[Simulation]) -> float:
    runs = fit_mave(method, len(draws[0].directions), [draw[:2] for draw in draws])
    return np.nan if runs is None else error([run.value for run in runs], draws)


def published_models(samples: int) -> Iterator[dict[str, Any]]:
    """Without models 7 and 10, whose second direction is barely identifiable."""
    cells = pd.read_csv(reference_folder() / "published_accuracy.csv")
    cells = cells[cells.table.isin([5.1, 5.2, 5.4, 5.5]) & ~cells.model.isin([7, 10])]
    rows = []
    for (model, n, p), best in cells.groupby(["model", "n", "p"]).rho2.max().items():
        seeds = FIRST_SEED + 1000 * (10 * model + p) + np.arange(samples)
        draws = [sdr.datasets.make_dong(model, n, p, random_state=seed) for seed in seeds]
        found = {"AutoSDR": ours(sdr.AutoSDR, draws), "R's meanMAVE": in_r("meanMAVE", draws)}
        rows.append({"model": model, "best published": 2 - best, **found})
    table = pd.DataFrame(rows).groupby("model").mean()
    for model, row in [*table.iterrows(), ("mean", table.mean())]:
        yield {"model": model, **row}


def wide_suite(samples: int) -> Iterator[dict[str, Any]]:
    rows, right = [], []
    for case in CASES:
        draws = [case.draw(FIRST_SEED + seed) for seed in range(samples)]
        single = {name: ours(make, draws) for name, make in SINGLE.items()}
        peers = {f"R's {method}": in_r(method, draws) for method in ("meanMAVE", "csMAVE")}
        best = {"the best of these in each case": min(single.values())}
        rows.append({"AutoSDR": ours(sdr.AutoSDR, draws), **single, **best, **peers})
        right += [sdr.AutoSDR().fit(X, y).n_components_ == len(truth) for X, y, truth in draws]
    for name, errors in pd.DataFrame(rows).items():
        geometric = float(np.exp(np.log(errors).mean()))
        yield {"method": name, "mean error": errors.mean(), "geometric mean": geometric}

    rng, none = np.random.default_rng(FIRST_SEED), []
    for case in CASES:
        for seed in range(samples):
            X, y, _ = case.draw(FIRST_SEED + seed)
            none.append(sdr.AutoSDR().fit(X, rng.permutation(y)).n_components_ == 0)
    for name, hits in {"the suite": right, "the suite with y shuffled": none}.items():
        yield {"data": name, "fits": len(hits), "right dimension": float(np.mean(hits))}


def run(samples: int = 12) -> Iterator[dict[str, Any]]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    yield from published_models(samples)
    yield from wide_suite(max(samples // 4, 1))

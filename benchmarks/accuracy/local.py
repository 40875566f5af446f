"""OPG and MAVE on the published cells, beside R, and against the number of rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

import sdrscale as sdr
from benchmarks.local_models import METHODS, draw, fit_in_r, mean_distance
from benchmarks.peers import reference_folder

DEFAULT = 20
SIZES = (1000, 10_000, 100_000, 1_000_000)

Row = dict[str, Any]


def run(samples: int = DEFAULT) -> Iterator[Row]:
    """R and the large sizes are slow, so they get a fifth and a tenth of the samples."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # unsettled fits count like the rest
        yield from published_cells(samples)
        yield from beside_r(max(samples // 5, 1))
        yield from against_rows(max(samples // 10, 1))


def published_cells(samples: int) -> Iterator[Row]:
    """Mean ρ² over the cells of each of Dong's tables."""
    cells = pd.read_csv(reference_folder() / "published_accuracy.csv", dtype={"table": str})
    cells = cells[cells.method.isin(["OPG", "MAVE"])]
    cells = cells.assign(ours=[_mean_rho_squared(cell, samples) for cell in cells.itertuples()])
    for table, part in [*cells.groupby("table"), ("all", cells)]:
        row: Row = {"table": table, "cells for each method": len(part) // 2}
        for method, own in part.groupby("method"):
            row |= {method: own.ours.mean(), f"published {method}": own.rho2.mean()}
        yield row


def beside_r(samples: int) -> Iterator[Row]:
    """Mean Frobenius errors of the projector: ours, then R's."""
    for method, (make, models) in METHODS.items():
        for n in (200, 1000):
            row: Row = {"R method": method, "n": n}
            found = []
            for model in models:
                cases = [draw(model, n, seed) for seed in range(samples)]
                ours = mean_distance([make(len(truth)).fit(X, y) for X, y, truth in cases], cases)
                fits = fit_in_r(method, cases)
                theirs = mean_distance([fit.value for fit in fits], cases) if fits else np.nan
                found.append((ours, theirs))
                row[model] = f"{ours:.3f}, {theirs:.3f}"
            yield row | {"mean": "{:.3f}, {:.3f}".format(*np.mean(found, axis=0))}


def against_rows(samples: int, sizes: Sequence[int] = SIZES) -> Iterator[Row]:
    """Mean of 2 - ρ², and in brackets its share of the one before."""
    for method, model in (
        ("meanMAVE", "ratio"),
        ("meanMAVE", "curved"),
        ("meanOPG", "curved"),
        ("csMAVE", "spread"),
    ):
        estimator, before = METHODS[method][0](2), None
        row: Row = {"method": f"{type(estimator).__name__}, {estimator.target}", "model": model}
        for n in sizes:
            cases = (draw(model, n, seed) for seed in range(samples))
            error = np.mean(
                [
                    2 - sdr.metrics.rho_squared(estimator.fit(X, y), truth, X)
                    for X, y, truth in cases
                ]
            )
            row[f"n = {n:,}"] = f"{error:.1e}" + (f" ({error / before:.2f})" if before else "")
            before = error
        yield row


def _mean_rho_squared(cell: Any, samples: int) -> float:
    method = getattr(sdr, cell.method)(n_components=2, n_jobs=1)
    cases = (
        sdr.datasets.make_dong(cell.model, cell.n, cell.p, random_state=1000 + s)
        for s in range(samples)
    )
    return float(np.mean([sdr.metrics.rho_squared(method.fit(X, y), b, X) for X, y, b in cases]))

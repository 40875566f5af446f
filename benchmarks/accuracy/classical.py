"""The SIR, PIR, KIR, SAVE and DR cells of Dong (2009), Tables 5.1 to 5.6."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import sdrscale as sdr
from benchmarks.peers import reference_folder
from sdrscale.metrics import rho_squared

SAMPLES = 200
METHODS = ["SIR", "PIR", "KIR", "SAVE", "DR"]
#: KIR's bandwidth in Table 5.3, for each n.
TABLE_5_3 = {200: 0.3, 300: 0.2, 400: 0.1, 500: 0.1}


def as_published(method: str, table: str, n: int) -> Any:
    settings: dict[str, dict[str, Any]] = {
        "SIR": {"n_slices": 10},
        "PIR": {"degree": 2},
        "KIR": {"bandwidth": TABLE_5_3[n] if table == "5.3" else 0.4},
        "SAVE": {"n_slices": 5},
        "DR": {"n_slices": 5},
    }
    return getattr(sdr, method)(n_components=2, n_jobs=1, **settings[method])


def mean_rho_squared(cell: Any, samples: int) -> float:
    method, scores = as_published(cell.method, cell.table, cell.n), []
    for seed in range(samples):
        X, y, truth = sdr.datasets.make_dong(cell.model, cell.n, cell.p, random_state=seed)
        scores.append(rho_squared(method.fit(X, y), truth, X))
    return float(np.mean(scores))


def run(samples: int = SAMPLES) -> Iterator[dict[str, Any]]:
    cells = pd.read_csv(reference_folder() / "published_accuracy.csv", dtype={"table": str})
    cells = cells[cells.method.isin(METHODS)].rename(columns={"rho2": "published"})
    found = []
    for cell in cells.itertuples(index=False):
        found.append(cell._asdict() | {"ours": mean_rho_squared(cell, samples)})
        yield found[-1]
    results = pd.DataFrame(found)
    for method, part in [*results.groupby("method", sort=False), ("all", results)]:
        gaps = (part.ours - part.published).abs()
        yield {
            "method": method,
            "cells": len(part),
            "published ρ²": float(part.published.mean()),
            "our ρ²": float(part.ours.mean()),
            "mean absolute difference": float(gaps.mean()),
            "largest": float(gaps.max()),
        }

"""Every CSS row of Tables 5.1 to 5.6 of Dong (2009), beside the published figure."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

import sdrscale as sdr
from sdrscale.datasets import make_dong
from sdrscale.metrics import rho_squared

#: Samples for each cell. Table 5.3 is slow: its narrow bandwidths give KIR many functions of y.
SAMPLES = {"5.1": 40, "5.2": 40, "5.3": 4, "5.4": 20, "5.5": 20, "5.6": 20}
#: The tables with a basis of degree 2 and a range of models; the other two vary n.
MAIN_TABLES = ("5.1", "5.2", "5.4", "5.5")
_BANDWIDTHS_OF_TABLE_5_3 = {200: 0.3, 300: 0.2, 400: 0.1, 500: 0.1}


def read_reference(name: str, **options: Any) -> pd.DataFrame:
    if not os.environ.get("SDRSCALE_REFERENCE"):
        raise SystemExit(f"Set SDRSCALE_REFERENCE to the folder that holds {name}.csv.")
    return pd.read_csv(Path(os.environ["SDRSCALE_REFERENCE"]) / f"{name}.csv", **options)


def published_estimator(table: str, method: str, n: int) -> sdr.CSS:
    bandwidth, degree = (_BANDWIDTHS_OF_TABLE_5_3[n], 4) if table == "5.3" else (0.4, 2)
    inner = {
        "CSS-SIR": sdr.SIR(n_slices=10),
        "CSS-PIR": sdr.PIR(degree=2),
        "CSS-KIR": sdr.KIR(bandwidth=bandwidth),
        "CSS-SAVE": sdr.SAVE(n_slices=5),
        "CSS-DR": sdr.DR(n_slices=5),
    }
    return sdr.CSS(inner[method], n_components=2, degree=degree, n_jobs=1)


def measure(cell: Any, samples: int | None) -> dict[str, float]:
    """Each cell has its own samples, so that the errors of the cells are independent."""
    estimator, found = published_estimator(cell.table, cell.method, cell.n), []
    samples = samples or SAMPLES[cell.table]
    for sample in range(samples):
        seed = 10_000 * cell.Index + sample
        X, y, truth = make_dong(cell.model, cell.n, cell.p, random_state=seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            found.append(rho_squared(estimator.fit(X, y), truth, X))
    return {"ours": np.mean(found), "variance": np.var(found, ddof=1) / samples}


def summarise(cells: pd.DataFrame) -> Iterator[dict[str, Any]]:
    main = cells[cells.table.isin(MAIN_TABLES)]
    groups = [*main.groupby("method"), ("all", main)]
    for method, group in [*groups, ("all but CSS-PIR", main[main.method != "CSS-PIR"])]:
        yield {
            "method": method,
            "cells": len(group),
            "ours": group.ours.mean(),
            "standard error": np.sqrt(group.variance.sum()) / len(group),
            "published": group.rho2.mean(),
        }


def published_cells() -> pd.DataFrame:
    cells = read_reference("published_accuracy", dtype={"table": str})
    return cells[cells.method.str.startswith("CSS")]


def tabulate(cells: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for (table, model, method), row in cells.groupby(["table", "model", "method"], sort=False):
        by = "p" if table in MAIN_TABLES else "n"
        pairs = {
            f"{by} = {getattr(c, by)}": f"{c.ours:.2f} ({c.rho2:.2f})" for c in row.itertuples()
        }
        yield {"table": table, "model": model, "method": method, **pairs}
    yield from summarise(cells)


def run(samples: int | None = None) -> Iterator[dict[str, Any]]:
    cells = published_cells()
    measured = pd.DataFrame([measure(cell, samples) for cell in cells.itertuples()], cells.index)
    yield from tabulate(cells.join(measured))

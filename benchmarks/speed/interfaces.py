"""Every estimator and inference function through every kind of input, against plain NumPy.

The default grid takes minutes. SDRSCALE_SWEEP="200x5 1e6x500" names other shapes.
"""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client

import sdrscale as sdr
from benchmarks.peers import local_cluster
from benchmarks.suite import Case
from benchmarks.timing import Comparison, timed
from sdrscale.arrays import Array

THREADS = 2
_MOMENT = 0.2
SHAPES = "200x5 1e4x50 1e6x5"
_NEEDS_AN_ESTIMATOR = ["CSS", "AutoDimension"]
_FUNCTIONS = ["dimension_test", "coordinate_test", "ladle", "bootstrap", "asymptotic_covariance"]


def calls() -> dict[str, Callable[[Any, Any], Any]]:
    found: dict[str, Callable[[Any, Any], Any]] = {}
    for name in sdr.__all__:
        kind = getattr(sdr, name)
        if name in _NEEDS_AN_ESTIMATOR or name == "SDRRegressor":
            found[f"{name}(DR)"] = kind(sdr.DR()).fit
        elif name == "SDRClassifier":
            found[f"{name}(DR)"] = lambda X, y, kind=kind: kind(sdr.DR()).fit(X, y > 1)
        elif name in _FUNCTIONS:
            found[f"{name}(SIR)"] = lambda X, y, kind=kind: kind(sdr.SIR(), X, y)
        elif isinstance(kind, type):
            found[name] = kind().fit
    found["compare(SIR, DR)"] = lambda X, y: sdr.compare({"a": sdr.SIR(), "b": sdr.DR()}, X, y)
    return found


def inputs(X: Array, y: Array) -> Iterator[tuple[str, Any, Any]]:
    """Made one at a time, since each may be a copy of X."""
    yield "Fortran order", np.asfortranarray(X), y
    yield "float32", X.astype(np.float32), y
    yield "pandas", pd.DataFrame(X), pd.Series(y)
    yield "xarray", xr.DataArray(X, dims=("time", "band")), xr.DataArray(y, dims="time")
    rows = max(len(X) // 8, min(len(X), 5000))
    lazy = [da.from_array(part, (rows, *part.shape[1:]), name=False) for part in (X, y)]
    yield "Dask on threads", *lazy
    with local_cluster(THREADS) as cluster, Client(cluster) as client:
        on_workers = client.persist(lazy)
        yield "Dask on a cluster", *on_workers


def sweep(n: int, p: int) -> Iterator[Comparison]:
    X, y, _ = Case("kinks", "correlated", n, p, dense=True).draw(0)
    baselines = {}
    for name, call in calls().items():
        with contextlib.suppress(ValueError):  # past the method's stated limits
            call(X[:5000], y[:5000])
            baselines[name] = call, timed(lambda call=call: call(X, y), THREADS, _MOMENT).seconds
    for kind, table, response in inputs(X, y):
        for name, (call, baseline) in baselines.items():
            call(table[:5000], response[:5000])
            seconds = timed(lambda c=call, X=table, y=response: c(X, y), THREADS, _MOMENT).seconds
            yield Comparison(f"{name}, n = {n:,}, p = {p}, {kind}", seconds, "NumPy", baseline)


def run() -> Iterator[Comparison]:
    warnings.filterwarnings("ignore", "Sending large graph")
    for shape in os.environ.get("SDRSCALE_SWEEP", SHAPES).split():
        yield from sweep(*(int(float(size)) for size in shape.split("x")))

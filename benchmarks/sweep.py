"""Every estimator and inference function through every kind of input, against plain NumPy.

Each shape gives one table, ranked by the gap to the floor: one X.T @ X and one sort of y.
"""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client

import sdrscale as sdr
from benchmarks.peers import local_cluster
from benchmarks.suite import LINKS
from benchmarks.timing import duration, timed
from sdrscale.arrays import Array

Call = Callable[[Any, Any], Any]

THREADS = 2
SHAPES = [f"{n}x{p}" for n in ("200", "1e4", "1e6") for p in (5, 50, 500)]
#: Quicker calls are timed in turn with NumPy, several times, since the machine's speed drifts.
_QUICK_SECONDS, _ROUNDS, _MOMENT = 0.5, 3, 0.05
#: A slower call is timed once, and on both sides again if noise alone could give its multiple.
_DOUBTFUL = 1.2, 1.7
_CHUNK_VALUES = 2**24


def calls(options: dict[str, Any]) -> dict[str, Call]:
    found: dict[str, Call] = {}
    sir, dr = sdr.SIR(**options), sdr.DR(**options)
    for name in sdr.__all__:
        kind = getattr(sdr, name)
        if name in ("CSS", "AutoDimension"):
            found[f"{name}(DR)"] = kind(sdr.DR(), **options).fit
        elif name == "SDRRegressor":
            found[f"{name}(DR)"] = kind(dr).fit
        elif name == "SDRClassifier":
            found[f"{name}(DR)"] = lambda X, y, kind=kind: kind(dr).fit(X, y > 1)
        elif isinstance(kind, type):
            found[name] = kind(**({} if name == "SparseSIR" else options)).fit
        elif name == "compare":
            found["compare(SIR, DR)"] = partial(kind, {"SIR": sir, "DR": dr})
        elif name == "check_linearity":
            found[f"{name}(SIR)"] = lambda X, y, kind=kind: kind(sir.fit(X, y), X)
        elif callable(kind) and name != "load":
            found[f"{name}(SIR)"] = partial(kind, sir)
    return found


def draw(n: int, p: int) -> tuple[Array, Array]:
    """Each column follows the one before, and y has kinks in two dense indices."""
    rng = np.random.default_rng([n, p])
    X = rng.normal(size=(n, p))
    for start in range(0, n, 4096):
        X[start : start + 4096, 1:] += 0.7 * X[start : start + 4096, :-1]
    indices = (X @ rng.normal(size=(p, 2))).T
    return X, LINKS["kinks"][1](indices / indices.std(axis=1)[:, None], rng.normal(size=(2, n)))


def inputs(X: Array, y: Array) -> Iterator[tuple[str, Any, Any]]:
    """Made one at a time, since each may be a copy of X."""
    yield "Fortran order", np.asfortranarray(X), y
    yield "float32", X.astype(np.float32), y
    yield "pandas", pd.DataFrame(X), pd.Series(y)
    yield "xarray", xr.DataArray(X, dims=("time", "band")), xr.DataArray(y, dims="time")
    rows = min(max(len(X) // 8, 5000), _CHUNK_VALUES // X.shape[1])
    yield "Dask on threads", *(da.from_array(v, (rows, *v.shape[1:]), name=False) for v in (X, y))
    with local_cluster(THREADS) as cluster, Client(cluster) as client:
        yield "Dask on a cluster", *(_on_workers(client, v, rows) for v in (X, y))


def _on_workers(client: Client, values: Array, rows: int) -> da.Array:
    chunks = []
    for start in range(0, len(values), rows):
        chunk = values[start : start + rows]
        future = dask.delayed(client.scatter(chunk, hash=False))
        chunks.append(da.from_delayed(future, chunk.shape, chunk.dtype))
    return da.concatenate(chunks).persist()


def _seconds(call: Call, X: Any, y: Any) -> float:
    return timed(lambda: call(X, y), THREADS, _MOMENT).seconds


@contextlib.contextmanager
def _at_most(seconds: int) -> Iterator[None]:
    def give_up(*_: Any) -> NoReturn:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def _multiple(call: Call, plain: tuple[Any, Any], other: tuple[Any, Any], seconds: float) -> float:
    if seconds > _QUICK_SECONDS:
        own = _seconds(call, *other)
        if not _DOUBTFUL[0] < own / seconds < _DOUBTFUL[1]:
            return own / seconds
        return min(own, _seconds(call, *other)) / min(seconds, _seconds(call, *plain))
    rounds = [[_seconds(call, *data) for data in (other, plain)] for _ in range(_ROUNDS)]
    return float(np.divide(*np.min(rounds, axis=0)))


def sweep(n: int, p: int, patience: int) -> Iterator[dict[str, Any]]:
    X, y = draw(n, p)
    floor = _seconds(lambda X, y: (X.T @ X if n > p else X @ X.T, np.sort(y)), X, y)
    found, times, left_out = calls({} if n > p else {"regularization": 1.0}), {}, {}
    for name, call in found.items():
        try:
            with _at_most(patience):
                times[name] = _seconds(call, X, y)
        except (TimeoutError, ValueError) as error:  # a ValueError is a stated limit
            left_out[name] = f"over {patience} s" if type(error) is TimeoutError else "refused"
            continue
        if times[name] < 4 * _QUICK_SECONDS:  # the first run may have loaded kernels
            times[name] = min(times[name], _seconds(call, X, y))
    multiples = {}
    for kind, *data in inputs(X, y):
        multiples[kind] = {k: _multiple(found[k], (X, y), tuple(data), times[k]) for k in times}
        del data

    def row(name: str, time: str, gap: str, cell: Callable[[dict[str, float]], Any]) -> Any:
        cells = {kind: cell(column) for kind, column in multiples.items()}
        return {f"n = {n:,}, p = {p}": name, "NumPy": time, "times the floor": gap, **cells}

    for name, why in left_out.items():
        yield row(name, why, "", lambda _: "")
    for name in sorted(times, key=lambda name: -times[name]):
        gap = f"{times[name] / floor:,.1f}"
        yield row(name, duration(times[name]), gap, lambda column, k=name: f"{column[k]:.2f}")
    for name, summary in {"median": np.median, "worst": np.max}.items():
        yield row(name, "", "", lambda column, f=summary: f"{f(list(column.values())):.2f}")


def tables(shapes: Sequence[str], patience: int) -> Iterator[dict[str, Any]]:
    for shape in shapes or SHAPES:
        n, p = (int(float(size)) for size in shape.split("x"))
        yield from sweep(n, p, patience)

"""Worker processes: a store four times their memory, their number, and many small chunks."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask.array as da
from distributed import Client, get_task_stream

import sdrscale as sdr
from benchmarks.peers import local_cluster
from benchmarks.timing import Comparison, timed
from sdrscale.metrics import rho_squared

COLUMNS, CHUNK_ROWS = 50, 100_000


def _health(client: Client) -> tuple[set[str], int]:
    """The workers' addresses, which change on a restart, and the bytes that they have spilled."""
    spilled = client.run(
        lambda dask_worker: sum(
            amount
            for key, amount in dask_worker.data.cumulative_metrics.items()
            if key == ("disk-write", "bytes")
        )
    )
    return set(spilled), int(sum(spilled.values()))


def larger_than_memory(
    client: Client, folder: Path, methods: list[Any], runs: int, limit: float
) -> Iterator[Comparison]:
    n = round(4 * 2 * limit / (8 * COLUMNS))
    X, y, truth = sdr.datasets.make_dong(8, n, COLUMNS, chunks=CHUNK_ROWS)
    stores = (folder / "X", folder / "y")
    da.compute(
        *(
            a.to_zarr(s, compute=False, compressors=None)
            for a, s in zip((X, y), stores, strict=True)
        )
    )
    X, y = map(da.from_zarr, stores)
    head, workers = X[:20_000].compute(), _health(client)[0]

    def best(work: Callable[[], Any]) -> float:
        return min(timed(work).seconds for _ in range(runs))

    gram = best(lambda: (X.T @ X).compute())
    for method in methods:
        method.fit(X[: 4 * CHUNK_ROWS : 20], y[: 4 * CHUNK_ROWS : 20])
        seconds, (alive, spilled) = best(lambda m=method: m.fit(X, y)), _health(client)
        yield Comparison(
            f"{type(method).__name__}, {X.nbytes / 1e9:.1f} GB of Zarr, {limit / 1e9} GB workers",
            seconds,
            "Dask's X.T @ X",
            gram,
            f"ρ² {rho_squared(method, truth, head):.3f}; {len(workers - alive)} workers lost, "
            f"{spilled} bytes spilled",
        )


def many_chunks(client: Client) -> Iterator[Comparison]:
    def cost(n_chunks: int) -> tuple[float, int]:
        X, y, _ = sdr.datasets.make_dong(8, 100 * n_chunks, chunks=100)
        with get_task_stream(client) as stream:
            seconds = timed(lambda: sdr.DR().fit(X, y)).seconds
        return seconds, len(stream.data)

    (few, few_tasks), (many, tasks) = cost(1000), cost(10_000)
    yield Comparison(
        "DR, 10,000 chunks", many, "1,000 chunks", few, f"{tasks:,} tasks, {few_tasks:,}"
    )


def more_workers() -> Iterator[Comparison]:
    cases = {
        "exact Fourier": (sdr.Fourier(n_frequencies=None, density="normal"), 100_000, 5_000),
        "MAVE": (sdr.MAVE(), 4_000_000, 125_000),
    }
    seconds = {}
    for n_workers in (1, 2):
        with local_cluster(n_workers) as cluster, Client(cluster):
            for name, (method, n, rows) in cases.items():
                method.fit(*sdr.datasets.make_dong(8, 16_000, 10, chunks=2000)[:2])
                X, y, _ = sdr.datasets.make_dong(8, n, 10, chunks=rows)
                seconds[name, n_workers] = timed(lambda m=method, X=X, y=y: m.fit(X, y)).seconds
    for name, (_, n, _) in cases.items():
        case = f"{name}, n = {n:,}, p = 10, two workers"
        yield Comparison(case, seconds[name, 2], "one worker", seconds[name, 1])


def from_a_store(methods: list[Any], runs: int, limit: float = 800e6) -> Iterator[Comparison]:
    """On two workers, each with this limit on its bytes."""
    with (
        local_cluster(2, limit) as cluster,
        Client(cluster) as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        yield from larger_than_memory(client, Path(folder), methods, runs, limit)


def run() -> Iterator[Comparison]:
    yield from from_a_store([sdr.SIR(), sdr.SAVE(), sdr.DR(), sdr.PHD()], runs=3)
    iterative = [sdr.Fourier(), sdr.CSS(sdr.DR(), degree=2), sdr.MAVE()]
    yield from from_a_store(iterative, runs=1)
    yield from from_a_store([sdr.AutoSDR()], runs=1, limit=1e9)
    with local_cluster(2) as cluster, Client(cluster) as client:
        yield from many_chunks(client)
    yield from more_workers()

"""Fits on worker processes, from files, and when things go wrong there."""

import os
import signal
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from distributed import Client, get_task_stream
from sklearn.base import clone

import sdrscale as sdr
from sdrscale.engine import job
from tests.oracle import basics, sliced
from tests.support import assert_same_fit, assert_same_subspace, two_index_data
from tests.variants import each_estimator


@each_estimator
def test_a_cluster_gives_the_fit_that_memory_does(client, estimator):
    X, y = two_index_data()
    lazy = da.from_array(X, (150, 3))
    with get_task_stream(client) as stream:
        fit = clone(estimator).fit(lazy, da.from_array(y, 170))
    assert stream.data
    assert_same_subspace(fit, clone(estimator).fit(X, y), 1e-5)
    np.testing.assert_allclose(fit.transform(lazy).compute(), fit.transform(X), atol=1e-10)


def test_dr_on_a_cluster_is_the_explicit_pair_sum(client):
    X, y = two_index_data(n=150)
    fit = sdr.DR(n_slices=5).fit(da.from_array(X, 4), da.from_array(y, 4))
    z, root = basics.whiten(X)
    values, directions = basics.solve(sliced.dr(z, basics.equal_slices(y, 5)), root)
    np.testing.assert_allclose(fit.eigenvalues_, values, atol=1e-10)
    assert_same_subspace(fit, directions[:2])


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
def test_files_give_the_fit_that_memory_does(client, tmp_path):
    X, y = two_index_data()
    expected = sdr.DR().fit(X, y)
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    dd.from_pandas(table, 8).to_parquet(tmp_path / "parquet", write_index=False)
    frame = dd.read_parquet(tmp_path / "parquet")
    assert_same_fit(sdr.DR().fit(frame.drop(columns="y"), frame.y), expected)

    store = zarr.create_array(tmp_path / "zarr", data=X, chunks=(90, 2))
    assert_same_fit(sdr.DR().fit(da.from_zarr(store), y), expected)
    assert_same_fit(sdr.DR().fit(store, y), expected)

    dataset = xr.Dataset({"X": (("time", "band"), X), "y": ("time", y)}, {"time": np.arange(400)})
    paths = [tmp_path / "early.nc", tmp_path / "late.nc"]
    xr.save_mfdataset([dataset.head(time=150), dataset.tail(time=250)], paths)
    with xr.open_mfdataset(paths, data_vars="all") as files:
        assert_same_fit(sdr.DR().fit(files.X, files.y), expected)
    with xr.open_dataset(paths[0]) as file:
        assert_same_fit(sdr.DR().fit(file.X, file.y), sdr.DR().fit(X[:150], y[:150]))


def test_a_worker_killed_during_a_fit_changes_nothing(client, tmp_path):
    X, y = two_index_data()
    marker = tmp_path / "killed"

    def die_once(chunk, block_id):
        if block_id[0] == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return chunk

    lazy = da.from_array(X, 40)
    fit = sdr.DR().fit(lazy.map_blocks(die_once, meta=X[:0]), y)
    assert marker.exists()
    np.testing.assert_array_equal(fit.components_, sdr.DR().fit(lazy, y).components_)
    client.wait_for_workers(2, timeout=60)


def test_an_unreadable_chunk_gives_the_readers_error(client):
    def read(chunk, block_id):
        if block_id[0] == 3:
            raise OSError("chunk 3 is corrupt")
        return chunk

    X, y = two_index_data()
    fit = sdr.DR()
    with pytest.raises(OSError, match="chunk 3 is corrupt"):
        fit.fit(da.from_array(X, 40).map_blocks(read, meta=X[:0]), y)
    assert not hasattr(fit, "components_")


def test_an_interrupt_cancels_the_tasks_and_progress_was_shown(
    client, tmp_path, monkeypatch, capsys
):
    def slowly(chunk, block_id):
        (tmp_path / str(block_id[0])).touch()
        time.sleep(0.3)
        return chunk

    def interrupt_once_reading():
        deadline = time.monotonic() + 60
        while len(list(tmp_path.iterdir())) < 6 and time.monotonic() < deadline:
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    monkeypatch.setattr(job, "QUIET_SECONDS", 0)
    X, y = two_index_data()
    threading.Thread(target=interrupt_once_reading, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        sdr.DR().fit(da.from_array(X, 4).map_blocks(slowly, meta=X[:0]), y)
    assert "Fitting DR" in capsys.readouterr().err
    time.sleep(1)
    started = len(list(tmp_path.iterdir()))
    time.sleep(1)
    assert len(list(tmp_path.iterdir())) == started < 100


def test_tasks_grow_linearly_and_what_reaches_the_caller_does_not_grow():
    def cost(n_chunks):
        tasks, returned = [], []

        def scheduler(graph, keys, **options):
            tasks.append(len(graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph))
            returned.append(len(list(dask.core.flatten(keys))))
            return dask.get(graph, keys)

        X, y, _ = sdr.datasets.make_dong(8, 10 * n_chunks, chunks=10)
        with dask.config.set(scheduler=scheduler):
            sdr.DR().fit(X, y)
        return sum(tasks), returned[-1]

    (few, _), (many, results) = cost(40), cost(400)
    assert many < 10.5 * few
    assert results <= 32


def test_fits_that_are_tasks_on_every_thread_finish(client):
    def fit():
        X, y = two_index_data()
        return sdr.DR().fit(da.from_array(X, 150), da.from_array(y, 150))

    for future in [client.submit(fit, pure=False) for _ in range(2)]:
        assert_same_fit(future.result(60), sdr.DR().fit(*two_index_data()))


def test_a_client_that_is_not_the_default_runs_the_fit(cluster):
    X, y = two_index_data()
    client = Client(cluster, set_as_default=False)
    try:
        with dask.config.set(scheduler=client):
            assert_same_fit(sdr.DR().fit(da.from_array(X, 150), y), sdr.DR().fit(X, y))
    finally:
        client.close()

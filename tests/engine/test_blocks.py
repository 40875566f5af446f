"""The verbs of `Blocks`, and what surrounds a job."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import sdrscale as sdr
from sdrscale.engine import Block, Blocks, job, running
from tests.support import base_data


def blocks_of(X, y, weight, chunks):
    X = X if chunks is None else da.from_array(X, (chunks, -1))
    return sdr.SIR()._read(X, y, weight).blocks


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sample_does_not_depend_on_the_chunks(weighted):
    X, y = base_data()
    weight = np.arange(2000) % 4 if weighted else None
    expected = blocks_of(X, y, weight, None).take(100, seed=3)
    assert expected.weights.sum() == 100
    assert not np.array_equal(expected.y, blocks_of(X, y, weight, None).take(100, seed=4).y)
    for chunks in [(1, 0, 1999), 37]:
        np.testing.assert_array_equal(blocks_of(X, y, weight, chunks).take(100, 3).X, expected.X)


def test_a_sample_treats_weights_as_repeated_rows():
    X, y = base_data()
    weight = np.arange(2000) % 50
    sample = blocks_of(X, y, weight, None).take(1500, seed=0)
    repeated = blocks_of(X.repeat(weight, axis=0), y.repeat(weight), None, None).take(1500, seed=0)
    np.testing.assert_array_equal(sample.y.repeat(sample.weight.astype(int), axis=0), repeated.y)


@pytest.mark.parametrize("chunks", [None, (1, 0, 4999), 333])
def test_pair_work_meets_every_pair_once(chunks):
    X, y = base_data(5000)
    grid = blocks_of(X, y, None, chunks).grid()

    def products(left, right):
        return left.y.sum() * right.y.sum() * (1 if left.start == right.start else 2)

    assert grid.pairs(products) == pytest.approx(y.sum() ** 2)
    shifted = grid.against(lambda _, other: other.y.sum(), lambda b, s: b._replace(y=b.y + s))
    np.testing.assert_allclose(np.concatenate(shifted.collect(lambda b: b.y[:, 0])), y + y.sum())


def test_the_number_of_threads_changes_no_bit():
    X, y = base_data(200_000)
    one, three = (sdr.DR(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one.components_, three.components_)


def test_blocks_run_side_by_side():
    barrier = threading.Barrier(2, timeout=20)
    blocks = Blocks.of(Block(np.empty((4, 0)), np.ones((4, 1))), n_jobs=2, max_rows=2)
    assert sorted(blocks.collect(lambda block: barrier.wait())) == [0, 1]


def test_blas_threads_are_limited_within_a_job_and_restored_after_concurrent_ones():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    X, y = base_data()
    with threadpool_limits(2):
        with running("test"):
            assert blas_threads() == {1}
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: sdr.DR().fit(X, y), range(20)))
        assert blas_threads() == {2}


def test_a_memory_map_is_not_copied(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float64, (400_000, 50))
    np.random.default_rng(0).standard_normal(out=X)
    y = X[:, 0] ** 2
    sdr.SAVE().fit(X[:1000], y[:1000])
    tracemalloc.start()
    sdr.SAVE(n_jobs=2).fit(X, y).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5


@pytest.mark.parametrize("lazy", [False, True])
def test_progress_shows_on_long_work_only(lazy, monkeypatch, capsys):
    X, y = base_data(200_000)
    X = da.from_array(X, 50_000) if lazy else X
    monkeypatch.setattr(job, "QUIET_SECONDS", 1e9)
    sdr.SIR().fit(X, y)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(job, "QUIET_SECONDS", 0)
    sdr.SIR().fit(X, y)
    assert "Fitting SIR" in capsys.readouterr().err


def test_an_interrupt_leaves_the_remaining_blocks_unread():
    started = []

    def interrupted(block):
        started.append(block.start)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Blocks.of(Block(np.empty((100, 0)), np.ones((100, 1))), 2, 1).reduce(interrupted)
    assert len(started) <= 5

"""A fit leaves the process as it found it, and survives what the disk does."""

import os
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info, threadpool_limits

import sdrscale as sdr
from sdrscale.engine import Block, Blocks, blas, running
from sdrscale.engine.threads import count_threads
from sdrscale.kernels.compilation import _FilesBySignature
from tests.support import base_data


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def in_a_new_process(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr.decode()


def test_concurrent_lazy_fits_leave_dasks_configuration_alone():
    X, y = base_data(300)
    lazy, before = dd.from_pandas(pd.DataFrame(X).assign(y=y), 3), repr(dask.config.config)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sdr.SIR().fit(lazy[[0, 1, 2]], lazy.y), range(12)))
    assert repr(dask.config.config) == before


def test_the_last_of_overlapping_jobs_lifts_the_limit_and_others_can_then_set_it():
    before, entered, first_left = blas_threads(), threading.Event(), threading.Event()

    def second():
        with running("second"):
            entered.set()
            first_left.wait(20)
            return blas_threads()

    def limited():
        with threadpool_limits(1):
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with running("first"):
            inside = pool.submit(second)
            entered.wait(20)
        first_left.set()
        assert inside.result() == {1}
        assert blas_threads() == before
        sdr.SIR().fit(*base_data())
        assert pool.submit(limited).result() == {1}


def test_a_limit_that_holds_for_one_thread_reaches_all_of_ours(monkeypatch):
    class PerThread(threading.local):
        count = 8

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    library, libraries = PerThread(), blas._libraries()
    monkeypatch.setattr(blas, "_libraries", lambda: libraries._replace(per_thread=[library]))
    blocks = Blocks.of(Block(np.empty((4, 0)), np.ones((4, 1))), n_jobs=2, max_rows=1)
    with running("test"):
        assert blocks.collect(lambda _: library.count) == [1] * 4
    assert library.count == 8


def test_the_default_number_of_threads_follows_a_workers_limit(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (count_threads(None), count_threads(3)) == (1, 3)


def test_a_workers_own_malloc_thresholds_are_left_alone():
    script = "from sdrscale.engine import allocation; assert not allocation._APPLIES"
    in_a_new_process(script, MALLOC_TRIM_THRESHOLD_="65536", MALLOC_MMAP_THRESHOLD_="1000000")


def test_signatures_that_are_saved_at_once_keep_their_own_code(tmp_path, monkeypatch):
    first, second = (_FilesBySignature(str(tmp_path), "kernel", (1, 2)) for _ in range(2))
    with monkeypatch.context() as race:  # neither sees what the other has written
        race.setattr("numba.core.caching.IndexDataCacheFile._load_index", lambda _: {})
        first.save("float32", "code for float32")
        second.save("float64", "code for float64")
    assert [first.load(key) for key in ("float32", "float64")] == [
        "code for float32",
        "code for float64",
    ]


def test_a_full_disk_fails_no_fit_and_spoils_no_file(tmp_path):
    path = tmp_path / "fit.nc"
    sdr.OLS().fit(*base_data()).save(path)
    script = f"""
import resource, signal, sdrscale as sdr, pytest
signal.signal({int(signal.SIGXFSZ)}, signal.SIG_IGN)
resource.setrlimit({resource.RLIMIT_FSIZE}, (2000, 2000))
fit = sdr.OLS().fit(*sdr.datasets.make_dong()[:2])
with pytest.raises(OSError):
    fit.save({str(path)!r})
"""
    in_a_new_process(script, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert sdr.load(path).n_features_in_ == 5
    assert not list(tmp_path.glob(".sdrscale*"))

"""A first fit in a new process: what it imports and compiles, and where nothing can be written."""

import subprocess
import sys

SCRIPT = """
import sys

import numba.core.caching
import numpy as np


def nowhere_to_write(locator):
    raise PermissionError


for kind in vars(numba.core.caching).values():
    if hasattr(kind, "ensure_cache_path"):
        kind.ensure_cache_path = nowhere_to_write

import sdrscale

X = np.random.default_rng(0).normal(size=(1000, 4))
assert abs(sdrscale.SIR(1).fit(X, X[:, 2] ** 3).components_[0, 2]) > 0.95
assert not {"dask", "xarray", "matplotlib", "h5py"} & set(sys.modules)
kernels = sys.modules["sdrscale.kernels.slice_sums"]
assert kernels.center_rows.stats.cache_path is None
assert len(kernels.center_rows.signatures) == 1 and not kernels.center_columns.signatures
"""


def test_first_fit_needs_no_cache_and_loads_only_what_it_uses():
    done = subprocess.run([sys.executable, "-W", "error", "-c", SCRIPT], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

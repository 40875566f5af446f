"""The import and a first small SIR fit, in a new process."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.timing import Comparison, timed

_DATA = "import numpy as np; X = np.random.default_rng(0).normal(size=(1000, 10)); y = X[:, 0] ** 3"
_OURS = "import sdrscale; sdrscale.SIR().fit(X, y)"
_THEIRS = "from statsmodels.regression.dimred import SlicedInverseReg as S; S(y, X).fit()"


def seconds(code: str, runs: int, **variables: str) -> float:
    command, environment = [sys.executable, "-c", f"{_DATA}; {code}"], os.environ | variables
    return min(
        timed(lambda: subprocess.run(command, check=True, env=environment)).seconds
        for _ in range(runs)
    )


def run() -> Iterator[Comparison]:
    theirs = seconds(_THEIRS, 5) if importlib.util.find_spec("statsmodels") else None
    with tempfile.TemporaryDirectory() as cache:
        cold = seconds(_OURS, 1, NUMBA_CACHE_DIR=cache)
        warm = seconds(_OURS, 5, NUMBA_CACHE_DIR=cache)
    yield Comparison("import and first SIR, warm cache", warm, "statsmodels", theirs)
    yield Comparison("import and first SIR, cold cache", cold, "a warm cache", warm)

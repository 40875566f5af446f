"""What benchmarks need from outside: R's packages, the reference folder and a cluster."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import Timed
from sdrscale.arrays import Array

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_SCRIPT = """
suppressMessages(library({package}))
for (path in commandArgs(trailingOnly = TRUE)) {{
  numbers <- readBin(path, "double", file.size(path) / 8)
  table <- matrix(numbers[-1], ncol = numbers[1], byrow = TRUE)
  x <- table[, -ncol(table)]; y <- table[, ncol(table)]
  start <- Sys.time()
  capture.output(directions <- {expression})
  writeBin(c(as.numeric(Sys.time() - start, units = "secs"), as.numeric(directions)), path)
}}
"""


@cache
def has_r_package(package: str) -> bool:
    command = ["Rscript", "-e", f"library({package})"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def run_r(
    package: str, expression: str, cases: Sequence[tuple[Array, Array]]
) -> list[Timed] | None:
    """For each (X, y), R's own time on one thread and the directions as rows; None if missing.

    The expression computes a p x d matrix from `x` and `y`.
    """
    if not has_r_package(package):
        return None
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "peer.R")
        script.write_text(_SCRIPT.format(package=package, expression=expression))
        paths = [Path(folder, f"{index}.bin") for index in range(len(cases))]
        for path, (X, y) in zip(paths, cases, strict=True):
            np.append(X.shape[1] + 1.0, np.column_stack([X, y])).tofile(path)
        subprocess.run(["Rscript", script, *paths], check=True, env=os.environ | _ONE_THREAD)
        outputs = [np.fromfile(path) for path in paths]
    return [
        Timed(float(output[0]), output[1:].reshape(-1, X.shape[1]))
        for output, (X, _) in zip(outputs, cases, strict=True)
    ]


def reference_folder() -> Path:
    if not os.environ.get("SDRSCALE_REFERENCE"):
        raise SystemExit("This study needs SDRSCALE_REFERENCE to name the reference folder.")
    return Path(os.environ["SDRSCALE_REFERENCE"])


def fit_mave(method: str, d: int, cases: Sequence[tuple[Array, Array]]) -> list[Timed] | None:
    """A method of R's MAVE package, for dimension d alone."""
    expression = f'coef(mave.compute(x, y, method = "{method}", max.dim = {d}), {d})'
    return run_r("MAVE", expression, cases)


def local_cluster(n_workers: int, memory_limit: Any = "auto") -> Any:
    """Worker processes of one thread each, on loopback."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    return LocalCluster(n_workers=n_workers, memory_limit=memory_limit, **options)

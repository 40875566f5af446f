"""The error 2 - ρ² against n, on the models where no polynomial gives E[x | βᵀx] exactly."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import sdrscale as sdr
from sdrscale.datasets import make_dong
from sdrscale.metrics import rho_squared

DEFAULT = 3
SIZES = (200, 2_000, 20_000, 100_000)
CASES = [(model, "SIR") for model in (4, 5, 6, 11)]
CASES += [(11, "DR"), (12, "DR")]


def run(samples: int = DEFAULT) -> Iterator[dict[str, Any]]:
    for model, method in CASES:
        row: dict[str, Any] = {"model": model, "method": f"CSS-{method}"}
        estimator = sdr.CSS(getattr(sdr, method)(), n_components=2, n_jobs=1)
        for n in SIZES:
            draws = (make_dong(model, n, 6, random_state=sample) for sample in range(samples))
            errors = [2 - rho_squared(estimator.fit(X, y), truth, X) for X, y, truth in draws]
            row[f"n = {n:,}"] = f"{np.mean(errors):.4f}"
        yield row

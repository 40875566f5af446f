"""The textbook scale and degrees of freedom of a test, which assume normal, independent rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdrscale.inference.quadratic import Outcome, chi_squared
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.cancor import CANCOR
from sdrscale.methods.moment.general_tests import compares_covariances, trailing_part
from sdrscale.methods.moment.ols import OLS
from sdrscale.methods.moment.phd import PHD
from sdrscale.methods.moment.pir import PIR
from sdrscale.methods.moment.sir import SIR
from sdrscale.numerics.spectra import descending_eigh


def has_chi_squared(method: Any) -> bool:
    return isinstance(method, SIR | PIR | CANCOR | OLS | PHD) or compares_covariances(method)


def textbook_scale(method: Any, data: Training) -> float:
    """What turns n times a sum of squared contrasts into the published statistic."""
    if isinstance(method, PHD):
        n, moments = data.survey.weight, data.moments(method.response_functions(data))
        variance = moments.gram[0, 0] - moments.shares[0] ** 2
        return (n - 1) / n / (2 * max(variance, 1e-24))
    return 0.5 if compares_covariances(method) else 1.0


def count_free(method: Any, data: Training) -> int:
    """The contrasts that can vary freely: one less than the slices, for example."""
    if isinstance(method, PHD):
        return 1
    functions = method.response_functions(data)
    moments = data.moments(functions)
    if method.second_order:
        return moments.n_occupied - 1
    return min(limit.most for limit in method.limits(moments, functions))


def rank_df(method: Any, data: Training, d: int) -> int:
    left, free = data.whitening.rank - d, count_free(method, data)
    return free * left * (left + 1) // 2 if method.second_order else left * (free - d)


def chi_squared_rank_test(method: Any, data: Training, d: int, n: float) -> Outcome:
    functions = method.response_functions(data)
    moments = data.moments(functions)
    contrasts = method.contrasts(moments, functions)
    axes = descending_eigh(method.candidate_matrix(moments, functions))[1]
    square = np.sum(trailing_part(method, contrasts, axes, d)(contrasts) ** 2)
    statistic = n * square * textbook_scale(method, data)
    return chi_squared(float(statistic), rank_df(method, data, d))

"""Which estimators have a spectrum, and how many directions each can find."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.inference.moment_model import is_moment_method, most_directions, with_contrasts
from sdrscale.inference.study import with_components
from sdrscale.methods.ade import ADE
from sdrscale.methods.css import CSS
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.fourier import Fourier
from sdrscale.methods.gcr import GCR
from sdrscale.methods.iht import IHT
from sdrscale.methods.moment import MomentMethod
from sdrscale.methods.opg import OPG
from sdrscale.methods.scr import SCR


def is_spectral(estimator: Any) -> bool:
    """Whether its directions are eigenvectors of one matrix, whatever their number."""
    if isinstance(estimator, OPG):
        return not estimator.refine
    return is_moment_method(estimator) or isinstance(estimator, Fourier | IHT | GCR)


def strengths(estimator: Any, eigenvalues: Array) -> Array:
    """Eigenvalues on the scale of squares. The contour methods report signed roots."""
    positive = np.maximum(eigenvalues, 0)
    return positive**2 if isinstance(estimator, SCR | GCR) else positive


def count_identifiable(estimator: Any, data: Training) -> int:
    method = estimator.method if isinstance(estimator, CSS) else estimator
    method = with_contrasts(method)
    if isinstance(method, MomentMethod):
        return most_directions(method, data)
    if isinstance(method, ADE):  # one direction for each function of y
        return len(with_components(method, None).estimate(data).basis.T)
    return data.whitening.rank

"""`bootstrap`: standard errors and intervals from reweighted rows."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import check_integer, check_number
from sdrscale.engine import running
from sdrscale.inference.alignment import align, cosines
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.replicates import replicate
from sdrscale.inference.study import Study, at_fitted_size, refuse_groups, require_reducer
from sdrscale.inference.theory import theory_of
from sdrscale.labels.result import BY_COMPONENT, Detail

if TYPE_CHECKING:
    import xarray as xr


def bootstrap(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    n_replicates: int = 200,
    level: float = 0.95,
    block_length: int | str = "auto",
    clusters: Any = None,
    weight_type: str = "sampling",
    random_state: int = 0,
    groups: None = None,
) -> xr.Dataset:
    """Standard errors and intervals for any estimator's directions, by reweighting the rows.

    Only the span of the directions is identified, so each replicate is first rotated and
    reflected to match the fit's scores. The intervals are for the basis of the true span that
    lies nearest to the fit. They mean little if `n_components` exceeds the true dimension, and
    they do not include a method's bias.

    Parameters
    ----------
    estimator : sdrscale estimator
    X, y, sample_weight
        As for `fit`.
    n_replicates : int
    level : float
        The coverage of each interval, which is the direction ± a t quantile times its error.
    block_length, clusters, weight_type, random_state
        As for `dimension_test`.

    Returns
    -------
    xarray.Dataset
        `directions`, `standard_error`, `lower` and `upper` along `component` and `feature`; the
        aligned `replicates`; `angle`, the largest angle in radians between each replicate's
        scores and the fit's; and `variability`, the mean of 1 - ρ² / d over the replicates.

    Notes
    -----
    A moment method reads X twice, however many replicates there are. Any other is refitted on at
    most about 5,000 rows, which `n_rows_sampled` records, and its errors are scaled to all rows.

    References
    ----------
    Rubin, D. B. (1981). The Bayesian bootstrap. Annals of Statistics 9, 130-134.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(1).normal(size=(1000, 3))
    >>> result = sdr.bootstrap(sdr.SIR(n_components=1), X, np.exp(X[:, 1]), level=0.999)
    >>> (result.lower > 0).values
    array([[False,  True, False]])
    """
    refuse_groups(groups)
    estimator = require_reducer(estimator)
    theory_of(estimator).check()
    check_integer("n_replicates", n_replicates, 2)
    check_number("level", level, below=1)
    with running("Bootstrapping"):
        study = Study.open(
            estimator, X, y, sample_weight, block_length, clusters, random_state, weight_type
        )
        fit = Fit.of(study)
        errors, replicates = bootstrap_errors(study, fit, n_replicates)
        covariance = study.data.whitening.covariance
        agreement = cosines(replicates, fit.directions, covariance)
        variables = fit.intervals(errors, level) | {
            "replicates": Detail(fit.labelled(replicates), ("replicate", *BY_COMPONENT)),
            "angle": Detail(np.arccos(agreement.min(axis=1)), ("replicate",)),
            "variability": Detail(float(1 - np.mean(agreement**2))),
        }
        attrs = {"level": level, "n_replicates": n_replicates, **errors.attrs}
        return study.report("bootstrap", variables, **attrs)


def bootstrap_errors(study: Study, fit: Fit, count: int) -> tuple[Errors, Array]:
    """Also the aligned replicates (B, p, d), as they would vary around the fit on all rows."""
    study = replace(study, estimator=at_fitted_size(study.estimator, fit.d))
    if (known := theory_of(study.estimator).multiplied_errors(study, fit)) is not None:
        signs = study.rng().choice([-1.0, 1.0], (count, len(known.terms)))
        return known, known.unbiased(fit.directions) + np.tensordot(signs, known.terms, 1)
    found = replicate(study, fit.d, count)
    centre = align(found.centre.standardised, fit.patterns)
    patterns = study.data.whitening.covariance @ centre
    draws = align(found.draws.standardised, patterns)
    # Normalised weights of G units vary by (G - 1) / (G + 1), and their sums are centred.
    size = found.n_bundles
    changes = (draws - centre) * found.shrinkage * math.sqrt(size * (size + 1)) / (size - 1)
    df = 1 / (1 / (size - 1) + 1 / count)
    errors = Errors(changes / math.sqrt(count), df, {"n_bundles": size, **found.attrs})
    return errors, fit.directions + changes

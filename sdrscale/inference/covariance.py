"""`asymptotic_covariance`: standard errors from the influence function of the directions."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.checks import check_number
from sdrscale.engine import running
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.study import Study, at_fitted_size, refuse_groups, require_reducer
from sdrscale.inference.theory import theory_of
from sdrscale.labels.result import BY_COMPONENT, Detail

if TYPE_CHECKING:
    import xarray as xr

#: The most coefficients whose whole covariance matrix is returned; it then takes 32 MB.
_MOST_COEFFICIENTS = 2_000


def asymptotic_covariance(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    level: float = 0.95,
    block_length: int | str = "auto",
    clusters: Any = None,
    weight_type: str = "sampling",
    random_state: int = 0,
    groups: None = None,
) -> xr.Dataset:
    """Sandwich standard errors for AutoSDR, the moment methods, CSS and Fourier.

    The influence function includes the mean, the whitening, and the fitted monomials or score.
    As in `bootstrap`, rotations within the span do not count as errors. The theory needs a gap
    after the last eigenvalue in use, and for CSS a basis that is rich enough for the loss to
    reach zero.

    Parameters
    ----------
    estimator : AutoSDR, a moment method, CSS or Fourier
    X, y, sample_weight
        As for `fit`.
    level : float
        The coverage of each interval.
    block_length, clusters, weight_type, random_state
        As for `dimension_test`.

    Returns
    -------
    xarray.Dataset
        `directions`, `standard_error`, `lower` and `upper` along `component` and `feature`. For
        a table with at most 2,000 coefficients, also their `covariance`, along those two
        dimensions and `other_component` and `other_feature`.

    Notes
    -----
    Reads X once more than a fit does, but about ten times in all for Fourier. CSS estimates
    the sandwich on at most about 20,000 rows, which `n_rows_sampled` records.

    References
    ----------
    Dong, Y. (2009). Dimension reduction for non-elliptically distributed predictors, chapter 4.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X, y, _ = sdr.datasets.make_dong(1, n_samples=500)
    >>> sdr.asymptotic_covariance(sdr.CSS(sdr.DR(), degree=2), X, y).standard_error.shape
    (2, 6)
    """
    refuse_groups(groups)
    estimator = require_reducer(estimator)
    theory_of(estimator).check()
    check_number("level", level, below=1)
    if not theory_of(at_fitted_size(estimator, 1)).has_influence:
        raise ValueError(
            f"asymptotic_covariance has no formula for {estimator!r}. Use bootstrap, which works "
            "for any estimator."
        )
    with running("Estimating the covariance"):
        study = Study.open(
            estimator, X, y, sample_weight, block_length, clusters, random_state, weight_type
        )
        fit = Fit.of(study)
        errors = sandwich_errors(study, fit)
        variables = fit.intervals(errors, level) | _whole_matrix(fit, errors)
        return study.report("asymptotic_covariance", variables, level=level, **errors.attrs)


def sandwich_errors(study: Study, fit: Fit) -> Errors:
    study = replace(study, estimator=at_fitted_size(study.estimator, fit.d))
    return theory_of(study.estimator).errors(study, fit)


def _whole_matrix(fit: Fit, errors: Errors) -> dict[str, Detail]:
    features = fit.result.features
    if len(features.axes) > 1 or fit.d * features.size > _MOST_COEFFICIENTS:
        return {}
    terms, labels = fit.labelled(errors.terms), features.axes[0].labels
    dims = (*BY_COMPONENT, "other_component", "other_feature")
    variables = {"covariance": Detail(np.tensordot(terms, terms, (0, 0)), dims)}
    return variables if labels is None else variables | {dims[-1]: Detail(labels, dims[-1:])}

"""A check of what the moment methods assume about the predictors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sdrscale.methods.base import Reducer
from sdrscale.methods.fitting.diagnosis import diagnose

if TYPE_CHECKING:
    import xarray as xr


def check_linearity(fit: Reducer, X: Any, sample_weight: Any = None) -> xr.Dataset:
    """Whether X is curved, or uneven in spread, along the fitted directions, and what to do.

    With s the scores, every classical method assumes that E[x | s] is linear. Those on second
    moments, under CSS too, also assume that Var(x | s) is constant. Each condition is tested
    against polynomials of s, in a way that allows for heavy tails, and counts as broken when its
    p-value is below 0.01 and the departure is large enough to matter.

    Parameters
    ----------
    fit : a fitted estimator
    X : the predictors, in any form that `fit.transform` takes
    sample_weight : array of shape (n,), optional

    Returns
    -------
    xarray.Dataset
        `curvature` is the largest share of a residual direction's variance that the scores
        explain; above 0.01 it can make `curved` true. `spread_variation` is the largest squared
        relative change of a residual variance; above 0.05 it can make `spread_varies` true.
        Their p-values are `curvature_p_value` and `spread_p_value`. `at_risk` says whether this
        fit's method assumes what is broken, and the attribute `advice` names the call to use.

    Notes
    -----
    Reads X twice, and judges a seeded sample of at most 20,000 rows and the 60 leading principal
    components of the residual. The p-values allow for dependence between successive rows, and
    take the directions as given.

    Examples
    --------
    >>> import sdrscale as sdr
    >>> X, y, _ = sdr.datasets.make_dong(1, n_samples=1000)
    >>> check = check_linearity(sdr.SIR().fit(X, y), X)
    >>> bool(check.at_risk), check.advice[-15:]
    (True, 'Use CSS(SIR()).')
    """
    if not isinstance(fit, Reducer):
        raise TypeError(
            f"fit is a {type(fit).__name__}, but must be a fitted reducer such as "
            "SIR().fit(X, y). For a predictor or a pipeline, pass the reducer inside it."
        )
    return diagnose(fit, X, sample_weight)

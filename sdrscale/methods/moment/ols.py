"""Ordinary least squares, as a direction."""

from typing import Any

from sdrscale.arrays import Array
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.estimate import Limit
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.response_bases import Powers
from sdrscale.methods.moment.streaming import OnePassMethod
from sdrscale.numerics.moments import Moments


@estimator
class OLS(OnePassMethod):
    """The least-squares slope: one direction of the central mean subspace.

    The contrast is E[z ỹ], for whitened z and standardised ỹ, so the leading eigenvalue is R².

    OLS assumes that E[x | βᵀx] is linear. It cannot find a symmetric effect such as y = x₁², and
    one wild value of y can turn it.

    Parameters
    ----------
    n_components : int, optional
        At most 1. See `Reducer` for the parameters that all methods have.

    Notes
    -----
    Reads X once, and keeps O(p²) numbers. The divisor is n.

    References
    ----------
    Li, K.-C. and Duan, N. (1989). Regression analysis under link violation. Ann. Statist. 17,
    1009-1052.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.OLS(n_components=1).fit(X, np.tanh(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    def response_functions(self, data: Training) -> Powers:
        data.require_numeric_response(self._name)
        return Powers.standardised(data.survey)

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        return moments.first[..., None]

    def limits(self, moments: Moments, functions: Any) -> list[Limit]:
        return [Limit(1, "OLS", "use SIR, PIR or IHT")]

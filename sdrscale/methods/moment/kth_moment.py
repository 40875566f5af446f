"""The covariances of X with powers of y."""

from typing import Any

from sdrscale.arrays import Array
from sdrscale.checks import check_integer
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.basis import BasisMethod, check_degree
from sdrscale.methods.moment.response_bases import Powers
from sdrscale.methods.moment.streaming import OnePassMethod
from sdrscale.numerics.moments import Moments


@estimator
class KthMoment(BasisMethod, OnePassMethod):
    """The directions on which the first few moments of y depend.

    The contrasts are E[z ỹᵏ] for k = 1 to `degree`, with whitened z and standardised ỹ. They span
    what PIR's do, but are not orthonormalised, so the higher powers weigh more.

    It assumes that E[x | βᵀx] is linear, cannot find a symmetric effect, and is sensitive to the
    tails of y.

    Parameters
    ----------
    n_components : int, optional
        By default 2, and at most `degree`.
    degree : int
        See `Reducer` for the parameters that all methods have.

    Notes
    -----
    Reads X once, and keeps O(p²) numbers. The divisor is n.

    References
    ----------
    Yin, X. and Cook, R. D. (2002). Dimension reduction for the conditional kth moment in
    regression. JRSS B 64, 159-175.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.KthMoment(n_components=1).fit(X, np.tanh(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    degree: int = 2

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("degree", self.degree, 1)
        check_degree(self.degree)

    def response_functions(self, data: Training) -> Powers:
        data.require_numeric_response(self._name)
        return Powers.standardised(data.survey, int(self.degree))

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        return moments.first[..., None]

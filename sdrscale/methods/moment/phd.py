"""Principal Hessian directions."""

from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_choice
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.estimate import Estimate, choose_n_components
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.response_bases import Powers, Residuals
from sdrscale.methods.moment.streaming import OnePassMethod
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.spectra import descending_eigh


@estimator
class PHD(OnePassMethod):
    """Principal Hessian directions: those along which the mean of y curves most, up or down.

    The contrast is E[ỹ z zᵀ], for whitened z and standardised ỹ, and `eigenvalues_` holds the
    squares of its eigenvalues.

    PHD assumes that E[x | βᵀx] is linear and that Var(x | βᵀx) is constant. It cannot find a
    linear trend, which IHT can, and one wild value of y or of X can turn it.

    Parameters
    ----------
    n_components : int, optional
        By default 2.
    residuals : bool
        Replace ỹ by its least-squares residual, which removes the noise of a linear trend.
        See `Reducer` for the parameters that all methods have.

    Attributes
    ----------
    signed_eigenvalues_, signs_ : ndarray
        The contrast's eigenvalues in the order of their size, and their signs: 1 where the mean
        of y is convex and -1 where it is concave.

    Notes
    -----
    Reads X once, or twice for residuals, and keeps O(p²) numbers. The divisor is n.

    References
    ----------
    Li, K.-C. (1992). On principal Hessian directions for data visualization and dimension
    reduction. JASA 87, 1025-1039.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(20000, 3))
    >>> fit = sdr.PHD(n_components=1).fit(X, -X[:, 1] ** 2)
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    residuals: bool = False

    second_order = True

    _theory = "sdrscale.methods.moment.theory:HessianTheory"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("residuals", self.residuals, False, True)

    def response_functions(self, data: Training) -> Powers | Residuals:
        data.require_numeric_response(self._name)
        return hessian_functions(data, self.residuals)

    def _running_functions(self, data: Training) -> tuple[Any, None]:
        if self.residuals:
            raise FitRefused(
                "residuals=True reads X twice, so it cannot take rows in batches. Use "
                "residuals=False, or fit."
            )
        return self.response_functions(data), None

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        return hessian(moments)[..., None, :, :]

    def _solve(self, data: Training, functions: Any) -> Estimate:
        """Decomposes the contrast and not its square, which would lose the signs."""
        values, vectors = descending_eigh(hessian(data.moments(functions)))
        order = (-(values * values)).argsort(kind="stable")
        values, d = values.take(order), choose_n_components(self.n_components, data)
        details = {
            "signed_eigenvalues": Detail(values, ("order",)),
            "signs": Detail(np.sign(values), ("order",)),
        }
        return Estimate(vectors.take(order[:d], axis=1), values * values, details)


def hessian(moments: Moments) -> Array:
    """(..., p, p): Cov(b, v vᵀ) for the one function b."""
    return moments.second[..., 0, :, :] - moments.shares[0] * moments.covariance


def hessian_functions(data: Training, residuals: bool) -> Powers | Residuals:
    """Standardised y, or its residual, which takes a pass over X to find."""
    if not residuals:
        return Powers.standardised(data.survey, second_order=True)
    response = Powers.standardised(data.survey)
    slopes = data.moments(response).first[0] @ data.whitening.matrix.T
    return Residuals(response, tuple(data.whitening.mean.tolist()), tuple(slopes.tolist()))

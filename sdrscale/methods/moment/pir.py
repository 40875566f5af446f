"""Parametric inverse regression."""

from typing import Any

from sdrscale.checks import check_integer
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.basis import MAX_FUNCTIONS, BasisMethod, check_degree
from sdrscale.methods.moment.response_bases import Powers
from sdrscale.methods.moment.streaming import OnePassMethod
from sdrscale.numerics.moments import Moments

_AUTO_FUNCTIONS = 64


@estimator
class PIR(BasisMethod, OnePassMethod):
    """Parametric inverse regression: the directions of X that polynomials of y explain best.

    The contrasts are E[z b(y)] for an orthonormal basis b of the polynomials, so the eigenvalues
    are squared canonical correlations. Several responses take all their monomials.

    PIR assumes that E[x | βᵀx] is linear, and cannot find a symmetric effect. Powers magnify the
    tails of y; for a heavy-tailed y, use CANCOR or SIR.

    Parameters
    ----------
    n_components : int, optional
        By default 2, and at most the number of monomials.
    degree : int or "auto"
        "auto" is 3, or as much less as leaves at most 64 monomials and 5 rows for each.
        See `Reducer` for the parameters that all methods have.

    Notes
    -----
    Reads X once, and keeps O(p² + Kp) numbers for K monomials. The divisor is n.

    References
    ----------
    Bura, E. and Cook, R. D. (2001). Estimating the structural dimension of regressions via
    parametric inverse regression. JRSS B 63, 393-410.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.PIR(n_components=1).fit(X, np.tanh(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    degree: int | str = "auto"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("degree", self.degree, 1, "auto")
        check_degree(self.degree)

    def response_functions(self, data: Training) -> Powers:
        powers = self._powers(data, min(_AUTO_FUNCTIONS, data.survey.weight / 5 * (1 + 1e-9)))
        self._check_size(powers.size, data)
        return powers

    def _running_functions(self, data: Training) -> tuple[Powers, None]:
        powers = self._powers(data, _AUTO_FUNCTIONS)
        if powers.size > MAX_FUNCTIONS:
            self._check_size(powers.size, data)
        return powers, None

    def details(self, moments: Moments, functions: Any, data: Training) -> dict[str, Detail]:
        return {"degree": Detail(functions.degree)}

    def _powers(self, data: Training, most: float) -> Powers:
        data.require_numeric_response(self._name, several=True)
        for degree in (3, 2, 1) if isinstance(self.degree, str) else (int(self.degree),):
            powers = Powers.standardised(data.survey, degree)
            if powers.size <= most:
                break
        return powers

"""Canonical correlation with splines of y."""

from typing import Any

import numpy as np

from sdrscale.checks import check_integer
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.basis import BasisMethod, check_degree
from sdrscale.methods.moment.response_bases import Splines
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.slicing import equal_weight_edges


@estimator
class CANCOR(BasisMethod):
    """Canonical correlation between X and B-splines of y: SIR with smooth slices.

    The contrasts are E[z b(y)] for an orthonormal basis b of the splines, so the eigenvalues are
    squared canonical correlations. Several responses each add their own splines.

    CANCOR assumes that E[x | βᵀx] is linear, and cannot find a symmetric effect.

    Parameters
    ----------
    n_components : int, optional
        By default 2, and at most n_knots + degree for each response.
    n_knots : int or "auto"
        Inner knots, placed as the edges of slices of equal weight are; ties can leave fewer.
        "auto" is 4, or one for every 20 rows and response if that is fewer.
    degree : int
        Of the splines. See `Reducer` for the parameters that all methods have.

    Notes
    -----
    Reads X once, and keeps O(p² + Kp) numbers for K splines. The divisor is n.

    References
    ----------
    Fung, W. K., He, X., Liu, L. and Shi, P. (2002). Dimension reduction based on canonical
    correlation. Statistica Sinica 12, 1093-1113.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.CANCOR(n_components=1).fit(X, np.exp(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    n_knots: int | str = "auto"
    degree: int = 2

    _size_parameters = "n_knots or degree"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("n_knots", self.n_knots, 0, "auto")
        check_integer("degree", self.degree, 1)
        check_degree(self.degree)

    def response_functions(self, data: Training) -> Splines:
        data.require_numeric_response(self._name, several=True)
        survey, count = data.survey, self.n_knots
        if isinstance(count, str):
            count = min(4, int(survey.weight / data.n_responses / 20 + 1e-9))
        self._check_size(data.n_responses * (count + self.degree), data)
        knots = []
        for column, ends in enumerate(zip(survey.low, survey.high, strict=True)):
            inner = equal_weight_edges(data.ranks(column), count + 1) if count else np.empty(0)
            knots.append(tuple(np.union1d(inner, ends).tolist()))
        return Splines(tuple(knots), int(self.degree))

    def details(self, moments: Moments, functions: Any, data: Training) -> dict[str, Detail]:
        if data.n_responses > 1:
            return {}
        return {"knots": Detail(np.array(functions.knots[0][1:-1]), ("knot",))}

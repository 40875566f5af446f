"""Iterative Hessian transformation."""

import numpy as np

from sdrscale.checks import check_choice
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import Estimate, Limit, choose_n_components
from sdrscale.methods.fitting.training import ResponseFunctions, Training
from sdrscale.methods.moment.phd import hessian, hessian_functions
from sdrscale.methods.moment.response_bases import Powers

#: A vector this much longer than the slope would drown the others in its rounding.
_MAX_GROWTH = 1e7


@estimator
class IHT(Reducer):
    """Iterative Hessian transformation: the least-squares slope, and where curvature takes it.

    With b = E[z ỹ] and H = E[ỹ z zᵀ], the candidate matrix is Σ Hᵏ b bᵀ Hᵏ over k = 0 to p - 1.
    It estimates the central mean subspace.

    IHT assumes only that E[x | βᵀx] is linear. It needs a linear trend to start from, and cannot
    find an effect that is symmetric and apart from that trend, such as x₂ in y = x₁ + x₂².

    Parameters
    ----------
    n_components : int, optional
        By default 2.
    residuals : bool
        In H, replace ỹ by its least-squares residual.
        See `Reducer` for the parameters that all methods have.

    Attributes
    ----------
    n_powers_ : int
        The terms of the sum: p, unless they grow past 1e7 times the slope before that.

    Notes
    -----
    Reads X once, or twice for residuals, and keeps O(p²) numbers. The divisor is n.

    References
    ----------
    Cook, R. D. and Li, B. (2002). Dimension reduction for conditional mean in regression.
    Ann. Statist. 30, 455-474.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(20000, 3))
    >>> fit = sdr.IHT(n_components=1).fit(X, np.exp(X[:, 1] / 4))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    n_components: int | None = None
    residuals: bool = False

    _theory = "sdrscale.methods.moment.theory:SpectrumOnly"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("residuals", self.residuals, False, True)

    def assumptions(self) -> Assumptions:
        return Assumptions(linearity=True)

    def _first_functions(self, data: Training) -> ResponseFunctions:
        data.require_numeric_response(self._name)
        return Powers.standardised(data.survey, second_order=not self.residuals)

    def estimate(self, data: Training) -> Estimate:
        data.require_numeric_response(self._name)
        moments = data.moments(hessian_functions(data, self.residuals))
        linear = data.moments(Powers.standardised(data.survey)) if self.residuals else moments
        matrix, vectors = hessian(moments), [linear.first[0]]
        longest = _MAX_GROWTH * np.linalg.norm(vectors[0])
        while len(vectors) < len(matrix) and np.linalg.norm(vectors[-1]) <= longest:
            vectors.append(matrix @ vectors[-1])
        cut_short = [Limit(len(vectors), f"IHT with {len(vectors)} usable powers", "use PHD")]
        d = choose_n_components(
            self.n_components, data, *(cut_short if len(vectors) < len(matrix) else [])
        )
        basis, sizes, _ = np.linalg.svd(np.transpose(vectors), full_matrices=False)
        eigenvalues = np.pad(sizes**2, (0, len(matrix) - len(sizes)))
        return Estimate(basis[:, :d], eigenvalues, {"n_powers": Detail(len(vectors))})

"""Simple contour regression."""

from typing import Any

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_number
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.base import MomentMethod
from sdrscale.methods.moment.contours import Contours
from sdrscale.numerics.moments import Moments


@estimator
class SCR(MomentMethod):
    """Simple contour regression: the directions in which rows with a similar y differ least.

    The contrast is 2I less the mean of (z_i - z_j)(z_i - z_j)ᵀ over the pairs of different rows
    with |y_i - y_j| ≤ c. The directions follow its signed eigenvalues.

    SCR assumes elliptical predictors. A link that is far from monotone pairs rows from different
    contours, which weakens it; GCR tells those pairs apart.

    Parameters
    ----------
    n_components : int, optional
        By default 2.
    fraction : float
        c is the least cutoff that takes in this share of the pairs.
        See `Reducer` for the parameters that all methods have.

    Attributes
    ----------
    cutoff_, pair_fraction_ : float
        c, and the share of the pairs within it, which ties can make larger than `fraction`.
    n_bins_ : int
        The values of y that were told apart.

    Notes
    -----
    Exact for a y of up to 4,096 distinct values. Above that, y is rounded up to the next of 1,024
    quantiles, which moves the eigenvalues by under 0.02 and the span by under 0.01. Reads X once,
    and keeps O(p²) numbers and p for each value. The divisor is n.

    References
    ----------
    Li, B., Zha, H. and Chiaromonte, F. (2005). Contour regression: a general approach to
    dimension reduction. Ann. Statist. 33, 1580-1616.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.SCR(n_components=1).fit(X, np.exp(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    fraction: float = 0.1

    second_order = True

    _theory = "sdrscale.methods.moment.theory:SimpleContourTheory"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("fraction", self.fraction, below=1)

    def response_functions(self, data: Training) -> Contours:
        data.require_numeric_response(self._name)
        key = ("contours", self.fraction)
        contours = data.remember(key, lambda: Contours.of(data.ranks(), self.fraction))
        if contours.stops[0] == len(contours.values):
            raise FitRefused(
                f"fraction={self.fraction!r} is too large: with the ties in y it takes in every "
                "pair of rows. Lower fraction, or use SAVE or DR."
            )
        return contours

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        return self.candidate_matrix(moments, functions)[..., None, :, :]

    def candidate_matrix(self, moments: Moments, functions: Any) -> Array:
        """The contrast and not its square, since only a shortfall in spread marks a direction."""
        return 2 * moments.covariance - functions.spread(moments)

    def details(self, moments: Moments, functions: Any, data: Training) -> dict[str, Detail]:
        share = functions.paired_share(moments) / (1 - 1 / functions.weight)
        return {
            "cutoff": Detail(functions.cutoff),
            "pair_fraction": Detail(share),
            "n_bins": Detail(len(functions.values)),
        }

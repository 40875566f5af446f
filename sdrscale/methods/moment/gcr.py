"""General contour regression."""

import numpy as np
from scipy.special import chdtri

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_integer, check_number
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import Estimate, choose_n_components
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment import tubes
from sdrscale.methods.moment.response_bases import Powers
from sdrscale.numerics.spectra import descending_eigh

EXACT_ROWS = 500
SAMPLED_PAIRS = 125_000
SAMPLED_ROWS = 10_000


@estimator
class GCR(Reducer):
    """General contour regression: the directions across which y stays level along a whole line.

    The contrast is 2I less the mean of (z_i - z_j)(z_i - z_j)ᵀ over the pairs of rows whose tube,
    the rows within `radius` of the line through them, has the least variance of y. The directions
    follow its signed eigenvalues.

    GCR assumes elliptical predictors. It improves on SCR where the link is not monotone. With
    many predictors a tube that holds any rows is wide, and GCR fades.

    Parameters
    ----------
    n_components : int, optional
        By default 2.
    fraction : float
        The share of the pairs to keep.
    radius : float or "auto"
        In whitened units. "auto" would put about √n / 2 of n normal rows in a typical tube.
    random_state : int
        Seeds the samples. See `Reducer` for the parameters that all methods have.

    Attributes
    ----------
    radius_ : float
    sampled_ : bool
        False up to 500 rows, where every pair is tried. Above that, 125,000 pairs are drawn from
        at most 10,000 rows, which also fill the tubes.
    n_pairs_, n_pairs_kept_, n_tube_rows_ : int

    Notes
    -----
    Reads X twice. The work is O(pairs · rows + rows² · p), so it stops growing at 10,000 rows,
    and so does the accuracy. The divisor is n.

    References
    ----------
    Li, B., Zha, H. and Chiaromonte, F. (2005). Contour regression: a general approach to
    dimension reduction. Ann. Statist. 33, 1580-1616.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> fit = sdr.GCR(n_components=1).fit(X, X[:, 1] ** 2)
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    n_components: int | None = None
    fraction: float = 0.1
    radius: float | str = "auto"
    random_state: int = 0

    _theory = "sdrscale.methods.moment.theory:GeneralContourTheory"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("fraction", self.fraction, below=1)
        check_number("radius", self.radius, "auto", below=1e100)
        check_integer("random_state", self.random_state, 0)

    def invariances(self) -> dict[Invariance, Holds]:
        sampled = (Invariance.ROW_ORDER, Invariance.WEIGHTS_AS_REPEATS)
        return super().invariances() | dict.fromkeys(sampled, Holds.NEARLY)

    def assumptions(self) -> Assumptions:
        return Assumptions(linearity=True, constant_variance=True)

    def estimate(self, data: Training) -> Estimate:
        data.require_numeric_response(self._name)
        response, d = Powers.standardised(data.survey), choose_n_components(self.n_components, data)
        rows = data.blocks.take(SAMPLED_ROWS, self.random_state)
        rows = rows._replace(X=data.whitening.apply(rows.X), y=response.values(rows.y))
        # The sample's own covariance, so that its noise cancels in the contrast.
        covariance = np.atleast_2d(np.cov(rows.X.T, aweights=rows.weight, bias=True))
        radius, sampled = self._radius(data, covariance), data.n_rows > EXACT_ROWS
        pairs, weights = (
            tubes.sampled_pairs(rows, SAMPLED_PAIRS, self.random_state)
            if sampled
            else tubes.all_pairs(rows)
        )
        lines = tubes.have_lines(rows.X, pairs)
        if not lines.any():
            raise FitRefused(
                "GCR drew no pair of different rows: nearly all of X is one row. Use SCR."
            )
        pairs, weights = pairs[lines], weights[lines]
        variances = tubes.variances_in_tubes(rows, pairs, radius, self.n_jobs)
        kept = tubes.least_share(variances, weights, self.fraction)
        if kept.all() and data.whitening.rank > 1:
            raise FitRefused(
                f"radius={self.radius!r} with fraction={self.fraction!r} keeps every pair of rows, "
                "since their tubes tie in the variance of y. Lower either."
            )
        spread = tubes.mean_square_step(rows.X, pairs[kept], weights[kept])
        eigenvalues, eigenvectors = descending_eigh(2 * covariance - spread)
        details = {
            "radius": Detail(radius),
            "sampled": Detail(sampled),
            "n_pairs": Detail(len(pairs)),
            "n_pairs_kept": Detail(int(kept.sum())),
            "n_tube_rows": Detail(rows.n_rows),
        }
        return Estimate(eigenvectors[:, :d], eigenvalues, details)

    def _radius(self, data: Training, covariance: Array) -> float:
        if not isinstance(self.radius, str):
            return float(self.radius)
        share = 0.5 / np.sqrt(min(data.survey.weight, SAMPLED_ROWS))
        # Across a typical line, a row's offset has its own variance of 1 and the line's of 1/2.
        variance = 1.5 * covariance.diagonal().mean()  # below 1.5 under a ridge
        return float(np.sqrt(variance * chdtri(max(data.whitening.rank - 1, 1), 1 - share)))

"""The inverse regression estimator, by minimum discrepancy."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space
from sklearn.exceptions import ConvergenceWarning

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_integer, check_number
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import Estimate, choose_n_components
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.training import ResponseFunctions, Training
from sdrscale.methods.moment.discrepancy import Discrepancy
from sdrscale.methods.moment.sir import SIR
from sdrscale.methods.moment.slices import Slices
from sdrscale.methods.moment.slope_covariance import SlopeInfluence
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.spectra import descending_eigh

EXACT_ROWS = 100_000
MAX_SLOPES = 2_000
_AUTO_SLOPES = 500
_ROWS_PER_SLOPE = 10
#: The least variance of a combination of slopes. A class that X predicts exactly has none.
_LEAST_VARIANCE = 1e-8


@estimator
class IRE(Reducer):
    """The inverse regression estimator: SIR's slice means, weighted by their sampling precision.

    ζ holds the slopes of the slice indicators on the whitened predictors, and Γ is its sampling
    covariance. The directions span the B of rank d that minimises

        F = vec(ζ - BC)ᵀ Γ⁻¹ vec(ζ - BC),

    and are then turned to the axes of SIR's matrix within that span, whose d eigenvalues are
    reported. Fits of different dimension are not nested.

    IRE assumes what SIR does, and cannot find a symmetric effect. It is the more efficient at
    large n. With few rows for its p (H - 1) slopes, Γ is noisy and SIR is better.

    Parameters
    ----------
    n_components : int, optional
        By default 2, and at most H - 1.
    n_slices : int, "auto" or "classes"
        As for SIR, but "auto" takes fewer slices, down to 3, to leave 10 rows for each slope and
        at most 500 slopes.
    slice_edges : sequence of float, optional
    max_iter : int
    tol : float
        The search stops once a step turns the span by less than this.
    random_state : int
        Above 100,000 rows, Γ is estimated from about that many, drawn in proportion to their
        influence. ζ always uses all. See `Reducer` for the parameters that all methods have.

    Attributes
    ----------
    discrepancy_ : float
        n F, which is χ² on (p - d)(H - 1 - d) degrees of freedom if d directions suffice.
    n_covariance_rows_ : int
        The rows behind Γ.

    Notes
    -----
    Reads X twice, and keeps O(p²H²) numbers. The divisor is n.

    References
    ----------
    Cook, R. D. and Ni, L. (2005). Sufficient dimension reduction via inverse regression: a minimum
    discrepancy approach. JASA 100, 410-428.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.IRE(n_components=1).fit(X, np.exp(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    n_components: int | None = None
    n_slices: int | str = "auto"
    slice_edges: Any = None
    max_iter: int = 1000
    tol: float = 1e-9
    random_state: int = 0

    _theory = "sdrscale.methods.moment.theory:DiscrepancyTheory"

    def check_parameters(self) -> None:
        super().check_parameters()
        self._slicer().check_parameters()
        check_integer("max_iter", self.max_iter, 1)
        check_number("tol", self.tol)
        check_integer("random_state", self.random_state, 0)

    def invariances(self) -> dict[Invariance, Holds]:
        sampled = (Invariance.ROW_ORDER, Invariance.WEIGHTS_AS_REPEATS)
        return self._slicer().invariances() | dict.fromkeys(sampled, Holds.NEARLY)

    def assumptions(self) -> Assumptions:
        return Assumptions(linearity=True)

    def _first_functions(self, data: Training) -> ResponseFunctions:
        return self._slicer().response_functions(data)

    def estimate(self, data: Training) -> Estimate:
        slicer = self._slicer()
        slices, moments = _slice(slicer, data)
        d = choose_n_components(self.n_components, data, *slicer.limits(moments, slices))
        problem, n_rows = _discrepancy(data, slices, moments, self.random_state)
        found = problem.minima(d, self.max_iter, self.tol)[d]
        within = found.basis.T @ problem.target
        eigenvalues, axes = descending_eigh(within @ within.T)
        n, reason = data.survey.weight, "converged" if found.converged else "reached max_iter"
        details = slicer.details(moments, slices, data) | {
            "discrepancy": Detail(n * found.value),
            "n_covariance_rows": Detail(n_rows),
            "n_iter": Detail(max(len(found.history) - 1, 1)),
            "converged": Detail(found.converged),
            "stop_reason": Detail(reason),
            "loss_history": Detail(n * np.array(found.history), ("iteration",)),
        }
        unfinished = ConvergenceWarning(
            f"IRE did not converge in max_iter={self.max_iter} steps. Raise max_iter, or lower "
            "n_components if the last direction is noise."
        )
        points, notices = slicer._points(moments, slices), () if found.converged else (unfinished,)
        return Estimate(found.basis @ axes, eigenvalues, details, points, notices)

    def _slicer(self) -> SIR:
        """The SIR whose slice means are weighted."""
        return _Slicer(None, self.n_slices, self.slice_edges, regularization=self.regularization)


class _Slicer(SIR):
    """SIR's slices, in fewer number and under IRE's name."""

    _takes_many_levels = False

    @property
    def _name(self) -> str:
        return "IRE"

    def _default_slices(self, n: float, data: Training) -> tuple[float, int]:
        slopes = min(n / _ROWS_PER_SLOPE, _AUTO_SLOPES)
        most = max(1 + int(slopes / data.rows.n_free), 3 if n > 2 * data.rows.n_free + 1 else 2)
        few, count = super()._default_slices(n, data)
        return min(few, most), min(count, most)


class Discrepancies(NamedTuple):
    """Entry d tests whether d directions suffice, against χ² with df degrees of freedom."""

    statistic: Array
    df: Array


def minimum_discrepancies(method: IRE, data: Training, most: int | None = None) -> Discrepancies:
    """n F at its minimum for d = 0 up to `most`, or to the last d that leaves any freedom."""
    slicer = method._slicer()
    slices, moments = _slice(slicer, data)
    slicer.limits(moments, slices)
    problem, _ = _discrepancy(data, slices, moments, method.random_state)
    p, m = problem.target.shape
    last = min(p, m) - 1 if most is None else min(p - 1, m - 1, most)
    values = [found.value for found in problem.minima(last, method.max_iter, method.tol)]
    d = np.arange(last + 1)
    return Discrepancies(data.survey.weight * np.array(values), (p - d) * (m - d))


def _slice(slicer: SIR, data: Training) -> tuple[Slices, Moments]:
    slices = slicer.response_functions(data)
    moments = data.moments(slices)
    p, count = data.whitening.rank, moments.n_occupied
    if p * (count - 1) > min(MAX_SLOPES, data.n_rows - 1):
        raise FitRefused(
            f"IRE with {count} slices and {p} features has {p * (count - 1):,} slopes for "
            f"{data.n_rows:,} rows. It needs more rows than slopes, and takes at most "
            f"{MAX_SLOPES:,} slopes. Lower n_slices, or use SIR."
        )
    return slices, moments


def _discrepancy(
    data: Training, slices: Slices, moments: Moments, seed: int
) -> tuple[Discrepancy, int]:
    """The second pass over X. Also gives the number of rows behind Γ."""

    def compute() -> tuple[Discrepancy, int]:
        occupied, n = moments.shares > 0, data.survey.weight
        roots = np.sqrt(moments.shares[occupied])
        scores = np.zeros((slices.size, len(roots) - 1))
        scores[occupied] = null_space(roots[None]) / roots[:, None]
        slopes = moments.first.T @ scores
        rate = None if data.n_rows <= EXACT_ROWS else EXACT_ROWS / n
        influence = SlopeInfluence(data.whitening, slices, scores, slopes, rate, seed)
        products, n_rows = data.blocks.reduce(influence.products)
        variances, axes = np.linalg.eigh(products / n)
        precision = axes / np.maximum(variances, _LEAST_VARIANCE) @ axes.T
        return Discrepancy(slopes, precision.reshape(2 * slopes.shape)), n_rows

    return data.remember(("discrepancy", slices, seed), compute)

"""The Fourier methods of Zhu and Zeng."""

from __future__ import annotations

from typing import Any

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_choice, check_integer, check_number
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import Estimate, choose_n_components
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.training import ResponseFunctions, Training
from sdrscale.methods.fourier.influence import FourierInfluence
from sdrscale.methods.fourier.refit import Refit
from sdrscale.methods.fourier.refit_influence import RefitInfluence
from sdrscale.methods.fourier.settings import (
    SAMPLE_ROWS,
    Settled,
    check_pair_work,
    draw_frequencies,
    sample_of,
    settle,
)
from sdrscale.numerics.spectra import descending_eigh

_INFLUENCE_FREQUENCIES = 2048
_MOST_INFLUENCE_COLUMNS = 50


@estimator
class Fourier(Reducer):
    """The directions spanned by the Fourier transform of the regression's gradient.

    With g the score ∇ log f of the whitened predictors z, each vector

        ψ = E[(iω + g) exp(iτy + iωᵀz)]

    lies in the central subspace, and together they span it. The candidate matrix is the mean of
    Re ψψ* over ω ~ N(0, s I) and τ ~ N(0, t), which is a sum over pairs of rows:

        M = n⁻² Σ a_ij [s I + (g_i - s z_ij)(g_j + s z_ij)ᵀ],  a_ij = exp(-s |z_ij|²/2 - t y_ij²/2).

    It needs neither linearity nor constant variance, but a good score. It does poorly where the
    density of X jumps at an edge that holds many rows, as an exponential's does.

    Parameters
    ----------
    n_components : int, optional
        By default 2, or the number of columns if that is less.
    target : {"central", "mean"}
        The central subspace, or that of E[y | x], for which y replaces exp(iτy).
    density : {"score-matching", "kde", "normal"} or callable
        Where g comes from: a polynomial fitted by Stein's identity, a kernel estimate, -z, or
        a function from rows of X (n, p) to the gradient of their log density (n, p). The last
        three compute M as above. "score-matching" also fades far rows of X, fences outliers
        of y, centres exp(iτy), and refits the loadings of discrete columns. Above 12 columns it
        lowers s, and the weight of the mean of ψ over ω.
    n_frequencies : int, "auto" or None
        The draws of (ω, τ), at a cost linear in n. None is the exact sum over pairs. "auto" is
        exact up to 4,096 rows and for "kde". Otherwise it draws 512, or 256 above 131,072 rows,
        and up to 1,024 for many columns.
    x_variance, y_variance : float or "auto"
        s and t. "auto" takes the value whose subspace varies least under the bootstrap. For q > 4
        responses, t is multiplied by 4 / q.
    bandwidth : float, optional
        For "kde", the kernel's standard deviation in z; by default 2.5 times the normal
        reference rule for the gradient of a density.
    trim : float
        For "kde", the share of the rows of lowest density that is left out.
    shrinkage : float or "auto"
        For "score-matching", the weight of normal rows that is added, as a share of n.
    random_state : int
        Seeds the frequencies, the sample of rows and the bootstrap.

    Attributes
    ----------
    n_frequencies_ : int
        Zero for the exact sum.
    summation_ : {"exact", "frequencies"}
    x_variance_, y_variance_ : float
        The values used.
    discrete_ : ndarray of bool of shape (p,)
        The columns with at most 10 values, or one value on over 80% of the rows. The score is
        that of the other columns given these, which still enter the directions.
    refitted_ : bool
        Whether X has discrete columns, and a polynomial fit that starts from M explained y
        clearly better than M's eigenvectors and replaced them. `eigenvalues_` stay those of M.

    Notes
    -----
    Reads X four times, or three with the exact sum or another density, and up to three more for a
    refit. The exact sum and "kde" take time of order n² and keep the rows in memory, but never an
    n x n array. The divisor is n.

    References
    ----------
    Zhu, M. Y. and Zeng, P. (2005). Fourier methods for sufficient dimension reduction without
    distributional assumptions. Slides, Purdue University.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.Fourier(n_components=1).fit(X, np.cos(X[:, 1]))
    >>> abs(fit.components_).round(1), fit.n_frequencies_
    (array([[0., 1., 0.]]), 512)
    """

    n_components: int | None = None
    target: str = "central"
    density: Any = "score-matching"
    n_frequencies: int | str | None = "auto"
    x_variance: float | str = 0.1
    y_variance: float | str = 1.0
    bandwidth: float | None = None
    trim: float = 0.0
    shrinkage: float | str = "auto"
    random_state: int = 0

    _theory = "sdrscale.methods.fourier.theory:FourierTheory"

    @property
    def _matches_score(self) -> bool:
        return bool(self.density == "score-matching")

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("target", self.target, "central", "mean")
        if not callable(self.density):
            check_choice("density", self.density, "score-matching", "kde", "normal")
        check_integer("n_frequencies", self.n_frequencies, 1, "auto", None)
        check_number("x_variance", self.x_variance, "auto")
        check_number("y_variance", self.y_variance, "auto")
        check_number("bandwidth", self.bandwidth, None)
        check_number("trim", self.trim, 0, below=1)
        check_number("shrinkage", self.shrinkage, "auto")
        check_integer("random_state", self.random_state, 0)

    def invariances(self) -> dict[Invariance, Holds]:
        held = super().invariances()
        nearly = []
        if self.n_frequencies is not None:
            nearly += [Invariance.LINEAR_MAPS_OF_X]
        if self.n_frequencies == "auto":
            nearly += [Invariance.WEIGHTS_AS_REPEATS]  # more rows may switch to frequencies
        if callable(self.density):
            held.pop(Invariance.LINEAR_MAPS_OF_X, None)
            del held[Invariance.UNITS_OF_X]
        if "auto" in (self.x_variance, self.y_variance):
            nearly += [Invariance.ROW_ORDER, Invariance.WEIGHTS_AS_REPEATS]
            nearly += [Invariance.LINEAR_MAPS_OF_X]
        return held | {each: Holds.NEARLY for each in nearly if each in held}

    def assumptions(self) -> Assumptions:
        return Assumptions(True, True, "Fourier()") if self.density == "normal" else Assumptions()

    def _first_functions(self, data: Training) -> ResponseFunctions:
        check_pair_work(self, data)
        return super()._first_functions(data)

    def estimate(self, data: Training) -> Estimate:
        settled = settle(self, data)
        d = choose_n_components(self.n_components, data)
        matrix = settled.matrix(data)
        eigenvalues, eigenvectors = descending_eigh(matrix)
        refit = self._refit(settled, matrix, data)
        basis = settled.rotation @ refit.fit.basis if refit else eigenvectors[:, :d]
        return Estimate(basis, eigenvalues, settled.details | {"refitted": Detail(bool(refit))})

    def candidate_matrix(self, data: Training) -> Array:
        """M, for the z of `data.whitening`."""
        return settle(self, data).matrix(data)

    def influence(self, data: Training) -> FourierInfluence | RefitInfluence:
        """A function from a block of `data.blocks` to each row's influence on M.

        It includes the fitted score, the whitening and the standardisation of y. The part of the
        last two comes from a sample of 4,096 rows, and 2,048 frequencies stand in for the exact
        sum. Building it reads X at most ten times. After a refit, the projection on the
        directions stands for M.
        """
        if self.density not in ("score-matching", "normal"):
            raise FitRefused(
                f"Fourier(density={self.density!r}) has no influence function. Use "
                'density="score-matching" or "normal", or the bootstrap.'
            )
        if data.n_features > _MOST_INFLUENCE_COLUMNS:
            raise FitRefused(
                f"The influence function of Fourier takes at most {_MOST_INFLUENCE_COLUMNS} "
                f"features, but X has {data.n_features}. Use the bootstrap."
            )
        settled = settle(self, data)
        plan, matrix = settled.plan, settled.matrix(data)
        if refit := self._refit(settled, matrix, data):
            return RefitInfluence.of(refit, settled.rotation, sample_of(self, data))
        if plan.frequencies is None:
            plan = plan._replace(frequencies=draw_frequencies(self, _INFLUENCE_FREQUENCIES, data))
        rows = data.blocks, data.responses, sample_of(self, data)
        return FourierInfluence.of(plan, *rows, matrix, settled.rotation)

    def _refit(self, settled: Settled, matrix: Array, data: Training) -> Refit | None:
        if not self._matches_score:
            return None
        plan, rotation, _ = settled
        d = choose_n_components(self.n_components, data)
        refit = Refit.of(plan, rotation.T @ matrix @ rotation, d, sample_of(self, data))
        return refit.on_all_rows(data.blocks) if refit and data.n_rows > SAMPLE_ROWS else refit

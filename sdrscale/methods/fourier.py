"""The Fourier methods of Zhu and Zeng."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.labels.columns import MAX_CLASSES
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.estimate import Estimate, choose_n_components
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.parameters import check_choice, check_integer, check_number
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.fourier.discrete import Discrete, discrete_first
from sdrscale.numerics.fourier.influence import FourierInfluence
from sdrscale.numerics.fourier.kernel_score import default_bandwidth
from sdrscale.numerics.fourier.plan import Given, Kernel, Matching, Plan
from sdrscale.numerics.fourier.refit import Refit, RefitInfluence
from sdrscale.numerics.fourier.response import Response
from sdrscale.numerics.fourier.score_matching import choose_basis, default_shrinkage
from sdrscale.numerics.fourier.tuning import X_VARIANCES, Y_VARIANCES, instability
from sdrscale.numerics.fourier.waves import Frequencies
from sdrscale.numerics.spectra import descending_eigh
from sdrscale.numerics.whitening import Whitening

_SAMPLE_ROWS = 2**12
_EXACT_ROWS = 2**12
_MANY_ROWS = 2**17
#: Pairs times (p + 10). It allows two million rows of ten columns: hours on one core.
_MOST_PAIR_WORK = 8e13
_MOST_TRANSFORM_VALUES = 2**25
_FEW_COLUMNS = 12
_LEAST_FREQUENCIES = 32
_TUNING_FREQUENCIES = 128
_INFLUENCE_FREQUENCIES = 2048
_MOST_INFLUENCE_COLUMNS = 50


class _Settled(NamedTuple):
    plan: Plan
    rotation: Array  # from the z of `Training.whitening` to the plan's
    details: dict[str, Detail]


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
        s and t. "auto" takes the value whose subspace varies least under the bootstrap.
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

    def estimate(self, data: Training) -> Estimate:
        settled = self._settle(data)
        d = choose_n_components(self.n_components, data)
        matrix = _matrix(settled, data)
        eigenvalues, eigenvectors = descending_eigh(matrix)
        refit = self._refit(settled, matrix, data)
        basis = settled.rotation @ refit.fit.basis if refit else eigenvectors[:, :d]
        return Estimate(basis, eigenvalues, settled.details | {"refitted": Detail(bool(refit))})

    def candidate_matrix(self, data: Training) -> Array:
        """M, for the z of `data.whitening`."""
        return _matrix(self._settle(data), data)

    def influence(self, data: Training) -> FourierInfluence | RefitInfluence:
        """A function from a block of `data.blocks` to each row's influence on M.

        It includes the fitted score, the whitening and the standardisation of y. The part of the
        last two comes from a sample of 4,096 rows, and 2,048 frequencies stand in for the exact
        sum. Building it reads X at most ten times. After a refit, the projection on the
        directions stands for M.
        """
        if self.density not in ("score-matching", "normal"):
            raise ValueError(
                f"Fourier(density={self.density!r}) has no influence function. Use "
                'density="score-matching" or "normal", or the bootstrap.'
            )
        if data.n_features > _MOST_INFLUENCE_COLUMNS:
            raise ValueError(
                f"The influence function of Fourier takes at most {_MOST_INFLUENCE_COLUMNS} "
                f"features, but X has {data.n_features}. Use the bootstrap."
            )
        settled = self._settle(data)
        plan, matrix = settled.plan, _matrix(settled, data)
        if refit := self._refit(settled, matrix, data):
            return RefitInfluence.of(refit, settled.rotation, self._sample(data))
        if plan.frequencies is None:
            plan = plan._replace(frequencies=self._draw(_INFLUENCE_FREQUENCIES, data))
        rows = data.blocks, data.responses, self._sample(data)
        return FourierInfluence.of(plan, *rows, matrix, settled.rotation)

    def _refit(self, settled: _Settled, matrix: Array, data: Training) -> Refit | None:
        if not self._matches:
            return None
        plan, rotation, _ = settled
        d = choose_n_components(self.n_components, data)
        refit = Refit.of(plan, rotation.T @ matrix @ rotation, d, self._sample(data))
        return refit.on_all_rows(data.blocks) if refit and data.n_rows > _SAMPLE_ROWS else refit

    def _sample(self, data: Training) -> Block:
        size, seed = _SAMPLE_ROWS, self.random_state
        return data.remember(("sample", size, seed), lambda: data.blocks.take(size, seed))

    def _settle(self, data: Training) -> _Settled:
        if self.target == "mean":
            data.require_numeric_response('Fourier(target="mean")', several=True)
        if callable(self.density) and data.reduction is not None:
            raise ValueError(
                "density is a function of X, but regularization fits this X through its principal "
                'components. Use density="score-matching", or leave regularization out.'
            )
        self._check_pair_work(data)
        whitening, d = data.whitening, choose_n_components(self.n_components, data)
        discrete = Discrete.of(self._sample(data), whitening.kept)
        rotation = discrete_first(whitening, discrete.columns)
        frame = whitening._replace(matrix=whitening.matrix @ rotation)
        response = self._response(data, centred=self._matches or len(discrete.columns) > 0)
        count = self._count_frequencies(data, d, response)
        density = self._density(data.survey.weight, frame, discrete)
        xs, ys = self._variances(response, whitening.rank)
        frequencies = self._draw(count, data) if count else None
        trend = _trend_weight(frame.rank) if self._matches else 1.0
        plan = Plan(frame, discrete, response, density, xs[0], ys[0], frequencies, trend)
        if len(xs) * len(ys) == 1:
            return _Settled(plan, rotation, _details(plan, data))
        trial = plan._replace(frequencies=self._draw(max(_TUNING_FREQUENCIES, frame.rank), data))
        table = instability(trial, self._sample(data), d, xs, ys, self.random_state)
        # With d = p every value is perfectly stable, and the middle ones are kept.
        best = int(table.argmin()) if d < frame.rank else table.size // 2
        plan = plan._replace(x_variance=xs[best // len(ys)], y_variance=ys[best % len(ys)])
        return _Settled(plan, rotation, _details(plan, data) | _tuning_details(table, xs, ys))

    @property
    def _matches(self) -> bool:
        return bool(self.density == "score-matching")

    def _count_frequencies(self, data: Training, d: int, response: Response) -> int:
        """Zero for the exact sum."""
        p, count = data.whitening.rank, self.n_frequencies or 0
        most = _MOST_TRANSFORM_VALUES // (response.n_turns * (p + 1))
        if isinstance(count, str):
            # The kernel score has paid for all pairs already.
            if data.n_rows <= _EXACT_ROWS or self.density == "kde":
                return 0
            # Every ψ lies in the subspace up to sampling error, so more rows need no more of them.
            wanted = int(np.clip(4 * p, 256 if data.n_rows > _MANY_ROWS else 512, 1024))
            count = max(min(wanted, most // 4), _LEAST_FREQUENCIES, d)
        if count > most:
            raise ValueError(
                f"n_frequencies={self.n_frequencies!r} would keep {response.n_turns * count:,} "
                f"vectors of {p} features, one for each frequency and class, in over 512 MiB. "
                f"Use at most {most} frequencies, or fewer classes."
            )
        if 0 < count < d:
            raise ValueError(
                f"n_frequencies={count} is too few for {d} directions. Use a few hundred."
            )
        return count

    def _check_pair_work(self, data: Training) -> None:
        most = int((_MOST_PAIR_WORK / (data.n_features + 10)) ** 0.5)
        causes = ['density="kde"'] * (self.density == "kde")
        causes += ["n_frequencies=None"] * (self.n_frequencies is None)
        if causes and data.n_rows > most:
            raise ValueError(
                f"{' with '.join(causes)} sums over all pairs of rows, and {data.n_rows:,} rows "
                f"are above the limit of {most:,} for {data.n_features} features. Use the defaults "
                'density="score-matching" and n_frequencies="auto", whose time is linear in n.'
            )

    def _response(self, data: Training, centred: bool) -> Response:
        if self.target == "central" and data.n_responses == 1:
            # Any two values are two classes, so that 0 and 1 agree with any other labels.
            values = data.ranks().distinct(2 if data.classes is None else MAX_CLASSES)
            if values is not None:
                return Response("classes", centred, data.survey, values=values)
        response = Response("mean" if self.target == "mean" else "central", centred, data.survey)
        if self._matches:
            ranks = [data.ranks(column) for column in range(data.n_responses)]
            response = response.fenced(data.responses, ranks)
        if not (np.isfinite(response.survey.scale) & (response.survey.scale > 0)).all():
            raise ValueError(
                "y has values too large or too small to square in float64. Rescale it."
            )
        return response

    def _density(
        self, n: float, frame: Whitening, discrete: Discrete
    ) -> Matching | Kernel | Given | None:
        if callable(self.density):
            return Given(self.density)
        n_discrete = len(discrete.columns)
        if self.density == "kde":
            bandwidth = self.bandwidth or default_bandwidth(n, frame.rank - n_discrete)
            return Kernel(bandwidth, self.trim)
        if not self._matches:
            return None
        axes = np.linalg.inv(frame.matrix[frame.kept]).T[~np.isin(frame.kept, discrete.columns)]
        basis = choose_basis(n, axes, n_discrete)
        if isinstance(self.shrinkage, str):
            return Matching(basis, default_shrinkage(n, basis))
        return Matching(basis, self.shrinkage)

    def _variances(self, response: Response, p: int) -> tuple[list[float], list[float]]:
        """The values of s and of t to choose among."""
        xs = X_VARIANCES if isinstance(self.x_variance, str) else [self.x_variance]
        ys = Y_VARIANCES if response.kind == "central" else [1.0]
        scaled = self._matches or self.x_variance == "auto"
        factor = _slowing(p) if scaled else 1
        given = ys if isinstance(self.y_variance, str) else [float(self.y_variance)]
        return [float(s * factor) for s in xs], list(given)

    def _draw(self, count: int, data: Training) -> Frequencies:
        return Frequencies.draw(count, data.whitening.rank, data.n_responses, self.random_state)


def _slowing(p: int) -> float:
    """The factor on s. The signal fades like exp(-s p) while the noise does not."""
    return float(min(_FEW_COLUMNS / p, 1) ** 1.5)


def _trend_weight(p: int) -> float:
    """Symmetric effects enter M in proportion to s, so the trend is brought down with it."""
    return 1.0 if p <= _FEW_COLUMNS else 0.4 * _slowing(p)


def _matrix(settled: _Settled, data: Training) -> Array:
    plan, rotation, _ = settled
    return rotation @ plan.matrix(data.blocks, data.responses) @ rotation.T


def _details(plan: Plan, data: Training) -> dict[str, Detail]:
    count = 0 if plan.frequencies is None else len(plan.frequencies.omega)
    discrete = np.zeros(data.rows.features.size, dtype=bool)
    if data.reduction is None:
        discrete[data.rows.columns[plan.discrete.columns]] = True
    found: dict[str, Any] = {
        "summation": "frequencies" if count else "exact",
        "n_frequencies": count,
        "x_variance": plan.x_variance,
        "y_variance": plan.y_variance,
    }
    if isinstance(plan.density, Kernel):
        found |= {"bandwidth": float(plan.density.bandwidth)}
    if isinstance(plan.density, Matching):
        found |= {"score_basis": plan.density.basis.name, "shrinkage": plan.density.shrinkage}
    details = {name: Detail(value) for name, value in found.items()}
    return details | {"discrete": Detail(discrete, ("feature",))}


def _tuning_details(table: Array, xs: list[float], ys: list[float]) -> dict[str, Detail]:
    return {
        "instability": Detail(table, ("x_candidate", "y_candidate")),
        "x_variance_candidates": Detail(np.array(xs), ("x_candidate",)),
        "y_variance_candidates": Detail(np.array(ys), ("y_candidate",)),
    }

"""How `Fourier`'s parameters and the data settle the plan of its sum."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block
from sdrscale.labels.columns import MAX_CLASSES
from sdrscale.labels.result import Detail
from sdrscale.methods.fitting.estimate import choose_n_components
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.fourier.discrete import Discrete, discrete_first
from sdrscale.methods.fourier.kernel_score import default_bandwidth
from sdrscale.methods.fourier.plan import Given, Kernel, Matching, Plan
from sdrscale.methods.fourier.response import Response, looks_nominal
from sdrscale.methods.fourier.score_matching import choose_basis, default_shrinkage
from sdrscale.methods.fourier.tuning import X_VARIANCES, Y_VARIANCES, instability
from sdrscale.methods.fourier.waves import Frequencies
from sdrscale.numerics.whitening import Whitening

SAMPLE_ROWS = 2**12
_EXACT_ROWS = 2**12
_MANY_ROWS = 2**17
#: Pairs times (p + 10). It allows two million rows of ten columns: hours on one core.
_MOST_PAIR_WORK = 8e13
_MOST_TRANSFORM_VALUES = 2**25
_FEW_COLUMNS, _FEW_RESPONSES = 12, 4
_LEAST_FREQUENCIES = 32
_TUNING_FREQUENCIES = 128


class Settled(NamedTuple):
    plan: Plan
    rotation: Array  # from the z of `Training.whitening` to the plan's
    details: dict[str, Detail]

    def matrix(self, data: Training) -> Array:
        """M, for the z of `data.whitening`."""
        return self.rotation @ self.plan.matrix(data.blocks, data.responses) @ self.rotation.T


def sample_of(method: Any, data: Training) -> Block:
    size, seed = SAMPLE_ROWS, method.random_state
    return data.remember(("sample", size, seed), lambda: data.blocks.take(size, seed))


def settle(method: Any, data: Training) -> Settled:
    if method.target == "mean":
        data.require_numeric_response('Fourier(target="mean")', several=True)
    if callable(method.density) and data.reduction is not None:
        raise FitRefused(
            "density is a function of X, but regularization fits this X through its principal "
            'components. Use density="score-matching", or leave regularization out.'
        )
    whitening, d = data.whitening, choose_n_components(method.n_components, data)
    discrete = Discrete.of(sample_of(method, data), whitening.kept)
    rotation = discrete_first(whitening, discrete.columns)
    frame = whitening._replace(matrix=whitening.matrix @ rotation)
    response = _response(method, data, centred=method._matches_score or len(discrete.columns) > 0)
    count = _count_frequencies(method, data, d, response)
    density = _density(method, data.survey.weight, frame, discrete)
    xs, ys = _variances(method, response, whitening.rank)
    frequencies = draw_frequencies(method, count, data) if count else None
    trend = _trend_weight(frame.rank) if method._matches_score else 1.0
    plan = Plan(frame, discrete, response, density, xs[0], ys[0], frequencies, trend)
    if len(xs) * len(ys) == 1:
        return Settled(plan, rotation, _details(plan, data))
    trial = plan._replace(
        frequencies=draw_frequencies(method, max(_TUNING_FREQUENCIES, frame.rank), data)
    )
    table = instability(trial, sample_of(method, data), d, xs, ys, method.random_state)
    # With d = p every value is perfectly stable, and the middle ones are kept.
    best = int(table.argmin()) if d < frame.rank else table.size // 2
    plan = plan._replace(x_variance=xs[best // len(ys)], y_variance=ys[best % len(ys)])
    return Settled(plan, rotation, _details(plan, data) | _tuning_details(table, xs, ys))


def _count_frequencies(method: Any, data: Training, d: int, response: Response) -> int:
    """Zero for the exact sum."""
    p, count = data.whitening.rank, method.n_frequencies or 0
    most = _MOST_TRANSFORM_VALUES // (response.n_turns * (p + 1))
    if isinstance(count, str):
        # The kernel score has paid for all pairs already.
        if data.n_rows <= _EXACT_ROWS or method.density == "kde":
            return 0
        # Every ψ lies in the subspace up to sampling error, so more rows need no more of them.
        wanted = int(np.clip(4 * p, 256 if data.n_rows > _MANY_ROWS else 512, 1024))
        count = max(min(wanted, most // 4), _LEAST_FREQUENCIES, d)
    if count > most:
        raise FitRefused(
            f"n_frequencies={method.n_frequencies!r} would keep {response.n_turns * count:,} "
            f"vectors of {p} features, one for each frequency and class, in over 512 MiB. "
            f"Use at most {most} frequencies, or fewer classes."
        )
    if 0 < count < d:
        raise FitRefused(f"n_frequencies={count} is too few for {d} directions. Use a few hundred.")
    return count


def check_pair_work(method: Any, data: Training) -> None:
    most = int((_MOST_PAIR_WORK / (data.n_features + 10)) ** 0.5)
    causes = ['density="kde"'] * (method.density == "kde")
    causes += ["n_frequencies=None"] * (method.n_frequencies is None)
    if causes and data.n_rows > most:
        raise FitRefused(
            f"{' with '.join(causes)} sums over all pairs of rows, and {data.n_rows:,} rows "
            f"are above the limit of {most:,} for {data.n_features} features. Use the defaults "
            'density="score-matching" and n_frequencies="auto", whose time is linear in n.'
        )


def _response(method: Any, data: Training, centred: bool) -> Response:
    if method.target == "central" and data.n_responses == 1:
        # Any two values are two classes, so that 0 and 1 agree with any other labels.
        values = data.ranks().distinct(2 if data.classes is None else MAX_CLASSES)
        if values is None and method._matches_score:
            values = _class_codes(method, data)
        if values is not None:
            return Response("classes", centred, data.survey, values=values)
    response = Response("mean" if method.target == "mean" else "central", centred, data.survey)
    if method._matches_score:
        ranks = [data.ranks(column) for column in range(data.n_responses)]
        response = response.fenced(data.responses, ranks)
    if not (np.isfinite(response.survey.scale) & (response.survey.scale > 0)).all():
        raise FitRefused("y has values too large or too small to square in float64. Rescale it.")
    return response


def _class_codes(method: Any, data: Training) -> Array | None:
    """The values of a numeric y, if they stand for classes in no order."""
    if (values := data.levels()) is None:
        return None
    rows = sample_of(method, data)
    nominal = looks_nominal(data.whitening.apply(rows.X), rows.y[:, 0], rows.weights)
    return values if nominal else None


def _density(
    method: Any, n: float, frame: Whitening, discrete: Discrete
) -> Matching | Kernel | Given | None:
    if callable(method.density):
        return Given(method.density)
    n_discrete = len(discrete.columns)
    if method.density == "kde":
        bandwidth = method.bandwidth or default_bandwidth(n, frame.rank - n_discrete)
        return Kernel(bandwidth, method.trim)
    if not method._matches_score:
        return None
    axes = np.linalg.inv(frame.matrix[frame.kept]).T[~np.isin(frame.kept, discrete.columns)]
    basis = choose_basis(n, axes, n_discrete)
    if isinstance(method.shrinkage, str):
        return Matching(basis, default_shrinkage(n, basis))
    return Matching(basis, method.shrinkage)


def _variances(method: Any, response: Response, p: int) -> tuple[list[float], list[float]]:
    """The values of s and of t to choose among."""
    xs = X_VARIANCES if isinstance(method.x_variance, str) else [method.x_variance]
    ys = Y_VARIANCES if response.kind == "central" else [1.0]
    scaled = method._matches_score or method.x_variance == "auto"
    factor = _slowing(p) if scaled else 1
    given = ys if isinstance(method.y_variance, str) else [float(method.y_variance)]
    # The window on y falls as exp(-t q) between typical rows, until only a row's own pair is left.
    narrowing = (
        min(_FEW_RESPONSES / len(response.survey.mean), 1) if response.kind == "central" else 1
    )
    return [float(s * factor) for s in xs], [t * narrowing for t in given]


def draw_frequencies(method: Any, count: int, data: Training) -> Frequencies:
    return Frequencies.draw(count, data.whitening.rank, data.n_responses, method.random_state)


def _slowing(p: int) -> float:
    """The factor on s. The signal fades like exp(-s p) while the noise does not."""
    return float(min(_FEW_COLUMNS / p, 1) ** 1.5)


def _trend_weight(p: int) -> float:
    """Symmetric effects enter M in proportion to s, so the trend is brought down with it."""
    return 1.0 if p <= _FEW_COLUMNS else 0.4 * _slowing(p)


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

"""Kernel inverse regression."""

from statistics import NormalDist
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_number
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.estimate import Limit
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.base import MomentMethod
from sdrscale.methods.moment.smoothing import TERMS, Panels, Smoother
from sdrscale.numerics.histogram import ROUNDING
from sdrscale.numerics.moments import Moments

_AUTO_PANELS = 2**10
_MAX_PANELS = 2**14
_MAX_MOMENT_BYTES = 2**28


@estimator
class KIR(MomentMethod):
    """Kernel inverse regression: SIR with a Gaussian window in place of slices.

    The candidate matrix is the mean of m(y_j) m(y_j)ᵀ over the rows, where m(y) is the
    Nadaraya-Watson mean of the whitened predictors. It is computed to 1e-8 in O(n).

    KIR assumes that E[x | βᵀx] is linear, and cannot find a symmetric effect. Rows in a long
    tail of y have no neighbours and add noise; SIR, which sees only ranks, avoids that.

    Parameters
    ----------
    n_components : int, optional
        By default 2.
    bandwidth : float or "auto"
        The window's standard deviation, in the units of y. "auto" is n^(-1/5) times a spread of y
        taken from its quartiles, doubled until 1,024 stretches of two bandwidths cover y.
        See `Reducer` for the parameters that all methods have.

    Notes
    -----
    Reads X once, and keeps 14 p numbers for each such stretch. The divisor is n.

    References
    ----------
    Zhu, L.-X. and Fang, K.-T. (1996). Asymptotics for kernel estimate of sliced inverse
    regression. Ann. Statist. 24, 1053-1068.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.KIR(n_components=1).fit(X, np.exp(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    bandwidth: float | str = "auto"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("bandwidth", self.bandwidth, "auto")

    def invariances(self) -> dict[Invariance, Holds]:
        held = super().invariances()
        if not isinstance(self.bandwidth, str):
            del held[Invariance.UNITS_OF_Y]
        return held

    def response_functions(self, data: Training) -> Smoother:
        data.require_numeric_response(self._name)
        key = ("smoother", self.bandwidth)
        return data.remember(
            key, lambda: Smoother.of(data.responses, self._panels(data), data.ranks())
        )

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        return functions.means(moments.first)[..., None]

    def limits(self, moments: Moments, functions: Any) -> list[Limit]:
        count = functions.rank
        cause = f"KIR, whose window tells {count} values of y apart,"
        return [Limit(count - 1, cause, "lower the bandwidth if y has more, or use SAVE or DR")]

    def details(self, moments: Moments, functions: Any, data: Training) -> dict[str, Detail]:
        return {"bandwidth": Detail(functions.panels.bandwidth)}

    def _panels(self, data: Training) -> Panels:
        center, spread = _center_and_spread(data)
        most = min(_MAX_PANELS, _MAX_MOMENT_BYTES // (8 * TERMS * data.n_features))
        if isinstance(self.bandwidth, str):
            bandwidth = spread * data.survey.weight**-0.2
            return Panels.covering(data.responses, center, bandwidth, min(most, _AUTO_PANELS))
        panels = Panels.covering(data.responses, center, float(self.bandwidth), most)
        if panels.bandwidth > self.bandwidth:
            raise FitRefused(
                f"bandwidth={self.bandwidth!r} is too small: more than {most:,} stretches of two "
                f'bandwidths hold values of y. Use at least {panels.bandwidth:g}, or "auto".'
            )
        return panels


def _center_and_spread(data: Training) -> tuple[float, float]:
    """From the quartiles, or from quantiles further out where ties make those equal."""
    for tail in (0.25, 0.025, 0.0025):
        # Both ends of a quantile that falls between two values, so that -y has the same spread.
        shares = np.array([[tail], [1 - tail]]) + np.array([0, 2 * ROUNDING])
        low, high = data.ranks().quantiles(shares.ravel()).reshape(2, 2).mean(axis=1)
        if low < high:
            break
    else:
        low, high = data.survey.low[0], data.survey.high[0]
    return float(low / 2 + high / 2), float(high / 2 - low / 2) / NormalDist().inv_cdf(1 - tail)

"""The model y = f(u) + exp(g(u)) e, for scores u = Bᵀx, smooth f and g, and Student's e.

Its leave-one-out likelihood judges a subspace by y's spread as well as its mean, and Fisher
scoring on B improves one. The tables here hold in y the response and then its *grain*: the
variance that rounding or ties add to each value, without which the scale could fall to zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.forward.surface import Design, RidgeSurface, invert
from sdrscale.numerics.local_linear import Table, products
from sdrscale.numerics.subspaces import complete, orthonormal

_TAILS = np.array([1.5, 2.5, 4, 8, 30])  # degrees of freedom
_LOG_HEIGHTS = np.array(
    [math.lgamma((v + 1) / 2) - math.lgamma(v / 2) - math.log(v * math.pi) / 2 for v in _TAILS]
)
#: About how the log scale that fits the same residuals changes with the degrees of freedom.
_LOG_SCALES = -0.55 / _TAILS
_LOG_SCALE_RANGE = -9, 3
_MOST_LEVERAGE = 0.9
_LONGEST_STEP = 0.4
_SETTLING_ROUNDS = 5
_MOST_ANCHORS, _ROWS_PER_ANCHOR = 100, 4


class Residuals(NamedTuple):
    """Each row's misfit, allowing for its own pull on the mean."""

    raw: Array
    leverage: Array
    log_scale: Array
    squares: Array  # over the squared scale, with the grain


class Normal(NamedTuple):
    """Fisher's equations for one surface's coefficients and the tilts of the basis. They add."""

    information: Array
    pull: Array

    def merge(self, other: Normal) -> Normal:
        return Normal(self.information + other.information, self.pull + other.pull)


@dataclass(frozen=True, eq=False)
class LocationScale:
    axes: Array  # (p, p), orthonormal; the first d span the subspace
    d: int
    mean: RidgeSurface
    spread: RidgeSurface
    tails: int = 2  # the index of the degrees of freedom

    @classmethod
    def fit(cls, table: Table, basis: Array) -> LocationScale:
        """Both surfaces on a fixed orthonormal basis (p, d), where d may be 0."""
        d, scores = basis.shape[1], table.along(basis)
        n_anchors = max(min(22 * d - 8, _MOST_ANCHORS, int(table.size / _ROWS_PER_ANCHOR)), 2)
        mean = RidgeSurface.flat(scores, 2, (0.6, 1.6), n_anchors, ridge=1)
        spread = RidgeSurface.flat(scores, 1, (1.2,), n_anchors // 2, ridge=10)
        model = cls(complete(basis) if d else np.eye(len(basis)), d, mean, spread)
        designs = model.designs(table)
        for _ in range(_SETTLING_ROUNDS):
            model = model.refitted(table, designs)
        return model

    @property
    def basis(self) -> Array:
        return self.axes[:, : self.d]

    def designs(self, table: Table) -> tuple[Design, Design]:
        scores = self.basis.T @ table.x
        return self.mean.design(scores), self.spread.design(scores)

    def refitted(self, table: Table, designs: tuple[Design, Design]) -> LocationScale:
        """One round on the mean, the spread, their ridges and the tails."""
        residuals = self._residuals(table, designs, with_leverage=False)
        precision = table.weight * self._precision(residuals)
        mean = self.mean.stepped(designs[0], precision, precision * residuals.raw).tuned()
        residuals = replace(self, mean=mean)._residuals(table, designs)
        information, pull = self._scale_information, self._scale_pull(residuals)
        spread = self.spread.stepped(designs[1], information * table.weight, pull * table.weight)
        spread = spread.tuned() if self.spread.coefficients.any() else spread

        log_scale = _log_scale(spread, designs[1])
        squares = residuals.squares * np.exp(2 * (residuals.log_scale - log_scale))
        options = np.arange(max(self.tails - 1, 0), min(self.tails + 2, len(_TAILS)))
        shifts = _LOG_SCALES[options] - _LOG_SCALES[self.tails]
        fits = _log_density(squares * np.exp(-2 * shifts[:, None]), options[:, None])
        best = int((fits @ table.weight - shifts * table.size).argmax())
        spread = spread.shifted(shifts[best] * (spread.parts == 0))
        return LocationScale(self.axes, self.d, mean, spread, int(options[best]))

    def score(self, table: Table) -> float:
        """The log-likelihood of each row under the surfaces fitted without it, to first order."""
        designs = self.designs(table)
        residuals, information = self._residuals(table, designs), self._scale_information
        own = self.spread.variances(designs[1]) * table.weight
        own = np.minimum(own, _MOST_LEVERAGE / information)
        log_scale = residuals.log_scale - own * self._scale_pull(residuals) / (
            1 - information * own
        )
        log_scale = log_scale.clip(*_LOG_SCALE_RANGE)
        squares = (residuals.raw / (1 - residuals.leverage)) ** 2 + table.y[1]
        return float(
            (_log_density(squares * np.exp(-2 * log_scale), self.tails) - log_scale) @ table.weight
        )

    def errors(self, table: Table) -> Array:
        """(n,): the e of each row."""
        residuals = self._residuals(table, self.designs(table), with_leverage=False)
        return residuals.raw * np.exp(-residuals.log_scale)

    def importance(self, table: Table) -> Array:
        """(d, d): the information about y in a move along the scores."""
        designs = self.designs(table)
        scale = np.exp(_log_scale(self.spread, designs[1]))
        typical = np.sqrt(scale**2 @ table.weight / table.size)
        slopes = self.mean.slopes(designs[0]) / typical, np.sqrt(2) * self.spread.slopes(designs[1])
        return np.sum([each * table.weight @ each.T for each in slopes], axis=0) / table.size

    def equations(
        self, table: Table, designs: tuple[Design, Design] | None = None
    ) -> tuple[Normal, Normal]:
        """Those of the mean and of the spread, for these rows."""
        designs = designs or self.designs(table)
        residuals = self._residuals(table, designs, with_leverage=False)
        precision, rest = self._precision(residuals), self.axes[:, self.d :].T @ table.x

        def normal(
            surface: RidgeSurface, design: Design, information: Array, pull: Array
        ) -> Normal:
            jacobian = np.concatenate([design.terms, products(rest, surface.slopes(design))])
            total = jacobian @ (pull * table.weight)
            jacobian *= np.sqrt(information * table.weight)
            return Normal(jacobian @ jacobian.T, total)

        constant = np.full(len(precision), self._scale_information)
        return (
            normal(self.mean, designs[0], precision, precision * residuals.raw),
            normal(self.spread, designs[1], constant, self._scale_pull(residuals)),
        )

    def tilted(self, equations: tuple[Normal, Normal]) -> tuple[LocationScale, float]:
        """One step on the basis and both surfaces, and the log-likelihood that it promises."""
        p, d = len(self.axes), self.d
        curvature, slope, following = p * np.eye((p - d) * d), np.zeros((p - d) * d), []
        for surface, (information, pull) in zip((self.mean, self.spread), equations, strict=True):
            m = len(surface.parts)
            inverse = invert(information[:m, :m] + np.diag(surface.penalties))
            own = inverse @ (pull[:m] - surface.penalties * surface.coefficients)
            response = inverse @ information[:m, m:]
            curvature += information[m:, m:] - information[m:, :m] @ response
            slope += pull[m:] - information[m:, :m] @ own
            following.append((surface, own, response))
        step = np.linalg.solve(curvature, slope)
        gain = float(step @ slope / 2)
        step *= _LONGEST_STEP / max(float(np.linalg.norm(step)), _LONGEST_STEP)
        mean, spread = (surface.shifted(own - along @ step) for surface, own, along in following)
        basis = orthonormal(self.basis + self.axes[:, d:] @ step.reshape(p - d, d))
        return LocationScale(complete(basis), d, mean, spread, self.tails), gain

    @property
    def _scale_information(self) -> float:
        return float(2 * _TAILS[self.tails] / (_TAILS[self.tails] + 3))

    def _residuals(
        self, table: Table, designs: tuple[Design, Design], with_leverage: bool = True
    ) -> Residuals:
        raw = table.y[0] - self.mean.coefficients @ designs[0].terms
        log_scale = _log_scale(self.spread, designs[1])
        inverse = np.exp(-2 * log_scale)
        plain = Residuals(raw, np.zeros(len(raw)), log_scale, (raw**2 + table.y[1]) * inverse)
        if not with_leverage:
            return plain
        leverage = self.mean.variances(designs[0]) * self._precision(plain) * table.weight
        leverage = np.minimum(leverage, _MOST_LEVERAGE)
        return Residuals(raw, leverage, log_scale, (raw**2 / (1 - leverage) + table.y[1]) * inverse)

    def _precision(self, residuals: Residuals) -> Array:
        tails = _TAILS[self.tails]
        return (tails + 1) / (tails + residuals.squares) * np.exp(-2 * residuals.log_scale)

    def _scale_pull(self, residuals: Residuals) -> Array:
        tails = _TAILS[self.tails]
        return (tails + 1) * residuals.squares / (tails + residuals.squares) - 1


def polish(model: LocationScale, table: Table, max_steps: int, least_gain: float) -> LocationScale:
    """Move the basis uphill on rows in memory, retuning the surfaces as it goes."""
    designs = model.designs(table)
    for _ in range(max_steps):
        model, gain = model.tilted(model.equations(table, designs))
        designs = model.designs(table)
        model = model.refitted(table, designs)
        if gain < least_gain:
            break
    return model


def polish_over_passes(
    model: LocationScale,
    reduce: Callable[[Callable[[Table], tuple[Normal, Normal]]], tuple[Normal, Normal]],
    max_passes: int,
    least_gain: float,
) -> tuple[LocationScale, int]:
    """The same on rows in many blocks, with the ridges and tails kept. Returns the passes too."""
    passes, gain = 0, np.inf
    while passes < max_passes and gain >= least_gain:
        model, gain = model.tilted(reduce(model.equations))
        passes += 1
    return model, passes


def _log_scale(spread: RidgeSurface, design: Design) -> Array:
    return (spread.coefficients @ design.terms).clip(*_LOG_SCALE_RANGE)


def _log_density(squares: Array, tails: Array | int) -> Array:
    return _LOG_HEIGHTS[tails] - (_TAILS[tails] + 1) / 2 * np.log1p(squares / _TAILS[tails])

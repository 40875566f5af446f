"""Weights that keep remote rows and large residuals from deciding a polynomial fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.numerics.explanation import Targets
from sdrscale.numerics.polynomial_fit import ForwardRows, Polynomial
from sdrscale.numerics.spectra import symmetric_inverse_root
from sdrscale.numerics.whitening import Whitening, mean_and_covariance

_ROUNDS = 3
#: Huber's threshold, in mean absolute residuals: 1.6 standard deviations of normal noise.
_HUBER = 2.0
_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Resistance:
    """Turns any rows of X and y into `ForwardRows`. It is learnt from a sample, and is small.

    The predictors become v = (z - centre) @ matrix, which is white on the bulk of the rows. A
    weight that depends on x alone changes no regression function, so it adds no bias.
    """

    whitening: Whitening
    targets: Targets
    centre: Array  # (r,)
    matrix: Array  # (r, r)
    #: An earlier fit, and the length of residual beyond which a row's weight falls.
    pilot: Polynomial | None = None
    threshold: float = np.inf
    #: (L, L): makes the residuals of several targets uncorrelated and of one size.
    mixing: Array | None = None

    @classmethod
    def of(cls, rows: Block, whitening: Whitening, targets: Targets) -> Resistance:
        """From rows that hold z."""
        z, r = rows.X, rows.X.shape[1]
        centre, matrix = np.zeros(r), np.eye(r)
        for _ in range(_ROUNDS):
            weight = rows.weights * _nearness((z - centre) @ matrix)
            centre, covariance = mean_and_covariance(z, weight)
            matrix = symmetric_inverse_root(covariance, _LEAST_VARIANCE)
        return cls(whitening, targets, centre, matrix)

    def rows(self, block: Block) -> ForwardRows:
        v = (self.whitening.apply(block.X) - self.centre) @ self.matrix
        targets, weight = self.targets(block.y), block.weights * _nearness(v)
        if self.mixing is not None:
            targets = targets @ self.mixing
        if self.pilot is None:
            return ForwardRows(v, targets, weight)
        misses = np.maximum(np.abs(targets[:, 0] - self.pilot(v.T)[0]), self.threshold)
        # With this offset the loss at the pilot is Huber's, so it is comparable between pilots.
        offset = self.threshold * weight @ (misses - self.threshold)
        return ForwardRows(v, targets, weight * self.threshold / misses, offset)

    def following(self, fit: Polynomial) -> Resistance:
        """With Huber's weights, if any, taken from a later fit."""
        return self if self.pilot is None else replace(self, pilot=fit)

    def after(self, fit: Polynomial, rows: ForwardRows) -> Resistance:
        """With what the residuals of a fit to these rows tell.

        One numeric target gets Huber's weights. Several are bounded already, and are weighted
        as in generalised least squares.
        """
        residuals, shares = rows.targets - fit(rows.z), rows.weight / rows.weight.sum()
        if len(residuals) > 1:
            mixing = symmetric_inverse_root(residuals * shares @ residuals.T, _LEAST_VARIANCE)
            return replace(self, mixing=mixing if self.mixing is None else self.mixing @ mixing)
        if self.targets.by_class is not None or len(self.targets.ranks[0][0]) <= 2:
            return self
        threshold = max(_HUBER * shares @ np.abs(residuals[0]), np.sqrt(_LEAST_VARIANCE))
        return replace(self, pilot=fit, threshold=threshold)

    def to_z(self, basis: Array) -> Array:
        return self.matrix @ basis


def _nearness(v: Array) -> Array:
    """1 out to a radius that few normal rows pass, and then falling as its square."""
    r = v.shape[1]
    reach = r + 3 * np.sqrt(2 * r) + 3
    return reach / np.maximum(np.einsum("ij,ij->i", v, v), reach)

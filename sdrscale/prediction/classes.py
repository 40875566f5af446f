"""The probability of each class, given scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.methods.forward.families import Softmax
from sdrscale.prediction.links import Smoother, Surface

_MIXTURES = np.linspace(0, 1, 11)


@dataclass(frozen=True, eq=False)
class Classification:
    """A softmax of a plane and one of a spline, calibrated and stacked on held-out rows."""

    plane: Surface
    spline: Surface
    share: float  # of the spline
    odds: Array  # (classes,): undoes the sample's boost of rare classes
    floor: float  # keeps every probability above zero

    @classmethod
    def fit(cls, rows: Block, odds: Array, n_rows: int) -> Classification:
        """`rows` hold scores, codes and evidence."""
        smoother, family = Smoother.of(rows.X, rows.weights), Softmax(len(odds))
        codes, weight = rows.y[:, 0].astype(np.intp), rows.weights
        plane = smoother.plane(family, codes)
        surfaces, chances = [], []
        for fit in (plane, smoother.curved(plane, codes)):
            base = family.start(codes, weight)
            sharpness = family.sharpness(codes, fit.held_out, weight, least=0.3)
            coefficients = sharpness * fit.link.coefficients
            coefficients[:, 0] += (1 - sharpness) * base
            surfaces.append(smoother.surface(type(fit.link)(fit.link.spline, coefficients)))
            held_out = base[:, None] + sharpness * (fit.held_out - base[:, None])
            chances.append(np.exp(family.log_likelihood(codes, held_out)))
        mixed = np.outer(1 - _MIXTURES, chances[0]) + np.outer(_MIXTURES, chances[1])
        share = _MIXTURES[(np.log(mixed + 0.1 / len(codes)) @ weight).argmax()]
        return cls(surfaces[0], surfaces[1], float(share), odds, 0.01 / (n_rows * len(odds)))

    def __call__(self, scores: Array) -> Array:
        """(n, classes)."""
        family, chances = Softmax(len(self.odds)), np.zeros(1)
        for surface, share in ((self.plane, 1 - self.share), (self.spline, self.share)):
            if share:
                chances = chances + share * np.exp(family.log_probabilities(surface(scores))).T
        weighted = chances * self.odds
        floored = weighted / weighted.sum(axis=1, keepdims=True) + self.floor
        return floored / (1 + self.floor * len(self.odds))

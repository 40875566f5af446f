"""How y guides the search for a central solution space, and the choice among its minima."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.numerics.explanation import Targets, explanation
from sdrscale.numerics.forward import ForwardRows, vary_last
from sdrscale.numerics.monomials import highest_degree

#: A candidate whose `explanation` of y is this far below the best is passed over.
MARGIN = 30
#: At a true zero the loss is a weighted χ² variable over n, so chance explains a ratio this small.
_TIE_RATIO = 1.5
_ROWS_PER_TERM = 4


class Evidence(NamedTuple):
    """Rows of z with the functions of y that a good span explains. Only y's ranks matter."""

    z: Array  # (n, r)
    targets: Array  # (n, L)
    weight: Array
    n_locations: int  # the leading targets, which stand for the location of y

    @classmethod
    def of(cls, rows: Block, n_classes: int) -> Evidence:
        targets = Targets.of(rows, n_classes)(rows.y)
        return cls(rows.X, targets, rows.weights, n_classes or rows.y.shape[1])

    def score(self, bases: Array) -> Array:
        return explanation(self.z, self.targets, self.weight, bases)

    def forward_fits(self, d: int, rng: np.random.Generator) -> Array:
        """(S, r, d): polynomial fits of y's location and of its spread too, the likeliest first."""
        n, r = self.z.shape
        low, high = (highest_degree(d, n / _ROWS_PER_TERM, most) for most in (2, 3))
        rows = ForwardRows(self.z, self.targets[:, : self.n_locations], self.weight)
        starts = np.concatenate([rows.moment_starts(d), rng.standard_normal((2, r, d))])
        quadratic = rows.search(starts, low)[1]
        cubic = rows.search(vary_last(quadratic, 4, rng), high)[1]
        if self.targets.shape[1] <= self.n_locations:
            return np.array([cubic, quadratic])
        rows = ForwardRows(self.z, self.targets, self.weight)
        spread = rows.search(rows.moment_starts(d), low)[1]
        # The spread adds noise to a fit, so it leads only where it plainly tells more.
        gain = np.diff(self.score(np.array([cubic, spread])))[0]
        return np.array([spread, cubic, quadratic] if gain > MARGIN else [cubic, quadratic, spread])


def choose(
    bases: Array, losses: Array, scores: Array, rival: float, pilot: Array, noise: float
) -> int:
    """The lowest of the minima that explain y nearly as well as any candidate.

    Of losses that chance cannot tell apart, the one nearest the forward fit `pilot` wins. `rival`
    is the score of the classical estimate, and `noise` a loss that is as good as zero.
    """
    plausible = scores > max(scores.max(), rival) - MARGIN
    if not plausible.any():
        return int(scores.argmax())
    tied = plausible & (losses <= _TIE_RATIO * losses[plausible].min() + noise)
    return int(np.where(tied, overlaps(bases, pilot), -1).argmax())


def overlaps(bases: Array, other: Array) -> Array:
    """ρ² between each of the orthonormal bases (S, r, d) and another (r, d)."""
    return ((other.T @ bases) ** 2).sum(axis=(1, 2))

"""How y guides the search for a central solution space, and the choice among its minima."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.numerics.explanation import Targets, explanation
from sdrscale.numerics.grassmann import frames_of
from sdrscale.numerics.monomials import count_monomials, expand, highest_degree, invert_gram
from sdrscale.numerics.polynomial_fit import ForwardRows, vary_last

#: Differences in the `explanation` of y that chance, and that a slight tilt, hardly give.
MARGIN, WIDE_MARGIN = 30, 100
#: At a true zero the loss is a weighted χ² variable over n, so chance explains a ratio this small.
_TIE_RATIO = 1.5
_ROWS_PER_TERM, _MOST_TERMS, _HIGHEST_DEGREE = 4, 60, 7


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
        return explanation(self.z, self.targets, self.weight, bases, self._degree(bases.shape[2]))

    def forward_fits(self, d: int, rng: np.random.Generator) -> Array:
        """(S, r, d): polynomial fits of y's location and of its spread too, the likeliest first."""
        n, r = self.z.shape
        low, high = (highest_degree(d, n / _ROWS_PER_TERM, most) for most in (2, 3))
        rows = ForwardRows(self.z, self.targets[:, : self.n_locations], self.weight)
        starts = np.concatenate([rows.moment_starts(d), rng.standard_normal((2, r, d))])
        quadratic = rows.search(starts, low)[1]
        flexible = rows.search(vary_last(quadratic, 4, rng), high)[1]
        if self._degree(d) > high:
            flexible = rows.search(np.array([flexible, quadratic]), self._degree(d))[1]
        if self.targets.shape[1] <= self.n_locations:
            return np.array([flexible, quadratic])
        rows = ForwardRows(self.z, self.targets, self.weight)
        spread = rows.search(rows.moment_starts(d), low)[1]
        # The spread adds noise to a fit, so it leads only where it plainly tells more.
        gain = np.diff(self.score(np.array([flexible, spread])))[0]
        return np.array(
            [spread, flexible, quadratic] if gain > MARGIN else [flexible, quadratic, spread]
        )

    def refit(self, basis: Array) -> Array:
        """A forward fit that was found on fewer rows, improved on these."""
        rows = ForwardRows(self.z, self.targets, self.weight)
        return rows.search(basis[None], self._degree(basis.shape[1]))[1]

    def beyond_quadratics(self, basis: Array, most: int) -> float:
        """The most that monomials of degree 3 to `most` gain in fitting the rest of z.

        It is the fall in AIC for each row: about the share of a residual variance, and 0 for none.
        """
        d, n = basis.shape[1], self.weight.sum()
        turned = frames_of(basis).T @ self.z.T
        monomials = expand(turned[:d], most, np.sqrt(self.weight))
        rest = turned[d:] * np.sqrt(self.weight)
        gram, cross, total = monomials @ monomials.T, monomials @ rest.T, rest @ rest.T

        def cost(degree: int) -> float:
            m = count_monomials(d, degree)
            left = (total - cross[:m].T @ invert_gram(gram[:m, :m]) @ cross[:m]) / n
            return n * np.log(np.maximum(np.linalg.eigvalsh(left), 1e-6)).sum() + 2 * m * len(rest)

        return float(cost(2) - min(map(cost, range(2, most + 1)))) / n

    def _degree(self, d: int) -> int:
        """With many rows a cubic's misfit would outweigh the difference between two spans."""
        terms = min(self.weight.sum() / 50, len(self.z) / 10, _MOST_TERMS)
        return max(highest_degree(d, terms, _HIGHEST_DEGREE), highest_degree(d, len(self.z) / 4, 3))


class Standing(NamedTuple):
    """What y says of some candidate spans."""

    score: Array  # the `explanation` of y
    nearness: Array  # ρ² with the forward fit

    def outdone_by(self, rivals: Standing) -> Array:
        """Whether some rival explains y much better than each candidate.

        Under a strong signal a slight tilt costs much of the score. So a rival that lies further
        from the forward fit, as a biased classical estimate does, must lead by more.
        """
        nearer = rivals.nearness > self.nearness[:, None]
        excess = rivals.score - self.score[:, None] - np.where(nearer, MARGIN, WIDE_MARGIN)
        return excess.max(axis=1) > 0


def choose(losses: Array, minima: Standing, classical: Standing, noise: float) -> int:
    """The lowest of the minima that explain y nearly as well as any candidate.

    Of losses that chance cannot tell apart, the one nearest the forward fit wins. `noise` is a
    loss that is as good as zero.
    """
    plausible = ~(minima.outdone_by(minima) | minima.outdone_by(classical))
    if not plausible.any():
        return int(minima.score.argmax())
    tied = plausible & (losses <= _TIE_RATIO * losses[plausible].min() + noise)
    return int(np.where(tied, minima.nearness, -1).argmax())

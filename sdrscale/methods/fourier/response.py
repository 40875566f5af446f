"""How the response enters the Fourier matrix."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.spectra import resolved_eigh
from sdrscale.numerics.survey import Survey

#: How far beyond its middle range y may lie, in multiples of that range. Any function of y
#: serves the central subspace, while the mean must be left alone but for gross outliers.
_FENCE = {"central": 0.25, "mean": 5.0}
_TAILS = (0.05, 0.005)
_FAINTEST_WAVE, _NOMINAL_SHARE = 0.01, 0.1


class Response(NamedTuple):
    kind: Literal["central", "mean", "classes"]
    #: Whether each function of y has its mean taken off. Under the true score that changes
    #: nothing; under a wrong one it removes the largest part of the error.
    centred: bool
    survey: Survey
    fences: Array | None = None  # (2, q)
    values: Array | None = None  # the sorted codes of the classes

    @property
    def n_turns(self) -> int:
        """How many functions of y meet each frequency."""
        if self.values is not None:
            return len(self.values)
        return len(self.survey.mean) if self.kind == "mean" else 1

    def fenced(self, responses: Blocks, ranks: list[Ranks]) -> Response:
        """With y's outliers pulled in to fences, and standardised after that."""
        fences = np.column_stack([_fences(each, _FENCE[self.kind]) for each in ranks])
        if (fences[0] <= self.survey.low).all() and (self.survey.high <= fences[1]).all():
            return self
        survey = responses.reduce(lambda b: Survey.of(b._replace(y=b.y.clip(*fences))))
        return self._replace(survey=survey, fences=fences)

    def prepare(self, y: Array) -> Array:
        """Standardised values, or class numbers from zero."""
        if self.values is not None:
            return self.values[:-1].searchsorted(y).astype(float)
        return self.survey.standardise(y if self.fences is None else y.clip(*self.fences))

    def class_shares(self, prepared: Blocks) -> Array:
        assert self.values is not None
        count = len(self.values)

        def totals(block: Block) -> Array:
            return np.bincount(block.y[:, 0].astype(np.intp), block.weights, count)

        weights = prepared.reduce(totals)
        return weights / weights.sum()


def looks_nominal(z: Array, y: Array, weight: Array) -> bool:
    """Whether the few values of y (n,) are codes, whose sizes say nothing of their classes.

    The means of z then differ between values in ways that the smooth waves in y would not see.
    """
    values, codes = np.unique(y, return_inverse=True)
    shares, weight = np.bincount(codes, weight) / weight.sum(), weight / weight.sum()
    if len(values) < 3:
        return False
    roots = np.sqrt(shares)[:, None]
    means = ((codes == np.arange(len(values))[:, None]) * weight) @ (z - weight @ z) / roots
    places = (values - values[0]) / np.ptp(values)
    places /= np.sqrt(shares @ (places - shares @ places) ** 2)
    window = np.exp(-((places - places[:, None]) ** 2) / 2)
    seen = resolved_eigh(roots * window * roots.T, _FAINTEST_WAVE)[1]
    unseen = ((means - seen @ (seen.T @ means)) ** 2).sum()
    df = z.shape[1] * (len(values) - seen.shape[1])
    noise = (weight @ weight) * (df + 5 * np.sqrt(2 * df))
    return bool(unseen - noise > _NOMINAL_SHARE * (means**2).sum())


def _fences(ranks: Ranks, reach: float) -> Array:
    for tail in _TAILS:
        low, high = ranks.quantiles(np.array([tail, 1 - tail]))
        if low < high:
            return np.array([low - reach * (high - low), high + reach * (high - low)])
    return np.array([-np.inf, np.inf])

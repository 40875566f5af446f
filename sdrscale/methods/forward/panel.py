"""The candidate subspaces of one dimension: their weights, their mean, and their evidence."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.methods.base import Reducer
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.forward.judging import Judge, Verdict
from sdrscale.numerics.spectra import descending_eigh
from sdrscale.numerics.subspaces import squared_sines

#: A candidate whose score is this much lower has 1/e of the weight. Each was fitted to the rows
#: that score it, so plain likelihood ratios would trust the best far too much.
_TEMPERATURE = 20.0
#: The sum of squared sines within which two candidates would be polished to the same subspace.
_SAME_BASIN = 0.1
#: Polishing climbs the score itself, so noise earns several times as much by it.
_POLISH_DISCOUNT = 7
#: Another basis of smooth functions alone moves a score by about this share.
_LEAST_RELATIVE_GAIN = 0.02


@dataclass(frozen=True, eq=False)
class Panel:
    d: int
    found: dict[str, Verdict] = field(default_factory=dict)
    polished: dict[str, Verdict] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [*self.found, *(f"{name}, polished" for name in self.polished)]

    @property
    def verdicts(self) -> list[Verdict]:
        return [*self.found.values(), *self.polished.values()]

    @property
    def scores(self) -> Array:
        return np.array([verdict.score for verdict in self.verdicts])

    @property
    def best(self) -> float:
        return float(self.scores.max()) if self.found else 0.0

    @property
    def leader(self) -> Verdict:
        """The best of the methods' own subspaces."""
        return max(self.found.values(), key=lambda verdict: verdict.score)

    @property
    def weights(self) -> Array:
        log_odds = self.scores / _TEMPERATURE + [verdict.prior for verdict in self.verdicts]
        odds = np.exp(log_odds - log_odds.max(initial=-np.inf))
        return odds / odds.sum()

    def joined_by(self, methods: dict[str, Reducer], data: Training, judge: Judge) -> Panel:
        """With these methods' subspaces, and a polished one for each new basin."""
        found, polished = dict(self.found), dict(self.polished)
        for name, method in methods.items():
            try:
                basis = method.estimate(data).basis
            except FitRefused:  # it cannot identify this many directions, or take these columns
                continue
            found[name] = judge.assess(judge.from_x(data.whitening.matrix @ basis))
        fresh = [(name, found[name]) for name in methods if name in found]
        for name, verdict in sorted(fresh, key=lambda entry: -entry[1].score):
            if verdict.model is not None and self.d < len(verdict.basis):
                twins = (each for each in polished.values() if _share_a_basin(each, verdict))
                polished[name] = next(twins, None) or judge.polished(verdict)
        return Panel(self.d, found, polished)

    def combined(self) -> Array:
        """The leading axes of the weighted mean of the projectors."""
        bases = np.array([verdict.basis for verdict in self.verdicts])
        mean = np.einsum("k,krd,ksd->rs", self.weights, bases, bases)
        return descending_eigh(mean)[1][:, : self.d]

    def evidence(self, smaller: Panel, n: float, inflation: float) -> float:
        """The gain in score over a smaller dimension, in units of what noise can earn."""
        p = len(self.verdicts[0].basis)
        price = sum(1.25 * (p - d) + np.log(n) / 2 for d in range(smaller.d + 1, self.d + 1))
        if smaller.d:
            # That panel has itself gained from noise, and sets a higher bar. A further direction
            # absorbs some of the very dependence that is measured, so the excess counts twice.
            price = (2 * inflation - 1) * price + _LEAST_RELATIVE_GAIN * smaller.best
        else:
            price *= 2 * inflation
        plain = self.leader.score - smaller.best
        return float(max(plain, (self.best - smaller.best) / _POLISH_DISCOUNT) / price)


def _share_a_basin(first: Verdict, second: Verdict) -> bool:
    return squared_sines(first.basis, second.basis) < _SAME_BASIN

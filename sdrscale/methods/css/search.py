"""The search for a central solution space: its starts, its stages and its choice."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.methods.css import subspace_search as shared
from sdrscale.methods.css.candidates import MARGIN, WIDE_MARGIN, Evidence, Standing, choose
from sdrscale.methods.css.solution_space import SolutionSpaceLoss
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.grassmann import Descent, descend
from sdrscale.numerics.polynomial_fit import vary_last

#: The classical and forward starts may end high and still win, so they are never given up.
_PROTECTED_STARTS = 4
_FORWARD_START = 1
_SEARCH_DEGREE = 4
#: What the tilt of a sample's minimum adds to the curvature of exactly quadratic predictors.
_TILT_CURVATURE = 0.02
_NEARLY = 0.9
_SEARCH_STEPS, _FINALIST_STEPS = 40, 20


class Outcome(NamedTuple):
    """The starts at one degree, before the chosen one has been carried to convergence."""

    loss: SolutionSpaceLoss
    descent: Descent
    scores: Array  # (S,): the `explanation` of y, and NaN for a start that dropped out
    chosen: int


class Search:
    """Every start runs on a small sample, and the best few on a large one. One pass over X.

    `guide` is a forward fit to use beside those of y's ranks.
    """

    def __init__(
        self, data: Training, classical: Array, guide: Array | None, n_starts: int, seed: int
    ) -> None:
        self.small, self.large = shared.Samples.of(data, seed)
        self.hints = self.evidence = _evidence(data, self.small)
        rng = np.random.default_rng(seed)
        forward = self.hints.forward_fits(classical.shape[1], rng)
        if self.large is not self.small:
            self.evidence = _evidence(data, self.large)
            forward[0] = self.evidence.refit(forward[0])
        if guide is not None:
            own, rival = self.evidence.score(np.array([guide, forward[0]]))
            forward = np.insert(forward, int(own < rival - WIDE_MARGIN), guide, axis=0)[:3]
        self.pilot = forward[0]
        self.classical = self.standing(classical[None])
        spare = max(n_starts - 1 - len(forward), 0)
        groups = {
            "classical": classical[None],
            "forward": forward[: n_starts - 1],
            "forward, varied": vary_last(self.pilot, 1 + spare // 2, rng)[1:],
            "random": rng.standard_normal((spare - spare // 2, *classical.shape)),
        }
        self.starts = np.concatenate(list(groups.values()))
        self.kinds = [kind for kind, group in groups.items() for _ in group]

    def standing(self, bases: Array) -> Standing:
        """Of orthonormal bases (S, r, d)."""
        return Standing(self.evidence.score(bases), ((self.pilot.T @ bases) ** 2).sum(axis=(1, 2)))

    def confirms(self, quadratic: Outcome, most: int) -> bool:
        """Whether a minimum of degree 2 explains y nearly as the forward fit does, and all of x."""
        (forward,) = self.evidence.score(self.pilot[None])
        explains = quadratic.scores[quadratic.chosen] > _NEARLY * forward
        excess = self.evidence.beyond_quadratics(quadratic.descent.bases[quadratic.chosen], most)
        return explains and excess < _TILT_CURVATURE

    def run(self, loss_on: Callable[[Block], SolutionSpaceLoss], degrees: Sequence[int]) -> Outcome:
        """A higher degree has less bias and more noise, so it must explain y plainly better."""
        loss = loss_on(self.small)
        quick = replace(loss, degree=min(degrees[0], _SEARCH_DEGREE), rough=True)
        first = descend(
            quick.objective, self.starts, shared.ROUGH, _SEARCH_STEPS, _PROTECTED_STARTS
        )
        if self.large is not self.small:
            loss = loss_on(self.large)
        best, *others = (self._settle(first, quick, replace(loss, degree=k)) for k in degrees)
        for other in others:
            if other.scores[other.chosen] > best.scores[best.chosen] + MARGIN:
                best = other
        return best

    def _settle(self, found: Descent, quick: SolutionSpaceLoss, loss: SolutionSpaceLoss) -> Outcome:
        """Choose among the minima of the loss, from those of its quick stand-in."""
        finalists = found.finishers
        if self.large is not self.small or loss.degree > quick.degree:
            finalists, bases = self._shortlist(found)
            more = descend(loss.objective, bases, shared.ROUGH, _FINALIST_STEPS, n_protected=1)
            found, finalists = found.continued(finalists, more), finalists[more.finishers]
        scores = np.full(len(self.starts), np.nan)
        minima = self.standing(found.bases[finalists])
        scores[finalists] = minima.score
        noise = loss.scale / self.evidence.weight.sum() / 4
        chosen = finalists[choose(found.loss[finalists], minima, self.classical, noise)]
        return Outcome(loss, found, scores, int(chosen))

    def _shortlist(self, found: Descent) -> tuple[Array, Array]:
        """The starts that go on, and from where: the lowest minimum and the two that best fit y.

        The forward start leads them, and begins afresh, since the quick loss may have misled it.
        """
        finishers = found.finishers
        if len(self.starts) <= _FORWARD_START:
            return finishers, found.bases
        best = self.hints.score(found.bases[finishers]).argsort()[-2:]
        others = np.setdiff1d(finishers[[0, *best]], _FORWARD_START)
        bases = np.concatenate([self.pilot[None], found.bases[others]])
        return np.array([_FORWARD_START, *others]), bases


def _evidence(data: Training, rows: Block) -> Evidence:
    return Evidence.of(rows._replace(X=data.whitening.apply(rows.X)), data.n_classes)

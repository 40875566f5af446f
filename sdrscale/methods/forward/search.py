"""Add directions one at a time, each from the best of several starts."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine.job import mark_step
from sdrscale.methods.forward import starts
from sdrscale.methods.forward.families import Family
from sdrscale.methods.forward.model import Model, Observations
from sdrscale.methods.forward.serial import serial_cost
from sdrscale.methods.forward.starts import Space

#: The best few starts take a few steps each, and the best of those goes on.
_FINALISTS, _FIRST_STEPS, _MOST_STEPS = 3, 4, 12
#: Beyond this many directions one start goes on, since each step is dear and each start is weak.
_MOST_THOROUGH = 4
#: Held-out log-likelihoods that are this near count as equal, and the later step is kept.
_SLACK = 1.5
_RELATIVE_TOLERANCE = 1e-3
_MOST_SPACE_COLUMNS = 600

# What a search among noise can earn for each direction. The studies in
# benchmarks/accuracy/forward.py show the rates of false and of missed directions.
_PLANE_COST, _CURVE_COST, _COST_PER_COLUMN = 3.0, 3.0, 0.15
_PLANE_PER_FREEDOM, _CURVE_PER_FREEDOM = 0.1, 0.3
#: No link is exactly right, and with many rows a further direction can mend a little of that.
_COST_PER_ROW = 0.002
#: A direction that was asked for is kept unless it earns this much less than overfitting would.
_ASKED_CREDIT = 2.0


class Candidate(NamedTuple):
    model: Model
    #: The gain in held-out log-likelihood over knowing nothing of X.
    score: float
    #: The most that the score fell from its best while the model was climbed.
    setback: float = 0.0


class Search:
    """`path` has the best candidate at each dimension so far."""

    def __init__(self, rows: Observations, family: Family, features: Array, block_length: int):
        null = Model.null(rows, family)
        self.rows, self._features, self._block_length = rows, features, block_length
        self.baseline = null.score(rows)
        self.path, self.costs = [Candidate(null, 0.0)], [0.0]
        #: The linear models are grown too, so that the result is never behind them.
        self._ridges: list[Candidate] = [self.path[0]]
        n_outputs = len(null.fit.outputs)
        self._linear_rank = n_outputs - (n_outputs > 1 and null.fit.family.is_exchangeable)
        self._setbacks = 0.0

    @property
    def profits(self) -> Array:
        return np.array([each.score for each in self.path]) - self.costs

    def evidence(self) -> list[float]:
        """Each dimension's gain over the best before it, in units of its cost."""
        gains = self.profits[1:] - np.maximum.accumulate(self.profits)[:-1]
        return [np.nan, *(1 + gains * np.arange(1, len(self.path)) / np.maximum(self.costs[1:], 1))]

    def chosen(self, is_asked: bool) -> Model:
        """A direction that was asked for needs only to be more than overfitting."""
        if not is_asked:
            return self.path[self.profits.argmax()].model
        return max(self.path, key=lambda each: each.score - self._overfit * each.model.d).model

    @property
    def _overfit(self) -> float:
        return _COST_PER_COLUMN * min(self.rows.regressors.shape) - _ASKED_CREDIT

    def asked(self) -> Model:
        """Where weak directions may overfit, they are added to those that pay and leave them be."""
        model, wider = self.chosen(is_asked=False), self.chosen(is_asked=True)
        if not 0 < model.d < wider.d or self._overfit < 0:
            return wider
        overlap = self.rows.centred(model.scores) * self.rows.share @ wider.scores.T
        for axis in np.linalg.svd(overlap)[2][model.d :]:
            model = model.extended(self.rows, axis @ wider.directions) or model
        return model

    def is_promising(self, is_asked: bool) -> bool:
        """Whether to try one more. A pair may show where one direction does not."""
        d, ridges = len(self.path) - 1, self._ridges
        if d <= 1 or self.chosen(is_asked).d >= d - is_asked:
            return True
        is_rising = len(ridges) > d and ridges[d].score > ridges[d - 1].score + _PLANE_COST
        return is_rising and d < self._linear_rank

    def grow(self) -> bool:
        """Add the next dimension to the path, unless the terms have no more."""
        planes, trials = self._planes(), list(self._trials())
        if not trials:
            return False
        is_thorough = len(self.path) <= _MOST_THOROUGH
        ranked = _best(*trials, count=_FINALISTS if is_thorough else 1)
        if planes and planes[-1].score > 1:
            bent = self._scored(planes[-1].model.woken().relinked(self.rows, 2))
            ranked = _best(*ranked, bent, count=max(len(ranked) - 1, 1))
            ranked += [bent] * (is_thorough and all(each is not bent for each in ranked))
        if is_thorough:
            ranked = _best(*(self._climb(each.model, _FIRST_STEPS) for each in ranked))
        found = self._refine(ranked[0], is_thorough)
        options = [(each, self._cost(each.model)) for each in (found, *planes)]
        if not is_thorough:
            # In many dimensions the knots are sparse, and a lucky layout gains this much alone.
            self._setbacks += found.setback / 2
            options[0] = found, options[0][1] + self._setbacks
        if len(self.path) > 1 and not found.model.fit.family.is_exchangeable:
            # A plane in the spread that does not pay must not displace a weak curved direction.
            options[1:] = [
                each for each in options[1:] if each[0].score - each[1] > self.profits.max()
            ]
        found, cost = max(options, key=lambda option: option[0].score - option[1])
        self.path.append(found)
        self.costs.append(cost)
        return True

    def _cost(self, model: Model) -> float:
        cost, rows = self._independent_cost(model), self.rows
        if self._block_length > 1:
            simpler = self.chosen(is_asked=False)
            extra = cost - self._independent_cost(simpler)
            return self.costs[simpler.d] + serial_cost(
                model, simpler, rows, self._block_length, extra
            )
        return cost

    def _independent_cost(self, model: Model) -> float:
        (n, p), d = self.rows.regressors.shape, model.d
        is_plain = model.is_linear and (d == 1 or model.fit.family.is_exchangeable)
        if is_plain and not model.prior.selects:
            return 1 + _PLANE_COST * d + _PLANE_PER_FREEDOM * model.freedom
        cost = (_CURVE_COST + math.log(p) + _COST_PER_COLUMN * min(n, p)) * d
        cost += _CURVE_PER_FREEDOM * model.freedom
        return cost + (not model.is_linear) * _COST_PER_ROW * self.rows.size * max(d - 1, 0)

    def _planes(self) -> list[Candidate]:
        """The linear model with a ridge, and then with selection if that is clearly better."""
        d, rows, last = len(self.path), self.rows, self._ridges[-1]
        has_kept_up = len(self._ridges) == d
        if not has_kept_up or d > self._linear_rank:
            return []
        if d > 1 and last.score < max(self.path[-1].score / 2, 1):
            return []
        model = last.model.woken(is_linear=True)
        start = model.extended(rows, self._slopes.leading(starts.residuals(model, rows)))
        if start is None:
            return []
        ridge = self._climb(start.relinked(rows, 3), _MOST_STEPS)
        self._ridges.append(ridge)
        if d > _MOST_THOROUGH:
            return [ridge]
        sparse = self._climb(ridge.model.selecting(), _MOST_STEPS)
        margin = math.log(rows.regressors.shape[1]) / 2 - 1
        return [ridge, sparse] if sparse.score > ridge.score + margin else [ridge]

    def _trials(self) -> Iterator[Candidate]:
        """Starts at the next dimension, with their links fitted."""
        rows, model, (n, p) = self.rows, self.path[-1].model.woken(), self.rows.regressors.shape
        residuals = starts.residuals(model, rows)
        added = [(model, self._slopes.leading(residuals))]
        if model.d:
            added.append((model, self._slopes.leading(starts.interactions(model, rows, residuals))))
        spaces = [] if self._whole is None else [(*self._whole, model.prior.share)]
        few = int(min(max(n / 20, 8), 40))
        if p > 1.5 * few or not spaces:
            space = Space.of(rows, starts.promising_columns(model, rows, residuals, few))
            if len(space.values):
                axes = starts.gradient_directions(space, self._features)
                spaces.append((space, axes, min(model.prior.share or 1, few / p / 2)))
        for space, axes, share in spaces:
            direction = starts.hessian_direction(model, rows, residuals, space)
            added.append((model.selecting(model.prior.share or share), direction))
            if model.d < min(len(axes), _MOST_THOROUGH):
                fresh: Model | None = self.path[0].model.woken().selecting(share)
                for axis in axes[: model.d + 1]:
                    fresh = fresh and fresh.extended(rows, axis)
                if fresh is not None:
                    yield self._scored(replace(fresh, bend=np.eye(fresh.d)).relinked(rows, 4))
        for before, direction in added:
            if (start := before.extended(rows, direction)) is not None:
                yield self._scored(start.relinked(rows, 4, enough=0.05 * rows.size))

    @cached_property
    def _slopes(self) -> starts.Slopes:
        return starts.Slopes(self.rows)

    @cached_property
    def _whole(self) -> tuple[Space, Array] | None:
        """All the terms and their gradient directions, if they are few enough."""
        n, p = self.rows.regressors.shape
        if p > min(n / 2, _MOST_SPACE_COLUMNS):
            return None
        space = Space.of(self.rows, np.arange(p - 1))
        if not len(space.values):
            return None
        return space, starts.gradient_directions(space, self._features)

    def _refine(self, start: Candidate, may_select: bool) -> Candidate:
        found = self._climb(start.model, _MOST_STEPS)
        if may_select and not found.model.prior.selects:
            sparse = self._climb(found.model.selecting(), _MOST_STEPS)
            found = sparse if sparse.score > found.score - 1 else found
        return start if may_select and found.score < start.score - _SLACK else found

    def _climb(self, model: Model, most_steps: int) -> Candidate:
        """Steps until the held-out score stops rising."""
        top, stale, patience = -math.inf, 0, 3 if model.d <= _MOST_THOROUGH else 2
        setback = 0.0
        for _ in range(most_steps):
            mark_step()
            model = model.stepped(self.rows)
            found = self._scored(model)
            tolerance = 0.1 + 2e-4 * self.rows.size + _RELATIVE_TOLERANCE * max(found.score, 0)
            stale = stale + 1 if found.score < top + tolerance else 0
            top = max(top, found.score)
            setback = max(setback, top - found.score)
            if not found.score < top - _SLACK:
                kept = found
            if stale >= patience or (stale and model.gain < tolerance):
                break
        return kept._replace(setback=setback)

    def _scored(self, model: Model) -> Candidate:
        return Candidate(model, model.score(self.rows) - self.baseline)


def _best(*candidates: Candidate, count: int = 1) -> list[Candidate]:
    return sorted(candidates, key=lambda each: -each.score)[:count]

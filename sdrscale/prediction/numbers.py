"""The mean and the quantiles of a numeric y, given scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.forward import response
from sdrscale.methods.forward.families import LOG_SCALES, Normal, Ordinal
from sdrscale.methods.forward.link import LinkFit
from sdrscale.numerics.survey import Survey
from sdrscale.prediction.links import Smoother, Surface

_TABLE_SIZE, _MEAN_NODES = 400, 32
_DISTRIBUTION_KNOTS = 100
#: In log-likelihood. Where the three agree, the plane is the safest beyond the data.
_PLANE_FAVOUR = 2.0


@dataclass(frozen=True, eq=False)
class Distribution:
    """y = T(f + exp(g) e), for an increasing T and errors e like those of held-out rows."""

    surface: Surface  # of f and g
    latent: Array  # T takes these to `values`, and is linear between them
    values: Array
    errors: Array  # their quantiles at `shares`
    shares: Array
    is_discrete: bool  # whether T is a staircase, with its steps at `latent`

    @classmethod
    def fit(cls, smoother: Smoother, y: Array, is_discrete: bool) -> tuple[Distribution, Array]:
        """Also each row's held-out mean."""
        weight, reading = smoother.weight, response.as_numbers(y, smoother.weight, is_discrete)
        target = reading.encode(y)
        plane = smoother.plane(reading.family, target)
        fits = plane, smoother.curved(plane, target, _DISTRIBUTION_KNOTS)
        fit = max(fits, key=lambda each: each.held_out_likelihood(target, weight))
        location, scale = fit.held_out[0], np.exp(fit.held_out[1].clip(*LOG_SCALES))
        values = np.unique(y)
        values = values[np.unique(np.linspace(0, len(values) - 1, _TABLE_SIZE).round().astype(int))]
        if is_staircase := isinstance(reading.family, Ordinal):
            latent = reading.encode(values[:, None])[1].clip(max=1e300)
            # A tied value is an interval, and its error is drawn from within it.
            low, high = special.expit((target - location) / scale)
            drawn = low + (high - low) * np.random.default_rng(0).random(len(low))
            errors = special.logit(drawn.clip(1e-12, 1 - 1e-12))
        else:
            reach = np.ptp(values) * np.geomspace(1e-3, 1, 12)
            values = np.r_[values[0] - reach[::-1], values, values[-1] + reach]
            latent = reading.encode(values[:, None])[0, 0]
            errors = (target[0, 0] - location) / scale
        found = cls(
            smoother.surface(fit.link), latent, values, *_quantiles(errors, weight), is_staircase
        )
        return found, found.mean(fit.held_out)

    def mean(self, outputs: Array) -> Array:
        """(n,). The nodes crowd into the tails, which hold much of a skewed mean."""
        edges = (1 - np.cos(np.linspace(0, np.pi, _MEAN_NODES + 1))) / 2
        errors = np.interp((edges[1:] + edges[:-1]) / 2, self.shares, self.errors)
        latent = self.latent
        if self.is_discrete:  # as a ramp over each step, so that the mean is smooth
            steps = latent[:-1]
            half = np.minimum(np.diff(steps, prepend=-np.inf), np.diff(steps, append=np.inf))
            half = np.minimum(half / 2.001, 0.2)
            latent = np.column_stack([steps - half, steps + half]).ravel()
        values = self.values.repeat(2)[1:-1] if self.is_discrete else self.values
        return np.diff(edges) @ np.interp(_placed(outputs, errors), latent, values)

    def quantiles(self, outputs: Array, shares: Array) -> Array:
        """(len(shares), n)."""
        placed = _placed(outputs, np.interp(shares, self.shares, self.errors))
        if not self.is_discrete:
            return np.interp(placed, self.latent, self.values)
        steps = self.values[self.latent[:-1].searchsorted(placed)]
        return np.where(np.isnan(placed), np.nan, steps)


@dataclass(frozen=True, eq=False)
class Regression:
    """The mean of y: a plane, a spline and a distribution's mean, stacked on held-out rows.

    Least squares is best for a calm y, and the distribution for a skewed or heavy-tailed one.
    """

    plane: Surface  # in the units of y
    spline: Surface
    distribution: Distribution | None  # None for several responses
    shares: Array  # (3, q)
    bounds: Array  # (2, q)

    @classmethod
    def fit(
        cls, rows: Block, survey: Survey, rest: Blocks | None, unit: float, is_discrete: bool
    ) -> Regression:
        """`rows` hold scores and evidence. If they are a sample, `rest` has all the rows."""
        smoother, y, q = Smoother.of(rows.X, rows.weights), rows.y, rows.y.shape[1]

        def encode(y: Array) -> Array:
            standard = survey.standardise(y).T
            return np.stack([standard, 0 * standard])

        def finished(fit: LinkFit) -> Surface:
            link = fit.link if rest is None else smoother.on_all_rows(fit, rest, encode, unit)
            coefficients = link.coefficients * survey.scale[:, None]
            coefficients[:, 0] += survey.mean
            return smoother.surface(type(link)(link.spline, coefficients))

        plane = smoother.plane(Normal(np.ones(q)), encode(y))
        spline = smoother.curved(plane, encode(y))
        guesses = [
            fit.held_out * survey.scale[:, None] + survey.mean[:, None] for fit in (plane, spline)
        ]
        distribution = None
        if q == 1 and np.ptp(y):
            distribution, mean = Distribution.fit(smoother, y, is_discrete)
            guesses += [mean[None]] * (len(smoother.scores) > 0 and rest is None)
        bounds = _bounds(y, survey)
        errors = np.clip(guesses, *bounds[..., None]) - y.T
        shares = np.zeros((3, q))
        for k in range(q):
            shares[: len(errors), k] = _stacked(errors[:, k], rows.weights)
        return cls(finished(plane), finished(spline), distribution, shares, bounds)

    def __call__(self, scores: Array) -> Array:
        """(n, q)."""
        guesses = [self.plane(scores).T, self.spline(scores).T]
        if self.distribution is not None and self.shares[2].any():
            guesses.append(self.distribution.mean(self.distribution.surface(scores))[:, None])
        return np.einsum("knq,kq->nq", np.clip(guesses, *self.bounds), self.shares[: len(guesses)])

    def interval(self, scores: Array, level: float) -> Array:
        """(n, 2)."""
        assert self.distribution is not None
        shares = np.array([1 - level, 1 + level]) / 2
        outputs = self.distribution.surface(scores)
        return self.distribution.quantiles(outputs, shares).T.clip(*self.bounds)


def _placed(outputs: Array, errors: Array) -> Array:
    return outputs[0] + np.exp(outputs[1].clip(*LOG_SCALES)) * errors[:, None]


def _quantiles(values: Array, weight: Array) -> tuple[Array, Array]:
    """A table of them, and their shares. A new row is below the kth of n with chance k / (n+1)."""
    order = values.argsort()
    shares = (weight[order].cumsum() - weight[order] / 2) / weight.sum()
    shares = (shares * len(values) + 0.5) / (len(values) + 1)
    kept = (1 - np.cos(np.linspace(0, np.pi, _TABLE_SIZE))) / 2 * (len(values) - 1)
    kept = np.unique(kept.round().astype(int))
    return values[order[kept]], shares[kept]


def _bounds(y: Array, survey: Survey) -> Array:
    """(2, q): the range of y and as much again each way, but not across zero or past a heap."""
    ends = np.array([survey.low, survey.high])
    bounds = ends + np.outer([-1, 1], survey.high - survey.low)
    bounds[0, (ends[0] >= 0) & (bounds[0] < 0)] = 0
    bounds[1, (ends[1] <= 0) & (bounds[1] > 0)] = 0
    is_heap = (y == ends[:, None]).sum(axis=1) > max(len(y) / 50, 2)
    return np.where(is_heap, ends, bounds)


def _stacked(errors: Array, weight: Array) -> Array:
    """The shares, summing to 1, that give these errors (k, n) the least sum of squares."""
    rooted = errors * np.sqrt(weight)
    rooted[1:] *= 1 + _PLANE_FAVOUR / weight.sum()
    rooted /= np.linalg.norm(rooted, axis=1).min() + 1e-300
    design = np.vstack([np.linalg.qr(rooted.T, mode="r"), np.ones(len(errors))])
    shares = optimize.nnls(design, np.arange(len(design)) == len(design) - 1)[0]
    return shares / shares.sum()

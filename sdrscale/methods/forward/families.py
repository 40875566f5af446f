"""Likelihoods of y given the K outputs of a link. Outputs are (K, n), and so are their scores."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from sdrscale.arrays import Array

_TAILS = (1.5, 2.5, 4.0, 8.0, 30.0)  # the degrees of freedom on offer
LOG_SCALES = -9.0, 4.0
_TINY = 1e-12
#: The precision with which a softmax's temperature is held to 1, and the most it may sharpen.
_TEMPERATURE_PRECISION, _MOST_SHARPENING = 0.2, 6.0


class Derivatives(NamedTuple):
    """Of each row's weighted log-likelihood in its outputs."""

    score: Array  # (K, n)
    diagonal: Array  # (K, n), of the information
    #: The information times changes (..., K, n) of the outputs, where it is not diagonal.
    product: Callable[[Array], Array] | None = None

    def times(self, changes: Array) -> Array:
        return self.diagonal * changes if self.product is None else self.product(changes)


@dataclass(frozen=True, eq=False)
class Family:
    """`target` is y as the family reads it, with the rows along its last axis."""

    #: Whether the outputs are of one kind, so that they share a prior.
    is_exchangeable: ClassVar[bool] = False

    def start(self, target: Array, weight: Array) -> Array:
        """(K,): rough outputs for rows of which nothing else is known."""
        raise NotImplementedError

    def log_likelihood(self, target: Array, outputs: Array) -> Array:
        raise NotImplementedError

    def derivatives(self, target: Array, outputs: Array, weight: Array) -> Derivatives:
        raise NotImplementedError

    def refitted(self, target: Array, outputs: Array, weight: Array) -> tuple[Self, Array]:
        """With its own parameters tuned to these outputs, and a shift (K,) that goes with them."""
        return self, np.zeros(len(outputs))

    def loosened(self, target: Array, outputs: Array, held_out: Array, load: Array) -> Array:
        """The target, with the noise added that the fitted residuals understate."""
        return target

    def recalibrated(self, target: Array, outputs: Array, weight: Array) -> Array:
        """Held-out outputs, with any shrinkage undone that the held-out rows do not need."""
        return outputs

    def blurred(self, outputs: Array, variance: Array) -> Array:
        """Outputs that give about the likelihood averaged over this uncertainty in them."""
        return outputs


@dataclass(frozen=True, eq=False)
class Normal(Family):
    """Least squares: an output for the mean of each response. The target is as for `Student`."""

    variance: Array  # (q,)

    def start(self, target: Array, weight: Array) -> Array:
        return np.average(target[0], axis=1, weights=weight)

    def log_likelihood(self, target: Array, outputs: Array) -> Array:
        squares = (1 / self.variance) @ (target[0] - outputs) ** 2
        return -(squares + np.log(2 * np.pi * self.variance).sum()) / 2

    def derivatives(self, target: Array, outputs: Array, weight: Array) -> Derivatives:
        precision = weight / self.variance[:, None]
        return Derivatives(precision * (target[0] - outputs), precision)

    def refitted(self, target: Array, outputs: Array, weight: Array) -> tuple[Self, Array]:
        variance = ((target[0] - outputs) ** 2 + target[1]) @ weight / weight.sum()
        return replace(self, variance=variance + _TINY), np.zeros(len(outputs))

    def loosened(self, target: Array, outputs: Array, held_out: Array, load: Array) -> Array:
        return _loosened(target, outputs, held_out, load)


def _loosened(target: Array, outputs: Array, held_out: Array, load: Array) -> Array:
    y, q = target[0], target.shape[1]
    unseen = np.maximum((y - held_out[:q]) ** 2 / (1 + load[:q]) - (y - outputs[:q]) ** 2, 0)
    return np.stack([y, target[1] + unseen])


@dataclass(frozen=True, eq=False)
class Student(Family):
    """y = f + exp(g) e, where e has Student's distribution: q outputs f, and then q outputs g.

    The target (2, q, n) holds y, and the variance that rounding adds to it, without which the
    scale could fall to zero on tied values.
    """

    tails: float = 8.0

    def start(self, target: Array, weight: Array) -> Array:
        location = np.median(target[0], axis=1)
        deviations = np.abs(target[0] - location[:, None]) + np.sqrt(target[1])
        return np.append(location, np.log(np.median(deviations, axis=1) * 1.4))

    def log_likelihood(self, target: Array, outputs: Array) -> Array:
        _, log_scale, squares = self._standardise(target, outputs)
        return (_student(squares, self.tails) - log_scale).sum(axis=0)

    def derivatives(self, target: Array, outputs: Array, weight: Array) -> Derivatives:
        residuals, log_scale, squares = self._standardise(target, outputs)
        trust = (self.tails + 1) / (self.tails + squares)
        precision = weight * trust * np.exp(-2 * log_scale)
        of_scale = weight * (trust * squares - 1)
        of_scale[(log_scale == LOG_SCALES[0]) & (of_scale < 0)] = 0
        # Both are right on average, and the first also keeps an outlier out of the step.
        curvatures = (
            precision * ((self.tails + 1) / (self.tails + 3)),
            np.broadcast_to(weight * (2 * self.tails / (self.tails + 3)), squares.shape),
        )
        return Derivatives(np.vstack([precision * residuals, of_scale]), np.vstack(curvatures))

    def refitted(self, target: Array, outputs: Array, weight: Array) -> tuple[Self, Array]:
        squares, at = self._standardise(target, outputs)[2], _TAILS.index(self.tails)
        # About how the log scale that fits the same residuals changes with the tails.
        shifts = {v: 0.55 / self.tails - 0.55 / v for v in _TAILS[max(at - 1, 0) : at + 2]}
        fits = {
            v: (_student(squares * math.exp(-2 * shift), v) - shift).sum(axis=0) @ weight
            for v, shift in shifts.items()
        }
        best = max(fits, key=fits.__getitem__)
        return replace(self, tails=best), np.repeat([0, shifts[best]], len(squares))

    def loosened(self, target: Array, outputs: Array, held_out: Array, load: Array) -> Array:
        return _loosened(target, outputs, held_out, load)

    def blurred(self, outputs: Array, variance: Array) -> Array:
        return _widened(outputs, variance * ((self.tails + 1) / (self.tails + 3)))

    def _standardise(self, target: Array, outputs: Array) -> tuple[Array, Array, Array]:
        q = target.shape[1]
        residuals, log_scale = target[0] - outputs[:q], outputs[q:].clip(*LOG_SCALES)
        squares = (residuals**2 + target[1]) * np.exp(-2 * log_scale)
        return residuals, log_scale, squares


def _widened(outputs: Array, variance: Array) -> Array:
    q = len(outputs) // 2
    squared = np.exp(2 * outputs[q:].clip(*LOG_SCALES)) + variance[:q]
    return np.vstack([outputs[:q], np.log(squared) / 2])


def _student(squares: Array, tails: float) -> Array:
    height = math.lgamma((tails + 1) / 2) - math.lgamma(tails / 2) - math.log(tails * math.pi) / 2
    return height - (tails + 1) / 2 * np.log1p(squares / tails)


@dataclass(frozen=True, eq=False)
class Ordinal(Family):
    """f + exp(g) e, with logistic e, is only known to lie between the target's two rows.

    A tied value is an interval of ranks, so this serves counts, ratings and a heap of zeros.
    """

    def start(self, target: Array, weight: Array) -> Array:
        return np.zeros(2)

    def log_likelihood(self, target: Array, outputs: Array) -> Array:
        low, high, inverse = self._standardise(target, outputs)
        inside = np.log(-np.expm1((target[0] - target[1]) * inverse))
        return special.log_expit(high) + special.log_expit(-low) + inside

    def derivatives(self, target: Array, outputs: Array, weight: Array) -> Derivatives:
        low, high, inverse = self._standardise(target, outputs)
        below, above = special.expit(low), special.expit(-high)
        at_low, at_high = below * (1 - below), above * (1 - above)
        width = np.minimum((target[1] - target[0]) * inverse, 50)  # beyond which it has no effect
        narrowness = width / np.expm1(width)
        low, high = (np.where(np.isinf(end), 0, end) for end in (low, high))
        score = np.stack([(below - above) * inverse, below * low - above * high - narrowness])
        of_scale = at_low * low**2 + at_high * high**2 + narrowness * (narrowness + width)
        diagonal = weight * np.stack([(at_low + at_high) * inverse**2, of_scale])
        cross = weight * (at_low * low + at_high * high) * inverse
        return Derivatives(
            weight * score, diagonal, lambda v: diagonal * v + cross * v[..., ::-1, :]
        )

    def blurred(self, outputs: Array, variance: Array) -> Array:
        return _widened(outputs, variance * (np.pi / 8))

    def _standardise(self, target: Array, outputs: Array) -> tuple[Array, Array, Array]:
        inverse = np.exp(-outputs[1].clip(*LOG_SCALES))
        return (target[0] - outputs[0]) * inverse, (target[1] - outputs[0]) * inverse, inverse


@dataclass(frozen=True, eq=False)
class Softmax(Family):
    """An output for each class, or one log odds for two. The target holds the codes."""

    n_classes: int
    is_exchangeable = True

    def start(self, target: Array, weight: Array) -> Array:
        logs = np.log(np.bincount(target, weight, self.n_classes) + _TINY)
        return logs - logs.mean() if self.n_classes > 2 else logs[1:] - logs[0]

    def blurred(self, outputs: Array, variance: Array) -> Array:
        return outputs / np.sqrt(1 + np.pi / 8 * variance.mean(axis=0))

    def recalibrated(self, target: Array, outputs: Array, weight: Array) -> Array:
        base = self.start(target, weight)[:, None]
        return base + self.sharpness(target, outputs, weight, least=1.0) * (outputs - base)

    def sharpness(self, target: Array, outputs: Array, weight: Array, least: float) -> float:
        """The inverse temperature, about the classes' shares, at which these outputs fit best."""
        base = self.start(target, weight)[:, None]
        change, extra = outputs - base, 0.0
        for _ in range(4):
            local = self.derivatives(target, base + (1 + extra) * change, weight)
            slope = np.vdot(local.score, change) - extra * _TEMPERATURE_PRECISION
            step = slope / (np.vdot(change, local.times(change)) + _TEMPERATURE_PRECISION)
            extra = np.clip(extra + step, extra - 0.4, 2 * extra + 1).clip(
                least - 1, _MOST_SHARPENING
            )
            if abs(step) < 0.05 or extra == least - 1:
                break
        return float(1 + extra)

    def log_probabilities(self, outputs: Array) -> Array:
        """(classes, n)."""
        if len(outputs) < self.n_classes:
            return special.log_expit(np.vstack([-outputs, outputs]))
        shifted = outputs - outputs.max(axis=0)
        return shifted - np.log(np.exp(shifted).sum(axis=0))

    def log_likelihood(self, target: Array, outputs: Array) -> Array:
        return self.log_probabilities(outputs)[target, np.arange(len(target))]

    def derivatives(self, target: Array, outputs: Array, weight: Array) -> Derivatives:
        chances = np.exp(self.log_probabilities(outputs))
        weighted = chances * weight
        score = -weighted
        score[target, np.arange(len(target))] += weight
        if len(outputs) < self.n_classes:
            return Derivatives(score[1:], weighted[1:] * chances[0])

        def product(changes: Array) -> Array:
            return weighted * (
                changes - np.einsum("kn,...kn->...n", chances, changes)[..., None, :]
            )

        return Derivatives(score, weighted * (1 - chances), product)

"""How y is read: the family that suits it, and y on that family's scale."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from sdrscale.arrays import Array
from sdrscale.methods.forward.families import Family, Ordinal, Softmax, Student
from sdrscale.numerics.spectra import resolved_eigh
from sdrscale.numerics.whitening import mean_and_covariance

#: A value with this share of the rows is a heap, on which a density would collapse.
_HEAP_SHARE = 0.1
_LEAST_GRAIN = 1e-8
#: Of many responses, this many principal components are modelled.
_MOST_RESPONSES = 12
_MOST_FEATURES = 10


class Reading(NamedTuple):
    family: Family
    #: From y (n, q) to the family's target. It also serves rows beyond the sample.
    encode: Callable[[Array], Array]

    def features(self, target: Array) -> Array:
        """(k, n): a few bounded functions of y, for a start by least squares."""
        if isinstance(self.family, Softmax):
            indicators = (target == np.arange(self.family.n_classes)[:, None]).astype(float)
            if len(indicators) <= _MOST_FEATURES:
                return indicators[len(indicators) == 2 :]
            return np.random.default_rng(0).normal(size=(_MOST_FEATURES, len(indicators)))[
                :, target
            ]
        if isinstance(self.family, Ordinal):
            values = special.logit(special.expit(target).mean(axis=0))[None] / 1.7
        else:
            values = target[0].clip(-3, 3)
        return np.vstack([values, np.abs(values).clip(0, 2)]) if len(values) == 1 else values


def as_classes(levels: Array) -> Reading:
    return Reading(Softmax(len(levels)), lambda y: levels.searchsorted(y[:, 0]))


def as_numbers(y: Array, weight: Array, is_discrete: bool = False) -> Reading:
    if y.shape[1] > 1:
        return _several(y, weight)
    values, shares = tally(y[:, 0], weight)
    if is_discrete or _has_heap(y[:, 0]):
        return _ordered(values, shares)
    symmetric = _symmetrising(values, shares)
    # Tied values were rounded, which adds the variance of a uniform over the gap between them.
    is_tied = np.unique(y, return_counts=True)[1] > 1
    grain = is_tied * np.gradient(symmetric(values)) ** 2 / 12 + _LEAST_GRAIN

    def encode(y: Array) -> Array:
        grains = np.interp(y.T, values, grain) if is_tied.any() else np.full(y.T.shape, grain[0])
        return np.stack([symmetric(y.T), grains])

    return Reading(Student(), encode)


def tally(y: Array, weight: Array) -> tuple[Array, Array]:
    """The distinct values, and each one's share of the weight."""
    values, codes = np.unique(y, return_inverse=True)
    return values, np.bincount(codes, weight) / weight.sum()


def _has_heap(y: Array) -> bool:
    return bool(np.unique(y, return_counts=True)[1].max() > max(_HEAP_SHARE * len(y), 1))


def _ordered(values: Array, shares: Array) -> Reading:
    cuts = np.r_[-np.inf, special.logit(shares.cumsum()[:-1].clip(1e-15, 1 - 1e-15)), np.inf]
    middles = (values[1:] + values[:-1]) / 2

    def encode(y: Array) -> Array:
        places = middles.searchsorted(y[:, 0])
        return np.stack([cuts[places], cuts[places + 1]])

    return Reading(Ordinal(), encode)


def _symmetrising(values: Array, shares: Array) -> Callable[[Array], Array]:
    """The shifted logarithm that evens out the 5% tails, in about standard units.

    It is an inverse hyperbolic sine, so that it is defined beyond the logarithm's pole.
    """
    low, middle, high = np.interp([0.05, 0.5, 0.95], shares.cumsum() - shares / 2, values)
    if not low < middle < high:
        return lambda y: (y - middle) / (np.ptp(values) or 1)
    side = 1.0 if high - middle > middle - low else -1.0
    short, long = sorted([high - middle, middle - low])
    pole = short / max(long / short - 1, 1e-4)  # its distance beyond the short tail

    def bent(y: Any) -> Array:
        return side * np.arcsinh(2 * (1 + (side * (y - middle) + short) / pole))

    centre, width = bent(middle), (bent(high) - bent(low)) / 3.3
    return lambda y: (bent(y) - centre) / width


def _several(y: Array, weight: Array) -> Reading:
    """Their principal components, whose errors are nearer to independent than their own."""
    maps = [_symmetrising(*tally(each, weight)) for each in y.T]

    def symmetric(y: Array) -> Array:
        return np.column_stack([f(each) for f, each in zip(maps, y.T, strict=True)])

    mean, covariance = mean_and_covariance(symmetric(y).clip(-5, 5), weight)
    variances, axes = (part[..., :_MOST_RESPONSES] for part in resolved_eigh(covariance, 1e-8))
    matrix = axes / np.sqrt(variances)
    # A heap in any response would let a component's scale collapse on it.
    grain = 0.02 if any(map(_has_heap, y.T)) else _LEAST_GRAIN

    def encode(y: Array) -> Array:
        components = ((symmetric(y) - mean) @ matrix).T
        return np.stack([components, np.full_like(components, grain)])

    return Reading(Student(), encode)

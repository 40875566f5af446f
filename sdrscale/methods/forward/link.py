"""The link from scores to a family's outputs: a spline whose smoothness the evidence sets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from sdrscale.arrays import Array
from sdrscale.methods.forward.families import Derivatives, Family
from sdrscale.methods.forward.solver import backtrack, conjugate_gradients
from sdrscale.methods.forward.spline import Cover, Spline
from sdrscale.numerics.spectra import inverse_root

_INTERCEPT_VARIANCE = 1e4
_VARIANCES = 1e-7, 1e4
_EXPONENTS = np.linspace(0.4, 2.4, 11)
_EXPONENT_SPREAD = 0.4
#: An exponent of 1 is the cubic spline's own prior. Smoother links are likelier beforehand.
_EXPONENT_CENTRE = 1.2
_MOST_LEVERAGE = 0.9
_TUNINGS = 2
_NEGLIGIBLE = 0.02
_LEAST_GAIN = 0.5
#: The prior variance from which a part of the link that has died out can grow again.
_WAKING_VARIANCE = 0.03


class Smoothness(NamedTuple):
    """Prior variances (K,) of each output's plane (`slope`), quadric (`curve`) and cubic modes.

    A mode has `bend` times its share of the spectrum to the power `exponent`.
    """

    slope: Array
    bend: Array
    exponent: Array
    curve: Array

    @classmethod
    def vague(cls, n_outputs: int) -> Smoothness:
        return cls(*np.ones((4, n_outputs)))

    def woken(self) -> Smoothness:
        slope, bend, _, curve = (np.maximum(part, _WAKING_VARIANCE) for part in self)
        return Smoothness(slope, bend, self.exponent, curve)

    def variances(self, spline: Spline) -> Array:
        """(K, m)."""
        K, d = len(self.slope), len(spline.centre)
        shares = spline.spectrum / spline.spectrum[:1]
        variances = np.empty((K, spline.size))
        variances[:, 0], variances[:, 1 : d + 1] = _INTERCEPT_VARIANCE, self.slope[:, None]
        variances[:, d + 1 :] = self.curve[:, None]
        variances[:, d + 1 + spline.n_pairs :] = (
            self.bend[:, None] * shares ** self.exponent[:, None]
        )
        return variances

    def tuned(self, spline: Spline, squares: Array, freedom: Array, pooled: bool) -> Smoothness:
        """MacKay's update, from each coefficient's square and degrees of freedom (K, m)."""
        K, d = len(squares), len(spline.centre)
        if pooled:
            squares, freedom = squares.sum(0, keepdims=True), freedom.sum(0, keepdims=True)
        freedom = np.maximum(freedom, 1e-12)
        slope, bend, exponent, curve = self
        e = d + 1 + spline.n_pairs
        if spline.n_pairs:
            curve = squares[:, d + 1 : e].sum(axis=1) / freedom[:, d + 1 : e].sum(axis=1)
        if d:
            slope = squares[:, 1 : d + 1].sum(axis=1) / freedom[:, 1 : d + 1].sum(axis=1)
        if len(spline.spectrum):
            logs = np.log(spline.spectrum / spline.spectrum[0])
            squares, freedom = squares[:, e:], freedom[:, e:]
            total = freedom.sum(axis=1, keepdims=True)
            bends = squares @ np.exp(-np.outer(logs, _EXPONENTS)) / total + 1e-300
            costs = total * np.log(bends) + np.outer(freedom @ logs, _EXPONENTS)
            best = (costs + ((_EXPONENTS - _EXPONENT_CENTRE) / _EXPONENT_SPREAD) ** 2).argmin(
                axis=1
            )
            bend, exponent = bends[np.arange(len(best)), best], _EXPONENTS[best]
        parts = slope.clip(*_VARIANCES), bend.clip(*_VARIANCES), exponent, curve.clip(*_VARIANCES)
        return Smoothness(*(np.broadcast_to(part, K) for part in parts))


@dataclass(frozen=True, eq=False)
class Link:
    spline: Spline
    coefficients: Array  # (K, m)

    def __call__(self, scores: Array) -> Array:
        """(K, n) from (d, n)."""
        return self.spline.values(self.coefficients, self.spline.at(scores))

    def compact(self) -> Link:
        """The same function with one mode for each output, which is all that predictions need."""
        spline = self.spline
        plane, rest = np.split(self.coefficients, [len(spline.centre) + 1], axis=1)
        modes, planes = rest @ spline.modes, rest @ spline.planes
        spline = replace(spline, modes=modes, planes=planes, spectrum=np.empty(0))
        return Link(spline, np.hstack([plane, np.eye(len(plane))]))


class Doubt(NamedTuple):
    """What is uncertain of the scores, because their directions were fitted to the same rows."""

    held_out: Array  # (d, n): each row's scores, had the directions not seen it
    variance: Array  # (d, n), of the scores
    of_outputs: Array  # (K, n): the variance that held-out scores give the outputs


class Roughness(NamedTuple):
    """A penalty on the link's changes over the distance by which the scores are uncertain."""

    changes: Array  # (m, 2 d k): of the terms, a step each way from the middle of each cell
    loads: Array  # (d, n): each score's variance, in units of those steps
    members: Any  # (n, k), sparse: the rows of each cell

    @classmethod
    def of(cls, cover: Cover, variance: Array, weight: Array) -> Roughness:
        spline, _, places, cells = cover
        (d, k), n = places.shape, len(cells)
        reach = np.sqrt(variance @ weight / weight.sum()).clip(1e-3, 1)
        moves = np.vstack([np.zeros(d), np.diag(reach), -np.diag(reach)]).T
        points = spline.at((places[:, None] + moves[:, :, None]).reshape(d, -1))
        near = spline.terms(points).reshape(-1, 2 * d + 1, k)
        return cls(
            (near[:, 1:] - near[:, :1]).reshape(spline.size, -1),
            np.minimum(variance, 10) / (2 * reach[:, None] ** 2),
            sparse.csr_array((np.ones(n), cells, np.arange(n + 1)), (n, k)),
        )

    def grams(self, information: Array) -> Array:
        """(K, m, m), for the information (K, n) in each output."""
        masses = np.hstack([(information * each) @ self.members for each in self.loads])
        return weighted_grams(self.changes, np.tile(masses, 2))


@dataclass(frozen=True, eq=False)
class LinkFit:
    """A link on the rows that it was fitted to. Without a `link` it is only a start."""

    family: Family
    smoothness: Smoothness
    outputs: Array  # (K, n)
    held_out: Array  # (K, n): each row's outputs, had the fit not seen it
    variance: Array  # (K, n), of the held-out outputs
    target: Array  # loosened
    link: Link = None  # type: ignore[assignment]
    roots: Array = None  # type: ignore[assignment]  # (K, m, m): R Rᵀ is an output's covariance
    penalty: Array = None  # type: ignore[assignment]  # (K, m, m)
    freedom: float = 0.0

    @classmethod
    def start(cls, family: Family, target: Array, weight: Array) -> LinkFit:
        outputs = family.start(target, weight)[:, None] * np.ones(len(weight))
        return cls(family, Smoothness.vague(len(outputs)), outputs, outputs, 0 * outputs, target)

    def covariance_times(self, vectors: Array) -> Array:
        return _covariance_times(self.roots, vectors)

    def held_out_likelihood(self, target: Array, weight: Array) -> float:
        family = self.family
        outputs = family.recalibrated(target, family.blurred(self.held_out, self.variance), weight)
        return float(family.log_likelihood(target, outputs) @ weight)

    def refitted(
        self,
        cover: Cover,
        target: Array,
        weight: Array,
        n_steps: int,
        doubt: Doubt | None = None,
        enough: float = _LEAST_GAIN,
    ) -> LinkFit:
        """Newton's steps on another spline, from the outputs so far, until one gains too little."""
        spline, terms = cover[:2]
        family, smoothness, outputs, loose = self.family, self.smoothness, self.outputs, self.target
        rough = np.zeros((len(outputs), spline.size, spline.size))
        if doubt:
            unseen, roughness = spline.at(doubt.held_out), Roughness.of(cover, doubt[1], weight)
        coefficients = np.zeros(rough.shape[:2])
        for count in range(n_steps):
            family, shift = family.refitted(loose, outputs, weight)
            coefficients[:, 0] += shift
            outputs = outputs + shift[:, None]
            local = family.derivatives(loose, outputs, weight)
            information = _significant(local.diagonal)
            grams = weighted_grams(terms, information)
            if doubt:
                rough = roughness.grams(local.diagonal)
            if count == 0:  # the outputs came from other terms, and are projected on these
                # Rows that a softmax is sure of have no information, but must stay in place.
                floor = (
                    family.is_exchangeable
                    * _NEGLIGIBLE
                    * information.sum()
                    / weight.sum()
                    / len(grams)
                )
                anchored = grams + floor * weighted_grams(terms, weight[None]) if floor else grams
                roots = _roots(anchored, 10 * smoothness.variances(spline))
                sums = (information + floor * weight) * outputs @ terms.T
                coefficients = _covariance_times(roots, sums)
                outputs = coefficients @ terms
                local = family.derivatives(loose, outputs, weight)
            system = _System(cover, local, grams + rough, rough, family.is_exchangeable)
            step = system.solve(coefficients, smoothness)
            smoothness = step.smoothness
            length = step.length(family, loose, weight, coefficients, outputs)
            coefficients = coefficients + length * step.coefficients
            outputs = outputs + length * step.outputs

            spreads = _spreads(step.roots, terms)
            variance = spreads / (1 - np.minimum(spreads * local.diagonal, _MOST_LEVERAGE))
            local, held_out = family.derivatives(loose, outputs, weight), outputs
            if doubt:
                variance *= 1 + doubt.of_outputs * local.diagonal
                change = spline.values(coefficients, unseen) - outputs
                # To leave a row out cannot help it. If it seems to, the change is a copy of y.
                helps = np.einsum("kn,kn->n", change, local.score) > 0
                held_out = outputs + np.where(helps, -change, change)
            held_out = held_out - variance * local.score
            if doubt:
                variance += doubt.of_outputs
            loose = family.loosened(target, outputs, held_out, variance * local.diagonal)
            if step.gain < enough:
                break
        found = Link(spline, coefficients), step.roots, step.penalty, step.freedom
        return LinkFit(family, smoothness, outputs, held_out, variance, loose, *found)


class _Step(NamedTuple):
    coefficients: Array  # (K, m)
    outputs: Array  # (K, n)
    gain: float
    smoothness: Smoothness
    roots: Array
    penalty: Array
    freedom: float

    def length(
        self, family: Family, target: Array, weight: Array, coefficients: Array, outputs: Array
    ) -> float:
        def objective(length: float) -> float:
            moved = coefficients + length * self.coefficients
            likelihood = family.log_likelihood(target, outputs + length * self.outputs) @ weight
            return float(likelihood - np.vdot(moved, each_times(self.penalty, moved)) / 2)

        return backtrack(objective, objective(0.0), self.gain)


class _System(NamedTuple):
    """Newton's equations for the coefficients."""

    cover: Cover
    local: Derivatives
    grams: Array  # (K, m, m): each output's own information, with the roughness
    rough: Array
    is_pooled: bool

    def solve(self, coefficients: Array, smoothness: Smoothness) -> _Step:
        """The step, under a prior that is tuned to where the step leads."""
        spline, terms = self.cover[:2]
        gradient = self.local.score @ terms.T
        for tunings_left in range(_TUNINGS if self.local.product is None else 1, -1, -1):
            variances = smoothness.variances(spline)
            roots, penalty = _roots(self.grams, variances), self.rough.copy()
            np.einsum("kmm->km", penalty)[:] += 1 / variances
            slope = gradient - each_times(penalty, coefficients)
            step = self._solved(slope, roots, penalty)
            freedom = 1 - np.einsum("kab,kab->ka", roots, roots) / variances
            if tunings_left:
                squares = (coefficients + step) ** 2
                smoothness = smoothness.tuned(spline, squares, freedom, self.is_pooled)
        gain = float(np.vdot(slope, step))
        return _Step(step, step @ terms, gain, smoothness, roots, penalty, float(freedom.sum()))

    def _solved(self, slope: Array, roots: Array, penalty: Array) -> Array:
        if self.local.product is None:
            return _covariance_times(roots, slope)
        terms = self.cover.terms
        return conjugate_gradients(
            lambda v: self.local.times(v @ terms) @ terms.T + each_times(penalty, v),
            lambda v: _covariance_times(roots, v),
            slope,
            tolerance=1e-3,
            most_steps=12,
        )


def each_times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


def _spreads(roots: Array, terms: Array) -> Array:
    """(K, n): the variance of each row's outputs. It needs few digits."""
    rows = terms.T.astype(np.float32, order="F")
    whitened = (blas.strmm(1.0, root, rows, side=1) for root in roots)
    return np.array([np.einsum("nm,nm->n", each, each) for each in whitened], dtype=float)


def _significant(information: Array) -> Array:
    """Of many classes, each is all but ruled out in most rows, which need then not be summed."""
    if len(information) <= 2:
        return information
    return information * (information > _NEGLIGIBLE * information.mean(axis=1, keepdims=True))


def weighted_grams(terms: Array, weights: Array) -> Array:
    """(K, m, m)."""
    grams = np.empty((len(weights), len(terms), len(terms)))
    for gram, each in zip(grams, weights, strict=True):
        rows = each.nonzero()[0] if np.count_nonzero(each) < 0.6 * len(each) else slice(None)
        rooted = terms[:, rows] * np.sqrt(each[rows])
        np.matmul(rooted, rooted.T, out=gram)
    return grams


def _roots(grams: Array, variances: Array) -> Array:
    precisions = grams.copy()
    diagonals = np.einsum("kmm->km", precisions)
    diagonals += 1e-11 * diagonals + 1 / variances
    return np.stack([inverse_root(each) for each in precisions])


def _covariance_times(roots: Array, vectors: Array) -> Array:
    return (roots @ (vectors[:, None] @ roots).mT)[..., 0]

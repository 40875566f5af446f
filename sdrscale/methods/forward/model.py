"""The model on rows in memory, and one step of its fit. Scores are (d, n), and outputs (K, n)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.forward.families import Family, Softmax
from sdrscale.methods.forward.link import Doubt, LinkFit, each_times
from sdrscale.methods.forward.prior import Prior
from sdrscale.methods.forward.ridge import Posterior, Regressors
from sdrscale.methods.forward.solver import backtrack, conjugate_gradients
from sdrscale.methods.forward.spline import Spline
from sdrscale.numerics.spectra import descending_eigh, symmetric_inverse_root

_KNOTS, _MOST_KNOTS = 16, 100
#: Knots lie further apart along a score in which the link bends less: by this power of the
#: variance of its slope, down to this factor.
_STRETCH_POWER, _LEAST_STRETCH = 0.12, 0.15
#: A new score's share of the others' mean bend, until it is known.
_NEW_BEND = 0.3
_LEAST_DAMPING = 0.02
#: A step assumes that the link has settled, which it has not while it gains this much a row.
_UNSETTLED = 0.1
#: How far a row can move its own score. An approximate posterior may overstate that.
_MOST_DEVIATIONS = 4.0


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows in memory. A weight of 1 is the evidence of one independent row."""

    regressors: Regressors
    target: Array
    weight: Array
    owners: Array  # (p - 1,): for each term, a number that it shares with the rest of its column

    @cached_property
    def size(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def share(self) -> Array:
        return self.weight / self.size

    def centred(self, values: Array) -> Array:
        return values - (values @ self.share)[..., None]


class Uncertainty(NamedTuple):
    """Of the scores, because their directions were fitted to the same rows: (d, n) each."""

    own: Array  # how far each row has moved its own scores
    held_out: Array  # their variance without that row
    fitted: Array  # and with it


@dataclass(frozen=True, eq=False)
class Model:
    directions: Array  # (d, p)
    prior: Prior
    fit: LinkFit
    scores: Array  # (d, n)
    uncertainty: Uncertainty
    bend: Array  # (d, d): the covariance of the link's slopes
    is_linear: bool = False
    #: (K, n): the variance that held-out scores give the outputs; None before the first step.
    output_variance: Array | None = None
    freedom: float = 0.0  # of the directions
    gain: float = np.inf  # of the last step

    @classmethod
    def null(cls, rows: Observations, family: Family) -> Model:
        (n, p), fit = rows.regressors.shape, LinkFit.start(family, rows.target, rows.weight)
        none, prior = np.empty((0, n)), Prior.ridge(np.empty(0), p)
        model = cls(np.empty((0, p)), prior, fit, none, Uncertainty(none, none, none), np.eye(0))
        for _ in range(3):  # the family's own parameters move one rung at a time
            model = model.relinked(rows, 4)
        return model

    @property
    def d(self) -> int:
        return len(self.directions)

    @property
    def held_out(self) -> Array:
        return self.scores - self.uncertainty.own

    def score(self, rows: Observations) -> float:
        """The held-out log-likelihood."""
        fit, family = self.fit, self.fit.family
        likelihood = fit.held_out_likelihood(rows.target, rows.weight)
        optimism = self.prior.optimism / (1 + rows.size / self.directions.shape[1])
        if isinstance(
            family, Softmax
        ):  # to undo the shrinking of picked columns magnifies their luck
            optimism *= optimism and family.sharpness(rows.target, fit.held_out, rows.weight, 1.0)
        else:  # leaving out is approximate, and must never flatter
            fitted = family.log_likelihood(fit.target, fit.outputs) @ rows.weight
            likelihood = min(likelihood, float(fitted))
        return float(likelihood - optimism)

    def importance(self, rows: Observations) -> Array:
        """(d,): a row's mean information on each score, which orders them."""
        if not self.d:
            return np.empty(0)
        link = self.fit.link
        points = link.spline.at(self.scores[: len(link.spline.centre)])
        slopes = link.spline.slopes(link.coefficients, points)
        local = self.fit.family.derivatives(self.fit.target, self.fit.outputs, rows.share)
        return -np.sort(-np.einsum("akn,akn->a", slopes, local.times(slopes)))

    def woken(self, is_linear: bool = False) -> Model:
        """With a link that is free to change its shape."""
        fit = replace(self.fit, smoothness=self.fit.smoothness.woken())
        return replace(self, fit=fit, is_linear=is_linear)

    def selecting(self, *share: float | None) -> Model:
        return replace(self, prior=self.prior.selecting(*share))

    def extended(self, rows: Observations, direction: Array) -> Model | None:
        """With one more white score, if this direction has one. Its link is not yet refitted."""
        score = rows.centred(rows.regressors.scores(direction[None])[0])
        slopes = self.scores @ (score * rows.share)
        left = rows.centred(score - slopes @ self.scores) ** 2 @ rows.share
        if not left > 1e-8 * (score**2 @ rows.share):
            return None
        direction = (direction - slopes @ self.directions) / np.sqrt(left)
        directions = np.vstack([self.directions, direction])
        bend = np.eye(self.d + 1) * (np.trace(self.bend) / self.d if self.d else 1) * _NEW_BEND
        bend[:-1, :-1] = self.bend
        return replace(
            self,
            directions=directions,
            prior=self.prior.widened(direction),
            scores=rows.regressors.scores(directions),
            uncertainty=Uncertainty(*(np.vstack([each, 0 * score]) for each in self.uncertainty)),
            bend=bend,
            gain=np.inf,
        )

    def relinked(
        self, rows: Observations, n_steps: int, importance: Array | None = None, enough: float = 0.5
    ) -> Model:
        """With white scores, in the order of any importance (d, d), and a link fitted to them."""
        model = self._whitened(rows, importance) if self.d else self
        n_knots = 0 if self.is_linear else count_knots(self.d, len(rows.weight))
        stretch, n_outputs = stretch_for(model.bend), len(self.fit.outputs)
        cover = Spline.through(model.scores, rows.weight, stretch, n_knots, n_outputs)
        doubt = None
        if model.output_variance is not None:
            doubt = Doubt(model.held_out, model.uncertainty.fitted, model.output_variance)
        fit = self.fit.refitted(cover, rows.target, rows.weight, n_steps, doubt, enough)
        return replace(model, fit=fit)

    def stepped(self, rows: Observations) -> Model:
        """After one Gauss-Newton step, and an update of both priors."""
        system, Z, B = Linearised(self, rows), rows.regressors, self.directions
        link, local, slopes = self.fit.link, system.local, system.slopes
        pull = np.einsum("akn,kn->an", slopes, local.score)
        gradient = np.append(Z.sums(pull) - B / self.prior.variance, 0 * link.coefficients)
        step = system.solve(gradient)
        b, c = system.unpack(step)
        change, gain = Z.scores(b), float(gradient @ step)
        # The link is at its own optimum, so its penalty there balances its gradient.
        tilt = np.vdot(local.score, link.spline.values(c, system.points))
        curvature, outputs = np.vdot(c, system.link_penalty(c)), {0.0: system.outputs}

        def objective(t: float) -> float:
            if t:
                points = link.spline.at(self.scores + t * change)
                outputs[t] = link.spline.values(link.coefficients + t * c, points)
            penalty = ((B + t * b) ** 2 / self.prior.variance).sum() + t * t * curvature
            likelihood = self.fit.family.log_likelihood(self.fit.target, outputs[t]) @ rows.weight
            return float(likelihood - t * tilt - penalty / 2)

        length = backtrack(objective, objective(0.0), gain)
        # A whole step can cancel an idle direction, and leave nothing to whiten.
        length, reached = min(length, 0.999), outputs[length]
        left = pull - np.einsum("akn,kn->an", slopes, system.response(b, c))
        # Held-out scores go the same part of the way, unless they start from in-sample ones.
        reach = _MOST_DEVIATIONS * np.sqrt(system.held_out)
        before, own = self.uncertainty.own, (system.held_out * left).clip(-reach, reach)
        is_new = ~self.uncertainty.held_out.any(axis=1, keepdims=True)
        own = np.where(is_new, own - (1 - length) * change, before + length * (own - before))
        freedom = np.stack([each.freedom for each in system.posteriors])
        moved = Model(
            B + length * b,
            self.prior.updated(B + b, Z.sums(left), freedom, rows.owners),
            replace(self.fit, outputs=reached),
            self.scores + length * change,
            Uncertainty(own, system.held_out, system.fitted),
            self.bend if self.is_linear else bend_of(slopes, local.diagonal),
            self.is_linear,
            np.einsum("akn,akn,an->kn", slopes, slopes, system.held_out),
            float(freedom.sum()),
            gain * length / 2,
        )
        return moved.relinked(rows, 4, system.information.sum(axis=2), _UNSETTLED * rows.size)

    def _whitened(self, rows: Observations, importance: Array | None) -> Model:
        centred = rows.centred(self.scores)
        turn = symmetric_inverse_root(centred * rows.share @ centred.T, 1e-200)
        if importance is not None:
            back = np.linalg.inv(turn)
            axes = descending_eigh(back.T @ importance @ back)[1]
            turn = axes.T * np.where(axes.diagonal() < 0, -1, 1)[:, None] @ turn
        back, directions, (own, *variances) = (
            np.linalg.inv(turn),
            turn @ self.directions,
            self.uncertainty,
        )
        return replace(
            self,
            directions=directions,
            prior=self.prior.turned(turn, directions),
            scores=turn @ self.scores,
            uncertainty=Uncertainty(turn @ own, *(turn**2 @ each for each in variances)),
            bend=back.T @ self.bend @ back,
        )


class Linearised:
    """Gauss-Newton's equations for a change b of the directions and c of the link.

    `repeats` counts each row that many times, for a sample that stands in for more rows.
    """

    def __init__(self, model: Model, rows: Observations, repeats: float = 1.0) -> None:
        self._model, self._Z, self._repeats = model, rows.regressors, repeats
        fit, link = model.fit, model.fit.link
        self.points = link.spline.at(model.scores)
        self.outputs = link.spline.values(link.coefficients, self.points)
        self.slopes = link.spline.slopes(link.coefficients, self.points)  # (d, K, n)
        self.local = fit.family.derivatives(fit.target, self.outputs, rows.weight * repeats)
        #: (d, d, n): of each row, on its own scores.
        self.information = np.einsum("akn,bkn->abn", self.slopes, self.local.times(self.slopes))
        diagonal = np.maximum(np.einsum("aan->an", self.information), 1e-12)

        # Each direction is a ridge regression, to which doubt about the others adds noise.
        self.posteriors: list[Posterior] = []
        self.held_out, self.fitted = model.uncertainty.held_out / repeats, np.empty_like(diagonal)
        for k in range(model.d):
            others = np.arange(model.d) != k
            taken = (self.held_out[others] * self.information[k, others] ** 2).sum(axis=0)
            precision = diagonal[k] / (1 + taken / diagonal[k])
            posterior = self._Z.posterior(precision, model.prior.variance[k], self.held_out[k])
            self.posteriors.append(posterior)
            self.held_out[k] = posterior.held_out
            self.fitted[k] = posterior.held_out / (1 + posterior.held_out * precision)
        load = (self.held_out * diagonal).sum(axis=0)
        self._leverage = float((load / (1 + load)) @ rows.share)
        # The more the directions can overfit, the less the link may move with them.
        self._damping = _LEAST_DAMPING + self._leverage / (1.001 - self._leverage)
        inverse_roots = np.linalg.inv(fit.roots)
        self._link_penalty = (
            fit.penalty + self._damping * repeats * inverse_roots.mT @ inverse_roots
        )

    def unpack(self, vector: Array) -> tuple[Array, Array]:
        B, C = self._model.directions, self._model.fit.link.coefficients
        return vector[: B.size].reshape(B.shape), vector[B.size :].reshape(C.shape)

    def link_penalty(self, c: Array) -> Array:
        return each_times(self._link_penalty, c)

    def response(self, b: Array, c: Array) -> Array:
        """(K, n): by how much these changes lower the rows' scores in their outputs."""
        change = np.einsum("akn,an->kn", self.slopes, self._Z.scores(b))
        return self.local.times(change + self._model.fit.link.spline.values(c, self.points))

    def solve(self, gradient: Array) -> Array:
        tolerance = 1e-3 * (1 - self._leverage) ** 2
        return conjugate_gradients(self._product, self._precondition, gradient, tolerance, 40)

    def _product(self, vector: Array) -> Array:
        b, c = self.unpack(vector)
        back = self.response(b, c)
        of_b = self._Z.sums(np.einsum("akn,kn->an", self.slopes, back))
        of_c = self._model.fit.link.spline.sums(back, self.points)
        return np.append(of_b + b / self._model.prior.variance, of_c + self.link_penalty(c))

    def _precondition(self, vector: Array) -> Array:
        b, c = self.unpack(vector)
        of_b = [each.times(row) for each, row in zip(self.posteriors, b, strict=True)]
        of_c = self._model.fit.covariance_times(c) / ((1 + self._damping) * self._repeats)
        return np.append(of_b, of_c)


def count_knots(d: int, n: int) -> int:
    wanted = _KNOTS * d**1.3 * max(n / 500, 1) ** 0.25
    return int(max(min(wanted, _MOST_KNOTS, n / 4), d + 3))


def bend_of(slopes: Array, information: Array) -> Array:
    """(d, d) from the link's slopes (d, K, n), and the information (K, n) in its outputs."""
    centred = slopes - slopes.mean(axis=2, keepdims=True)
    rooted = (centred * np.sqrt(information.mean(axis=1))[:, None]).reshape(len(slopes), -1)
    return rooted @ rooted.T


def stretch_for(bend: Array) -> Array:
    """(d, d): from white scores to the space in which the spline takes its distances."""
    if not len(bend):
        return bend
    values, axes = descending_eigh(bend)
    if not values[0] > 0:
        return np.eye(len(bend))
    factors = np.maximum(values / values[0], 1e-12) ** _STRETCH_POWER
    return np.maximum(factors, _LEAST_STRETCH)[:, None] * axes.T

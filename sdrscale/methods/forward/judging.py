"""How well a subspace explains rows that the fit on its scores has not seen."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.forward.location_scale import LocationScale, polish, polish_over_passes
from sdrscale.methods.local.bulk import Frame
from sdrscale.methods.local.steps import candidate_matrix
from sdrscale.methods.local.stream import Stream
from sdrscale.numerics.bandwidth import choose_bandwidth, validate
from sdrscale.numerics.explanation import Targets
from sdrscale.numerics.local_linear import Table, effective_weights, reference_bandwidth
from sdrscale.numerics.persistence import inflation
from sdrscale.numerics.sampling import MAX_LEVELS

_MOST_STEPS, _MOST_PASSES = 10, 4
_TILE_WIDTH, _FOLDS = 64, 5
#: In log-likelihood. Scoring converges fast, so the step after such a gain would add little.
_LEAST_GAIN, _LEAST_PASS_GAIN = 0.1, 25.0
#: The share of each predicted probability that is given to the class's overall frequency.
_HEDGE = 0.02


class Verdict(NamedTuple):
    basis: Array  # (r, d), orthonormal, in the judge's coordinates
    score: float  # the gain in leave-one-out log-likelihood over knowing nothing of X
    #: Minus the log determinant of the loadings' Gram matrix. As in ridge regression, it speaks
    #: against scores that are small differences between correlated columns.
    prior: float
    model: LocationScale | None


class Judge:
    """Holds a sample in coordinates where its bulk is white.

    One numeric response is judged by a location-scale model. Classes, and several responses, are
    judged by the local-linear fit. A y with few values may be a count or class codes, and gets
    the better of the two. A `block_length` above 1 says that successive rows are dependent.
    """

    def __init__(self, data: Training, sample: Block, block_length: int) -> None:
        self._whitening = data.whitening
        z = data.whitening.apply(sample.X)
        self.frame = Frame.sparing(z, sample.weights, sample.y)
        near = self.frame.is_near(self.frame.apply(z))
        rows = sample._replace(X=self.frame.apply(z)).rows(near)
        self.rows = rows = rows._replace(weight=effective_weights(rows.weights))
        self.size = float(rows.weights.sum())
        self._folds = np.arange(rows.n_rows) // block_length % _FOLDS if block_length > 1 else None

        levels, codes = np.unique(rows.y[:, 0], return_inverse=True)
        single = rows.y.shape[1] == 1
        self.numeric = single and data.classes is None and len(levels) > 2
        few = single and (not self.numeric or len(levels) <= min(MAX_LEVELS, rows.n_rows / 3))
        self._indicators = np.eye(len(levels))[codes] if few else None
        self._local = self._indicators if single else Targets.of(rows)(rows.y)
        self.is_local = self._local is not None
        if self.numeric:
            self._response = _graded_response(rows)
            self._table = Table(
                np.ascontiguousarray(rows.X.T), self._response(rows.y), rows.weights
            )
            nothing = np.empty((z.shape[1], 0))
            self._baseline = LocationScale.fit(self._table, nothing).score(self._table)

    def from_x(self, directions: Array) -> Array:
        """An orthonormal basis with the scores of directions (p, d) in the units of X."""
        matrix = self._whitening.matrix
        basis = matrix.T @ self._whitening.covariance @ directions
        return np.linalg.qr(np.linalg.solve(self.frame.matrix, basis))[0]

    def to_z(self, basis: Array) -> Array:
        return self.frame.matrix @ basis

    def assess(self, basis: Array) -> Verdict:
        return self._verdict(basis, LocationScale.fit(self._table, basis) if self.numeric else None)

    def polished(self, verdict: Verdict) -> Verdict:
        assert verdict.model is not None
        model = polish(verdict.model, self._table, _MOST_STEPS, _LEAST_GAIN)
        return self._verdict(model.basis, model)

    def polished_on_all(self, basis: Array, data: Training) -> tuple[Array, int]:
        """The basis after Fisher scoring on every row, and the passes that took."""
        response, axes = self._response, np.eye(len(basis))
        stream = Stream(data.whitened(), self.frame, lambda y: response(y).T)
        reduce = functools.partial(stream.reduce, axes=axes, n_anchors=_TILE_WIDTH)
        start = LocationScale.fit(self._table, basis)
        model, passes = polish_over_passes(start, reduce, _MOST_PASSES, _LEAST_PASS_GAIN)
        return model.basis, passes

    def importance(self, basis: Array) -> Array:
        """(d, d): the mean outer product of the gradients of the fit on the scores."""
        if self._local is None:
            return LocationScale.fit(self._table, basis).importance(self._table)
        fit = choose_bandwidth(self._local_table(basis))
        return candidate_matrix(fit.planes.slopes, fit.windows)

    def inflation(self, verdict: Verdict) -> float:
        """The factor by which dependence between successive rows raises what noise can earn."""
        if self._folds is None:
            return 1.0
        model, basis = verdict.model, verdict.basis
        errors = self._held_out(basis) if model is None else model.errors(self._table)[:, None]
        return inflation(self.rows.X @ basis, errors)

    def local_score(self, basis: Array) -> float:
        if self._local is None:
            return -np.inf
        weight, fitted = self.rows.weights, self._local - self._held_out(basis)
        if self._indicators is None:
            unexplained = weight @ (self._local - fitted) ** 2 / self.size
            return float(-self.size / 2 * np.log(unexplained + 1e-10).sum())
        shares = weight @ self._indicators / self.size
        fitted = fitted.clip(0, None) + _HEDGE * shares
        own = (fitted / shares * self._indicators).sum(axis=1) / fitted.sum(axis=1)
        return float(weight @ np.log(own))

    def _verdict(self, basis: Array, model: LocationScale | None) -> Verdict:
        score = -np.inf if model is None else model.score(self._table) - self._baseline
        loadings = self._whitening.scale[:, None] * self._whitening.matrix @ self.to_z(basis)
        prior = -float(np.linalg.slogdet(loadings.T @ loadings)[1])
        return Verdict(basis, max(score, self.local_score(basis)), prior, model)

    def _held_out(self, basis: Array) -> Array:
        """(n, q): the residuals of local fits that have seen neither a row nor its block."""
        table = self._local_table(basis)
        if self._folds is None:
            return choose_bandwidth(table).residuals.T
        # Leaving single rows out would reward a bandwidth that follows their neighbours in time.
        residuals, bandwidth = table.y.copy(), reference_bandwidth(self.size, len(table.x))
        for fold in range(_FOLDS):
            held = self._folds == fold
            fit = validate(Table(*(part.compress(~held, axis=-1) for part in table)), bandwidth)
            residuals[:, held] -= fit.predict(table.x[:, held]).clip(table.y.min(), table.y.max())
        return residuals.T

    def _local_table(self, basis: Array) -> Table:
        assert self._local is not None
        return Table(basis.T @ self.rows.X.T, self._local.T.copy(), self.rows.weights)


def _graded_response(rows: Block) -> Callable[[Array], Array]:
    """From y (n, 1) to (2, n): y with its far tails drawn in, and the grain of each value.

    A tie is taken to stand for the stretch that its share of a normal y would fill.
    """
    standard = Targets.of(rows, values=True, spread=False)
    levels, codes = np.unique(rows.y[:, 0], return_inverse=True)
    shares = np.bincount(codes, rows.weights) / rows.weights.sum()
    grains = shares**2 * 2 * np.pi / 12
    return lambda y: np.array([standard(y)[:, 0], np.interp(y[:, 0], levels, grains)])

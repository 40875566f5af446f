"""The influence of each row on the Fourier matrix: n times its derivative in the row's weight.

A row acts through its own term of ψ, through the fitted score, through the centring of h(y), and
through the means and covariances that standardise x and y. The first three have closed forms.
The last move every row's z and refit the score, so their derivatives are taken numerically.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.fourier.plan import Matching, Plan
from sdrscale.methods.fourier.score_bases import Additive
from sdrscale.methods.fourier.score_matching import Score, ScoreFunction
from sdrscale.methods.fourier.waves import WaveSum

_TILE_ROWS = 256
_STEP = 1e-6


class _Pull(NamedTuple):
    """How an error in Stein's identity, E[b gᵀ + ∇b], moves M by way of the score."""

    score: ScoreFunction
    multipliers: Array  # (K, p)
    mean: Array  # (p, p)

    def of_rows(self, z: Array, g: Array) -> Array:
        def field(points: Array) -> Array:
            return self.score.basis.values(points.T).T @ self.multipliers

        # Central differences of a cubic, exact to the square of the step.
        step = 1e-4
        slopes = [(field(z + e) - field(z - e)) / (2 * step) for e in step * np.eye(z.shape[1])]
        return self.mean - np.stack(slopes, axis=1) - g[:, :, None] * field(z)[:, None]


@dataclass(frozen=True, eq=False)
class FourierInfluence:
    """Called with a block of X and y, gives each row's influence on M, of shape (n, r, r).

    With `left` (r, a) and `right` (r, b) it gives that on leftᵀ M right, of shape (n, a, b).
    The weighted mean of the influences is zero, and that of their squares is n Var(M).

    The coordinates are those of the fitted whitening W₀: this is the influence on
    W₀⁻¹ W M Wᵀ W₀⁻ᵀ. Tuning values, the fences of y and the choice of basis are held fixed.
    """

    matrix: Array  # (r, r): M itself
    rotation: Array
    plan: Plan
    waves: WaveSum
    partners: Array  # (functions in turn, m, r)
    by_frequencies: Array  # (r, r): M as the frequencies give it
    mean_taper: float
    pull: _Pull | None
    by_centring: Array | None  # (functions of y, r, r)
    by_moments: Array  # (moments, r, r)

    @classmethod
    def of(
        cls,
        plan: Plan,
        blocks: Blocks,
        responses: Blocks,
        sample: Block,
        matrix: Array,
        rotation: Array,
    ) -> FourierInfluence:
        """From a plan with frequencies. `matrix` is M, which another sum than theirs may give."""
        waves, score = plan.waves(responses), plan.fit_score(blocks)
        scored = blocks.map(partial(plan.with_score, score.function if score else None))
        psi = waves.transforms(scored)
        partners, outer = waves.partners(psi), waves.outer(psi)
        tapered, total = blocks.reduce(lambda b: (plan.whiten(b).weights.sum(), b.weights.sum()))
        return cls(
            matrix,
            rotation,
            plan,
            waves,
            partners,
            outer,
            tapered / total,
            _pull(score, waves, partners, scored, tapered) if score else None,
            _by_centring(waves, partners, scored),
            _by_moments(plan, sample),
        )

    def __call__(
        self, block: Block, left: Array | None = None, right: Array | None = None
    ) -> Array:
        left, right = (self.rotation.T if m is None else self.rotation.T @ m for m in (left, right))
        if not block.n_rows:
            return np.empty((0, left.shape[1], right.shape[1]))
        return np.concatenate([left.T @ self._of(t) @ right for t in block.pieces(_TILE_ROWS)])

    def _of(self, block: Block) -> Array:
        rows = self.plan.with_score(
            self.pull.score if self.pull else None, block._replace(weight=None)
        )
        z, g = np.hsplit(rows.X, 2)
        half = _own_terms(self.waves, self.partners, rows) - self.by_frequencies
        if self.pull:
            half += self.pull.of_rows(z, g)
        half *= (rows.weights / self.mean_taper)[:, None, None]
        if self.by_centring is not None:
            if self.waves.response.kind == "classes":
                half += self.by_centring[rows.y[:, 0].astype(np.intp)]
            else:
                functions = self.waves.functions(rows.y).reshape(-1, rows.n_rows)
                half += np.tensordot(functions.T, self.by_centring, 1)
        moments = self._moments(z, rows.y)
        return half + half.swapaxes(1, 2) + np.tensordot(moments, self.by_moments, 1)

    def _moments(self, z: Array, y: Array) -> Array:
        """Each row's influence on the moments, in the order of `_nudged`."""
        frame = self.plan.frame
        squares = z[:, :, None] * z[:, None] - np.eye(frame.rank)
        moments = [z, squares[:, *np.triu_indices(frame.rank)]]
        return np.hstack(
            moments if self.plan.response.kind == "classes" else [*moments, y, y**2 - 1]
        )


def _weighed_waves(waves: WaveSum, psi: Array, rows: Block) -> Iterator[tuple[Array, Array, Array]]:
    """Rows' positions, the parts (n, 2m) of their h(y) exp(iωᵀz), and the ψ / m they meet."""
    if waves.response.kind == "classes" and waves.centre is not None:
        psi = psi - np.tensordot(waves.centre, psi, 1)
    m, p = psi.shape[1:]
    for turn, tile, factors in waves.tiles(rows._replace(groups=np.arange(rows.n_rows))):
        parts = waves.run(slice(None), np.ascontiguousarray(tile.X[:, :p].T), factors)
        assert tile.groups is not None
        yield tile.groups, parts.T, psi[turn] / m


def _against_psi(waves: WaveSum, psi: Array, rows: Block) -> Array:
    """(n, p): the mean over frequencies of Re h(y) exp(iωᵀz) ψ̄."""
    sums = np.zeros((rows.n_rows, psi.shape[2]))
    for where, parts, met in _weighed_waves(waves, psi, rows):
        sums[where] += parts @ np.vstack([met.real, met.imag])
    return sums


def _own_terms(waves: WaveSum, psi: Array, rows: Block) -> Array:
    """(n, p, p): the mean over frequencies of Re (iω + g) h(y) exp(iωᵀz) ψ*."""
    p = psi.shape[2]
    terms = rows.X[:, p:, None] * _against_psi(waves, psi, rows)[:, None]
    for where, parts, met in _weighed_waves(waves, psi, rows):
        turned = np.vstack([met.imag, -met.real])
        for axis, omega in enumerate(np.tile(waves.frequencies.omega, (2, 1)).T):
            terms[where, axis] += parts @ (turned * omega[:, None])
    return terms


def _pull(score: Score, waves: WaveSum, psi: Array, scored: Blocks, weight: float) -> _Pull:
    function, p = score.function, psi.shape[2]

    def sums(block: Block) -> Array:
        total = np.zeros_like(function.coefficients)
        for tile in block.pieces(_TILE_ROWS):
            weighted = function.basis.values(tile.X[:, :p].T) * tile.weights
            total += weighted @ _against_psi(waves, psi, tile)
        return total

    multipliers = cho_solve(score.factor, scored.reduce(sums) / weight)
    residual = score.stein.gram @ function.coefficients + score.stein.discrepancy
    return _Pull(function, multipliers, residual.T @ multipliers)


def _by_centring(waves: WaveSum, psi: Array, scored: Blocks) -> Array | None:
    """Raising the mean of h lowers ψ by the transform of a constant."""
    if waves.centre is None:
        return None
    one_class = waves.response._replace(kind="classes", values=np.zeros(1))
    constant = scored.map(lambda block: block._replace(y=np.zeros((block.n_rows, 1))))
    plain = WaveSum(waves.frequencies, one_class).transforms(constant)[0] / psi.shape[1]
    if waves.response.kind == "classes":
        each = (plain.T @ psi.conj()).real
        return np.tensordot(waves.centre, each, 1) - each
    count = len(waves.frequencies.tau)
    each = np.array([plain[k::count].T @ psi[0, k::count].conj() for k in range(count)])
    return np.concatenate([-each.real, each.imag])


def _by_moments(plan: Plan, sample: Block) -> Array:
    # Centred first, since a small step would be lost in the rounding of a large mean.
    frame, response = plan.frame, plan.response
    if response.kind != "classes":
        sample = sample._replace(y=response.prepare(sample.y))
        ones = np.ones(sample.y.shape[1])
        survey = response.survey._replace(mean=0 * ones, variance=ones)
        response = response._replace(survey=survey, fences=None)
    rows = Blocks.of(sample._replace(X=sample.X - frame.mean), n_jobs=1)
    plan = plan._replace(frame=frame._replace(mean=0 * frame.mean), response=response)
    base = plan.matrix(rows, rows)
    moved = [back @ each.matrix(rows, rows) @ back.T for each, back in _nudged(plan)]
    return (np.array(moved) - base) / _STEP


def _nudged(plan: Plan) -> Iterator[tuple[Plan, Array]]:
    """The plan after a small rise in each moment, and the map from its directions to fixed z."""
    frame, response, identity = plan.frame, plan.response, np.eye(plan.frame.rank)
    for shift in np.linalg.inv(frame.matrix[frame.kept]):
        mean = frame.mean.copy()
        mean[frame.kept] += _STEP * shift
        yield plan._replace(frame=frame._replace(mean=mean)), identity
    for row, column in zip(*np.triu_indices(frame.rank), strict=True):
        covariance = identity.copy()
        covariance[row, column] = covariance[column, row] = identity[row, column] + _STEP
        root = np.linalg.cholesky(covariance)
        back, density = np.linalg.inv(root).T, plan.density
        if isinstance(density, Matching) and isinstance(density.basis, Additive):
            density = density._replace(basis=Additive.along(density.basis.axes @ root))
        yield plan._replace(frame=frame._replace(matrix=frame.matrix @ back), density=density), back
    if response.kind != "classes":
        survey = response.survey
        steps = _STEP * np.eye(len(survey.mean))
        surveys = [survey._replace(mean=survey.mean + step * survey.scale) for step in steps]
        surveys += [survey._replace(variance=survey.variance * (1 + step)) for step in steps]
        for each in surveys:
            yield plan._replace(response=response._replace(survey=each)), identity

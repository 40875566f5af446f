"""Passes that bring in the rows beyond the sample: they sharpen directions, and show weak ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.forward.link import Link, each_times
from sdrscale.methods.forward.model import Linearised, Model, Observations
from sdrscale.methods.forward.prior import Prior
from sdrscale.methods.forward.response import Reading
from sdrscale.methods.forward.ridge import Regressors
from sdrscale.methods.forward.sample import Subsample
from sdrscale.methods.forward.starts import Slopes, Space
from sdrscale.numerics.spectra import descending_eigh

_TILE_ROWS = 2**12
_MOST_PASSES = 7
#: The passes end once a step promises less than this for each coefficient. Sampling error alone
#: costs a half.
_ENOUGH = 0.25
_MOST_HESSIAN_COLUMNS, _MOST_OUTPUTS = 128, 4
#: A weak direction's chi-squared must pass this, and this for each column. The best direction in
#: noise earns about 2 for each column, and the rest is for the tail.
_LEAST_STATISTIC, _STATISTIC_PER_COLUMN = 30.0, 3.0
#: Below this for each row, it may only be mending the link.
_STATISTIC_PER_ROW = 4e-4


class Tile(NamedTuple):
    Z: Regressors
    scores: Array  # (d, n)
    points: Any
    likelihood: float
    residuals: Array  # (K, n): weighted scores in the outputs


class AllRows:
    """Every row, weighted as the sample was drawn, so that the sample's model holds for them."""

    def __init__(
        self, sample: Subsample, rows: Observations, reading: Reading, mass: float, count: float
    ):
        """`mass` is the total weight of the rows, and `count` their number as observations."""
        self._sample, self._rows, self._reading, self.n_passes = sample, rows, reading, 0
        self._unit, self._repeats = count / mass, count / rows.size
        if (boost := sample.boost) is not None:
            self._unit *= sample.mass @ (1 / boost(Block(None, sample.y))) / sample.mass.sum()

    def best_of(self, models: list[Model]) -> Model:
        """One pass: the model of the highest likelihood, which is nearly all on unseen rows."""
        self.n_passes += 1
        tilers = [self._tiler(each, each.directions, each.fit.link) for each in models]
        likelihoods = self._sample.blocks.reduce_tiles(
            lambda block: np.array([tile(block).likelihood for tile in tilers]), _TILE_ROWS
        )
        return models[likelihoods.argmax()]

    def refine(self, model: Model) -> Model:
        """Limited-memory BFGS, which starts from the sample's Hessian."""
        p, link, fit = model.directions.shape[1], model.fit.link, model.fit
        # All rows can resolve what the sample had to shrink or drop.
        scale = np.maximum(model.prior.scale, (model.directions[:, :-1] ** 2).mean(axis=1))
        variance = np.maximum(Prior.ridge(scale, p).variance, model.prior.variance)
        model = replace(model, prior=replace(model.prior, variance=variance))
        system = Linearised(model, self._rows, self._repeats)

        def evaluate(vector: Array) -> tuple[float, Array]:
            B, C = system.unpack(vector)
            likelihood, of_b, of_c = self._gradient(model, B, Link(link.spline, C))
            penalty = np.append(B / variance, each_times(fit.penalty, C))
            return float(likelihood - vector @ penalty / 2), np.append(of_b, of_c) - penalty

        start = np.append(model.directions, link.coefficients)
        B, C = system.unpack(_maximise(evaluate, system.solve, start, model.directions.size))
        fit = replace(fit, link=Link(link.spline, C))
        return replace(model, directions=B, scores=self._rows.regressors.scores(B), fit=fit)

    def weak_directions(self, model: Model, inflation: float) -> Iterator[tuple[Array, float]]:
        """Those that the residuals of all rows show, each with its statistic over its threshold.

        One pass proposes them, and if any looks strong enough a second tests it.
        """
        rows, p = self._rows, model.directions.shape[1]
        least = inflation * (_LEAST_STATISTIC + _STATISTIC_PER_COLUMN * p)
        least += (model.d > 0) * _STATISTIC_PER_ROW * self._repeats * rows.size
        grown = model
        for direction, rough in sorted(self._proposals(model), key=lambda each: -each[1]):
            if rough > least / 2:
                grown = grown.extended(rows, direction) or grown
        if grown is not model:
            directions = grown.directions[model.d :]
            strengths = self._statistics(model, directions) / least
            yield from zip(directions[strengths > 1], strengths[strengths > 1], strict=True)

    def _gradient(self, model: Model, B: Array, link: Link) -> tuple[float, Array, Array]:
        def sums(tile: Tile) -> tuple[float, Array, Array]:
            slopes = link.spline.slopes(link.coefficients, tile.points)
            of_b = tile.Z.sums(np.einsum("akn,kn->an", slopes, tile.residuals))
            return tile.likelihood, of_b, link.spline.sums(tile.residuals, tile.points)

        return self._reduce(sums, model, B, link)

    def _proposals(self, model: Model) -> Iterator[tuple[Array, float]]:
        """Least squares and principal Hessian directions of the residuals, and rough statistics."""
        rows, p = self._rows, model.directions.shape[1]
        n_hessians = min(len(model.fit.outputs), _MOST_OUTPUTS) * (p <= _MOST_HESSIAN_COLUMNS)

        def sums(tile: Tile) -> tuple[Array, ...]:
            z = tile.Z.dense if n_hessians else np.empty((len(tile.scores.T), 0))
            seconds = np.array([z.T * each @ z for each in tile.residuals[:n_hessians]])
            return tile.Z.sums(tile.residuals), seconds, (tile.residuals**2).sum(axis=1)

        firsts, seconds, squares = self._reduce(sums, model, model.directions, model.fit.link)
        means, sizes = rows.regressors.sums(rows.share[None]), np.sqrt(squares + 1e-300)
        firsts = (firsts - firsts[:, -1:] * means) / sizes[:, None]
        solved = Slopes(rows).solve(firsts)
        values, axes = descending_eigh(solved @ firsts.T)
        yield from zip(axes.T[:2] @ solved, values * rows.size, strict=False)
        if n_hessians and len((space := Space.of(rows, np.arange(p - 1))).values):
            axes = space.directions - np.outer(space.directions @ means[0], np.arange(p) == p - 1)
            white = axes @ seconds @ axes.T - seconds[:, -1:, -1:] * np.eye(len(axes))
            white /= sizes[:n_hessians, None, None]
            scores = rows.centred(model.scores) * rows.share @ space.values.T
            off = np.eye(len(axes)) - scores.T @ scores
            values, vectors = descending_eigh(off @ (white @ white).sum(axis=0) @ off)
            yield from zip(vectors.T[:3] @ axes, values, strict=False)

    def _statistics(self, model: Model, directions: Array) -> Array:
        """For each direction's score v, the largest score test of v, v² or v times a score."""
        centre, n_outputs = model.scores @ self._rows.share, len(model.fit.outputs)
        offsets = self._rows.regressors.scores(directions) @ self._rows.share

        def sums(tile: Tile) -> Array:
            v = tile.Z.scores(directions) - offsets[:, None]
            u, r = tile.scores[:3] - centre[:3, None], tile.residuals
            terms = np.stack([v, v * v - 1, *(v * each for each in u)]).reshape(-1, r.shape[1])
            return np.stack([terms @ r.T, terms**2 @ (r * r).T])

        total, variance = self._reduce(sums, model, model.directions, model.fit.link)
        statistics = (total**2 / (variance + 1e-300)).reshape(-1, len(directions), n_outputs)
        return statistics.max(axis=(0, 2))

    def _reduce(self, statistic: Callable[[Tile], Any], model: Model, B: Array, link: Link) -> Any:
        self.n_passes += 1
        tile = self._tiler(model, B, link)
        return self._sample.blocks.reduce_tiles(lambda block: statistic(tile(block)), _TILE_ROWS)

    def _tiler(self, model: Model, B: Array, link: Link) -> Callable[[Block], Tile]:
        scaling, boost, encode = self._sample.scaling, self._sample.boost, self._reading.encode
        family, unit = model.fit.family, self._unit

        def of_tile(block: Block) -> Tile:
            weight = block.weights * unit * (1 if boost is None else boost(block))
            Z, target = scaling(block.X), encode(block.y)
            scores = Z.scores(B)
            points = link.spline.at(scores)
            outputs = link.spline.values(link.coefficients, points)
            likelihood = float(family.log_likelihood(target, outputs) @ weight)
            residuals = family.derivatives(target, outputs, weight).score
            return Tile(Z, scores, points, likelihood, residuals)

        return of_tile


def patterns_of(blocks: Blocks, mean: Array, directions: Array, mass: float) -> Array:
    """(p, d): one pass for the covariance of X with the scores of these directions (p, d)."""

    def sums(block: Block) -> Array:
        if not isinstance(block.X, np.ndarray):
            weighted = (block.X @ directions - mean @ directions).T * block.weights
            return (weighted @ block.X - np.outer(weighted.sum(axis=1), mean)).T
        centred = block.X - mean
        return ((centred @ directions).T * block.weights @ centred).T

    return blocks.reduce_tiles(sums, _TILE_ROWS) / mass


def _maximise(
    evaluate: Callable[[Array], tuple[float, Array]],
    solve: Callable[[Array], Array],
    point: Array,
    n_wanted: int,
) -> Array:
    """Until the first coordinates settle. Even a step that fails adds to the curvature."""
    value, gradient = evaluate(point)
    pairs: list[tuple[Array, Array]] = []
    length = 1.0

    def direction(slope: Array, count: int) -> Array:
        if not count:
            return solve(slope)
        step, fall = pairs[count - 1]
        along = step @ slope / (step @ fall)
        rest = direction(slope - along * fall, count - 1)
        return rest + step * (along - fall @ rest / (step @ fall))

    for _ in range(_MOST_PASSES - 1):
        step = length * direction(gradient, len(pairs))
        if abs(gradient[:n_wanted] @ step[:n_wanted]) / 2 < _ENOUGH * n_wanted:
            return point + step if length == 1 else point
        found, slope = evaluate(point + step)
        if step @ (gradient - slope) > 0:
            pairs.append((step, gradient - slope))
        if found > value:
            point, value, gradient, length = point + step, found, slope, 1.0
        else:
            length /= 2
    return point

"""Everything that is settled before the Fourier matrix is summed, and the steps that sum it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block, Blocks
from sdrscale.methods.fourier.discrete import Discrete
from sdrscale.methods.fourier.kernel_score import with_kernel_score
from sdrscale.methods.fourier.pairs import PairSum, with_offsets
from sdrscale.methods.fourier.response import Response
from sdrscale.methods.fourier.score_bases import Basis
from sdrscale.methods.fourier.score_matching import Score, ScoreFunction, taper
from sdrscale.methods.fourier.waves import Frequencies, WaveSum
from sdrscale.numerics.whitening import Whitening


class Matching(NamedTuple):
    basis: Basis
    shrinkage: float


class Kernel(NamedTuple):
    bandwidth: float
    trim: float


class Given(NamedTuple):
    """The user's own ∇ log f(x)."""

    function: Callable[[Array], Any]


class Plan(NamedTuple):
    """z is whitened x, rotated so that the discrete columns come first."""

    frame: Whitening
    discrete: Discrete
    response: Response
    density: Matching | Kernel | Given | None  # None is the normal density
    x_variance: float
    y_variance: float
    frequencies: Frequencies | None  # standard normal; None for the exact sum
    #: The weight in M of the trend, the mean of ψ over ω. It holds the monotone effects, and noise
    #: that among many columns would bury the symmetric ones.
    trend_weight: float = 1.0

    @property
    def x_variances(self) -> Array:
        damping = np.ones(self.frame.rank)
        damping[: len(self.discrete.columns)] = self.discrete.damping
        return self.x_variance * damping

    def matrix(self, blocks: Blocks, responses: Blocks) -> Array:
        """M, from the rows in the user's own units."""
        if self.frequencies is not None:
            return self.waves(responses).matrix(self.scored(blocks))
        grid = blocks.grid().map(self._with_prepared_y)
        has_offsets = self.response.centred and self.response.kind != "mean"
        if has_offsets:
            grid = with_offsets(grid, self.response, self.y_variance)
        pairs = PairSum(self.x_variances, self.y_variance, self.response.kind, has_offsets)
        scored = self._with_fitted_score(grid)
        matrix = pairs.matrix(scored)
        if self.trend_weight < 1:
            matrix -= (1 - self.trend_weight) * pairs.trend(scored)
        return matrix

    def waves(self, responses: Blocks) -> WaveSum:
        assert self.frequencies is not None
        frequencies = self.frequencies.scaled(self.x_variances, self.y_variance)
        waves = WaveSum(frequencies, self.response, trend_weight=self.trend_weight)
        return waves.centred_on(responses.map(self._with_prepared_y))

    def scored(self, blocks: Blocks) -> Blocks:
        """Blocks of (z, g), prepared y, and the weights after tapering or trimming."""
        rows = blocks.grid() if isinstance(self.density, Kernel) else blocks
        return self._with_fitted_score(rows.map(self._with_prepared_y))

    def with_score(self, score: ScoreFunction | None, block: Block) -> Block:
        """One block as `scored` gives it, for a score that is fitted already."""
        return self._attach(score, self._with_prepared_y(block))

    def whiten(self, block: Block) -> Block:
        z = self.frame.apply(block.X)
        if not isinstance(self.density, Matching):
            return block._replace(X=z)
        return block._replace(X=z, weight=block.weights * taper(z[:, len(self.discrete.columns) :]))

    def fit_score(self, blocks: Blocks) -> Score | None:
        if isinstance(self.density, Matching):
            return Score.fit(blocks.map(self.whiten), *self.density)
        return None

    def _with_prepared_y(self, block: Block) -> Block:
        return block._replace(y=self.response.prepare(block.y))

    def _with_fitted_score(self, blocks: Blocks) -> Blocks:
        if isinstance(self.density, Kernel):
            grid = blocks.map(self.whiten)
            return with_kernel_score(grid, *self.density, len(self.discrete.columns))
        score = self.fit_score(blocks)
        return blocks.map(partial(self._attach, score.function if score else None))

    def _attach(self, score: ScoreFunction | None, block: Block) -> Block:
        rows = self.whiten(block)
        if isinstance(self.density, Given):
            g = self._given(block.X, rows.X)
        else:
            g = score(rows.X) if score else -rows.X
        return rows._replace(X=np.hstack([rows.X, g]))

    def _given(self, X: Array, z: Array) -> Array:
        assert isinstance(self.density, Given)
        if not len(X):
            return z
        gradient = np.array(self.density.function(X.astype(float)), dtype=float)
        if gradient.shape != X.shape:
            raise FitRefused(
                f"density returned the shape {gradient.shape} for rows of shape {X.shape}. It "
                "must return the gradient of the log density, in the shape of its argument."
            )
        gradient[:, self.discrete.columns] = 0
        gradient = gradient[:, self.frame.kept]
        if not np.isfinite(gradient).all():
            raise FitRefused("density returned NaN or inf. It must be finite on every row of X.")
        g = gradient @ np.linalg.inv(self.frame.matrix[self.frame.kept]).T
        g[:, : len(self.discrete.columns)] = -z[:, : len(self.discrete.columns)]
        return g

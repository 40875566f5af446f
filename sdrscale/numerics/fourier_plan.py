"""Everything that is settled before the Fourier matrix is summed, and the steps that sum it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.numerics.discrete import Discrete
from sdrscale.numerics.fourier_pairs import PairSum, with_offsets
from sdrscale.numerics.fourier_response import Response
from sdrscale.numerics.fourier_waves import Frequencies, WaveSum
from sdrscale.numerics.kernel_score import with_kernel_score
from sdrscale.numerics.score_bases import Basis
from sdrscale.numerics.score_matching import Score, taper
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

    @property
    def x_variances(self) -> Array:
        """A rare value lies far out in z, where only slow waves keep Stein's identity."""
        damping = np.ones(self.frame.rank)
        damping[: len(self.discrete.rest)] = np.minimum(2 * self.discrete.rest, 1)
        return self.x_variance * damping

    def matrix(self, blocks: Blocks, responses: Blocks) -> Array:
        """M, from the rows in the user's own units."""
        if self.frequencies is not None:
            return self.waves(responses).matrix(self.scored(blocks))
        grid = blocks.grid()
        has_offsets = self.response.centred and self.response.kind != "mean"
        rows = grid.map(self._with_prepared_y)
        if has_offsets:
            rows = with_offsets(rows, self.response, self.y_variance)
        pairs = PairSum(self.x_variances, self.y_variance, self.response.kind, has_offsets)
        return pairs.matrix(self._with_score(rows))

    def waves(self, responses: Blocks) -> WaveSum:
        assert self.frequencies is not None
        frequencies = self.frequencies.scaled(self.x_variances, self.y_variance)
        return WaveSum(frequencies, self.response).centred_on(responses.map(self._with_prepared_y))

    def scored(self, blocks: Blocks) -> Blocks:
        """Blocks of (z, g), prepared y, and the weights after tapering or trimming."""
        rows = blocks.grid() if isinstance(self.density, Kernel) else blocks
        return self._with_score(rows.map(self._with_prepared_y))

    def whiten(self, block: Block) -> Block:
        z = self.frame.apply(block.X)
        if not isinstance(self.density, Matching):
            return block._replace(X=z)
        return block._replace(X=z, weight=block.weights * taper(z[:, len(self.discrete.rest) :]))

    def fit_score(self, blocks: Blocks) -> Score | None:
        if isinstance(self.density, Matching):
            return Score.fit(blocks.map(self.whiten), *self.density)
        return None

    def _with_prepared_y(self, block: Block) -> Block:
        return block._replace(y=self.response.prepare(block.y))

    def _with_score(self, blocks: Blocks) -> Blocks:
        if isinstance(self.density, Kernel):
            grid = blocks.map(self.whiten)
            return with_kernel_score(grid, *self.density, len(self.discrete.rest))
        fitted = self.fit_score(blocks)
        # Only what evaluates the score travels to the workers, and not its K x K matrices.
        score = fitted.function if fitted else np.negative

        def attach(block: Block) -> Block:
            rows = self.whiten(block)
            g = self._given(block.X, rows.X) if isinstance(self.density, Given) else score(rows.X)
            return rows._replace(X=np.hstack([rows.X, g]))

        return blocks.map(attach)

    def _given(self, X: Array, z: Array) -> Array:
        assert isinstance(self.density, Given)
        if not len(X):
            return z
        gradient = np.array(self.density.function(X.astype(float)), dtype=float)
        if gradient.shape != X.shape:
            raise ValueError(
                f"density returned the shape {gradient.shape} for rows of shape {X.shape}. It "
                "must return the gradient of the log density, in the shape of its argument."
            )
        gradient[:, self.discrete.columns] = 0
        gradient = gradient[:, self.frame.kept]
        if not np.isfinite(gradient).all():
            raise ValueError("density returned NaN or inf. It must be finite on every row of X.")
        g = gradient @ np.linalg.inv(self.frame.matrix[self.frame.kept]).T
        g[:, : len(self.discrete.rest)] = -z[:, : len(self.discrete.rest)]
        return g

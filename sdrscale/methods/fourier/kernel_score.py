"""The score of a Gaussian kernel density estimate, and the trimming of its sparsest rows."""

from __future__ import annotations

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.fourier.pair_sums import smooth
from sdrscale.numerics.histogram import Ranks

#: Densities that differ by a smaller share are equal, so that copies of a row are trimmed alike.
_ROUNDING = 1e-11
_OVERSMOOTHING = 2.5


def default_bandwidth(n: float, p: int) -> float:
    """Wider than the normal reference rule for a gradient, whose noise costs more than bias."""
    return float(_OVERSMOOTHING * (4 / (p + 4) / n) ** (1 / (p + 6)))


def with_kernel_score(grid: Blocks, bandwidth: float, trim: float, n_discrete: int = 0) -> Blocks:
    """A grid of z as one of (z, g), in which the trimmed rows have no weight.

    The leading n_discrete columns are left out of the density. They get the normal score under
    the same smoothing, which keeps their loadings in proportion to the others.
    """

    def sums(own: Block, other: Block) -> Array:
        points, others = own.X[:, n_discrete:], other.X[:, n_discrete:]
        values = np.column_stack([np.ones(other.n_rows), others]) * other.weights[:, None]
        return smooth(points / bandwidth, others / bandwidth, values)

    def finish(own: Block, totals: Array) -> Block:
        density, score = totals[:, :1], -own.X
        score[:, :n_discrete] /= 1 + bandwidth**2
        score[:, n_discrete:] += totals[:, 1:] / density
        score[:, n_discrete:] /= bandwidth**2
        return own._replace(X=np.hstack([own.X, score, density]))

    scored = grid.against(sums, finish)
    floor = _density_floor(scored, trim)

    def trimmed(block: Block) -> Block:
        return block._replace(X=block.X[:, :-1], weight=block.weights * (block.X[:, -1] > floor))

    return scored.map(trimmed)


def _density_floor(scored: Blocks, trim: float) -> float:
    """The highest density that is trimmed. Rows of the highest density always stay."""
    if not trim:
        return 0.0
    ranks = Ranks(scored.map(lambda block: block._replace(y=block.X[:, -1:])))
    floor = float(ranks.quantiles(np.array([trim]))[0]) * (1 + _ROUNDING)
    return min(floor, float(ranks.histogram.high[-1]) * (1 - _ROUNDING))

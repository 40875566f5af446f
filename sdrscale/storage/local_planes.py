"""The smoother of the predictors in files of version 1, which can be evaluated but not fitted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.local_linear import Windows, blend

_TILE_ROWS = 512


class LocalPlanes(NamedTuple):
    """Planes around anchors, blended. Beyond the training scores it stays level."""

    low: Array  # (d,): the range of the scores
    high: Array
    centre: Array  # u = (scores - centre) @ matrix is white
    matrix: Array
    anchors: Array  # (d, m)
    shares: Array  # (m,)
    coefficients: Array  # (m, 1 + d, q)
    bandwidth: float
    bounds: Array  # (2, q), of the values
    floor: float | None  # for probabilities: what is added before they are normalised

    def __call__(self, scores: Array) -> Array:
        """(n, d) to (n, q). A row with a NaN score gets NaN."""
        values = np.full((len(scores), self.coefficients.shape[2]), np.nan)
        windows = Windows(self.anchors, self.shares, self.bandwidth)
        known = np.flatnonzero(~np.isnan(scores).any(axis=1))
        for start in range(0, len(known), _TILE_ROWS):
            rows = known[start : start + _TILE_ROWS]
            points = self.matrix.T @ (scores[rows].clip(self.low, self.high) - self.centre).T
            heights = windows.at(points, relative=True)
            values[rows] = blend(self.coefficients, self.shares, points, heights).T
        values = values.clip(*self.bounds)
        if self.floor is None:
            return values
        values += self.floor
        return values / values.sum(axis=1, keepdims=True)

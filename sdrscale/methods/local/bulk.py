"""Coordinates in which the bulk of the rows is white, whatever a few far rows do."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array

_ROUNDS = 3
_ROWS_PER_VARIABLE = 5
_MOST_TRIMMED = 0.25
_FLAT = 1e-11


class Frame(NamedTuple):
    """x = (z - centre) @ matrix. A row is far if its first `gauged` variables exceed `limit`.

    The other variables are constant in the bulk, as a rare dummy is, and make no row far.
    """

    centre: Array
    matrix: Array
    gauged: int
    limit: float = np.inf

    @classmethod
    def identity(cls, p: int) -> Frame:
        return cls(np.zeros(p), np.eye(p), p)

    @classmethod
    def of(cls, z: Array, weight: Array) -> Frame:
        """From a sample (n, p) of whitened rows."""
        n, p = z.shape
        frame = everything = cls._whitening(z, weight)
        if n < _ROWS_PER_VARIABLE * (p + 2):
            return everything
        limit, bulk = 3.0 * p + 70, np.ones(n, dtype=bool)
        for _ in range(_ROUNDS):
            # A row hides by inflating the spread: among n rows, none is further out than √n.
            suspects = bulk & (frame._squares(frame.apply(z)) > min(limit, (n + p) / 2))
            if not suspects.any():
                break
            bulk &= ~suspects
            frame = cls._whitening(z[bulk], weight[bulk])
        frame = frame._replace(limit=limit)
        is_near = frame.is_near(frame.apply(z))
        return frame if weight @ ~is_near <= _MOST_TRIMMED * weight.sum() else everything

    @classmethod
    def sparing(cls, z: Array, weight: Array, y: Array) -> Frame:
        """As `of`, unless the far rows are all that y tells apart."""
        frame = cls.of(z, weight)
        varies = np.ptp(y[frame.is_near(frame.apply(z))], axis=0).any()
        return frame if varies else cls.identity(z.shape[1])

    def apply(self, z: Array) -> Array:
        return (z - self.centre) @ self.matrix

    def is_near(self, x: Array) -> Array:
        return self._squares(x) <= self.limit

    def _squares(self, x: Array) -> Array:
        return np.einsum("np,np->n", x[:, : self.gauged], x[:, : self.gauged])

    @classmethod
    def _whitening(cls, z: Array, weight: Array) -> Frame:
        shares = weight / weight.sum()
        centre = shares @ z
        # Not from the covariance, which cannot resolve the bulk beside a value such as 1e9.
        root = np.linalg.qr((z - centre) * np.sqrt(shares)[:, None], mode="r")
        _, found, axes = np.linalg.svd(root)
        spreads = np.ones(len(axes))
        gauged = int((found > _FLAT).sum())
        spreads[:gauged] = found[:gauged]
        return cls(centre, axes.T / spreads, gauged)

"""Moments as one vector, so that they can be summed, moved and differentiated as one."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.centres import centre_each
from sdrscale.numerics.moments import Moments


@cache
def _triangle(p: int) -> tuple[Array, Array]:
    """The flat places of a lower triangle, and for each entry of a matrix its place in that."""
    rows, columns = np.tril_indices(p)
    back = np.empty((p, p), dtype=np.intp)
    back[rows, columns] = back[columns, rows] = np.arange(len(rows))
    return rows * p + columns, back


class Layout(NamedTuple):
    """Moments as one vector: shares, gram, then first and second moments against 1 and each b."""

    n_terms: int
    n_values: int
    n_second: int
    p: int

    @classmethod
    def of(cls, moments: Moments) -> Layout:
        p = moments.covariance.shape[-1]
        return cls(len(moments.shares), len(moments.gram), len(moments.second), p)

    @property
    def n_scalars(self) -> int:
        """The leading entries, which involve y alone."""
        return self.n_terms + self.n_values**2

    @property
    def width(self) -> int:
        return self._first_end + (1 + self.n_second) * self.p * (self.p + 1) // 2

    def pack(self, moments: Moments) -> Array:
        second = np.concatenate([moments.covariance[None], moments.second])
        triangles = second.reshape(len(second), -1)[:, _triangle(self.p)[0]]
        parts = moments.shares, moments.gram, np.zeros(self.p), moments.first, triangles
        return np.concatenate([part.ravel() for part in parts])

    def unpack(self, vectors: Array) -> Moments:
        """About the mean. Vectors in a batch must agree in their scalars."""
        scalars = vectors.reshape(-1, self.width)[0]
        shares = scalars[: self.n_terms]
        gram = scalars[self.n_terms : self.n_scalars].reshape(self.n_values, self.n_values)
        first, second = self._split(vectors)
        first, count = first.copy(), math.prod(vectors.shape[:-1])
        flat = first.reshape(count, *first.shape[-2:]), second.reshape(count, *second.shape[-3:])
        centre_each(np.append(1.0, shares), *flat)
        return Moments(shares, first[..., 1:, :], second[..., 1:, :, :], second[..., 0, :, :], gram)

    def mapped(self, vectors: Array, matrix: Array) -> Array:
        """Vectors (G, width) of v as those of v @ matrix."""
        first, second = self._split(vectors)
        second = (matrix.T @ second @ matrix).reshape(*second.shape[:2], -1)
        triangles = second[..., _triangle(matrix.shape[1])[0]]
        parts = vectors[:, : self.n_scalars], first @ matrix, triangles
        return np.hstack([part.reshape(len(vectors), -1) for part in parts])

    def muted(self, changes: Array, centre: Array, axes: Array) -> Array:
        """The derivative of `Moments.muted` at the centre, along changes (G, width)."""
        second, covariance = self._split(changes)[1], self._split(centre)[1][0]
        expected = centre[: self.n_second, None, None] * second[:, :1]
        expected += changes[:, : self.n_second, None, None] * covariance
        second[:, 1:] -= axes @ (axes.T @ (second[:, 1:] - expected) @ axes) @ axes.T
        triangles = second.reshape(*second.shape[:2], -1)[..., _triangle(self.p)[0]]
        return np.hstack([changes[:, : self._first_end], triangles.reshape(len(changes), -1)])

    @property
    def _first_end(self) -> int:
        return self.n_scalars + (1 + self.n_terms) * self.p

    def _split(self, vectors: Array) -> tuple[Array, Array]:
        batch = vectors.shape[:-1]
        first = vectors[..., self.n_scalars : self._first_end].reshape(*batch, -1, self.p)
        triangles = vectors[..., self._first_end :].reshape(*batch, 1 + self.n_second, -1)
        return first, triangles.take(_triangle(self.p)[1], axis=-1)

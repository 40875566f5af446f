"""Find the columns that have no density, and coordinates that keep them apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.numerics.whitening import Whitening

_FEW_VALUES = 10
_ROWS_PER_VALUE = 3
_DOMINANT_SHARE = 0.8


class Discrete(NamedTuple):
    columns: Array  # indices into X
    #: For each, a factor on the variance of its frequencies. A rare value lies far out in z,
    #: where only slow waves keep Stein's identity.
    damping: Array

    @classmethod
    def of(cls, sample: Block, candidates: Array) -> Discrete:
        """The columns with few values, or with one value on most rows."""
        sample = sample.rows(sample.weights > 0)
        total = sample.weights.sum()
        few = min(_FEW_VALUES, max(total / _ROWS_PER_VALUE, 2))
        found = {}
        for column in candidates:
            codes = np.unique(sample.X[:, column], return_inverse=True)[1]
            shares = np.bincount(codes, sample.weights) / total
            tied = len(shares) < sample.n_rows
            if len(shares) <= few or (tied and shares.max() > _DOMINANT_SHARE):
                found[column] = _damping(1 - shares.max())
        return cls(np.array(list(found), dtype=np.intp), np.array(list(found.values())))


def _damping(rest: float) -> float:
    """Twice the share that the commonest value leaves, to a power of two: samples agree on it."""
    return float(2.0 ** np.log2(np.clip(2 * rest, 1e-9, 1)).round())


def discrete_first(whitening: Whitening, columns: Array) -> Array:
    """The rotation of z whose leading axes span these columns.

    The other axes are then the continuous columns, less their regression on the discrete ones.
    """
    if not len(columns):
        return np.eye(whitening.rank)
    axes = np.linalg.inv(whitening.matrix[whitening.kept])
    order = np.argsort(~np.isin(whitening.kept, columns), kind="stable")
    rotation, triangle = np.linalg.qr(axes[:, order])
    return rotation * np.sign(triangle.diagonal())

"""How close two subspaces are.

Each argument is a fitted estimator, or directions as rows, (d, p), like `components_`. A single
direction may be a vector. Only the span matters.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg

from sdrscale.arrays import Array
from sdrscale.labels.outputs import reduce_rows
from sdrscale.numerics.sums import Sums

__all__ = ["principal_angles", "rho_squared", "subspace_distance"]


def principal_angles(first: Any, second: Any) -> Array:
    """The angles between two subspaces in radians, ascending, accurate even when tiny."""
    left, right = _bases(first, second)
    if not (left.size and right.size):
        return np.empty(0)
    return scipy.linalg.subspace_angles(left, right)[::-1]


def subspace_distance(first: Any, second: Any) -> float:
    """The Frobenius norm of the difference between the two orthogonal projectors.

    Examples
    --------
    >>> round(subspace_distance([1, 0, 0], [0, 2, 0]), 3)
    1.414
    """
    left, right = _bases(first, second)
    sines = np.sin(principal_angles(left.T, right.T))
    return float(np.sqrt(2 * sines @ sines + abs(left.shape[1] - right.shape[1])))


def rho_squared(first: Any, second: Any, X: Any = None) -> float:
    """The sum of squared canonical correlations between the two sets of scores (Dong, eq. 5.3).

    It is at most the smaller dimension. X is any (n, p) table, lazy or not; without it, the
    predictors count as uncorrelated and of equal variance.

    Examples
    --------
    >>> round(rho_squared([[1, 0, 0], [0, 1, 0]], [[1, 1, 0], [0, 0, 1]]), 3)
    1.0
    """
    left, right = _directions(first, second)
    if X is not None:
        both = np.hstack([left, right])
        sums = reduce_rows(lambda block: Sums.of(block._replace(X=_scores(block.X, both))), X)
        scatter = sums.centred().second[0]
        if not np.isfinite(scatter).all():
            raise ValueError("X has missing values (NaN or inf) in columns that the scores use.")
        # Any root of the scatter has the same angles between its columns as the scores have.
        scale = np.sqrt(scatter.diagonal())
        scale[scale == 0] = 1
        values, vectors = np.linalg.eigh(scatter / scale / scale[:, None])
        root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
        left, right = np.hsplit(root, [left.shape[1]])
    return float((np.cos(principal_angles(left.T, right.T)) ** 2).sum())


def _scores(X: Array, directions: Array) -> Array:
    if X.shape[1] != len(directions):
        raise ValueError(f"X has {X.shape[1]} columns, but the directions have {len(directions)}.")
    used = directions.any(axis=1)
    return X[:, used] @ directions[used]


def _directions(first: Any, second: Any) -> tuple[Array, Array]:
    """Both as columns (p, d), with zeros for the masked cells of a labelled result."""
    left, right = (
        np.atleast_2d(np.asarray(getattr(value, "components_", value), dtype=float))
        for value in (first, second)
    )
    left, right = (rows.reshape(len(rows), np.prod(rows.shape[1:])) for rows in (left, right))
    if left.shape[1] != right.shape[1]:
        raise ValueError(
            f"Directions are rows of equal length, but the shapes are {left.shape} and "
            f"{right.shape}."
        )
    masked = np.isnan(left).all(axis=0) | np.isnan(right).all(axis=0)
    if masked.all() and len(left) and len(right):
        raise ValueError("The directions are all NaN.")
    return tuple(np.where(np.isnan(rows) & masked, 0, rows).T for rows in (left, right))  # type: ignore[return-value]


def _bases(first: Any, second: Any) -> list[Array]:
    """Orthonormal columns. Lengths are equalised first, so that a short one keeps its rank."""
    bases = []
    for columns in _directions(first, second):
        lengths = np.linalg.norm(columns, axis=0)
        columns = columns[:, lengths != 0] / lengths[lengths != 0]
        bases.append(scipy.linalg.orth(columns) if columns.size else columns)
    return bases

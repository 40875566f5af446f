"""How close two subspaces are.

Each argument is a fitted estimator, or directions as rows, (d, p), like `components_`. A single
direction may be a vector. Only the span matters. Where features have labels, in a fit, a data
frame or a DataArray, they are matched by label.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg
from sklearn.utils.validation import check_is_fitted

from sdrscale.arrays import Array
from sdrscale.labels import kinds
from sdrscale.labels.features import Axis, Features, index_along, places_among
from sdrscale.labels.joining import translation
from sdrscale.labels.outputs import reduce_rows
from sdrscale.numerics.spectra import resolved_eigh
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
    left, right, features = _directions(first, second)
    if X is not None:
        both = np.hstack([left, right])
        sums = reduce_rows(
            lambda block: Sums.of(block._replace(X=_scores(block.X, both, features))), X, features
        )
        scatter = sums.centred().second[0]
        if not np.isfinite(scatter).all():
            raise ValueError("X has missing values (NaN or inf) in columns that the scores use.")
        d = left.shape[1]
        cosines = _whitener(scatter[:d, :d]).T @ scatter[:d, d:] @ _whitener(scatter[d:, d:])
        return float((cosines**2).sum())
    return float((np.cos(principal_angles(left.T, right.T)) ** 2).sum())


def _whitener(scatter: Array) -> Array:
    """Makes scores orthonormal. What is left of a repeated one is rounding, not a dimension."""
    scale = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal(), 1))[:, None]
    values, vectors = resolved_eigh(scatter / scale / scale.T, 1e-13)
    return vectors / np.sqrt(values) / scale


def _scores(X: Any, directions: Array, features: Features | None) -> Array:
    X = (features or Features.of_table(X.shape[1])).terms(X)
    if X.shape[1] != len(directions):
        raise ValueError(f"X has {X.shape[1]} columns, but the directions have {len(directions)}.")
    used = directions.any(axis=1)
    return X[:, used] @ directions[used]


def _labelled_rows(value: Any) -> tuple[Array, Features | None]:
    """Directions as rows (d, p), and their features where they have any."""
    features = None
    if hasattr(value, "fit"):
        check_is_fitted(value)
        value, features = (
            value.components_,
            getattr(getattr(value, "result_", None), "features", None),
        )
    elif kinds.is_pandas(value):
        features = Features.of_table(len(value.axes[-1]), value.axes[-1])
    elif kinds.is_dataset(value):
        return _labelled_rows(value["directions"])
    elif kinds.is_xarray(value):
        if "component" in value.dims:
            value = value.transpose("component", ...)
        elif value.ndim == 1 or "component" in value.coords:
            value = value.expand_dims("component")
        axes = tuple(Axis(d, value.sizes[d], index_along(value, d)) for d in value.dims[1:])
        features = Features(axes, value.dims[:1] if len(axes) > 1 else ())
    rows = np.atleast_2d(np.asarray(value, dtype=float))
    return rows.reshape(len(rows), np.prod(rows.shape[1:])), features


def _on_terms(rows: Array, labels: Features | None, fit: Features) -> tuple[Array, Features | None]:
    """Directions for the user's columns, as those for the terms of a fit that filled their gaps."""
    if fit.coding is None or fit.coding.levels or rows.shape[1] != fit.columns.size:
        return rows, labels
    rows = rows if labels is None else rows[:, places_among(fit.columns, labels)]
    return np.pad(rows, [(0, 0), (0, fit.size - rows.shape[1])]), fit


def _directions(first: Any, second: Any) -> tuple[Array, Array, Features | None]:
    """Both as columns (p, d) in the order of the features, with zeros for masked cells."""
    (left, own), (right, other) = _labelled_rows(first), _labelled_rows(second)
    if own and own.coding and other and other.coding:
        places = places_among(own.columns, other.columns)
        right = right @ translation(other.coding, own.coding, places)[0]
        other = own
    elif own and own.coding:
        right, other = _on_terms(right, other, own)
    elif other and other.coding:
        left, own = _on_terms(left, own, other)
    # Two matrices of columns would otherwise agree perfectly, whatever they held.
    if left.shape[1] != right.shape[1] or min(len(left), len(right)) > left.shape[1]:
        raise ValueError(
            f"Directions are rows of equal length, but the shapes are {left.shape} and "
            f"{right.shape}. Transpose any that are columns."
        )
    if own and other and len(own.axes) == len(other.axes):
        right = right[:, places_among(own, other)]
    masked = np.isnan(left).all(axis=0) | np.isnan(right).all(axis=0)
    if masked.all() and len(left) and len(right):
        raise ValueError("The directions are all NaN.")
    left, right = (np.where(np.isnan(rows) & masked, 0, rows).T for rows in (left, right))
    return left, right, own or other


def _bases(first: Any, second: Any) -> list[Array]:
    """Orthonormal columns. Lengths are equalised first, so that a short one keeps its rank."""
    bases = []
    for columns in _directions(first, second)[:2]:
        lengths = np.linalg.norm(columns, axis=0)
        columns = columns[:, lengths != 0] / lengths[lengths != 0]
        bases.append(scipy.linalg.orth(columns) if columns.size else columns)
    return bases

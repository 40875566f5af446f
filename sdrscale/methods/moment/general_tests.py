"""Tests that a moment method's contrasts vanish in some directions, for any predictors."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.linalg

from sdrscale.arrays import Array
from sdrscale.inference.quadratic import Outcome, refer_to_terms
from sdrscale.methods.moment.base import MomentMethod
from sdrscale.methods.moment.bundled import MomentModel
from sdrscale.methods.moment.dr import DR
from sdrscale.methods.moment.phd import PHD
from sdrscale.methods.moment.sliced import SlicedMethod
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.spectra import descending_eigh

#: Keeps the part of contrasts (..., J, p, r) that a null hypothesis says is zero.
Part = Callable[[Array], Array]


def compares_covariances(method: MomentMethod) -> bool:
    """SAVE and SIR-II, whose published tests look at the tested directions' own variances."""
    return isinstance(method, SlicedMethod) and method.second_order and not isinstance(method, DR)


def trailing_part(method: MomentMethod, contrasts: Array, axes: Array, d: int) -> Part:
    """What is left of the contrasts beyond the first d axes. Their error does not enter it."""
    leading, trailing = axes[:, :d], axes[:, d:]
    if method.second_order and not isinstance(method, DR):
        rows, columns = np.tril_indices(trailing.shape[1])
        counts = np.sqrt(2.0 - (rows == columns))
        return lambda values: (trailing.T @ values @ trailing)[..., rows, columns] * counts
    right = np.linalg.qr(_side_by_side(contrasts).T @ leading)[0]

    def part(values: Array) -> Array:
        outside = trailing.T @ _side_by_side(values)
        return outside - outside @ right @ right.T

    return part


def rank_test(model: MomentModel, d: int, n: float) -> Outcome:
    """That the candidate matrix has rank d."""
    moments = model.bundles.moments
    axes = descending_eigh(model.matrix(moments))[1]
    part = trailing_part(model.method, model.contrasts(moments), axes, d)

    def tested(moments: Moments) -> Array:
        return part(model.contrasts(moments))

    outcome = _test(model, tested, axes[:, :d], n)
    if isinstance(model.method, PHD) and model.bundles.units.are_rows:
        return outcome._replace(p_value=max(outcome.p_value, _pooled(model, part, outcome, n)))
    return outcome


def _pooled(model: MomentModel, part: Part, outcome: Outcome, n: float) -> float:
    """PHD's p-value if y is independent of the trailing scores.

    Products of a long-tailed y and of squares are so skewed that most samples understate their
    variance. The product of the two variances is steadier.
    """
    bundles, moments = model.bundles, model.bundles.moments
    terms = bundles.influence(lambda m: part(m.covariance[..., None, :, :]), batched=True)
    terms *= np.sqrt(max(moments.gram[0, 0] - moments.shares[0] ** 2, 0))
    return refer_to_terms(outcome.statistic / n, terms, bundles.copies, False).p_value


def exclusion_statistic(model: MomentModel, normals: Array, n: float) -> float:
    """Of the hypothesis that the directions are orthogonal to the orthonormal `normals`."""
    return n * float(np.sum(_along(model, normals)(model.bundles.moments) ** 2))


def exclusion_test(model: MomentModel, normals: Array, n: float) -> Outcome:
    # Residuals on the other columns understate their own variance by their degrees of freedom.
    units, others = model.bundles.units, len(normals) - normals.shape[1]
    rows = n if units.are_copies else units.n_rows
    inflation = 1 if compares_covariances(model.method) else rows / max(rows - others, 1)
    return _test(model, _along(model, normals), scipy.linalg.null_space(normals.T), n, inflation)


def _along(model: MomentModel, normals: Array) -> Callable[[Moments], Array]:
    covariance = model.bundles.moments.covariance

    def tested(moments: Moments) -> Array:
        contrasts = model.contrasts(moments)
        if compares_covariances(model.method):
            return normals.T @ contrasts @ normals
        # The normals are rows of the inverse covariance, so they move with it, here to first order.
        moved = normals.T - normals.T @ (moments.covariance - covariance)
        return moved[..., None, :, :] @ contrasts

    return tested


def _test(
    model: MomentModel,
    tested: Callable[[Moments], Array],
    kept: Array,
    n: float,
    inflation: float = 1,
) -> Outcome:
    bundles = model.bundles
    terms = bundles.influence(tested, model.without_signal(kept), batched=True)
    square = float(np.sum(tested(bundles.moments) ** 2))
    outcome = refer_to_terms(square / inflation, terms, bundles.copies, bundles.units.serial)
    return outcome._replace(statistic=n * square)


def _side_by_side(contrasts: Array) -> Array:
    """(..., p, J r)"""
    stacked = contrasts.swapaxes(-3, -2)
    return stacked.reshape(*stacked.shape[:-2], -1)

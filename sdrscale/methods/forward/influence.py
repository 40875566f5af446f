"""The directions without their penalty, to first order, and each row's influence on them.

One Gauss-Newton step from the fit, with no prior on the directions, undoes both shrinking and
selecting. Its sandwich assumes nothing about X, and does not need the family to be right.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from sdrscale.arrays import Array
from sdrscale.methods.forward.families import Derivatives, Family
from sdrscale.methods.forward.link import LinkFit
from sdrscale.methods.forward.model import count_knots
from sdrscale.methods.forward.spline import Spline

_MOST_LINK_COEFFICIENTS = 600
_TILE_VALUES = 2**22
_MOST_LEVERAGE = 0.9


class Influence(NamedTuple):
    step: Array  # (r, e): from the basis to the unpenalised one
    terms: Array  # (n, r, e): each row's part in its error
    #: (r, e, k): a root of its covariance if every row had the noise that the model gives it.
    root: Array


def influence(z: Array, basis: Array, family: Family, target: Array, weight: Array) -> Influence:
    """For white z (n, r) and an orthonormal basis (r, d).

    With no directions there is one, starting at zero, for each output of the family.
    """
    (n, r), d, scores = z.shape, basis.shape[1], np.ascontiguousarray(basis.T @ z.T)
    fit = LinkFit.start(family, target, weight)
    K = len(fit.outputs)
    n_knots = min(count_knots(d, n), max(_MOST_LINK_COEFFICIENTS // K, d + 3))
    spline, terms, *_ = cover = Spline.through(scores, weight, np.eye(d), n_knots, K)
    fit = fit.refitted(cover, target, weight, 10).refitted(cover, target, weight, 10)
    others = linalg.null_space(basis.T) if d else np.eye(r)
    slopes = np.broadcast_to(np.eye(K)[..., None], (K, K, n))
    if d:
        slopes = spline.slopes(fit.link.coefficients, spline.at(scores))
    e, free, family = len(slopes), others.T @ z.T, fit.family
    size = e * len(free)
    width = size + K * spline.size

    def tiles() -> Iterator[tuple[slice, Array, Derivatives]]:
        """Rows, the slopes (width, K, rows) of their outputs, and their derivatives."""
        length = max(_TILE_VALUES // (width * K), 1)
        for rows in (slice(start, start + length) for start in range(0, n, length)):
            of_b = free[:, None, None, rows] * slopes[..., rows]
            of_c = np.eye(K)[:, None, :, None] * terms[:, None, rows]
            both = [part.reshape(-1, K, of_c.shape[-1]) for part in (of_b, of_c)]
            own = target[..., rows], fit.outputs[:, rows], weight[rows]
            yield rows, np.concatenate(both), family.derivatives(*own)

    curvature, dispersion = _calibration(family, target, fit.outputs, weight)
    hessian, meat, gradient = np.zeros((width, width)), np.zeros((width, width)), np.zeros(width)
    for _, jacobian, local in tiles():
        for total, factor in ((hessian, curvature), (meat, dispersion)):
            scaled = jacobian * factor
            total += scaled.reshape(width, -1) @ local.times(scaled).reshape(width, -1).T
        gradient += jacobian.reshape(width, -1) @ local.score.ravel()
    penalty = linalg.block_diag(*fit.penalty)
    hessian[size:, size:] += penalty
    gradient[size:] -= penalty @ fit.link.coefficients.ravel()
    hessian[np.diag_indices(width)] *= 1 + 1e-9
    inverse = np.linalg.inv(hessian + 1e-9 * np.eye(width))
    step, parts = inverse @ gradient, np.empty((n, size))
    for rows, jacobian, local in tiles():
        solved = (inverse @ jacobian.reshape(width, -1)).reshape(jacobian.shape)
        left = local.score - curvature * local.times(curvature * np.tensordot(step, jacobian, 1))
        leverage = np.einsum("wkn,wkn->kn", solved, jacobian) * local.diagonal * curvature**2
        left /= np.sqrt(1 - leverage.clip(0, _MOST_LEVERAGE))
        parts[rows] = np.einsum("wkn,kn->nw", solved[:size], left)
    values, axes = np.linalg.eigh(inverse[:size] @ meat @ inverse[:size].T)
    root = (axes * np.sqrt(values.clip(0))).reshape(len(free), e, size)
    return Influence(
        others @ step[:size].reshape(-1, e),
        others @ parts.reshape(n, len(free), e),
        np.tensordot(others, root, 1),
    )


def _calibration(family: Family, target: Array, outputs: Array, weight: Array) -> list[Array]:
    """(K, 1) each: the roots of the observed curvature and score variance, over the expected."""
    local = family.derivatives(target, outputs, weight)
    if family.is_exchangeable:  # a softmax's are exact
        return [
            np.ones((len(outputs), 1)),
            np.full((len(outputs), 1), np.sqrt(weight @ weight / weight.sum())),
        ]
    observed = np.empty(len(outputs))
    for k, unit in enumerate(np.eye(len(outputs))[..., None]):
        step = 0.05 * unit / np.sqrt(local.diagonal[k] / weight + 1e-12)
        up, down = (
            family.derivatives(target, outputs + each, weight).score[k] for each in (step, -step)
        )
        observed[k] = ((down - up) / (2 * step[k])).sum()
    expected = local.diagonal.sum(axis=1)
    ratios = (observed / expected).clip(0.2, 5), (local.score**2).sum(axis=1) / expected
    return [np.sqrt(each)[:, None] for each in ratios]

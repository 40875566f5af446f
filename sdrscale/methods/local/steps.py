"""One update of a basis by MAVE, OPG or ADE: sums over rows, then a small solve.

A plane misses the curvature of the link, and where x is curved too, that miss pulls the basis
aside. A `corrected` rule therefore fits its planes to what the blend of the last planes leaves of
y, which holds next to no curvature.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from sdrscale.arrays import Array
from sdrscale.numerics.local_linear import Planes, Table, Windows, design, local_sums, plane_sums
from sdrscale.numerics.spectra import descending_eigh

_DAMPING = 1e-7

StepSums = tuple[Array, ...]


class Step(NamedTuple):
    """change (p, d) leads from the basis to the next, and is orthogonal to the basis."""

    change: Array
    planes: Planes  # of y on the basis
    importance: Array  # (d, d): the mean outer product of their slopes
    loss: float  # the mean squared residual of the guide, summed over the responses
    noise: float  # the same where the slopes are steep, since those rows steer the basis
    spectrum: Array | None = None  # of the p x p candidate matrix, where there is one


@dataclass(frozen=True, eq=False)
class Rule:
    """A method. It sees x on orthonormal `axes` (p, p), of which the first d are the basis.

    `guide` is the latest fit of y on the basis, in the same windows.
    """

    corrected: bool = True

    def sums(self, table: Table, heights: Array, guide: Planes) -> StepSums:
        """Sums that add over the tables of a pass."""
        d = guide.slopes.shape[1]
        residuals = table.y - guide.blend(table.x[:d], heights)
        steepness = np.einsum("mdq,mdq->m", guide.slopes, guide.slopes) + 1e-100
        reach = np.stack([guide.shares, guide.shares * steepness]) @ heights * table.weight
        loss = np.stack([reach @ np.einsum("qn,qn->n", residuals, residuals), reach.sum(axis=1)])
        target = residuals if self.corrected else table.y
        return loss, *self._sums(table, target, heights, guide)

    def step(self, sums: StepSums, windows: Windows, guide: Planes, axes: Array) -> Step:
        """The update that the sums of all rows call for."""
        raise NotImplementedError

    def _sums(self, table: Table, target: Array, heights: Array, guide: Planes) -> StepSums:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class MinimumVariance(Rule):
    """A Gauss-Newton step on Σ_ij w_ij (y_i - a_j - b_jᵀ Bᵀ x_i)², with a and b projected out.

    It has the fixed points of alternating least squares, which crawls when x is curved. The
    normal equations are Σ_i (Σ_j w_ij b_j b_jᵀ) ⊗ x_i x_iᵀ less a term for each anchor, so they
    cost n (anchors · p + p²) and not n · anchors · p².
    """

    def _sums(self, table: Table, target: Array, heights: Array, guide: Planes) -> StepSums:
        m, d, q = guide.slopes.shape
        terms, rest = design(table.x[:d]), table.x[d:]
        variables = np.concatenate([terms, table.y, target, rest])
        outer = guide.slopes @ guide.slopes.swapaxes(1, 2)
        at_anchors = np.concatenate([outer.reshape(m, -1), guide.slopes.reshape(m, -1)], axis=1)
        at_rows = (at_anchors.T * guide.shares) @ heights * table.weight
        pull = np.einsum("dqn,qn->dn", at_rows[d * d :].reshape(d, q, -1), target) @ rest.T
        normal = np.empty((d, len(rest), d, len(rest)))
        for a, b in combinations_with_replacement(range(d), 2):
            normal[a, :, b] = normal[b, :, a] = (rest * at_rows[a * d + b]) @ rest.T
        return local_sums(heights, table.weight, terms, variables), pull, normal

    def step(self, sums: StepSums, windows: Windows, guide: Planes, axes: Array) -> Step:
        loss, local, pull, normal = sums
        mean_square, noise = loss[0] / loss[1]
        m, d, q = guide.slopes.shape
        planes = Planes.solve(local[:, :, : 1 + d + q], windows)
        fitted = planes.inverses @ local[:, :, 1 + d + q :]  # the target, then the rest of x
        cross = local[:, :, 1 + d + 2 * q :].reshape(m * (1 + d), -1)
        weighted = (guide.slopes * guide.shares[:, None, None]).swapaxes(1, 2)
        pull = pull - (fitted[:, :, :q] @ weighted).reshape(-1, d).T @ cross
        outer = guide.slopes @ weighted
        scaled = (outer.reshape(m, 1, -1, 1) * fitted[:, :, None, q:]).reshape(len(cross), -1)
        normal = normal - (scaled.T @ cross).reshape(d, d, len(axes) - d, -1).swapaxes(1, 2)
        change = _solve_damped(normal.reshape(pull.size, -1), pull.ravel()).reshape(d, -1)
        importance = candidate_matrix(planes.slopes, windows)
        return Step(axes[:, d:] @ change.T, planes, importance, mean_square, noise)


@dataclass(frozen=True, eq=False)
class Gradients(Rule):
    """OPG: the leading axes of the local gradients in all of x. ADE: of their mean."""

    averaged: bool = False

    @property
    def evened(self) -> bool:
        return self.corrected and not self.averaged

    def _sums(self, table: Table, target: Array, heights: Array, guide: Planes) -> StepSums:
        return (plane_sums(table._replace(y=np.concatenate([target, table.y])), heights),)

    def step(self, sums: StepSums, windows: Windows, guide: Planes, axes: Array) -> Step:
        loss, local = sums
        mean_square, noise = loss[0] / loss[1]
        p, (_, d, q) = len(axes), guide.slopes.shape
        planes = Planes.solve(local[:, : 1 + d, np.r_[: 1 + d, -q:0]], windows)
        steadied = local[:, :, :-q].copy()
        if self.corrected:
            steadied[:, 1 + d :, 1 + d : 1 + p] += _pooled_rows(local, planes, windows)
            # Gives the planes on the basis their slopes back, and leaves them the new residuals.
            missing = planes.coefficients - planes.inverses @ local[:, : 1 + d, 1 + p : -q]
            steadied[:, :, 1 + p :] += local[:, :, : 1 + d] @ missing
        gradients = Planes.solve(steadied, windows).slopes
        # Windows overlap most where rows are dense, so their gradients repeat each other there.
        evened = windows._replace(masses=np.sqrt(windows.masses)) if self.evened else windows
        spectrum, vectors = descending_eigh(candidate_matrix(gradients, evened, self.averaged))
        # The basis of the new span that is nearest to the old one.
        left, cosines, right = np.linalg.svd(vectors[:d, :d])
        change = vectors[d:, :d] @ (right.T / np.maximum(cosines, 1e-8)) @ left.T
        importance = candidate_matrix(planes.slopes, windows, self.averaged)
        return Step(axes[:, d:] @ change, planes, importance, mean_square, noise, spectrum)


def candidate_matrix(slopes: Array, windows: Windows, averaged: bool = False) -> Array:
    """The mean outer product of slopes (m, d, q), or the outer product of their mean."""
    shares = windows.masses / windows.masses.sum()
    if averaged:
        flat = np.tensordot(shares, slopes, 1)
    else:
        rooted = slopes * np.sqrt(shares)[:, None, None]
        flat = rooted.swapaxes(0, 1).reshape(slopes.shape[1], -1)
    return flat @ flat.T


def _pooled_rows(local: Array, planes: Planes, windows: Windows) -> Array:
    """A ridge on the gradient outside the basis, as from p rows of the pooled local scatter.

    A narrow window may hold fewer rows than x has variables. The true gradient is zero there,
    so the ridge adds no bias.
    """
    size, end = planes.inverses.shape[1], local.shape[1]
    cross = local[:, :size, size:end]
    scatter = local[:, size:, size:end] - cross.swapaxes(1, 2) @ planes.inverses @ cross
    return end * np.tensordot(planes.shares, scatter, 1) / windows.masses.sum()


def _solve_damped(normal: Array, pull: Array) -> Array:
    """A direction on which y does not depend makes the equations singular, and stays put."""
    normal = normal + (_DAMPING * normal.trace() / len(pull) + 1e-300) * np.eye(len(pull))
    _, solution, failed = lapack.dposv(normal, pull)
    return np.zeros_like(pull) if failed else solution

"""The functions of the scores from which a link is made: a plane, a quadric and a spline's modes.

The spline is a sum of |v - knot|³, which in one variable is the natural cubic spline. Its modes
are ordered from smooth to rough. Variables lie along the first axis, and rows along the second.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from sdrscale.arrays import Array
from sdrscale.kernels.knots import split_cells, write_distances
from sdrscale.numerics.spectra import resolved_eigh

#: Knots lie at least about this many deviations apart. Closer ones could resolve the scatter that
#: leaving each row out gives to equal scores, which is a copy of y.
_FINEST = 0.03
_ROUNDING = 1e-9
#: With more coefficients than this the quadric is left out, and the modes stand in for it.
_MOST_PRODUCTS = 300


class Points(NamedTuple):
    """Scores, with what a spline needs to know of them."""

    scores: Array  # (d, n), centred
    inside: Array  # (d, n): the stretched scores, held within the spline's box
    distances: Array  # (k, n)
    bends: Array  # the products of pairs of scores, and then the cubed distances


class Cover(NamedTuple):
    """A spline, and the rows that it was laid over."""

    spline: Spline
    terms: Array  # (m, n)
    places: Array  # (d, k): the mean scores in each cell
    cells: Array  # (n,)


@dataclass(frozen=True, eq=False)
class Spline:
    """Its m terms are a constant, the d scores and the modes. Beyond its box the plane goes on."""

    centre: Array  # (d,)
    stretch: Array  # (d, d): to the space in which distances are taken
    low: Array  # (d,)
    high: Array  # (d,)
    knots: Array  # (d, k)
    modes: Array  # (m - d - 1, ·): as sums of the bends
    planes: Array  # (m - d - 1, d + 1): what is taken from each mode, so that it has no trend
    spectrum: Array  # for the cubic modes: each one's share of the variance of a random spline

    @classmethod
    def through(
        cls, scores: Array, weight: Array, stretch: Array, n_knots: int, n_outputs: int = 1
    ) -> Cover:
        """One that covers these scores (d, n). With no knots it is a plane."""
        d, share = len(scores), weight / weight.sum()
        centre = scores @ share
        stretched = stretch @ (scores - centre[:, None])
        knots = np.empty((d, max(n_knots, 1)))
        cells = np.zeros(len(weight), dtype=np.intp)
        count = split_cells(stretched, weight, _FINEST**2, knots, cells) if d else 1
        knots = knots[:, :count].copy()
        places = np.linalg.solve(stretch, knots) + centre[:, None]
        modes, spectrum = _modes(knots)
        knots = knots[:, : modes.shape[1]].copy()
        bounds = stretched.min(axis=1), stretched.max(axis=1)
        n_pairs = d * (d + 1) // 2 if n_knots else 0
        n_pairs *= n_pairs * n_outputs <= _MOST_PRODUCTS
        modes = np.ascontiguousarray(block_diag(np.eye(n_pairs), modes))
        spline = cls(
            centre, stretch, *bounds, knots, modes, np.zeros((len(modes), d + 1)), spectrum
        )
        terms = spline.terms(spline.at(scores))
        plane, rest = terms[: d + 1], terms[d + 1 :]
        weighted = plane * share
        spline.planes[:] = np.linalg.lstsq(weighted @ plane.T, weighted @ rest.T)[0].T
        rest -= spline.planes @ plane
        return Cover(spline, terms, places, cells)

    @property
    def size(self) -> int:
        return 1 + len(self.centre) + len(self.modes)

    @property
    def n_pairs(self) -> int:
        return self.modes.shape[1] - self.knots.shape[1]

    def at(self, scores: Array) -> Points:
        centred = scores - self.centre[:, None]
        inside = (self.stretch @ centred).clip(self.low[:, None], self.high[:, None])
        distances = np.empty((self.knots.shape[1], scores.shape[1]))
        bends = np.empty((self.modes.shape[1], scores.shape[1]))
        write_distances(inside, self.knots, distances, bends[self.n_pairs :])
        if self.n_pairs:
            left, right, factor = _pairs(len(inside))
            bends[: self.n_pairs] = inside[left] * inside[right] * factor[:, None]
        return Points(centred, inside, distances, bends)

    def terms(self, points: Points) -> Array:
        """(m, n)."""
        d, n = points.scores.shape
        terms = np.empty((self.size, n))
        terms[0], terms[1 : d + 1] = 1, points.scores
        np.matmul(self.modes, points.bends, out=terms[d + 1 :])
        if self.planes.any():
            terms[d + 1 :] -= self.planes @ terms[: d + 1]
        return terms

    def values(self, coefficients: Array, points: Points) -> Array:
        """(K, n), for coefficients (K, m)."""
        plane, amplitudes = self._parts(coefficients)
        return plane[:, :1] + plane[:, 1:] @ points.scores + amplitudes @ points.bends

    def sums(self, values: Array, points: Points) -> Array:
        """(K, m): the terms summed against values (K, n)."""
        plane = np.column_stack([values.sum(axis=1), values @ points.scores.T])
        return np.hstack([plane, values @ points.bends.T @ self.modes.T - plane @ self.planes.T])

    def slopes(self, coefficients: Array, points: Points) -> Array:
        """(d, K, n): the gradient of each output in the scores."""
        plane, amplitudes = self._parts(coefficients)
        (d, n), K = points.scores.shape, len(coefficients)
        quadratic, amplitudes = amplitudes[:, : self.n_pairs], amplitudes[:, self.n_pairs :]
        moments = (self.knots[:, None] * amplitudes).reshape(d * K, -1) @ points.distances
        inner = points.inside[:, None] * (amplitudes @ points.distances) - moments.reshape(d, K, n)
        if self.n_pairs:
            left, right, factor = _pairs(d)
            hessians = np.zeros((d, d, K))
            hessians[left, right] = (quadratic * factor).T
            hessians += hessians.transpose(1, 0, 2)
            inner += (hessians.transpose(0, 2, 1).reshape(d * K, d) @ points.inside).reshape(
                d, K, n
            ) / 3
        inner *= ((points.inside > self.low[:, None]) & (points.inside < self.high[:, None]))[
            :, None
        ]
        outer = (3 * self.stretch.T @ inner.reshape(d, K * n)).reshape(d, K, n)
        return outer + plane[:, 1:].T[:, :, None]

    def _parts(self, coefficients: Array) -> tuple[Array, Array]:
        plane, rest = np.split(coefficients, [len(self.centre) + 1], axis=1)
        return plane - rest @ self.planes, rest @ self.modes


@cache
def _pairs(d: int) -> tuple[Array, Array, Array]:
    left, right = np.triu_indices(d)
    return left, right, np.where(left == right, np.sqrt(0.5), 1.0)


def _modes(knots: Array) -> tuple[Array, Array]:
    """The eigenfunctions of the cubic kernel off the planes, of unit size at the knots."""
    d, k = knots.shape
    if k <= d + 1:
        return np.empty((0, 0)), np.empty(0)
    distances, cubes = np.empty((2, k, k))
    write_distances(knots, knots, distances, cubes)
    plane = np.linalg.qr(np.vstack([np.ones(k), knots]).T)[0]
    cubes -= plane @ (plane.T @ cubes)
    cubes -= cubes @ plane @ plane.T
    values, vectors = resolved_eigh(cubes, _ROUNDING)
    return (vectors * np.sqrt(k) / values).T, values / values.sum()

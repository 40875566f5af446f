"""Nadaraya-Watson means at every row's own y, in time linear in the rows.

The line is cut into panels two bandwidths wide. Between two panels the Gaussian window is a
polynomial in both arguments to 1e-10, so sums against Chebyshev polynomials on each panel hold
all that smoothing needs. Only the panels that hold rows exist, so an outlier costs one more.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.kernels.chebyshev import fill_chebyshev
from sdrscale.kernels.slice_sums import add_within_slices
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.sums import Terms

TERMS = 14
#: Rows in panels further apart are over 8 bandwidths apart, where the window is below 2e-14.
_REACH = 4
_DENSE_PANELS = 40
_TABLE_PANELS = 2**16
_TILE_ROWS = 2**13


class _Occupied(NamedTuple):
    """The panels that hold rows, once their width has been doubled until few enough do."""

    keys: Array
    capacity: int
    doublings: int = 0

    def merge(self, other: _Occupied) -> _Occupied:
        most = max(self.doublings, other.doublings)
        keys = [np.floor(np.ldexp(each.keys, each.doublings - most)) for each in (self, other)]
        return _Occupied(np.concatenate(keys), self.capacity, most).bounded()

    def bounded(self) -> _Occupied:
        keys, doublings = np.unique(self.keys), self.doublings
        while len(keys) > self.capacity:
            keys, doublings = np.unique(np.floor(keys / 2)), doublings + 1
        return _Occupied(keys, self.capacity, doublings)


@dataclass(frozen=True, eq=False)
class Panels:
    """Panel k starts at center + 2 k bandwidth."""

    center: float
    bandwidth: float
    keys: Array  # the k of each panel that holds rows, ascending

    @classmethod
    def covering(cls, responses: Blocks, center: float, bandwidth: float, most: int) -> Panels:
        """One pass over y. The bandwidth is doubled until at most `most` panels hold rows."""

        def occupied(block: Block) -> _Occupied:
            return _Occupied(np.floor(_positions(block, center, bandwidth)), most).bounded()

        found = responses.reduce(occupied)
        return cls(center, float(np.ldexp(bandwidth, found.doublings)), found.keys)

    def locate(self, block: Block) -> tuple[Array, Array]:
        """Each row's panel (n,), and the polynomials at its place there (n, TERMS)."""
        positions = _positions(block, self.center, self.bandwidth)
        keys, values = np.floor(positions), np.empty((block.n_rows, TERMS))
        fill_chebyshev(2 * (positions - keys) - 1, values)
        first, span = self.keys[0], self.keys[-1] - self.keys[0] + 1
        if not span <= min(_TABLE_PANELS, block.n_rows):
            return self.keys[:-1].searchsorted(keys), values
        table = self.keys.searchsorted(first + np.arange(span))
        return table.take((keys - first).astype(np.intp), mode="clip"), values

    def smooth(self, sums: Array) -> Array:
        """From Σ T(y_i) v_i on each panel to the coefficients there of Σ window(y - y_i) v_i.

        Both are (..., panels, TERMS, p).
        """
        smoothed = _window(0) @ sums
        for step in (*range(-_REACH, 0), *range(1, _REACH + 1)):
            others = self.keys[:-1].searchsorted(self.keys + step)
            own = (self.keys[others] - self.keys == step).nonzero()[0]
            smoothed[..., own, :, :] += _window(step) @ sums[..., others[own], :, :]
        return smoothed


@dataclass(frozen=True, eq=False)
class Smoother:
    """The functions of y to sum against, and the map from those sums to KIR's contrasts."""

    panels: Panels
    roots: Array  # (panels, TERMS, TERMS): RᵀR is E[T Tᵀ / f²] there, for f = E[window]
    rank: int  # how many independent functions of y it can give

    @classmethod
    def of(cls, responses: Blocks, panels: Panels, ranks: Ranks) -> Smoother:
        """Two passes over y: for the density, and for the products that it divides."""
        count, weight = len(panels.keys), ranks.weight

        def totals(block: Block) -> Array:
            sums = np.zeros((count, 1, TERMS))
            for tile in block.pieces(_TILE_ROWS):
                codes, values = panels.locate(tile)
                add_within_slices(values, codes, tile.weights[:, None] / weight, sums)
            return sums

        density = panels.smooth(responses.reduce(totals).swapaxes(1, 2))[..., 0]

        def products(block: Block) -> Array:
            sums = np.zeros((count, TERMS, TERMS))
            for tile in block.pieces(_TILE_ROWS):
                codes, values = panels.locate(tile)
                own = np.einsum("nt,nt->n", values, density.take(codes, axis=0))
                values *= (np.sqrt(tile.weights / weight) / own)[:, None]
                add_within_slices(values, codes, values, sums)
            return sums

        sizes, axes = np.linalg.eigh(responses.reduce(products))
        sizes[sizes < 1e-14 * sizes[:, -1:]] = 0
        rank, few = int(np.count_nonzero(sizes)), ranks.distinct(TERMS)
        roots = np.sqrt(sizes)[..., None] * axes.swapaxes(1, 2)
        return cls(panels, roots, rank if few is None else min(rank, len(few)))

    def __call__(self, block: Block) -> Terms:
        codes, values = self.panels.locate(block)
        return Terms(codes=codes, n_slices=len(self.roots), within=values)

    def means(self, first: Array) -> Array:
        """(..., J, p) from E[b_k v]: rows whose products sum to E[m(y) m(y)ᵀ], m smoothing v."""
        if first.ndim > 2 and len(self.roots) <= _DENSE_PANELS:
            return self._matrix @ first
        *batch, _, p = first.shape
        rows = self.roots @ self.panels.smooth(first.reshape(*batch, -1, TERMS, p))
        return rows[..., self.roots.any(axis=2), :]

    @cached_property
    def _matrix(self) -> Array:
        """`means` as one product, for the searches that call it many times."""
        return self.means(np.eye(len(self.roots) * TERMS))


def _positions(block: Block, center: float, bandwidth: float) -> Array:
    with np.errstate(over="ignore"):
        return ((block.y[:, 0] - center) / (2 * bandwidth)).clip(-1e300, 1e300)


@cache
def _window(step: int) -> Array:
    """C with window(y - y') = T(y)ᵀ C T(y'), where y' lies `step` panels above y."""
    nodes = chebyshev.chebpts1(TERMS)
    inverse = np.linalg.inv(chebyshev.chebvander(nodes, TERMS - 1))
    return inverse @ np.exp(-((nodes[:, None] - nodes - 2 * step) ** 2) / 2) @ inverse.T

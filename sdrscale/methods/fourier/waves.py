"""The Fourier matrix in linear time: the mean of Re ψψ* over sampled frequencies.

ψ is the mean over the rows of (iω + g) h(y) exp(iωᵀz). h is exp(iτᵀy) for the central subspace;
for the mean it is each response in turn, and for classes each indicator.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.kernels.exponentials import rotate
from sdrscale.methods.fourier.response import Response

_TILE_ROWS = 512
_TILE_WAVES = 64
_LEAST_TAUS = 16
_MOST_TAUS = 1024


class Frequencies(NamedTuple):
    """Each ω is paired with a τ. The τ are fewer, and serve in rotation."""

    omega: Array  # (m, p)
    tau: Array  # (l, q)

    @classmethod
    def draw(cls, count: int, p: int, q: int, seed: int) -> Frequencies:
        """Standard normal draws, spread evenly: orthogonal directions and stratified lengths."""
        rng = np.random.default_rng(seed)

        def strata(size: int) -> Array:
            return (rng.permutation(size) + rng.random(size)) / size

        frames = np.linalg.qr(rng.normal(size=(-(-count // p), p, p)))[0]
        directions = frames.swapaxes(1, 2).reshape(-1, p)[:count] * rng.choice([-1, 1], (count, 1))
        omega = directions * np.sqrt(chdtri(p, strata(count)))[:, None]
        n_taus = min(count, _MOST_TAUS, _LEAST_TAUS * max(count * min(q, 4) // 256, 1))
        # (ω, τ) and (-ω, -τ) give the same term, so one coordinate needs only one sign.
        shares = [(1 + strata(n_taus)) / 2, *(strata(n_taus) for _ in range(q - 1))]
        return cls(omega, ndtri(np.column_stack(shares)))

    def scaled(self, x_variances: Array, y_variance: float) -> Frequencies:
        return Frequencies(self.omega * np.sqrt(x_variances), self.tau * np.sqrt(y_variance))


class WaveSum(NamedTuple):
    frequencies: Frequencies
    response: Response
    #: What centring takes off h: (2, l) real and imaginary parts, or the classes' shares.
    centre: Array | None = None
    trend_weight: float = 1.0  # see `Plan`

    def centred_on(self, responses: Blocks) -> WaveSum:
        """One pass over the prepared y, if the response is to be centred."""
        if not self.response.centred or self.response.kind == "mean":
            return self
        if self.response.kind == "classes":
            return self._replace(centre=self.response.class_shares(responses))

        def sums(block: Block) -> tuple[Array, float]:
            tiles = block.pieces(_TILE_ROWS)
            total = np.sum([self._phases(tile.y) @ tile.weights for tile in tiles], axis=0)
            return total, block.weights.sum()

        total, weight = responses.reduce(sums)
        return self._replace(centre=total / weight)

    def matrix(self, scored: Blocks) -> Array:
        """M, in one pass over blocks whose X is (z, g)."""
        return self.outer(self.transforms(scored))

    def outer(self, psi: Array) -> Array:
        flat, met = (each.reshape(-1, psi.shape[-1]) for each in (psi, self.partners(psi)))
        return (flat.real.T @ met.real + flat.imag.T @ met.imag) / len(self.frequencies.omega)

    def partners(self, psi: Array) -> Array:
        """What each ψ is multiplied by: itself, less some of the trend of the others with its h."""
        if self.trend_weight == 1:
            return psi
        count = len(self.frequencies.tau) if self.response.kind == "central" else 1
        met = psi.copy()
        for first in range(count):
            alike = psi[:, first::count]
            others = (alike.sum(axis=1, keepdims=True) - alike) / max(alike.shape[1] - 1, 1)
            met[:, first::count] -= (1 - self.trend_weight) * others
        return met

    def transforms(self, scored: Blocks) -> Array:
        """ψ, of shape (functions in turn, m, p)."""
        sums, weight = scored.reduce(lambda block: (self._sums(block), block.weights.sum()))
        means = (sums[:, 0] + 1j * sums[:, 1]) / weight
        psi = 1j * self.frequencies.omega * means[..., :1] + means[..., 1:]
        if self.response.kind == "classes" and self.centre is not None:
            psi -= self.centre[:, None, None] * psi.sum(axis=0)
        return psi

    def functions(self, y: Array) -> Array:
        """h(y) as the parts of complex numbers, (2, l, n), for the central subspace."""
        phases = self._phases(y)
        if self.centre is not None:
            phases -= self.centre[..., None]
        return phases

    def run(self, some: slice, z: Array, factors: Array) -> Array:
        """h(y) exp(iωᵀz) for k of the ω and z (p, n): k rows of real parts, then k imaginary."""
        angles = np.dot(self.frequencies.omega[some] / np.pi, z)
        waves = np.empty((2, *angles.shape))
        rotate(angles, factors, waves)
        return waves.reshape(2 * len(angles), z.shape[1])

    def _phases(self, y: Array) -> Array:
        phases = np.empty((2, len(self.frequencies.tau), len(y)))
        rotate(np.dot(self.frequencies.tau / np.pi, y.T), _real(np.ones(len(y))), phases)
        return phases

    def _sums(self, block: Block) -> Array:
        """Σ w h(y) exp(iωᵀz) (1, g), of shape (functions in turn, 2, m, 1 + p)."""
        m, p = self.frequencies.omega.shape
        sums = np.zeros((self.response.n_turns, 2, m, 1 + p))
        for turn, tile, factors in self.tiles(block):
            z = np.ascontiguousarray(tile.X[:, :p].T)
            terms = np.column_stack([tile.weights, tile.X[:, p:] * tile.weights[:, None]])
            # Whole rounds of the τ, so that every run of waves starts with the first.
            step = factors.shape[1] * max(_TILE_WAVES // factors.shape[1], 1)
            for start in range(0, m, step):
                some = slice(start, start + step)
                product = np.dot(self.run(some, z, factors), terms)
                sums[turn, :, some] += product.reshape(2, -1, 1 + p)
        return sums

    def tiles(self, block: Block) -> Iterator[tuple[int, Block, Array]]:
        """Which function's turn it is, rows on which it is not zero, and its values there."""
        if self.response.kind == "classes":
            codes = block.y[:, 0].astype(np.intp)
            by_class = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
            for code, rows in enumerate(by_class):
                for tile in block.rows(rows).pieces(_TILE_ROWS) if len(rows) else ():
                    yield code, tile, _real(np.ones(tile.n_rows))
            return
        for tile in block.pieces(_TILE_ROWS):
            if self.response.kind == "central":
                yield 0, tile, self.functions(tile.y)
            else:
                yield from ((turn, tile, _real(y)) for turn, y in enumerate(tile.y.T))


def _real(values: Array) -> Array:
    factors = np.zeros((2, 1, len(values)))
    factors[0, 0] = values
    return factors

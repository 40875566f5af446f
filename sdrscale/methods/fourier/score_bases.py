"""The bases in which a score is fitted, and the sums that Stein's identity needs of them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from sdrscale.arrays import Array


class Stein(NamedTuple):
    """For a basis b of K functions: E[b bᵀ] (K, K), and E[∇b - b zᵀ] (K, p), zero for normal z."""

    gram: Array
    discrepancy: Array


@dataclass(frozen=True)
class Monomials:
    """All monomials of z up to a degree, but those of degree two in the discrete columns.

    A monomial is a sorted tuple of `degree` indices into (1, z). Points are columns: z is (p, n).
    """

    p: int
    degree: int
    n_discrete: int = 0

    @property
    def name(self) -> str:
        return ("linear", "quadratic", "cubic")[self.degree - 1]

    def values(self, z: Array) -> Array:
        """(K, n)."""
        values = _products(_with_ones(z), self.degree)[-1]
        return values[_tables(self).used] if self.n_discrete else values

    def sums(self, z: Array, weight: Array) -> Array:
        """The weighted sum of each distinct monomial up to twice the degree.

        Each is the product of its first half, which ends in some index, and a second half that
        starts at or after it. For cubics that is a fifth of the work of the Gram matrix.
        """
        factors = _with_ones(z)
        *_, shorter, longest = _products(factors, self.degree)
        shorter = shorter[_tables(self).by_last]
        parts = []
        for index, factor in enumerate(factors * weight):
            heads = shorter[: _count(index + 1, self.degree - 1)] * factor
            parts.append(np.dot(heads, longest[-_count(self.p + 1 - index, self.degree) :].T))
        return np.concatenate(parts, axis=None)

    def stein(self, means: Array) -> Stein:
        tables = _tables(self)
        slopes = tables.powers * means[tables.lowered]
        return Stein(means[tables.gram], slopes - means[tables.raised])

    def normal_gram(self) -> Array:
        return _tables(self).normal_means[_tables(self).gram]


@dataclass(frozen=True, eq=False)
class Additive:
    """1, z, and the square and cube of each standardised continuous column, which is axes @ z."""

    axes: Array  # (c, p), with rows of unit length
    name = "additive"

    @classmethod
    def along(cls, axes: Array) -> Additive:
        return cls(axes / np.linalg.norm(axes, axis=1, keepdims=True))

    def values(self, z: Array) -> Array:
        x = self.axes @ z
        squares = x * x
        return np.vstack([_with_ones(z), squares - 1, x * (squares - 3)])

    def sums(self, z: Array, weight: Array) -> Array:
        rooted = self.values(z) * np.sqrt(weight)
        return rooted @ rooted.T

    def stein(self, means: Array) -> Stein:
        c, p = self.axes.shape
        columns, squares = self.axes @ means[0, 1 : p + 1], means[0, p + 1 : p + 1 + c]
        slopes = [np.zeros(p), np.eye(p), 2 * columns[:, None] * self.axes]
        slopes.append(3 * squares[:, None] * self.axes)
        return Stein(means, np.vstack(slopes) - means[:, 1 : p + 1])

    def normal_gram(self) -> Array:
        correlation = self.axes @ self.axes.T
        return block_diag(np.eye(self.axes.shape[1] + 1), 2 * correlation**2, 6 * correlation**3)


Basis = Monomials | Additive


def _count(n_factors: int, degree: int) -> int:
    return math.comb(n_factors + degree - 1, degree)


def _with_ones(z: Array) -> Array:
    factors = np.empty((len(z) + 1, z.shape[1]))
    factors[0], factors[1:] = 1, z
    return factors


def _products(factors: Array, degree: int) -> list[Array]:
    """For each length up to degree, the products of that many factors in dictionary order."""
    levels = [factors[:1], factors]
    for length in range(2, degree + 1):
        level, start = np.empty((_count(len(factors), length), factors.shape[1])), 0
        for index, factor in enumerate(factors):
            tails = levels[-1][-_count(len(factors) - index, length - 1) :]
            np.multiply(tails, factor, out=level[start : start + len(tails)])
            start += len(tails)
        levels.append(level)
    return levels


class _Tables(NamedTuple):
    used: Array  # (K,): places among all monomials
    by_last: Array  # the monomials one factor short, in order of their last index
    powers: Array  # (K, p)
    #: Places in `Monomials.sums` of b_k b_l, b_k / z_j and b_k z_j.
    gram: Array
    lowered: Array
    raised: Array
    normal_means: Array


@lru_cache(maxsize=8)
def _tables(basis: Monomials) -> _Tables:
    size, degree = basis.p + 1, basis.degree
    every, shorter = (
        np.array(list(combinations_with_replacement(range(size), length)), dtype=np.intp)
        for length in (degree, degree - 1)
    )
    by_last = shorter.max(axis=1, initial=0).argsort(kind="stable")

    def joined(left: Array, right: Array) -> Array:
        return np.hstack([left.repeat(len(right), axis=0), np.tile(right, (len(left), 1))])

    def key(monomials: Array) -> Array:
        # Factors of 1 have the index 0 and sort first, so the key does not depend on the length.
        return np.sort(monomials, axis=1) @ size ** np.arange(monomials.shape[1])[::-1]

    def heads(index: int) -> Array:
        return joined(shorter[by_last][: _count(index + 1, degree - 1)], np.array([[index]]))

    summed = np.vstack([joined(heads(i), every[every[:, 0] >= i]) for i in range(size)])
    order = key(summed).argsort()

    def places(left: Array, right: Array) -> Array:
        found = key(summed)[order].searchsorted(key(joined(left, right)))
        return order[found].reshape(len(left), len(right))

    used = np.flatnonzero(((every > 0) & (every <= basis.n_discrete)).sum(axis=1) < 2)
    chosen, columns = every[used], np.arange(1, size)
    powers = (chosen[:, :, None] == columns).sum(axis=1)
    lowered = np.zeros_like(powers)
    for position in range(degree):
        without = chosen * (np.arange(degree) != position)
        rows = np.flatnonzero(chosen[:, position])
        lowered[rows, chosen[rows, position] - 1] = places(without[rows], every[:1])[:, 0]
    normal_moments = np.array([1.0, 0, 1, 0, 3, 0, 15])
    normal_means = normal_moments[(summed[:, :, None] == columns).sum(axis=1)].prod(axis=1)
    gram, raised = places(chosen, chosen), places(chosen, columns[:, None])
    return _Tables(used, by_last, powers, gram, lowered, raised, normal_means)

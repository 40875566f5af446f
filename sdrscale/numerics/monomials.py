"""All monomials of a few indices, in order of degree, with their products and derivatives."""

from __future__ import annotations

import functools
import math

import numpy as np

from sdrscale.arrays import Array

#: Added to the unit diagonal of a Gram matrix, since an index with few values makes it singular.
_RIDGE = 1e-12


def count_monomials(d: int, degree: int) -> int:
    """How many monomials of d indices have at most this degree, the constant included."""
    return math.comb(d + degree, d) if degree >= 0 else 0


def highest_degree(d: int, n_terms: float, most: int) -> int:
    """The highest degree up to `most` with at most n_terms monomials, and at least 1."""
    return max((k for k in range(1, most + 1) if count_monomials(d, k) <= n_terms), default=1)


def expand(indices: Array, degree: int, factor: Array | float = 1.0) -> Array:
    """(M, ..., n): the factor times each monomial of indices (d, ..., n). Those come 2nd on."""
    table = np.empty((count_monomials(len(indices), degree), *indices.shape[1:]))
    table[0] = factor
    for index, source, target in _recipe(len(indices), degree):
        np.multiply(table[source], indices[index], out=table[target])
    return table


@functools.cache
def product_table(d: int, degree: int) -> Array:
    """(m, m): the position of the product of each two monomials."""
    exponents = _exponents(d, degree)
    return _positions(exponents[:, None] + exponents, 2 * degree)


@functools.cache
def derivative_table(d: int, degree: int) -> Array:
    """(d, lower, m): along each index, each monomial's derivative in those of a degree less."""
    exponents = _exponents(d, degree)
    table = np.zeros((d, count_monomials(d, degree - 1), len(exponents)))
    index, monomial = exponents.T.nonzero()
    lowered = exponents[monomial] - np.eye(d, dtype=int)[index]
    table[index, _positions(lowered, degree), monomial] = exponents[monomial, index]
    return table


def invert_gram(gram: Array) -> Array:
    """The inverse of Gram matrices (..., m, m), whatever the sizes of the monomials."""
    identity = np.eye(gram.shape[-1])
    sizes = np.sqrt(gram.diagonal(axis1=-2, axis2=-1)) + 1e-100
    scales = sizes[..., :, None] * sizes[..., None, :]
    return np.linalg.inv(gram / scales + _RIDGE * identity) / scales


@functools.cache
def _recipe(d: int, degree: int) -> list[tuple[int, slice, slice]]:
    """Each index multiplies the run of the degree before that holds no earlier index."""
    steps, end = [], 1
    for power in range(1, degree + 1):
        previous_end = end
        for index in range(d):
            size = count_monomials(d - index - 1, power - 1)
            steps.append((index, slice(previous_end - size, previous_end), slice(end, end + size)))
            end += size
    return steps


def _exponents(d: int, degree: int) -> Array:
    exponents = np.zeros((count_monomials(d, degree), d), dtype=int)
    for index, source, target in _recipe(d, degree):
        exponents[target] = exponents[source]
        exponents[target, index] += 1
    return exponents


def _positions(exponents: Array, degree: int) -> Array:
    *shape, d = exponents.shape
    known = {tuple(row): place for place, row in enumerate(_exponents(d, degree).tolist())}
    rows = exponents.reshape(math.prod(shape), d).tolist()
    return np.array([known[tuple(row)] for row in rows], dtype=np.intp).reshape(shape)

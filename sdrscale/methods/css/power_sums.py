"""Sums of the monomials of ηᵀz against functions of y: all that a CSS loss reads from the rows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.monomials import count_monomials, expand
from sdrscale.numerics.sums import Terms


class PowerSums(NamedTuple):
    """Weighted sums for S bases, with t^α the monomials of t = ηᵀz and G those up to the degree.

    The first axis is that of the bases, and the next that of the functions b of y. In the last
    three fields they are the constant and then the second-order functions.
    """

    first: Array  # (S, K, m): b G
    first_z: Array  # (S, K, lower, r): b t^α z, for |α| below the degree
    second: Array  # (S, 1 + K2, M): b t^α, up to twice the degree
    second_z: Array  # (S, 1 + K2, M, r): b t^α z
    second_zz: Array  # (S, 1 or 1 + K2, lower, r, r): b t^α z zᵀ, for |α| below the degree

    def merge(self, other: PowerSums) -> PowerSums:
        return PowerSums(*map(np.add, self, other))


class SortedRows:
    """Weighted rows of z and their `Terms`, as columns in order of slice, ready for many bases."""

    def __init__(self, z: Array, weight: Array, terms: Terms) -> None:
        n, r = z.shape
        self.n_slices, self.runs = 0, []
        order: Array | slice = slice(None)
        if terms.codes is not None:
            order = terms.codes.astype(np.min_scalar_type(terms.n_slices)).argsort(kind="stable")
            counts = np.bincount(terms.codes, minlength=terms.n_slices)
            ends, self.n_slices = counts.cumsum(), terms.n_slices
            self.runs = [(h, slice(ends[h] - counts[h], ends[h])) for h in counts.nonzero()[0]]
            z = z.take(order, axis=0)
        self.one_and_z = np.ones((1 + r, n))
        self.one_and_z[1:], self.weight = z.T, weight[order]
        self.values, self.within = (
            None if part is None else np.ascontiguousarray(part[order].T)
            for part in (terms.values, terms.within)
        )
        self.second_order = terms.second_order

    def sum(self, bases: Array, degree: int, with_zz: bool = False) -> PowerSums:
        """At bases (S, r, d). `with_zz` fills second_zz for every second-order function."""
        count, r, d = bases.shape
        one_and_z, z, n = self.one_and_z, self.one_and_z[1:], len(self.weight)
        indices = (bases.transpose(2, 0, 1).reshape(-1, r) @ z).reshape(d, count, n)
        powers = expand(indices, 2 * degree, self.weight)
        m, lower = count_monomials(d, degree), count_monomials(d, degree - 1)
        lower_z = powers[:lower, :, None] * z
        second = self._against_second(powers, one_and_z, self.second_order)
        second_zz = self._against_second(lower_z, z, self.second_order and with_zz)
        if self.second_order and self.values is None:
            first, first_z = second[:, 1:, :m, 0], second[:, 1:, :lower, 1:]
        else:
            first, first_z = self._against_all(powers[:m]), self._against_all(lower_z)
        return PowerSums(first, first_z, second[..., 0], second[..., 1:], second_zz)

    def _against_all(self, table: Array) -> Array:
        """(S, K, M, ...) from a table (M, S, ..., n)."""
        flat, ones = _flat(table), self.one_and_z[:1]
        parts = [] if self.values is None else [self.values @ flat.T]
        if self.n_slices:
            by_slice = self._by_slice(ones if self.within is None else self.within, flat)
            parts.append(by_slice.reshape(-1, len(flat)))
        return np.moveaxis(np.concatenate(parts).reshape(-1, *table.shape[:-1]), 2, 0)

    def _against_second(self, table: Array, factors: Array, each_function: bool) -> Array:
        """(S, 1 or 1 + K2, M, ..., F) from a table (M, S, ..., n) and factors (F, n)."""
        flat = _flat(table)
        if each_function and self.values is None:
            by_slice = self._by_slice(factors, flat)
            sums = np.concatenate([by_slice.sum(axis=0, keepdims=True), by_slice])
        else:
            values = self.values if each_function and self.values is not None else ()
            sums = np.array([factors @ flat.T, *(factors * value @ flat.T for value in values)])
        sums = sums.reshape(len(sums), len(factors), *table.shape[:-1])
        return np.ascontiguousarray(sums.transpose(3, 0, 2, *range(4, sums.ndim), 1))

    def _by_slice(self, factors: Array, flat: Array) -> Array:
        sums = np.zeros((self.n_slices, len(factors), len(flat)))
        for code, run in self.runs:
            np.matmul(factors[:, run], flat[:, run].T, out=sums[code])
        return sums


def _flat(table: Array) -> Array:
    return table.reshape(math.prod(table.shape[:-1]), table.shape[-1])

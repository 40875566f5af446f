"""The matrix of a given rank that is nearest to a target, in any quadratic form."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from sdrscale.arrays import Array


class Minimum(NamedTuple):
    basis: Array  # (p, d), orthonormal
    value: float
    history: tuple[float, ...] = ()
    converged: bool = True


class Discrepancy(NamedTuple):
    """F(B, C) = vec(target - B C)ᵀ precision vec(target - B C), with vec running along rows."""

    target: Array  # (p, m)
    precision: Array  # (p, m, p, m)

    def minima(self, most: int, max_iter: int, tol: float) -> list[Minimum]:
        """For ranks 0 to `most`: the better of two starts, as F has local minima.

        They are the target's leading axes, and the last minimum with the leading axis that it
        leaves. The second also keeps F from rising with the rank.
        """
        axes = np.linalg.svd(self.target, full_matrices=False)[0]
        found = [Minimum(axes[:, :0], self._value(self.target))]
        for rank in range(1, most + 1):
            last = found[-1].basis
            left = self.target - last @ (last.T @ self.target)
            rest = np.linalg.svd(left, full_matrices=False)[0]
            starts = [axes[:, :rank], np.hstack([last, rest[:, :1]])][:rank]
            ends = [self._descend(start, max_iter, tol) for start in starts]
            found.append(ends[-1] if ends[-1].value < ends[0].value * (1 - 1e-9) else ends[0])
        return found

    def _descend(self, basis: Array, max_iter: int, tol: float) -> Minimum:
        """Newton steps where they help. Alternating least squares always does, but crawls."""
        basis, coordinates, value = self._fit(basis)
        if basis.shape[1] == min(self.target.shape):
            return Minimum(basis, 0.0, (0.0,))
        history = [value]
        for _ in range(max_iter):
            previous = basis
            trials = [self._fit(self._alternate(coordinates))]
            if (step := self._newton(basis, coordinates)) is not None:
                trials.append(self._fit(step))
            # F is flat to rounding near its minimum, where Newton's step is the one to trust.
            best = trials[-1] if trials[-1][2] <= trials[0][2] * (1 + 1e-12) else trials[0]
            basis, coordinates, value = best
            history.append(value)
            moved = np.linalg.norm(basis - previous @ (previous.T @ basis))
            if moved < tol or value >= history[-2]:
                return Minimum(basis, value, tuple(history))
        return Minimum(basis, value, tuple(history), converged=False)

    def _value(self, gap: Array) -> float:
        return float((gap * self._weigh(gap)).sum())

    def _weigh(self, gap: Array) -> Array:
        return np.tensordot(self.precision, gap, 2)

    def _products(self, left: tuple[Array, Array], right: tuple[Array, Array]) -> Array:
        """(A ⊗ B)ᵀ precision (C ⊗ D) for left (A, B) and right (C, D)."""
        product = self.precision
        for factor in (*left, *right):
            product = np.tensordot(product, factor, (0, 0))
        return product.reshape(left[0].shape[1] * left[1].shape[1], -1)

    def _best(self, rows: Array, columns: Array) -> Array:
        """The K that minimises F at rows K columnsᵀ."""
        wanted = rows.T @ self._weigh(self.target) @ columns
        normal = self._products((rows, columns), (rows, columns))
        return np.linalg.solve(normal, wanted.ravel()).reshape(wanted.shape)

    def _fit(self, basis: Array) -> tuple[Array, Array, float]:
        basis = np.linalg.qr(basis)[0]
        coordinates = self._best(basis, np.eye(self.target.shape[1]))
        return basis, coordinates, self._value(self.target - basis @ coordinates)

    def _alternate(self, coordinates: Array) -> Array:
        return self._best(np.eye(len(self.target)), np.linalg.qr(coordinates.T)[0])

    def _newton(self, basis: Array, coordinates: Array) -> Array | None:
        """The next basis, with C solved out; None where F does not curve upward."""
        d, m = coordinates.shape
        outside = np.linalg.qr(basis, mode="complete")[0][:, d:]
        pull = outside.T @ self._weigh(self.target - basis @ coordinates)
        turn, within = (outside, coordinates.T), (basis, np.eye(m))
        mixed = self._products(turn, within)
        mixed -= np.einsum("im,ab->iabm", pull, np.eye(d)).reshape(mixed.shape)
        curvature = self._products(turn, turn)
        curvature -= mixed @ np.linalg.solve(self._products(within, within), mixed.T)
        try:
            step = cho_solve(cho_factor(curvature), (pull @ coordinates.T).ravel())
        except LinAlgError:
            return None
        return basis + outside @ step.reshape(-1, d)

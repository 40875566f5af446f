"""The prior on the directions: normal, with a variance for each column that the data choose."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array

INTERCEPT_VARIANCE = 1e4
#: The slab is heavy-tailed: these multiples of its variance, with these chances.
_SLAB = np.array([0.4, 1.0, 2.5]), np.array([0.35, 0.5, 0.15])
#: The spike's variance, as a multiple of the mean: for a sparse truth, or one on a dense ground.
_SPIKES = 1e-6, 1e-3, 0.2
_FIRST_SHARE, _MOST_SHARE, _LEAST_COLUMNS = 0.25, 0.9, 2
#: All columns update at once, so each goes part of the way, and within these factors.
_DAMPING, _CHANGES = 0.7, (1 / 8, 20)
_LEAST_FREEDOM = 0.5


class _Mixture(NamedTuple):
    """A spike and slabs, c parts in all, and what the rows say of each column's part."""

    evidence: float
    share: float
    chances: Array  # (c, columns)
    variances: Array  # (c, d, 1)
    precisions: Array  # (c, d, p): of each coefficient's estimate, under each part


@dataclass(frozen=True, eq=False)
class Prior:
    """A ridge, or else normals that stand in for a spike and slab on each of the user's columns."""

    variance: Array  # (d, p); the last term is the intercept
    scale: Array  # (d,): the mean variance of a coefficient
    share: float | None = None  # of the columns in the slab; None for a ridge
    inclusion: Array | None = None  # each column's chance of being in the slab
    #: What picking those columns can earn from noise, which leaving a row out does not undo.
    optimism: float = 0.0

    @classmethod
    def ridge(cls, scale: Array, p: int) -> Prior:
        variance = np.repeat(scale[:, None], p, axis=1)
        variance[:, -1] = INTERCEPT_VARIANCE
        return cls(variance, scale)

    @property
    def selects(self) -> bool:
        return self.share is not None

    def selecting(self, share: float | None = _FIRST_SHARE) -> Prior:
        return replace(self, share=share)

    def turned(self, turn: Array, directions: Array) -> Prior:
        """For these directions, which are turn @ B."""
        scale = turn**2 @ self.scale
        # Whitening a score that has nearly vanished must not blow up its prior.
        limit = np.minimum((directions[:, :-1] ** 2).sum(axis=1) / (_LEAST_FREEDOM * scale), 1)
        variance = turn**2 @ self.variance * limit[:, None]
        variance[:, -1] = INTERCEPT_VARIANCE
        return replace(self, variance=variance, scale=scale * limit)

    def widened(self, direction: Array) -> Prior:
        """With one more direction."""
        p = len(direction)
        scale = max((direction[:-1] ** 2).sum(), 1) / p
        variance = Prior.ridge(np.array([scale]), p).variance
        if self.selects:
            variance[0, :-1] = direction[:-1] ** 2 + scale / 10
        variance = np.vstack([self.variance, variance])
        return replace(self, variance=variance, scale=np.append(self.scale, scale))

    def updated(self, directions: Array, gradient: Array, freedom: Array, owners: Array) -> Prior:
        """From the posterior's mode, the log-likelihood's gradient there, and degrees of freedom.

        A ridge takes MacKay's update. Otherwise each variance becomes the one that shrinks its
        coefficient as much as the spike and slab would.
        """
        freedom, before = freedom[:, :-1].clip(1e-10, 1 - 1e-10), self.variance[:, :-1]
        if self.share is None:
            ratio = (directions[:, :-1] ** 2 / before).sum(axis=1) / freedom.sum(axis=1)
            return Prior.ridge(self.scale * ratio.clip(0.1, 10), self.variance.shape[1])
        # What the rows alone say of each coefficient, given the priors of the others.
        noise = before * (1 - freedom) / freedom
        squares = (directions[:, :-1] + noise * gradient[:, :-1]) ** 2
        least = min(_LEAST_COLUMNS / (owners.max() + 1), 0.5)
        shares = np.unique((self.share * np.array([0.25, 0.5, 1, 2])).clip(least, _MOST_SHARE))
        _, share, chances, variances, precisions = max(
            (self._mixture(s, spike, noise, squares, owners) for s in shares for spike in _SPIKES),
            key=lambda mixture: mixture.evidence,
        )
        inclusion, weights = chances[1:].sum(axis=0), chances[:, None, owners] * precisions
        wanted = (weights * variances).sum(axis=0) / weights.sum(axis=0)
        excess = (weights * variances * (squares * precisions - 1))[1:].sum(axis=(0, 2))
        scale = self.scale * (1 + excess / (inclusion[owners].sum() + 1)).clip(0.5, 2)
        variance = self.variance.copy()
        variance[:, :-1] = before * ((wanted / before) ** _DAMPING).clip(*_CHANGES)
        favoured = np.bincount(owners, (before.T / before.mean(axis=1)).mean(axis=1) - 1.001) > 0
        n_picked = np.minimum(np.bincount(owners, freedom.max(axis=0)), 1) @ favoured
        return Prior(variance, scale, share, inclusion, float(-np.log(share) * n_picked))

    def _mixture(
        self, share: float, spike: float, noise: Array, squares: Array, owners: Array
    ) -> _Mixture:
        slab = (1 - spike * (1 - share)) / share
        variances = np.append(spike, slab * _SLAB[0])[:, None, None] * self.scale[:, None]
        precisions = 1 / (variances + noise)
        logs = (np.log(precisions) - squares * precisions).sum(axis=1) / 2
        logs = np.stack([np.bincount(owners, each) for each in logs])
        top = logs.max(axis=0)
        chances = np.exp(logs - top) * np.append(1 - share, share * _SLAB[1])[:, None]
        total = chances.sum(axis=0)
        return _Mixture((top + np.log(total)).sum(), share, chances / total, variances, precisions)

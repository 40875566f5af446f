"""Choose the columns whose slice means carry the most, one at a time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sdrscale.arrays import Array

_SHORTLIST = 100
_PATIENCE = 3
_LEAST_NEW_VARIANCE = 1e-6


def select_columns(
    means: Array,
    varying: Array,
    correlations: Callable[[int], Array],
    n: float,
    d: int,
    sizes: range,
) -> list[int]:
    """Forward selection and then pruning, by the extended BIC of d canonical correlations.

    means is (p, H): the slice means of standardised columns, each times the root of its slice's
    share. `correlations` gives one column's correlation with all p. Of the varying
    columns, as many are chosen as `sizes` allows.
    """
    p, n_slices = means.shape

    def criterion(between: Array, size: int) -> Array:
        """Of a stack of H x H matrices whose eigenvalues are those of SIR on `size` columns."""
        rank = min(d, size)
        explained = np.linalg.eigvalsh(between)[..., ::-1][..., :rank].clip(0, 1 - 1e-12)
        parameters = rank * (size + n_slices - 1 - rank)
        penalty = parameters * np.log(n) + 2 * size * np.log(p)
        return n * np.log1p(-explained).sum(axis=-1) + penalty

    chosen: list[int] = []
    history: list[float] = []
    axes = np.empty((0, p))  # each column's covariance with the orthonormalised chosen ones
    between = np.zeros((n_slices, n_slices))
    residual_means, residual_variance = means.copy(), varying.astype(float)
    while len(chosen) < sizes[-1]:
        (free,) = (residual_variance > _LEAST_NEW_VARIANCE).nonzero()
        if not len(free):
            break
        gains = residual_means[free] / np.sqrt(residual_variance[free, None])
        # Wilks' criterion, over all directions, is cheap enough for every column.
        wilks = (gains @ np.linalg.pinv(np.eye(n_slices) - between) * gains).sum(axis=1)
        short = np.sort(np.argsort(-wilks, kind="stable")[:_SHORTLIST])
        trials = between + gains[short, :, None] * gains[short, None, :]
        values = criterion(trials, len(chosen) + 1)
        best = int((values <= values.min() + 1e-9 * n).argmax())
        column, between = int(free[short[best]]), trials[best]
        axis = (correlations(column) - axes[:, column] @ axes) / np.sqrt(residual_variance[column])
        residual_means -= np.outer(axis, gains[short[best]])
        residual_variance -= axis**2
        axes = np.vstack([axes, axis])
        chosen.append(column)
        history.append(values[best])
        if len(chosen) >= max(int(np.argmin(history)) + 1 + _PATIENCE, sizes[0]):
            break

    among = axes[:, chosen].T @ axes[:, chosen]

    def criterion_of(kept: list[int]) -> float:
        own = means[chosen][kept]
        return float(criterion(own.T @ np.linalg.solve(among[np.ix_(kept, kept)], own), len(kept)))

    subsets = [list(range(len(chosen)))]
    while len(last := subsets[-1]) > sizes[0]:
        subsets.append(min(([k for k in last if k != gone] for gone in last), key=criterion_of))
    return sorted(chosen[k] for k in min(subsets, key=criterion_of))

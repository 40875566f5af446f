"""The inverse Cholesky factor, with the freedom to skip a column."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel(fastmath={"reassoc", "contract"})
def whiten_in_order(
    covariance: Array, ridge: Array, resolution: float, scale: Array, rows: Array, kept: Array
) -> int:
    """Orthonormalise the columns one by one, in their correlation plus a ridge (p,).

    A column is skipped if it is constant, or if its residual, as a unit combination of
    standardised columns, has a variance of at most `resolution`. Returns the number r of those
    kept. Writes the standard deviations to scale (p,), the kept columns to kept[:r], and their
    combinations, in the original units, to rows[:r]. rows (p, p) must hold zeros.
    """
    rank = 0
    for column in range(len(scale)):
        own = covariance[column]
        scale[column] = np.sqrt(own[column]) if own[column] > 0 else 0.0
        if not scale[column]:
            continue
        residual, variance, length = rows[rank], 1 + ridge[column], 1.0
        for earlier in range(rank):
            axis, along = rows[earlier], 0.0
            for i in range(kept[earlier] + 1):
                along += axis[i] * own[i]
            along /= scale[column]
            variance -= along * along
            for i in range(kept[earlier] + 1):
                residual[i] -= along * axis[i]
        for i in range(column):
            length += (residual[i] * scale[i]) * (residual[i] * scale[i])
        is_resolved = variance > resolution * length
        residual[column] = 1 / scale[column]
        for i in range(column + 1):
            residual[i] = residual[i] / np.sqrt(variance) if is_resolved else 0.0
        kept[rank] = column
        rank += is_resolved
    return rank

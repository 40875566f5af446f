"""Where columns are centred: their mean and spread, and sums moved to another origin."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel

_TILE_ROWS = 128


@kernel()
def describe_columns(X: Array, weight: Array, found: Array) -> float:
    """Write the mean, variance, least and greatest value of each column of X (n, p) to found.

    found is (5, p), and its last row is scratch space. Returns the total weight. A NaN shows in
    the mean. The sums start from the heaviest row, so a constant column has no variance at all.
    """
    total, heaviest = 0.0, 0
    for row in range(len(weight)):
        total += weight[row]
        heaviest = row if weight[row] > weight[heaviest] else heaviest
    for column in range(X.shape[1]):
        found[0, column] = X[heaviest, column] if total else 0.0
        found[1, column], found[2, column], found[3, column] = 0.0, np.inf, -np.inf
    if not total:
        return total
    for _ in range(2):  # the second round is about the mean of the first
        for column in range(X.shape[1]):
            found[1, column] = found[4, column] = 0.0
        for start in range(0, len(X), _TILE_ROWS):
            tile, weights = X[start : start + _TILE_ROWS], weight[start : start + _TILE_ROWS]
            for column in range(X.shape[1]):
                mean, low, high = found[0, column], found[2, column], found[3, column]
                first = second = 0.0
                for row in range(len(tile)):
                    value = np.float64(tile[row, column])
                    first += weights[row] * (value - mean)
                    second += weights[row] * (value - mean) * (value - mean)
                    low, high = value if value < low else low, value if value > high else high
                found[1, column] += second / total
                found[2, column], found[3, column] = low, high
                found[4, column] += first / total
        for column in range(X.shape[1]):
            found[0, column] += found[4, column]
            found[1, column] -= found[4, column] * found[4, column]
    return total


@kernel()
def shift_sums(shift: Array, origin: Array, totals: Array, first: Array, second: Array) -> None:
    """Make the sums of b (K,), b v (K, p) and b v vᵀ (K2, p, p) those of v + shift, in place."""
    halfway = np.empty(len(shift))
    for term in range(len(first)):
        for i in range(len(shift)):
            halfway[i] = first[term, i] + totals[term] * shift[i] / 2
            first[term, i] += totals[term] * shift[i]
        if term < len(second):
            for i in range(len(shift)):
                for j in range(len(shift)):
                    second[term, i, j] += halfway[i] * shift[j] + halfway[j] * shift[i]
    for i in range(len(shift)):
        origin[i] -= shift[i]


@kernel()
def column_moments(origin: Array, total: float, first: Array, second: Array, found: Array) -> None:
    """Write to found (2, p) each column's mean and variance, from the sums of v and v vᵀ."""
    for column in range(len(origin)):
        shift = first[0, column] / total
        found[0, column] = origin[column] + shift
        found[1, column] = second[0, column, column] / total - shift * shift


@kernel()
def centre_each(totals: Array, first: Array, second: Array) -> None:
    """Move each of B sets of means, first (B, K, p) and second (B, K2, p, p), to its own mean."""
    origin = np.zeros(first.shape[2])
    for each in range(len(first)):
        shift_sums(-first[each, 0], origin, totals, first[each], second[each])

"""Column by column: tallies of cells that may be empty, and a quick look for long tails."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel

#: The rows of a tally: sums of w, w v and w v² about an origin, the range, and two counts.
WEIGHT, FIRST, SECOND, ORIGIN, LOW, HIGH, EMPTY, INFINITE = range(8)
_TILE_ROWS = 256


@kernel(fastmath={"reassoc", "contract"})
def tally_columns(X: Array, weight: Array, tally: Array) -> None:
    """Add the cells of X (n, p) to tally (8, p). A column's first value becomes its origin."""
    for start in range(0, len(X), _TILE_ROWS):
        tile, weights = X[start : start + _TILE_ROWS], weight[start : start + _TILE_ROWS]
        for column in range(X.shape[1]):
            origin, low, high = tally[ORIGIN, column], tally[LOW, column], tally[HIGH, column]
            total = first = second = empty = infinite = 0.0
            for row in range(len(tile)):
                value = np.float64(tile[row, column])
                if not abs(value) < np.inf:
                    empty += value != value
                    infinite += value == value
                    continue
                if low > high:
                    origin = value
                low, high = value if value < low else low, value if value > high else high
                total += weights[row]
                first += weights[row] * (value - origin)
                second += weights[row] * (value - origin) * (value - origin)
            tally[ORIGIN, column], tally[LOW, column], tally[HIGH, column] = origin, low, high
            tally[WEIGHT, column] += total
            tally[FIRST, column] += first
            tally[SECOND, column] += second
            tally[EMPTY, column] += empty
            tally[INFINITE, column] += infinite


@kernel()
def tally_stored(starts: Array, rows: Array, values: Array, weight: Array, tally: Array) -> None:
    """As tally_columns, for a matrix in compressed columns, whose other cells are zero."""
    everything = weight.sum()
    for column in range(len(starts) - 1):
        stored, own = slice(starts[column], starts[column + 1]), tally[:, column : column + 1]
        weights = weight[rows[stored]]
        if len(weights) < len(weight):
            own[WEIGHT], own[LOW], own[HIGH] = max(everything - weights.sum(), 1e-300), 0.0, 0.0
        tally_columns(values[stored].reshape(-1, 1), weights, own)


@kernel()
def mark_long_tails(few: Array, mean: Array, variance: Array, found: Array) -> int:
    """Mark the columns whose spread is large beside that of their middle four fifths.

    few (m, p) is a few rows, with each column sorted. found (3, p) gets the least and greatest
    value seen, and the mark. A column of zeros and ones shows in its moments, and is not marked.
    Returns the number of columns that are marked, or would be but for that.
    """
    trim, count = len(few) // 10, 0
    for column in range(few.shape[1]):
        found[0, column], found[1, column], found[2, column] = few[0, column], few[-1, column], 0.0
        middle, share = few[-1 - trim, column] - few[trim, column], mean[column]
        # The middle of a normal column spans 2.6 deviations, and half its square is 3.3 variances.
        if variance[column] <= middle * middle / 2:
            continue
        if abs(variance[column] - share * (1 - share)) <= 1e-9 * share:
            found[0, column], found[1, column] = 0.0, 1.0
        else:
            found[2, column] = 1.0
        count += 1
    return count


@kernel()
def mark_far_ends(moments: Array, n_rows: int, or_many: bool, marks: Array) -> int:
    """Set marks (p,) for the columns whose mean, variance, low and high (4, p) allow far values.

    A few far values lie many deviations out: no exponential tail reaches 20 below 5e8 rows. Many
    make the column nearly two-valued, which counts only with `or_many`.
    """
    count, remote = 0, min(max(n_rows / 16, 5.0**2), 20.0**2)
    for column in range(len(marks)):
        mean, variance, low, high = moments[:, column]
        far, near = max(high - mean, mean - low), min(high - mean, mean - low)
        are_few = not far * far < remote * variance
        are_many = or_many and far > 8 * near and variance > far * near / 4
        if low < high and (low != 0 or high != 1) and (are_few or are_many):
            marks[column] = 1.0
        count += marks[column] > 0
    return count

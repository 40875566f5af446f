"""Centre rows and sort them into slices, ready for one BLAS call per slice."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def center_by_slice(
    X: Array,
    origin: Array,
    weight: Array,
    codes: Array,
    cursor: Array,
    centred: Array,
    first: Array,
) -> None:
    """Write sqrt(w) (x - origin) to centred (n, p) and add w (x - origin) to first (H, p).

    X is (n, p) and codes (n,) are in [0, H). With an empty cursor the rows keep their order;
    otherwise a row of slice h goes to row cursor[h], which then advances.
    """
    for row in range(X.shape[0]):
        code = codes[row]
        place = row
        if len(cursor):
            place = cursor[code]
            cursor[code] += 1
        root = np.sqrt(weight[row])
        source, target, total = X[row], centred[place], first[code]
        for column in range(len(origin)):
            value = root * (source[column] - origin[column])
            target[column] = value
            total[column] += root * value


@kernel(fastmath={"reassoc", "contract"})
def center_columns_by_slice(
    X: Array,
    origin: Array,
    weight: Array,
    codes: Array,
    cursor: Array,
    columns: Array,
    first: Array,
) -> None:
    """As center_by_slice with a cursor, for an X stored by columns, as a data frame's is.

    Reading such an X by rows takes twice as long. The result goes to columns (p + 1, n), whose
    last row is scratch space.
    """
    places, roots = np.empty(len(codes), dtype=np.uint64), np.empty(len(codes))
    for row in range(len(codes)):
        places[row], roots[row] = cursor[codes[row]], np.sqrt(weight[row])
        columns[-1, places[row]] = roots[row]
        cursor[codes[row]] += 1
    for column in range(len(origin)):
        source, target, shift, start = X[:, column], columns[column], origin[column], 0
        for row in range(len(codes)):
            target[places[row]] = roots[row] * (source[row] - shift)
        for code in range(len(cursor)):
            values, factors = target[start : cursor[code]], columns[-1, start : cursor[code]]
            total, start = 0.0, cursor[code]
            for row in range(len(values)):
                total += values[row] * factors[row]
            first[code, column] += total


@kernel()
def add_within_slices(centred: Array, codes: Array, values: Array, first: Array) -> None:
    """Add the outer product of each row of values (n, m) and centred (n, p) to first (H, m, p)."""
    for row in range(centred.shape[0]):
        source = centred[row]
        for term in range(values.shape[1]):
            value, total = values[row, term], first[codes[row], term]
            for column in range(len(source)):
                total[column] += value * source[column]

"""Centre rows and sort them into slices, ready for one BLAS call per slice."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def _start_runs(codes: Array, cursor: Array) -> None:
    """Set cursor (H,), which holds zeros, to where each slice starts once the rows are sorted."""
    if len(cursor) > 1:
        for code in codes:
            cursor[code] += 1
    start = 0
    for code in range(len(cursor)):
        cursor[code], start = start, start + cursor[code]


@kernel()
def center_rows(
    X: Array,
    origin: Array,
    values: Array,
    weight: Array,
    codes: Array,
    cursor: Array,
    rows: Array,
    by_slice: Array,
) -> None:
    """Write √w u to rows (n, k), for u = (x - origin, 1, values). Other columns are kept.

    X is (n, p) and values (n, m). The rows keep their order if cursor is empty. If it holds H
    zeros they are sorted by codes (n,), and it is left at the end of each slice. Unless by_slice
    (H, k) is empty, w (x - origin, 1) is added to the row of each code.
    """
    # Unsigned indices need no test for wrapping, and no view is made of any row.
    p, m, one = np.uint64(len(origin)), np.uint64(values.shape[1]), np.uint64(1)
    _start_runs(codes, cursor)
    for row in range(np.uint64(len(X))):
        place, root = np.uint64(row), np.sqrt(weight[row])
        code = np.uint64(codes[row] if len(codes) else 0)
        if len(cursor) > 1:
            place = np.uint64(cursor[code])
            cursor[code] += 1
        if len(by_slice):
            for column in range(p):
                value = root * (X[row, column] - origin[column])
                rows[place, column] = value
                by_slice[code, column] += root * value
            by_slice[code, p] += weight[row]
        else:
            for column in range(p):
                rows[place, column] = root * (X[row, column] - origin[column])
        rows[place, p] = root
        for term in range(m):
            rows[place, p + one + term] = root * values[row, term]
    if len(cursor) == 1:
        cursor[0] = len(X)


@kernel(fastmath=False)
def _place(roots: Array, source: Array, shift: float, places: Array, target: Array) -> None:
    """Write roots (source - shift) to those places of target, or in order if there are none."""
    if len(places):
        for row in range(len(roots)):
            target[places[row]] = roots[row] * (source[row] - shift)
    else:
        for row in range(len(roots)):
            target[row] = roots[row] * (source[row] - shift)


@kernel(fastmath={"reassoc", "contract"})
def center_columns(
    X: Array,
    origin: Array,
    values: Array,
    weight: Array,
    codes: Array,
    cursor: Array,
    columns: Array,
    by_slice: Array,
) -> None:
    """As center_rows with a cursor, into columns (k, n), for an X stored by columns.

    A data frame's is, and reading it by rows takes twice as long.
    """
    n, p = X.shape
    places, roots = np.empty(n if len(cursor) > 1 else 0, dtype=np.uint64), np.sqrt(weight)
    _start_runs(codes, cursor)
    for row in range(len(places)):
        own = np.uint64(codes[row])
        places[row] = cursor[own]
        cursor[own] += 1
    if len(cursor) == 1:
        cursor[0] = n
    _place(roots, np.ones(n), 0.0, places, columns[p])
    for term in range(values.shape[1]):
        _place(roots, values[:, term], 0.0, places, columns[p + 1 + term])
    for column in range(p + 1):
        target, start = columns[column], 0
        if column < p:
            _place(roots, X[:, column], origin[column], places, target)
        for code in range(len(by_slice)):
            run, factors = target[start : cursor[code]], columns[p, start : cursor[code]]
            total, start = 0.0, cursor[code]
            for row in range(len(run)):
                total += run[row] * factors[row]
            by_slice[code, column] += total


@kernel()
def add_within_slices(centred: Array, codes: Array, values: Array, first: Array) -> None:
    """Add the outer product of each row of values (n, m) and centred (n, p) to first (H, m, p)."""
    for row in range(centred.shape[0]):
        source = centred[row]
        for term in range(values.shape[1]):
            value, total = values[row, term], first[codes[row], term]
            for column in range(len(source)):
                total[column] += value * source[column]

"""From a table's numbers and codes to its terms."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel

#: In place of the term that is 1: a level that has none, and a cell that stays missing.
NO_DUMMY, MISSING = -1, -2
_TILE_ROWS = 64


@kernel()
def look_up(codes: Array, table: Array, found: Array) -> None:
    """Write to found (n,) the table's entry for each of codes (n,), and its last entry for NaN."""
    for row in range(len(codes)):
        found[row] = table[-1] if np.isnan(codes[row]) else table[np.intp(codes[row])]


@kernel()
def count_codes(codes: Array, weight: Array, totals: Array) -> None:
    """Add to totals (2, L) the rows and the weight of each of codes (n,), which may be NaN."""
    for row in range(len(codes)):
        if not np.isnan(codes[row]):
            totals[0, np.intp(codes[row])] += 1
            totals[1, np.intp(codes[row])] += weight[row]


@kernel()
def write_terms(
    values: Array,
    dummies: Array,
    numeric: Array,
    first_terms: Array,
    gap_terms: Array,
    factors: Array,
    fills: Array,
    terms: Array,
) -> None:
    """Write to terms (n, T) the `numeric` columns of values (n, P), and the dummies.

    dummies (F, n) holds, for each of the columns `factors`, the term that is 1 in each row. The
    other arrays are as in `Coding`.
    """
    for start in range(0, len(values), _TILE_ROWS):
        tile, target = values[start : start + _TILE_ROWS], terms[start : start + _TILE_ROWS]
        target[:] = 0.0
        for column in numeric:
            term, gap = np.uint64(first_terms[column]), gap_terms[column]
            for row in range(np.uint64(len(tile))):
                value = tile[row, column]
                target[row, term] = fills[column] if np.isnan(value) else value
                if gap >= 0 and np.isnan(value):
                    target[row, gap] = 1.0
        for factor in range(len(dummies)):
            own = dummies[factor, start : start + _TILE_ROWS]
            for row in range(np.uint64(len(tile))):
                if own[row] >= 0:
                    target[row, np.uint64(own[row])] = 1.0
                elif own[row] == MISSING:
                    target[row, first_terms[factors[factor]]] = np.nan

"""Write a table's numbers and dummies as terms."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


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
    """Write to terms (T, n), which holds zeros, the `numeric` columns of values (n, P) and dummies.

    dummies (F, n) holds, for each of the columns `factors`, the term that is 1 in each row: -1 for
    none, and below that for a cell that stays missing. The other arrays are as in `Coding`.
    """
    for column in numeric:
        target, gap = terms[first_terms[column]], gap_terms[column]
        for row in range(len(values)):
            value = values[row, column]
            target[row] = value if value == value else fills[column]
        for row in range(len(values) if gap >= 0 else 0):
            terms[gap, row] = np.isnan(values[row, column])
    for factor in range(len(dummies)):
        for row in range(len(values)):
            term = dummies[factor, row]
            if term >= 0:
                terms[term, row] = 1.0
            elif term < -1:
                terms[first_terms[factors[factor]], row] = np.nan

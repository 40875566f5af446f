"""Add each row's products to the sums of its bundle."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def add_to_bundles(
    Z: Array, bundles: Array, terms: Array, values: Array, first: Array, second: Array
) -> None:
    """Add b z to first (G, K, p), and the lower triangle of b z zᵀ to second (G, K2, t).

    Z is (n, p) and bundles (n,) are in [0, G). A row's functions b have the numbers terms (n, l)
    and the values (n, l). Those numbered K2 or more have no second moments.
    """
    products = np.empty(second.shape[2])
    for row in range(Z.shape[0]):
        z, place = Z[row], 0
        for i in range(len(z)):
            for j in range(i + 1):
                products[place + j] = z[i] * z[j]
            place += i + 1
        for entry in range(terms.shape[1]):
            term, value = terms[row, entry], values[row, entry]
            total = first[bundles[row], term]
            for i in range(len(z)):
                total[i] += value * z[i]
            if term < second.shape[1]:
                total = second[bundles[row], term]
                for i in range(len(products)):
                    total[i] += value * products[i]

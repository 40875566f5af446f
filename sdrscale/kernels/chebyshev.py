"""Chebyshev polynomials, a row at a time."""

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def fill_chebyshev(places: Array, values: Array) -> None:
    """Write T_0 to T_(m-1) at places (n,) in [-1, 1] to values (n, m), where m is at least 2."""
    for row in range(len(places)):
        place = places[row]
        earlier, latest = 1.0, place
        values[row, 0], values[row, 1] = earlier, latest
        for degree in range(2, values.shape[1]):
            earlier, latest = latest, 2 * place * latest - earlier
            values[row, degree] = latest

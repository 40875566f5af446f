"""The spread of y among the rows near a line."""

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


# Reordering the three sums lets them vectorise. No test of membership depends on it.
@kernel(fastmath={"reassoc"})
def tube_variances(
    along: Array, excess: Array, y: Array, weight: Array, centers: Array, variances: Array
) -> None:
    """Write the variance of y (n,) within each of m tubes to variances (m,).

    Row k is in tube t if excess[t, k] ≤ along[t, k]². centers (m,) is a value of y in each.
    """
    for tube in range(len(variances)):
        total = first = second = 0.0
        lengths, excesses, center = along[tube], excess[tube], centers[tube]
        for row in range(len(y)):
            inside = weight[row] * (excesses[row] <= lengths[row] * lengths[row])
            gap = y[row] - center
            total += inside
            first += inside * gap
            second += inside * gap * gap
        variances[tube] = second / total - (first / total) ** 2

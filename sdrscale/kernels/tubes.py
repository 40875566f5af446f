"""The spread of y among the rows near a line."""

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


# Reordering the three sums lets them vectorise.
@kernel(fastmath={"reassoc", "contract"})
def add_to_tubes(
    distances: Array,
    pairs: Array,
    lengths: Array,
    centers: Array,
    reach: float,
    y: Array,
    weight: Array,
    sums: Array,
) -> None:
    """Add 1, y - center and its square, over the k rows that lie in each tube, to sums (m, 3).

    Tube t holds the rows whose squared distance from the line through pairs[t] is at most reach.
    That follows from squared distances alone: distances (n, k), between every possible end and
    the rows, and lengths (m,), between the two ends.
    """
    for tube in range(len(pairs)):
        near, far = distances[pairs[tube, 0]], distances[pairs[tube, 1]]
        length, center = lengths[tube], centers[tube]
        total = first = second = 0.0
        for row in range(len(y)):
            along = near[row] - far[row] + length
            inside = weight[row] if 4 * length * (near[row] - reach) <= along * along else 0.0
            gap = y[row] - center
            total += inside
            first += inside * gap
            second += inside * gap * gap
        sums[tube, 0] += total
        sums[tube, 1] += first
        sums[tube, 2] += second

"""The rule that gives each direction its sign."""

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def turn_to_positive(directions: Array, scale: Array, rotation: Array) -> None:
    """Negate each row of rotation (d, d) whose direction (d, p) has its largest loading negative.

    Of loadings that are equal but for rounding the first leads, so rounding flips no sign.
    """
    for k in range(len(directions)):
        largest, leading = 0.0, 0
        for column in range(len(scale)):
            size = abs(directions[k, column] * scale[column])
            largest = size if size > largest else largest
        while abs(directions[k, leading] * scale[leading]) < largest * (1 - 1e-7):
            leading += 1
        if directions[k, leading] < 0:
            for entry in range(len(rotation)):
                rotation[k, entry] = -rotation[k, entry]

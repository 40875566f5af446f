"""Real and complex exponentials as polynomials, which vectorise where calls to libm do not."""

import math

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel

#: Adding this rounds a float to an integer, which is then in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
#: Weights stop at 1e-100, so that no product of them is subnormal, which is slow.
_LEAST_EXPONENT = -230.0
_EXP = tuple(1 / math.factorial(k) for k in range(12))


def _in_squares(function: np.ufunc, odd: int, degree: int) -> tuple[float, ...]:
    """The polynomial in r² nearest to function(π r) / r^odd for |r| ≤ 1/2."""
    nodes = np.cos(np.pi * (np.arange(32) + 0.5) / 64) / 2
    values = function(np.pi * nodes) / nodes**odd
    return tuple(np.polynomial.polynomial.polyfit(nodes**2, values, degree).tolist())


_SIN, _COS = _in_squares(np.sin, 1, 5), _in_squares(np.cos, 0, 5)


@kernel(fastmath={"contract"})
def exponentiate(values: Array) -> None:
    """Replace each of values (n,), none positive but for rounding, by its exp, to 1e-14."""
    c = _EXP
    for index in range(len(values)):
        x = values[index]
        x = x if x > _LEAST_EXPONENT else _LEAST_EXPONENT
        x = x if x < 0.0 else 0.0
        rounded = x * _LOG2_E + _ROUNDER
        power = rounded - _ROUNDER
        r = x - power * _LN2_HIGH - power * _LN2_LOW
        r2 = r * r
        even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * (c[8] + r2 * c[10]))))
        odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * (c[9] + r2 * c[11]))))
        bits = np.float64(even + r * odd).view(np.int64)
        values[index] = np.int64(bits + (np.float64(rounded).view(np.int64) << 52)).view(np.float64)


@kernel(fastmath={"contract"})
def rotate(angles: Array, factors: Array, waves: Array) -> None:
    """Write factor times exp(iπ angle) to waves (2, m, n), real parts first, to 1e-9.

    angles is (m, n). factors is (2, l, n), and its rows serve those of angles in rotation.
    """
    s, c = _SIN, _COS
    for wave in range(angles.shape[0]):
        turn = wave % factors.shape[1]
        angle, real, imaginary = angles[wave], factors[0, turn], factors[1, turn]
        real_out, imaginary_out = waves[0, wave], waves[1, wave]
        for row in range(len(angle)):
            rounded = angle[row] + _ROUNDER
            r = angle[row] - (rounded - _ROUNDER)
            r2 = r * r
            sine = r * (s[0] + r2 * (s[1] + r2 * (s[2] + r2 * (s[3] + r2 * (s[4] + r2 * s[5])))))
            cosine = c[0] + r2 * (c[1] + r2 * (c[2] + r2 * (c[3] + r2 * (c[4] + r2 * c[5]))))
            # An odd number of half turns flips both signs.
            flip = np.float64(rounded).view(np.int64) << 63
            sine = np.int64(np.float64(sine).view(np.int64) ^ flip).view(np.float64)
            cosine = np.int64(np.float64(cosine).view(np.int64) ^ flip).view(np.float64)
            real_out[row] = cosine * real[row] - sine * imaginary[row]
            imaginary_out[row] = sine * real[row] + cosine * imaginary[row]

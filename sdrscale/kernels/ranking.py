"""Loops over one response: histogram bins and slice codes."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def join_bins(keys: Array, bins: Array, bits: int, joined: Array) -> tuple[int, int]:
    """Join neighbours whose keys (n,) agree in all but their last bits.

    bins is (3, n): low, high and weight, ascending in low, whose bit patterns are the keys. As
    few further bits are dropped as lets the result fit in joined (3, capacity). Returns the
    number of joined bins and of dropped bits.
    """
    most_bits = 63 if len(keys) > joined.shape[1] else bits
    while bits < most_bits:
        middle, count = (bits + most_bits) // 2, 1
        for index in range(len(keys) - 1):
            count += (keys[index] ^ keys[index + 1]) >> np.uint64(middle) != 0
        if count > joined.shape[1]:
            bits = middle + 1
        else:
            most_bits = middle
    count, high, weight = 0, 0.0, 0.0
    for index in range(len(keys)):
        if index == 0 or (keys[index] ^ keys[index - 1]) >> np.uint64(bits) != 0:
            joined[0, count] = bins[0, index]
            count, high, weight = count + 1, -np.inf, 0.0
        high = bins[1, index] if bins[1, index] > high else high
        weight += bins[2, index]
        joined[1, count - 1], joined[2, count - 1] = high, weight
    return count, bits


@kernel()
def count_edges_below(values: Array, edges: Array, codes: Array) -> None:
    """Add to codes (n,) how many of a few edges lie below each of values (n,).

    Comparing with every edge vectorises, where a binary search would stall on its branches.
    """
    for start in range(0, len(values), 1024):
        part, counts = values[start : start + 1024], codes[start : start + 1024]
        for edge in edges:
            for row in range(len(part)):
                counts[row] += part[row] > edge

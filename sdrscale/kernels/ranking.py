"""Loops over one response: histogram bins, slice edges and slice codes."""

import numpy as np

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import kernel


@kernel()
def join_bins(
    lows: Array, highs: Array, weights: Array, bits: int, joined: Array
) -> tuple[int, int]:
    """Join neighbouring bins (n,), ascending in lows, whose lows agree in all but their last bits.

    As few further bits are dropped as lets the low, high and weight of the result fit in joined
    (3, capacity). Returns the number of joined bins and of dropped bits.
    """
    keys = lows.view(np.uint64)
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
            joined[0, count] = lows[index]
            count, high, weight = count + 1, -np.inf, 0.0
        high = highs[index] if highs[index] > high else high
        weight += weights[index]
        joined[1, count - 1], joined[2, count - 1] = high, weight
    return count, bits


@kernel()
def accumulate_shares(weights: Array, ends: Array) -> float:
    """Write the share of weights (n,) before each to ends (n + 1,). Returns the largest share."""
    total = heaviest = ends[0] = 0.0
    for index in range(len(weights)):
        total += weights[index]
        heaviest = weights[index] if weights[index] > heaviest else heaviest
        ends[index + 1] = total
    for index in range(len(ends)):
        ends[index] /= total
    return heaviest / total


@kernel()
def cut_evenly(ends: Array, start: int, stop: int, rounding: float, found: Array) -> int:
    """Cut the bins from start to stop at the gaps nearest to k equally spaced shares.

    ends is the share before each bin. found is (2, k): it gets the last bin before each distinct
    cut, whose number is returned, and the bin that holds each of the shares.
    """
    step, held, count = (ends[stop] - ends[start]) / (found.shape[1] + 1), start, 0
    for cut in range(found.shape[1]):
        target = ends[start] + (cut + 1) * step
        while held < stop - 1 and ends[held + 1] <= target:
            held += 1
        last = held - (2 * target <= ends[held] + ends[held + 1] + rounding)
        if start <= last < stop - 1 and (count == 0 or last > found[0, count - 1]):
            found[0, count] = last
            count += 1
        found[1, cut] = held
    return count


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

"""How long successive rows stay alike, and what that does to the variance of a mean."""

from __future__ import annotations

import numpy as np
from scipy import fft, stats

from sdrscale.arrays import Array

_LEAST_ROWS, _MOST_PIECES = 40, 32
_CLEARLY_SERIAL = 1.5


def inflation(left: Array, right: Array) -> float:
    """How many rows in this order tell as much as one independent row, about left times right.

    Both are (n, k). If they are unrelated, their products have the product of their
    autocorrelations, so this is about 1 unless both persist.
    """
    if len(left) < _LEAST_ROWS or not (left.size and right.size):
        return 1.0
    features = ranks_and_sizes(left), ranks_and_sizes(right)
    local = _long_run_factor(*map(without_trend, features))
    # Rows that were merely sorted show a smooth trend, and nothing within it.
    return max(_long_run_factor(*features), local) if local > _CLEARLY_SERIAL else local


def _long_run_factor(left: Array, right: Array) -> float:
    own, other = (most_persistent(autocorrelations(each[None])) for each in (left, right))
    return float(1 + 2 * until_faded(own * other, len(left))[:-1].sum())


def without_trend(values: Array) -> Array:
    """Residuals from a line on each of several pieces: all that sorted rows cannot explain."""
    pieces = []
    for piece in np.array_split(values, np.clip(len(values) // 100, 2, _MOST_PIECES)):
        line = np.linalg.qr(np.vander(np.arange(len(piece), dtype=float), 2))[0]
        pieces.append(piece - line @ (line.T @ piece))
    residuals = np.concatenate(pieces)
    return residuals * (residuals.std(axis=0) > 0.05 * values.std(axis=0))


def ranks_and_sizes(values: Array) -> Array:
    """Centred ranks, which no outlier sways, and their sizes, which show clustered spread."""
    ranks = stats.rankdata(values, axis=0) - (len(values) + 1) / 2
    return np.hstack([ranks, np.abs(ranks) - np.abs(ranks).mean(axis=0)])


def autocorrelations(runs: Array) -> Array:
    """(lags, k) from lag 1, within centred runs (count, length, k). Zero for a constant column."""
    length = runs.shape[1]
    size = fft.next_fast_len(length + length // 4, real=True)
    power = (np.abs(fft.rfft(runs, size, axis=1)) ** 2).sum(axis=0)
    sums = fft.irfft(power, size, axis=0)[: length // 4]
    return sums[1:] / np.where(sums[0] > 1e-9, sums[0], np.inf)


def most_persistent(correlations: Array) -> Array:
    return np.abs(correlations).max(axis=1)


def until_faded(products: Array, n: int) -> Array:
    """Products of autocorrelations up to the first lag that is noise; all, if none is."""
    faded = np.convolve(products, np.ones(3) / 3, "valid") < max(0.01, 10 / n)
    return products[: faded.argmax() + 1] if faded.any() else products

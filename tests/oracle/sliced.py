"""Candidate matrices of whitened z, given each row's slice."""

import numpy as np


def sir(z, slices):
    total = 0
    for h in np.unique(slices):
        mean = z[slices == h].mean(axis=0)
        total = total + np.mean(slices == h) * np.outer(mean, mean)
    return total


def save(z, slices):
    total = 0
    for h in np.unique(slices):
        gap = np.cov(z[slices == h].T, bias=True) - np.eye(z.shape[1])
        total = total + np.mean(slices == h) * gap @ gap
    return total


def dr(z, slices):
    """Every ordered pair of rows, gathered by the pair of slices that it falls in."""
    total = 0
    for h in np.unique(slices):
        for k in np.unique(slices):
            pairs = [np.outer(a - b, a - b) for a in z[slices == h] for b in z[slices == k]]
            gap = 2 * np.eye(z.shape[1]) - np.mean(pairs, axis=0)
            total = total + len(pairs) / len(z) ** 2 * gap @ gap
    return total

"""The Fourier matrix and the kernel score, pair by pair."""

import math

import numpy as np

from tests.oracle.basics import solve, standardise, whiten


def kernel_score(z, bandwidth):
    """The density, up to a constant, and its log's gradient at each row."""
    density, gradient = np.zeros(len(z)), np.zeros(z.shape)
    for i in range(len(z)):
        for j in range(len(z)):
            gap = (z[i] - z[j]) / bandwidth
            height = math.exp(-gap @ gap / 2)
            density[i] += height
            gradient[i] -= height * gap / bandwidth
    return density, gradient / density[:, None]


def response_factor(y, target, t):
    """The factor in y of every pair."""
    if target == "classes":
        return np.array([[float(a == b) for b in y] for a in y])
    y = standardise(y.reshape(len(y), -1))
    if target == "mean":
        return np.array([[a @ b for b in y] for a in y])
    return np.array([[math.exp(-t * (a - b) @ (a - b) / 2) for b in y] for a in y])


def pair_matrix(z, g, factor, s):
    n, p = z.shape
    matrix = np.zeros((p, p))
    for i in range(n):
        for j in range(n):
            gap = z[i] - z[j]
            a = math.exp(-s * gap @ gap / 2) * factor[i, j]
            matrix += a * (s * np.eye(p) + np.outer(g[i] - s * gap, g[j] + s * gap))
    return matrix / n**2


def fourier(X, y, target="central", s=0.1, t=1.0, bandwidth=None, trim=0.0):
    """With a bandwidth the score is the kernel estimate, and otherwise the normal one."""
    z, root = whiten(X)
    g, kept = -z, np.arange(len(z))
    if bandwidth:
        density, g = kernel_score(z, bandwidth)
        kept = density.argsort()[math.ceil(trim * len(z)) :]
    factor = response_factor(y, target, t)[np.ix_(kept, kept)]
    return solve(pair_matrix(z[kept], g[kept], factor, s), root)


def matched_score(z, monomials):
    """The g in the span of the monomials, each a tuple of columns, with E[b gᵀ] = -E[∇b]."""
    values = np.array([z[:, list(columns)].prod(axis=1) for columns in monomials])
    slopes = np.zeros((len(monomials), z.shape[1]))
    for k, columns in enumerate(monomials):
        for place, column in enumerate(columns):
            others = [*columns[:place], *columns[place + 1 :]]
            slopes[k, column] += z[:, others].prod(axis=1).mean()
    return -values.T @ np.linalg.solve(values @ values.T / len(z), slopes)

"""Inference straight from its definitions."""

import numpy as np


def influence_by_weights(fit_directions, X, step=1e-4):
    """(n, d, p): how the directions move with each row's weight, apart from rotations.

    fit_directions takes the weights. They are 2, so that no fit rescales them.
    """
    weights = np.full(len(X), 2.0)
    centre = fit_directions(weights)
    patterns = centre @ np.cov(X.T, bias=True)

    def aligned(row, change):
        moved = weights.copy()
        moved[row] += change
        directions = fit_directions(moved)
        left, _, right = np.linalg.svd(patterns @ directions.T)
        return left @ right @ directions

    return np.array([aligned(row, step) - aligned(row, -step) for row in range(len(X))]) / step


def cumulants_under_signs(terms):
    """The mean, variance and third central moment of ‖Σ ± u‖², over every choice of signs."""
    count = len(terms)
    signs = 1 - 2 * (np.arange(2**count)[:, None] >> np.arange(count) & 1)
    squares = ((signs @ terms) ** 2).sum(axis=1)
    gaps = squares - squares.mean()
    return squares.mean(), np.mean(gaps**2), np.mean(gaps**3)

"""Whitening and slicing. Oracles take no weights: repeat the rows instead."""

import numpy as np


def whiten(X):
    """z with identity covariance (divisor n), and the matrix that maps its directions to x."""
    centred = X - X.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred / len(X))
    root = vectors @ np.diag(values**-0.5) @ vectors.T
    return centred @ root, root


def standardise(y):
    return (y - y.mean(axis=0)) / y.std(axis=0)


def equal_slices(y, n_slices):
    """A slice number for each row, for a y without ties whose length n_slices divides."""
    assert len(np.unique(y)) == len(y) and len(y) % n_slices == 0
    return np.argsort(np.argsort(y)) // (len(y) // n_slices)


def solve(matrix, root):
    """Eigenvalues, descending, and all directions in x as rows."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return values[::-1], (root @ vectors[:, ::-1]).T

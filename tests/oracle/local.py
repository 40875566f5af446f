"""ADE, OPG and MAVE as Xia, Tong, Li and Zhu (2002) state them, with a fit at every row."""

import numpy as np


def whitened(X):
    """z, and the matrix that takes directions for z to directions for x."""
    values, vectors = np.linalg.eigh(np.cov(X.T, ddof=0))
    root = vectors / np.sqrt(values) @ vectors.T
    return (X - X.mean(axis=0)) @ root, root


def windows(points, bandwidth):
    """w[j, i], which sums to 1 over i."""
    squares = ((points[:, None] - points[None]) ** 2).sum(axis=2)
    heights = np.exp(-squares / (2 * bandwidth**2))
    return heights / heights.sum(axis=1, keepdims=True)


def local_fits(points, y, w):
    """The intercept (q,) and slopes (k, q) at each row, for y (n, q)."""
    fits = []
    for j, anchor in enumerate(points):
        design = np.column_stack([np.ones(len(y)), points - anchor])
        root = np.sqrt(w[j])[:, None]
        fits.append(np.linalg.lstsq(design * root, y * root, rcond=None)[0])
    return [(fit[0], fit[1:]) for fit in fits]


def gradient_step(z, y, w, d, averaged):
    gradients = [b for _, b in local_fits(z, y, w)]
    if averaged:
        gradients = [np.mean(gradients, axis=0)]
    values, vectors = np.linalg.eigh(np.mean([b @ b.T for b in gradients], axis=0))
    return vectors[:, ::-1][:, :d], values[::-1]


def variance_step(z, y, w, basis):
    """Least squares for the basis, given the local fits: one row for each pair and response."""
    design, target = [], []
    for j, (a, b) in enumerate(local_fits(z @ basis, y, w)):
        root = np.sqrt(w[j])
        for k in range(y.shape[1]):
            design.append(np.kron(z - z[j], b[:, k]) * root[:, None])
            target.append((y[:, k] - a[k]) * root)
    solution = np.linalg.lstsq(np.vstack(design), np.concatenate(target), rcond=None)[0]
    return np.linalg.qr(solution.reshape(basis.shape))[0]


def fit(method, X, y, d, bandwidth, refine):
    """Directions as rows, and the spectrum of the last matrix of gradients."""
    z, root = whitened(X)
    y = y.reshape(len(y), -1)
    w = windows(z, bandwidth)
    basis, spectrum = gradient_step(z, y, w, d, method == "ADE")
    for _ in range(500 if refine or method == "MAVE" else 0):
        earlier = basis
        w = windows(z @ basis, bandwidth) if refine else w
        if method == "MAVE":
            basis = variance_step(z, y, w, basis)
        else:
            basis, spectrum = gradient_step(z, y, w, d, method == "ADE")
        if np.abs(basis @ basis.T - earlier @ earlier.T).max() < 1e-9:
            break
    return (root @ basis).T, spectrum

"""Candidate matrices of whitened z, given y."""

from itertools import combinations, product

import numpy as np

from tests.oracle.basics import standardise


def _explained(z, functions):
    """The covariance of z's least-squares fit on the functions."""
    design = np.column_stack([np.ones(len(z)), *functions])
    fitted = design @ np.linalg.lstsq(design, z, rcond=1e-10)[0]
    return fitted.T @ fitted / len(z)


def ols(z, y):
    return kth_moment(z, y, 1)


def kth_moment(z, y, degree):
    contrasts = [z.T @ standardise(y) ** k / len(z) for k in range(1, degree + 1)]
    return sum(np.outer(contrast, contrast) for contrast in contrasts)


def pir(z, y, degree):
    y = standardise(y).reshape(len(z), -1)
    powers = [k for k in product(range(degree + 1), repeat=y.shape[1]) if 0 < sum(k) <= degree]
    return _explained(z, [np.prod(y**k, axis=1) for k in powers])


def cancor(z, y, n_knots, degree):
    """On truncated powers, which span what B-splines do. n_knots + 1 must divide n."""
    functions, step = [], len(z) // (n_knots + 1)
    for column in standardise(y).reshape(len(z), -1).T:
        functions += [column**k for k in range(1, degree + 1)]
        knots = np.sort(column)[step - 1 : -1 : step]
        functions += [np.maximum(column - knot, 0) ** degree for knot in knots]
    return _explained(z, functions)


def kir(z, y, bandwidth):
    total = 0
    for value in y:
        window = np.exp(-(((y - value) / bandwidth) ** 2) / 2)
        mean = window @ z / window.sum()
        total = total + np.outer(mean, mean) / len(z)
    return total


def sirii(z, slices):
    shares = [np.mean(slices == h) for h in np.unique(slices)]
    spreads = [np.cov(z[slices == h].T, bias=True) for h in np.unique(slices)]
    gaps = spreads - np.average(spreads, axis=0, weights=shares)
    return sum(share * gap @ gap for share, gap in zip(shares, gaps, strict=True))


def hessian(z, y, residuals):
    y = standardise(y)
    if residuals:
        y = y - z @ np.linalg.lstsq(z, y)[0]
    return np.mean([value * np.outer(row, row) for row, value in zip(z, y, strict=True)], axis=0)


def phd(z, y, residuals=False):
    return np.linalg.matrix_power(hessian(z, y, residuals), 2)


def iht(z, y, residuals=False):
    slope, matrix = z.T @ standardise(y) / len(z), hessian(z, y, residuals)
    vectors = np.array([np.linalg.matrix_power(matrix, k) @ slope for k in range(z.shape[1])])
    return vectors.T @ vectors


def _contour_contrast(z, pairs, scores, fraction):
    """Over the fraction of the pairs with the least scores, and those tied with the last."""
    cutoff = np.sort(scores)[int(np.ceil(fraction * len(pairs) - 1e-9)) - 1] * (1 + 1e-11)
    steps = [z[i] - z[j] for (i, j), score in zip(pairs, scores, strict=True) if score <= cutoff]
    return 2 * np.eye(z.shape[1]) - np.mean([np.outer(step, step) for step in steps], axis=0)


def scr(z, y, fraction):
    pairs = list(combinations(range(len(z)), 2))
    return _contour_contrast(z, pairs, [abs(y[i] - y[j]) for i, j in pairs], fraction)


def gcr(z, y, fraction, radius):
    pairs = [(i, j) for i, j in combinations(range(len(z)), 2) if not np.allclose(z[i], z[j])]
    variances = []
    for i, j in pairs:
        along = (z[j] - z[i]) / np.linalg.norm(z[j] - z[i])
        offsets = (z - z[i]) - np.outer((z - z[i]) @ along, along)
        variances.append(np.var(y[np.linalg.norm(offsets, axis=1) <= radius]))
    return _contour_contrast(z, pairs, variances, fraction)


def partial(method, X, slices, groups):
    """The groups' matrices averaged, for X whitened by the pooled covariance; and that root."""
    centred = [X[groups == g] - X[groups == g].mean(axis=0) for g in np.unique(groups)]
    values, vectors = np.linalg.eigh(sum(part.T @ part for part in centred) / len(X))
    root, total = vectors @ np.diag(values**-0.5) @ vectors.T, 0
    for g, part in zip(np.unique(groups), centred, strict=True):
        for h in np.unique(slices[groups == g]):
            z = part[slices[groups == g] == h] @ root
            if method == "SIR":
                contrast = z.mean(axis=0)[:, None]
            else:
                contrast = np.cov(z.T, bias=True) - np.cov((part @ root).T, bias=True)
            total = total + len(z) / len(X) * contrast @ contrast.T
    return total, root


def ire(X, slices, start, n_steps=3000):
    """Cook and Ni's directions as rows and n F, by alternating least squares from `start`."""
    n, p = X.shape
    centred, inverse = X - X.mean(axis=0), np.linalg.inv(np.cov(X.T, bias=True))
    indicators = (slices[:, None] == np.unique(slices))[:, :-1].astype(float)
    indicators -= indicators.mean(axis=0)
    slopes = inverse @ centred.T @ indicators / n
    errors = indicators - centred @ slopes
    influence = [np.kron(e, inverse @ x) for e, x in zip(errors, centred, strict=True)]
    root = np.linalg.inv(np.linalg.cholesky(np.cov(np.transpose(influence), bias=True)))
    target, basis = root @ slopes.T.ravel(), np.transpose(start)
    for _ in range(n_steps):
        design = root @ np.kron(np.eye(slopes.shape[1]), basis)
        coordinates = np.linalg.lstsq(design, target)[0].reshape(slopes.shape[1], -1)
        design = root @ np.kron(coordinates, np.eye(p))
        solution = np.linalg.lstsq(design, target)[0]
        basis = np.linalg.qr(solution.reshape(-1, p).T)[0]
    return basis.T, n * np.sum((target - design @ solution) ** 2)

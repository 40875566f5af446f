"""The central-solution-space loss and the forward fit, from their formulas on the rows."""

from itertools import combinations, combinations_with_replacement

import numpy as np

from tests.oracle.basics import standardise, whiten


def monomials(scores, degree):
    columns = range(scores.shape[1])
    terms = [c for k in range(degree + 1) for c in combinations_with_replacement(columns, k)]
    return np.column_stack([scores[:, list(term)].prod(axis=1) for term in terms])


def fitted(values, design):
    return design @ np.linalg.lstsq(design, values)[0]


def _covariance(v):
    return np.cov(v.T, bias=True)


def _mean_square_step(v, pairs):
    return np.mean([np.outer(v[i] - v[j], v[i] - v[j]) for i, j in pairs], axis=0)


def _groups(slices):
    return [np.flatnonzero(slices == h) for h in np.unique(slices)]


# Each gives (weight, contrast) pairs for a centred variable v.
def sir(v, slices):
    return [(len(rows) / len(v), v[rows].mean(axis=0)) for rows in _groups(slices)]


def save(v, slices):
    return [(len(rows) / len(v), _covariance(v[rows]) - _covariance(v)) for rows in _groups(slices)]


def sirii(v, slices):
    average = sum(weight * contrast for weight, contrast in save(v, slices))
    return [(weight, contrast - average) for weight, contrast in save(v, slices)]


def dr(v, slices):
    cells = [[(i, j) for i in h for j in k] for h in _groups(slices) for k in _groups(slices)]
    return [(len(c) / len(v) ** 2, 2 * _covariance(v) - _mean_square_step(v, c)) for c in cells]


def kth_moment(v, y, degree):
    return [(1, v.T @ standardise(y) ** k / len(v)) for k in range(1, degree + 1)]


def regression(v, design):
    """PIR and CANCOR: the fit of v on functions of y, at each row."""
    return [(1 / len(v), row) for row in fitted(v, design)]


def kir(v, y, bandwidth):
    windows = np.exp(-(((y[:, None] - y) / bandwidth) ** 2) / 2)
    return [(1 / len(v), window @ v / window.sum()) for window in windows]


def phd(v, y):
    return [(1, (v.T * standardise(y)) @ v / len(v))]


def scr(v, y, fraction):
    pairs = sorted(combinations(range(len(v)), 2), key=lambda ij: abs(y[ij[0]] - y[ij[1]]))
    near = pairs[: int(np.ceil(fraction * len(pairs)))]
    return [(1, 2 * _covariance(v) - _mean_square_step(v, near))]


def _distance(contrasts, first, second):
    pairs = zip(contrasts(first), contrasts(second), strict=True)
    return sum(weight * np.sum((a - b) ** 2) for (weight, a), (_, b) in pairs)


def published_loss(contrasts, X, directions, degree):
    x = standardise(X)
    return _distance(contrasts, x, fitted(x, monomials(standardise(X @ directions.T), degree)))


def studentized_loss(contrasts, X, directions, degree):
    scores = whiten(X @ directions.T)[0]
    residual = standardise(X) - fitted(standardise(X), monomials(scores, degree))
    white = np.linalg.svd(residual, full_matrices=False)[0][:, : -len(directions)] * len(X) ** 0.5
    return _distance(contrasts, np.hstack([scores, white]), np.hstack([scores, 0 * white]))


def forward_loss(z, targets, weight, basis, degree):
    root = np.sqrt(weight)[:, None]
    design = root * monomials(z @ basis, degree)
    return np.sum((root * targets - fitted(root * targets, design)) ** 2)


def explanation(z, targets, basis, degree):
    residuals = targets - fitted(targets, monomials(z @ basis, degree))
    return len(z) * np.log(
        np.linalg.det(_covariance(targets)) / np.linalg.det(_covariance(residuals))
    )

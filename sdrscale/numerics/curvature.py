"""How the mean and the variance of x change along scores s, in rows that are held in memory.

With e the whitened residual of x and g orthonormal functions of s, linearity means
E[g e] = 0 for each nonlinear g, and constant variance means E[g (e eᵀ - I)] = 0 for each g.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from sdrscale.arrays import Array
from sdrscale.numerics.persistence import inflation
from sdrscale.numerics.spectra import resolved_eigh

_MAX_SCORES = 6
_MAX_RESIDUALS = 60
_ROWS_PER_TERM = 8
#: Test functions level off beyond this many deviations, so that a few far rows cannot rule them.
_REACH = 3.0
_PAIRS = 2**21


class Departure(NamedTuple):
    """The eigenvalue that it could add to a candidate matrix, net of noise, and its test."""

    size: float = 0.0
    p_value: float = 1.0


class _Regression(NamedTuple):
    """Of x on s. Its bases are orthonormal, and hold rows times the roots of their shares."""

    s: Array
    root: Array
    linear: Array
    residuals: Array
    bounded: Array  # the test functions, not yet orthonormal
    curved: Array  # what is nonlinear in them

    @classmethod
    def of(cls, X: Array, scores: Array, weights: Array) -> _Regression:
        root = _roots(weights)
        s = _orthonormal(root * _centred(scores, root), root) / root
        # Weights that depend on s alone change neither condition, and these tame heavy tails.
        root = _roots(weights / (1 + (s * s).sum(axis=1) / (s.shape[1] + 3)))
        linear = np.hstack([root, _orthonormal(root * s, root)])
        most = min(_MAX_RESIDUALS, len(X) // _ROWS_PER_TERM)
        residuals = _orthonormal(root * _centred(X, root), linear, most)
        bounded = root * _monomials(_REACH * np.tanh(s / _REACH))
        curved = _orthonormal(bounded[:, s.shape[1] :], linear)
        return cls(s, root, linear, residuals, bounded, curved)


def departures(X: Array, scores: Array, weights: Array) -> tuple[Departure, Departure]:
    """From linearity, and from constant variance.

    A bend can itself become a later score, and is then linear in the scores. So curvature is
    also sought along the leading ones alone, with the p-value adjusted for the number of looks.
    """
    d = scores.shape[1]
    fits = [_Regression.of(X, scores[:, :k], weights) for k in sorted({1, min(2, d), d})]
    looks = list(map(_curvature, fits))
    size, p_value = min(looks, key=lambda look: (look.p_value, -look.size))
    return Departure(size, min(p_value * len(looks), 1.0)), _spread(fits[-1])


def _roots(weights: Array) -> Array:
    return np.sqrt(weights / weights.sum())[:, None]


def _centred(columns: Array, root: Array) -> Array:
    return columns - (root * root).T @ columns


def _monomials(s: Array) -> Array:
    """The scores, then as many of their products of degree two and three as the rows can bear."""
    n, d = s.shape
    leading = range(min(d, _MAX_SCORES))
    products = [
        term
        for degree in ((2, 3) if d <= 3 else (2,))
        for term in sorted(combinations_with_replacement(leading, degree), key=max)
    ][: max(n // _ROWS_PER_TERM - d, 1)]
    return np.column_stack([s, *(s[:, list(term)].prod(axis=1) for term in products)])


def _orthonormal(columns: Array, known: Array, most: int | None = None) -> Array:
    """A basis of what the known basis leaves of the columns, in order of principal components."""
    norms = np.linalg.norm(columns, axis=0)
    columns = columns[:, norms > 0] / norms[norms > 0]
    columns -= known @ (known.T @ columns)
    wide = columns.shape[1] > len(columns)
    gram = columns @ columns.T if wide else columns.T @ columns
    values, vectors = (part[..., :most] for part in resolved_eigh(gram, 1e-9, scale=1))
    return vectors if wide else columns @ (vectors / np.sqrt(values))


def _curvature(fit: _Regression) -> Departure:
    # Each row of g is multiplied by its share, here and below.
    g, e = fit.curved * fit.root, fit.residuals / fit.root
    means, own = g.T @ e, (g * g).sum(axis=1, keepdims=True)
    rest = (fit.residuals - fit.curved @ (fit.curved.T @ fit.residuals)) / fit.root
    serial = inflation(fit.s, rest)
    return _judge(means.T @ means, (own * e).T @ e, g, lambda rows: e @ e[rows].T, serial)


def _noise(fit: _Regression) -> tuple[Array, Array]:
    """What polynomials of s leave of x, whitened, and the basis of that fit on the same scale."""
    known = fit.linear
    for terms in (fit.root * _monomials(fit.s), fit.curved):
        known = np.hstack([known, _orthonormal(terms, known)])
    # A row pulls the fitted mean towards itself, which would pass for a smaller variance.
    freedom = np.sqrt(np.maximum(1 - (known * known).sum(axis=1, keepdims=True), 1e-6))
    noise = _orthonormal(_orthonormal(fit.residuals, known) / freedom, fit.root)
    return noise / fit.root, known / freedom


def _spread(fit: _Regression) -> Departure:
    if not (fit.residuals.size and fit.s.size):
        return Departure()
    g, (e, fitted) = _orthonormal(fit.bounded, fit.root) * fit.root, _noise(fit)
    m = e.shape[1]
    own, lengths = (g * g).sum(axis=1), (e * e).sum(axis=1)
    # Residuals of one fit are correlated, as -fitted fittedᵀ, and so are their squares.
    shared = np.trace(_squared_means(g, fitted)) - own @ (fitted * fitted).sum(axis=1) ** 2
    noise = ((own * (lengths - 2))[:, None] * e).T @ e + (own.sum() + (m + 1) * shared) * np.eye(m)

    def inner(rows: slice) -> Array:
        """Of e eᵀ - I between rows."""
        return (e @ e[rows].T) ** 2 - lengths[:, None] - lengths[rows] + m

    return _judge(_squared_means(g, e), noise, g, inner, inflation(fit.s, e))


def _squared_means(g: Array, e: Array) -> Array:
    """Σ_k E[g_k e eᵀ]². Each g has mean zero, so subtracting I from e eᵀ would change nothing."""
    means = np.array([(column[:, None] * e).T @ e for column in g.T])
    return (means @ means).sum(axis=0)


def _judge(
    squares: Array, noise: Array, g: Array, inner: Callable[[slice], Array], serial: float
) -> Departure:
    """`squares` is a sum over all pairs of rows, and `noise` what it holds under the null.

    The terms of distinct rows then have mean zero, so their squares give the variance of the
    trace, whatever the tails. The test is the chi-square with that mean and variance.
    `serial` is the factor by which dependence between successive rows raises the noise.
    """
    n = len(g)
    rows = slice(None, None, -(-n * n // _PAIRS))
    terms = (g @ g[rows].T) * inner(rows)
    terms[np.arange(n)[rows], np.arange(terms.shape[1])] = 0
    noise = serial * noise
    mean, variance = np.trace(noise), 2 * serial**2 * np.vdot(terms, terms) * n / terms.shape[1]
    if not (mean > 1e-12 and variance > 0):
        return Departure()
    p_value = chdtrc(2 * mean**2 / variance, 2 * mean / variance * np.trace(squares))
    # Noise lifts the top eigenvalue but not the trace, which bounds it.
    excess = np.linalg.eigvalsh(squares - noise)
    return Departure(max(float(min(excess[-1], excess.sum())), 0.0), float(p_value))

"""Functions of y that a span should explain, and the score of how well it does."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.numerics.monomials import expand, highest_degree, invert_gram
from sdrscale.numerics.whitening import whiten_rows

_MOST_CLASS_TARGETS = 24
_BULK = 0.05, 0.95
_ROWS_PER_TERM = 4
_LEAST_UNEXPLAINED = 1e-10


@dataclass(frozen=True, eq=False)
class Targets:
    """L functions of y, centred and whitened on the rows that they were learnt from.

    Those for the location of y come first, and the whitening leaves their span alone.
    """

    #: For each response, its distinct values and their mid-ranks in (-1, 1).
    ranks: tuple[tuple[Array, Array], ...] = ()
    #: (2, q): the range of the bulk of each response, if y itself stands for its location.
    bulk: Array | None = None
    spread: bool = False
    #: (classes, L): the targets of each class.
    by_class: Array | None = None
    #: The value of y that stands for each class, unless that is its position.
    levels: Array | None = None
    mean: Array | float = 0.0
    matrix: Array | None = None

    @classmethod
    def of(
        cls, rows: Block, n_classes: int = 0, values: bool = False, spread: bool = True
    ) -> Targets:
        """Class indicators; or else the normal scores of y, and the square of its centred rank.

        With `values`, y itself, its far tails drawn in, replaces its normal scores. rows.X, which
        should be white, is read only when there are many classes.
        """
        if n_classes:
            raw = cls(by_class=_class_targets(rows, n_classes))
        else:
            ranks = tuple(_mid_ranks(column, rows.weights) for column in rows.y.T)
            raw = cls(ranks, np.array([_bulk(*t) for t in ranks]).T if values else None, spread)
        whitening = whiten_rows(raw(rows.y), rows.weights)
        return replace(raw, mean=whitening.mean, matrix=whitening.matrix)

    @classmethod
    def of_levels(cls, rows: Block, levels: Array) -> Targets:
        """For a numeric y whose values are taken as classes."""
        return replace(
            cls.of(rows._replace(y=levels.searchsorted(rows.y)), len(levels)), levels=levels
        )

    def __call__(self, y: Array) -> Array:
        """(n, L) from y (n, q)."""
        y = y if self.levels is None else self.levels.searchsorted(y)
        raw = self._numeric(y) if self.by_class is None else self.by_class[y[:, 0].astype(np.intp)]
        return raw if self.matrix is None else (raw - self.mean) @ self.matrix

    def _numeric(self, y: Array) -> Array:
        if self.bulk is not None and not self.spread:
            return _tamed(y, *self.bulk)
        ranks = np.column_stack([np.interp(v, *t) for v, t in zip(y.T, self.ranks, strict=True)])
        location = ndtri((ranks + 1) / 2) if self.bulk is None else _tamed(y, *self.bulk)
        return np.hstack([location, ranks**2]) if self.spread else location


def explanation(
    z: Array, targets: Array, weight: Array, bases: Array, degree: int = 3, held_out: bool = False
) -> Array:
    """How well each span explains y: the likelihood ratio statistic of a polynomial fit.

    It is -n log det of the residual covariance of the whitened targets on the monomials of ηᵀz,
    where n is the sum of the weights. Higher is better, and d = 0 scores zero. Between spans of
    one dimension, a difference is on the scale of a χ² statistic.

    Parameters
    ----------
    z : (n, r) array
        Roughly centred and whitened.
    targets : (n, L) array
        Such as `Targets.of(rows)(rows.y)`: functions of the ranks of y, or class indicators.
    weight : (n,) array
    bases : (S, r, d) array
    degree : int
        It is lowered where there are fewer than four rows for each monomial.
    held_out : bool
        Whether each row's residual is from the polynomial fitted without it, which makes
        dimensions comparable. The spans themselves are not refitted.

    Returns
    -------
    (S,) array
    """
    degree = highest_degree(bases.shape[2], len(z) / _ROWS_PER_TERM, degree)
    root, n = np.sqrt(weight), weight.sum()
    rooted = targets * root[:, None]

    def log_unexplained(basis: Array) -> float:
        monomials = expand(np.linalg.qr(basis)[0].T @ z.T, degree, root)
        inverse = invert_gram(monomials @ monomials.T)
        residuals = rooted - monomials.T @ (inverse @ (monomials @ rooted))
        if held_out:
            leverage = (inverse @ monomials * monomials).sum(axis=0) / np.maximum(weight, 1)
            residuals /= np.maximum(1 - leverage, 0.1)[:, None]
        variances = np.linalg.eigvalsh(residuals.T @ residuals / n)
        return float(np.log(np.maximum(variances, _LEAST_UNEXPLAINED)).sum())

    nothing = log_unexplained(np.empty((z.shape[1], 0)))
    return n * (nothing - np.array([log_unexplained(basis) for basis in bases]))


def _mid_ranks(column: Array, weight: Array) -> tuple[Array, Array]:
    values, which = np.unique(column, return_inverse=True)
    masses = np.bincount(which, weight)
    return values, (2 * masses.cumsum() - masses) / masses.sum() - 1


def _bulk(values: Array, ranks: Array) -> Array:
    """Mid-ranks are interpolated, so that a y which is nearly all one value keeps a range."""
    low, high = np.interp(2 * np.array(_BULK) - 1, ranks, values)
    return np.array([low, high if high > low else low + max(abs(low), 1)])


def _tamed(y: Array, low: Array, high: Array) -> Array:
    """y itself up to one width of the bulk beyond the bulk, and bounded at two widths more."""
    with np.errstate(over="ignore"):
        position = (y - low) / (high - low)
    inside = position.clip(-1, 2)
    return inside + 2 * np.tanh((position - inside) / 2)


def _class_targets(rows: Block, n_classes: int) -> Array:
    """Indicators; of many classes, the contrasts along which their means and spreads differ."""
    if n_classes <= _MOST_CLASS_TARGETS + 1:
        return np.eye(n_classes)
    codes, weight = rows.y[:, 0].astype(np.intp), rows.weights
    features = np.hstack([rows.X, rows.X**2 / np.sqrt(2)])
    features -= weight @ features / weight.sum()
    sums = np.column_stack([np.bincount(codes, weight * f, n_classes) for f in features.T])
    roots = np.sqrt(np.maximum(np.bincount(codes, weight, n_classes), 1e-100))[:, None]
    contrasts = np.linalg.svd(sums / roots, full_matrices=False)[0][:, :_MOST_CLASS_TARGETS]
    return contrasts * np.where(roots > 1e-49, 1 / roots, 0)

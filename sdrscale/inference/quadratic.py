"""The p-value of a squared length, from the independent terms that add up to the vector."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from sdrscale.arrays import Array

_MOST_DF = 1e6


class Outcome(NamedTuple):
    """A test's result. df is NaN where the reference is no chi-squared."""

    statistic: float
    df: float
    p_value: float


def chi_squared(statistic: float, df: float) -> Outcome:
    return Outcome(statistic, df, float(special.chdtrc(df, max(statistic, 0))))


def refer_to_terms(square: float, terms: Array, copies: Array, serial: bool) -> Outcome:
    """Refer ‖Σ u_g‖² to its distribution under random signs of the terms u_g (G, m).

    Its mean is Σ ‖u_g‖², and its variance and skewness come from the products of distinct terms.
    A chi-squared with the same three gives the tail. Unlike a plug-in covariance, this holds for
    heavy tails and for more entries than terms. A term with c copies is √c times each of them.
    """
    lengths = np.einsum("gm,gm->g", terms, terms)
    mean = lengths.sum()
    if not mean > 1e-12 * square or mean < 1e-24:
        return Outcome(square, math.nan, float(square < 1e-20))
    terms, lengths = terms / math.sqrt(mean), lengths / mean
    second, third = _cumulants(terms, lengths, copies)
    df = float(np.clip(second**3 / third**2, 1, _MOST_DF)) if third > 0 else _MOST_DF
    centre = 1.0
    if serial:
        # Neighbouring blocks are not quite independent, so their products count as known too.
        neighbours = np.einsum("gm,gm->g", terms[1:], terms[:-1])
        centre += 2 * neighbours.sum()
        second = (second - 2 * neighbours @ neighbours) * _long_run_ratio(terms) ** 2
    # The means of x and y were estimated, which costs one unit's worth of variance.
    correction = copies.sum() / (copies.sum() - 1)
    excess = (square / mean / correction - centre) * math.sqrt(df / max(second, 1e-12))
    return Outcome(square, df, chi_squared(df + excess, df).p_value)


def _cumulants(terms: Array, lengths: Array, copies: Array) -> tuple[float, float]:
    """tr K² and tr K³, where K holds the products of distinct copies and a zero diagonal."""
    if terms.shape[1] < len(terms):
        gram = terms.T @ terms
        squared_diagonal = np.einsum("gm,gm->g", terms @ gram, terms)
    else:
        gram = terms @ terms.T
        squared_diagonal = np.einsum("gh,gh->g", gram, gram)
    own = lengths / copies
    second = squared_diagonal.sum() - own @ lengths
    third = np.vdot(gram @ gram.T, gram) - 3 * own @ squared_diagonal + 2 * own**2 @ lengths
    return float(second), float(third)


def _long_run_ratio(terms: Array) -> float:
    """How much the neighbours add to a block's variance. Centring keeps a signal out of it."""
    centred = terms - terms.mean(axis=0)
    shared = np.vdot(centred[1:], centred[:-1]) / max(np.vdot(centred, centred), 1e-300)
    return float(np.clip(1 + 2 * (shared + 1 / len(terms)), 1, 1.5))

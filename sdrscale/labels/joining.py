"""The terms of two sets of rows together, and the linear maps that lead to them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from sdrscale.arrays import Array
from sdrscale.labels.coding import GAP, VALUE, Coding
from sdrscale.labels.columns import in_order
from sdrscale.labels.features import Features


def coding_of(features: Features) -> Coding:
    return features.coding or Coding({}, np.zeros(features.size, dtype=bool), None)


def reordered(coding: Coding, places: Array) -> Coding:
    """For the columns at these places."""
    levels = {
        k: coding.levels[old] for k, old in enumerate(places.tolist()) if old in coding.levels
    }
    return Coding(
        levels, coding.gaps[places], None if coding.fills is None else coding.fills[places]
    )


def join(columns: Features, sides: list[tuple[Coding, Array, float]]) -> Coding:
    """From each side's coding, the means of its terms, and its weight."""
    levels: dict[int, set[Any]] = {}
    held, totals = np.zeros((2, columns.size))  # the weight of the numbers, and their sum
    for coding, mean, weight in sides:
        is_number = ~np.isin(np.arange(columns.size), list(coding.levels))
        share = is_number * (1 - np.where(coding.gaps, mean[coding.gap_terms], 0))
        held += weight * share
        totals += weight * share * mean[coding.first_terms]
        for column, own in coding.levels.items():
            if not (own or coding.gaps[column]):
                raise ValueError(too_many_names(columns.name(column)))
            levels.setdefault(column, set()).update(own)
    if mixed := [column for column, own in levels.items() if own and held[column]]:
        raise ValueError(
            f"X holds numbers in some rows and labels in others, in {columns.names(mixed)}. Give "
            'each column one type in all rows; for a factor, use astype("category").'
        )
    factors = {k: tuple(in_order(levels[k])) for k in sorted(levels) if not held[k]}
    gaps = np.any([coding.gaps for coding, _, _ in sides], axis=0)
    is_filled = any(coding.fills is not None for coding, _, _ in sides)
    return Coding(factors, gaps, totals / np.where(held > 0, held, 1) if is_filled else None)


def translation(old: Coding, new: Coding, places: Array) -> tuple[Any, Any]:
    """Two sparse (old terms, new terms) matrices. New column k is old column places[k].

    The first takes each term to its namesake, if it has one. The second adds to that the change
    in each fill, which is a multiple of the term for the gap.
    """
    terms = {key: term for term, key in enumerate(_keys(old))}
    pairs = np.array(
        [(terms.get((places[k], role), -1), j) for j, (k, role) in enumerate(_keys(new))]
    )
    pairs = pairs[pairs[:, 0] >= 0]
    same = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), (old.size, new.size))
    refilled = np.setdiff1d(old.gaps[places].nonzero()[0], list(new.levels))
    if old.fills is None or new.fills is None:
        return same, same
    entries = old.gap_terms[places[refilled]], new.first_terms[refilled]
    changes = new.fills[refilled] - old.fills[places[refilled]]
    return same, same + sparse.csr_array((changes, entries), same.shape)


def too_many_names(column: str) -> str:
    return (
        f"Column {column} holds names or identifiers, nearly all different, and more rows cannot "
        "join them exactly. Drop it, and fit the rows again."
    )


def _keys(coding: Coding) -> list[tuple[int, Any]]:
    pairs = zip(coding.owners.tolist(), coding.roles.tolist(), strict=True)
    return [(k, role if role in (VALUE, GAP) else (coding.levels[k][role],)) for k, role in pairs]

"""The map from the user's columns to numeric terms: a dummy for each level, and filled gaps."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sdrscale.arrays import Array
from sdrscale.kernels.compilation import read_only
from sdrscale.kernels.dummies import MISSING, NO_DUMMY, look_up, write_terms
from sdrscale.labels import kinds
from sdrscale.labels.cells import Cells, values_of
from sdrscale.labels.text import cell_at_fault, spelling
from sdrscale.labels.wording import listed, numbers_as_text

#: Sparse products beat BLAS where less than this share of the cells is not zero.
SPARSE_SHARE = 1 / 16
#: The role of a term that is not a level. A level's role is its position among the levels.
VALUE, GAP = -1, -2


@dataclass(frozen=True, eq=False)
class Coding:
    """Terms follow the order of the columns, and the gaps of numeric columns come last.

    A factor has a term for every level, so that no level is special. A factor without levels, as
    identifiers are, has one term that is always zero.
    """

    #: For each factor, its levels in sorted order.
    levels: dict[int, tuple[Any, ...]]
    #: (P,): whether the column has a term that is 1 where its cell is empty.
    gaps: Array
    #: (P,): what an empty numeric cell becomes; None where it stays missing.
    fills: Array | None

    @cached_property
    def _layout(self) -> tuple[Array, Array]:
        counts = np.ones(len(self.gaps), dtype=np.intp)
        for column, levels in self.levels.items():
            counts[column] = max(len(levels) + self.gaps[column], 1)
        owners, starts = np.repeat(np.arange(len(counts)), counts), counts.cumsum() - counts
        roles = np.full(len(owners), VALUE)
        for column, levels in self.levels.items():
            own = [*range(len(levels)), *[GAP] * int(self.gaps[column])]
            roles[starts[column] : starts[column] + len(own)] = own
        trailing = np.setdiff1d(self.gaps.nonzero()[0], list(self.levels))
        return np.append(owners, trailing), np.append(roles, np.full(len(trailing), GAP))

    @property
    def owners(self) -> Array:
        """(T,): the column of each term."""
        return self._layout[0]

    @property
    def roles(self) -> Array:
        """(T,): VALUE, GAP or the position of a level."""
        return self._layout[1]

    @property
    def size(self) -> int:
        return len(self.owners)

    @cached_property
    def first_terms(self) -> Array:
        """(P,): each column's value, or its first level."""
        return np.unique(self.owners, return_index=True)[1]

    @cached_property
    def gap_terms(self) -> Array:
        """(P,): each column's term for an empty cell, or -1."""
        terms = np.full(len(self.gaps), -1)
        terms[self.owners[self.roles == GAP]] = np.flatnonzero(self.roles == GAP)
        return terms

    @cached_property
    def factors(self) -> list[slice]:
        """For each factor that has levels, its terms. They sum to 1 in every training row."""
        return [
            slice(start := self.first_terms[column], start + len(levels) + self.gaps[column])
            for column, levels in self.levels.items()
            if levels
        ]

    @property
    def is_sparse(self) -> bool:
        """Whether the terms of a dense table are nearly all zero."""
        return len(self.gaps) < SPARSE_SHARE * self.size

    def expand(self, X: Any, name: Callable[[int], str], as_sparse: bool) -> Any:
        """The terms (n, T) of what `read_cells` gave. `name` names a column in a message."""
        values, labels = values_of(X), X.labels if isinstance(X, Cells) else {}
        if stray := {k: own for k, own in labels.items() if k not in self.levels}:
            values = numbers_from_labels(values, stray, name)
        dummies = np.empty((len(self.levels), X.shape[0]), dtype=np.intp)
        for target, column in zip(dummies, self.levels, strict=True):
            codes = (
                values[:, [column]].toarray()[:, 0]
                if kinds.is_sparse(values)
                else values[:, column]
            )
            look_up(*self._table(column, codes, labels.get(column), name), target)
        if as_sparse or kinds.is_sparse(values):
            terms = self._sparse_terms(values, dummies)
            return terms if as_sparse else terms.toarray()
        terms = np.empty((len(values), self.size))
        fills = np.full(len(self.gaps), np.nan) if self.fills is None else self.fills
        places = self.first_terms, self.gap_terms, self._factor_columns
        write_terms(read_only(values), dummies, self._numeric, *places, fills, terms)
        return terms

    @cached_property
    def _factor_columns(self) -> Array:
        return np.array(list(self.levels), dtype=np.intp)

    @cached_property
    def _numeric(self) -> Array:
        return np.setdiff1d(np.arange(len(self.gaps)), self._factor_columns)

    @cached_property
    def _places(self) -> dict[int, dict[Any, int]]:
        """For each factor, the position of each level, also under its spelling."""
        return {
            column: {spelling(level): k for k, level in enumerate(levels)}
            | {level: k for k, level in enumerate(levels)}
            for column, levels in self.levels.items()
        }

    def _table(
        self, column: int, codes: Array, labels: list[Any] | None, name: Callable[[int], str]
    ) -> tuple[Array, Array]:
        """Codes (n,), and the term that is 1 for each code and then for an empty cell."""
        places, first = self._places[column], self.first_terms[column]
        if_empty = self.gap_terms[column] if self.fills is not None or not places else MISSING
        if not places:
            return np.where(np.isnan(codes), np.nan, 0.0), np.array([NO_DUMMY, if_empty])
        if labels is None:  # these rows hold only levels that look like numbers
            distinct = np.unique(codes[~np.isnan(codes)])
            labels, codes = (
                distinct.tolist(),
                np.where(np.isnan(codes), np.nan, distinct.searchsorted(codes)),
            )
        found = [places[x] if x in places else places.get(spelling(x), -1) for x in labels]
        held = np.unique(codes[~np.isnan(codes)]).astype(int).tolist() if -1 in found else []
        if new := [repr(labels[code]) for code in held if found[code] < 0]:
            warnings.warn(
                f"Column {name(column)} has levels that the fit has not seen, which count as its "
                f"average: {listed(sorted(new))}.",
                stacklevel=2,
            )
        return codes, np.array([*(NO_DUMMY if k < 0 else first + k for k in found), if_empty])

    def _sparse_terms(self, values: Any, dummies: Array) -> Any:
        numbers = sparse.coo_array(values[:, self._numeric])
        rows, columns, cells = numbers.row, self._numeric[numbers.col], numbers.data
        empty = np.isnan(cells)
        if self.fills is not None:
            cells = np.where(empty, self.fills[columns], cells)
        marked = empty & self.gaps[columns]
        factors, coded = (dummies != NO_DUMMY).nonzero()
        hot = dummies[factors, coded]
        firsts = self.first_terms[self._factor_columns[factors]]
        entries = zip(
            (cells, rows, self.first_terms[columns]),
            (np.ones(marked.sum()), rows[marked], self.gap_terms[columns[marked]]),
            (np.where(hot < 0, np.nan, 1.0), coded, np.where(hot < 0, firsts, hot)),
            strict=True,
        )
        data, *places = map(np.concatenate, entries)
        return sparse.csr_array((data, tuple(places)), (values.shape[0], self.size))


def numbers_from_labels(
    values: Array, labels: dict[int, list[Any]], name: Callable[[int], str]
) -> Array:
    """The values, with these columns' codes replaced by the numbers that they must stand for."""
    values = values.copy(order="F")
    for column, own in labels.items():
        held = ~np.isnan(values[:, column])
        codes = values[held, column].astype(np.intp)
        cells = [own[code] for code in np.unique(codes)]
        if text := [cell for cell in cells if not isinstance(cell, int | float)]:
            fault = cell_at_fault(dict.fromkeys(text, 1))
            raise ValueError(numbers_as_text(name(column), text[0] if fault is None else fault))
        values[held, column] = np.array(own, dtype=object)[codes]
    return values

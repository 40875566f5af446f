"""Learn the terms of X from its census, and read rows as those terms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.labels.cells import dense
from sdrscale.labels.census import MAX_LEVELS, Census, Levels
from sdrscale.labels.coding import GAP, SPARSE_SHARE, VALUE, Coding
from sdrscale.labels.columns import in_order
from sdrscale.labels.features import Features
from sdrscale.labels.projection import filled
from sdrscale.labels.text import cell_at_fault, is_identifier
from sdrscale.labels.wording import infinite_values, missing_values, numbers_as_text
from sdrscale.numerics.extremes import Extremes
from sdrscale.numerics.spread import Spread


@dataclass(frozen=True, eq=False)
class Design:
    """What a census tells of the terms. Arrays have an entry for each term that is not masked."""

    features: Features
    columns: Array  # the terms that are not masked
    spread: Spread
    extremes: Extremes
    n_imputed: Array
    #: The share of the cells that is not zero, if the terms are read as sparse rows.
    density: float | None

    @classmethod
    def of(
        cls,
        census: Census,
        source: Features,
        columns: Array,
        weight: float,
        nan_policy: str,
        is_sparse: bool,
        keep_identifiers: bool = False,
    ) -> Design:
        """`census` is of these `columns` of the source, on rows of this total weight."""
        levels = _levels(census, source, keep_identifiers)
        _require_complete(census, source, columns, nan_policy)
        gaps = census.n_empty > 0
        gaps[[k for k, own in levels.items() if not own and census.weight[k]]] = False
        if source.sample_dims:  # a term for each gap would double a grid and lose its layout
            levels, gaps = {}, np.zeros_like(gaps)
        coding = Coding(levels, gaps, census.mean if nan_policy == "impute" else None)
        owners, roles = coding.owners, coding.roles
        shares = np.where(roles == GAP, 1 - census.weight[owners] / weight, 0).clip(0, 1)
        for column, own in levels.items():
            counts = [census.levels[column].weights[level] / weight for level in own]
            shares[coding.first_terms[column] :][: len(own)] = (
                counts if counts[1:] or gaps[column] else 1
            )
        is_number = (roles == VALUE) & ~np.isin(owners, list(levels))
        spread = Spread(
            weight,
            np.where(is_number, census.mean[owners], shares),
            np.where(is_number, census.scatter[owners] / weight, shares * (1 - shares)),
        )
        low = np.where(is_number, census.low[owners], shares == 1)
        high = np.where(is_number, census.high[owners], shares > 0)
        is_counted = (roles == GAP) if levels or gaps.any() else is_number
        n_imputed = np.where(is_counted, census.n_empty[owners], 0)
        stored = census.n_stored / census.n_rows if is_sparse else len(gaps)
        density = stored / coding.size if is_sparse or coding.is_sparse else None
        if levels or gaps.any():
            source, columns = source.coded(coding), np.arange(coding.size)
        return cls(
            source,
            columns,
            spread,
            Extremes.within(low, high, spread, census.n_rows),
            n_imputed,
            density,
        )

    @property
    def is_sparse(self) -> bool:
        """Whether sums are cheaper on sparse rows."""
        return self.density is not None and self.density < SPARSE_SHARE

    @property
    def origin(self) -> Array:
        """A typical row that keeps sparse rows sparse: zero wherever a column may hold zeros."""
        low, high = self.extremes[:2]
        return np.where((low > 0) | (high < 0), self.spread.mean, 0)

    def read(self, cells: Blocks) -> Blocks:
        """Blocks of the terms. They are sparse if there is a `density`."""
        features, fills = self.features, self.spread.mean if self.n_imputed.any() else None

        def as_terms(block: Block) -> Block:
            if features.coding is not None:
                return block._replace(X=features.terms(block.X))
            return block if fills is None else block._replace(X=filled(block.X, fills))

        if features.coding is None and fills is None:
            return cells
        return cells.map(as_terms, 0 if self.density is not None else len(self.columns))


def densified(blocks: Blocks, width: int) -> Blocks:
    return blocks.map(lambda block: block._replace(X=dense(block.X)), width)


def _levels(census: Census, source: Features, keep_identifiers: bool) -> dict[int, tuple[Any, ...]]:
    """Those of each factor. A column of identifiers, or of empty cells alone, gets none."""
    levels: dict[int, tuple[Any, ...]] = dict.fromkeys(
        np.flatnonzero(census.weight == 0).tolist(), ()
    )
    for column, found in census.levels.items():
        if found.n_rows:
            n_numbers = census.n_rows - census.n_empty[column] - found.n_rows
            _require_factor(found, n_numbers, source.name(column))
            names_rows = is_identifier(len(found.rows), found.rows.total()) and not keep_identifiers
            levels[column] = () if names_rows else tuple(in_order(found.rows))
        if len(levels[column]) > MAX_LEVELS:
            raise ValueError(
                f"Column {source.name(column)} has more than {MAX_LEVELS:,} levels, which is the "
                "limit. Join its rare levels, or drop it."
            )
    return dict(sorted(levels.items()))


def _require_factor(found: Levels, n_numbers: int, name: str) -> None:
    """`n_numbers` counts the cells of chunks in which the column held numbers alone."""
    if found.declared and not is_identifier(len(found.rows), found.rows.total()):
        return
    fault = cell_at_fault(found.rows)
    if found.declared and not isinstance(fault, str):
        return
    if fault is not None or n_numbers:
        raise ValueError(
            numbers_as_text(name, min(found.rows, key=str) if fault is None else fault)
        )


def _require_complete(census: Census, source: Features, columns: Array, nan_policy: str) -> None:
    if nan_policy == "raise" and (
        where := source.worst(columns, census.n_empty + census.n_infinite)
    ):
        raise ValueError(missing_values(where))
    if where := source.worst(columns, census.n_infinite):
        raise ValueError(infinite_values(where))

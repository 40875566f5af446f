"""From the arguments of `fit` to blocks of rows that are aligned but not yet cleaned."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sdrscale.engine import Block, Blocks
from sdrscale.engine.block import split_table, stored_width
from sdrscale.engine.threads import ThreadItems
from sdrscale.labels import kinds
from sdrscale.labels.cells import may_hold_labels, read_cells
from sdrscale.labels.columns import Column, block_maker, read_column
from sdrscale.labels.features import Features, require_same_length
from sdrscale.labels.tables import Predictors, read_rows, read_table


class Source(NamedTuple):
    features: Features
    blocks: Blocks
    responses: Blocks  # the same rows without X, which is not read for them
    columns: dict[str, Column]
    expected_rows: float
    #: Whether X is sparse, and whether the types of its columns allow labels.
    is_sparse: bool = False
    has_labels: bool = False
    #: Whether X and y come from one Dask expression, which may give its rows in any order.
    moves_together: bool = False


def read_predictors(X: Any, like: Features, sample_dim: Any, method: str) -> Predictors:
    """New data, with its columns in the order of a fit."""
    if like.coding is not None and like.coding.levels and isinstance(X, np.ndarray | list):
        X = pd.DataFrame(X, columns=like.columns.axes[0].labels)
    like = like.columns
    if kinds.is_xarray(X):
        from sdrscale.labels import grids

        predictors = grids.read_grid(X, grids.remaining_dims(X, like, sample_dim), like)
    else:
        predictors = read_table(X, like)
    if predictors.features.size != like.size:
        raise ValueError(
            f"X has {predictors.features.size} features, but {method} is expecting {like.size} "
            "features as input."
        )
    return predictors


def read_source(
    X: Any,
    beside: dict[str, Any],
    sample_dim: Any,
    n_jobs: int | None,
    like: Features | None,
    method: str,
) -> Source:
    """`beside` holds y, and may hold sample_weight and groups."""
    if beside["y"] is None:
        raise ValueError(f"{method} requires y to be passed, but the target y is None.")
    is_grid = kinds.is_xarray(X)
    if like is not None:
        predictors = read_predictors(X, like, sample_dim, method)
    elif is_grid:
        from sdrscale.labels import grids

        predictors = grids.read_grid(X, grids.find_sample_dims(X, beside["y"], sample_dim), None)
    else:
        predictors = read_table(X, None)
    data, features = predictors.data, predictors.features
    if features.size == 0:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape={tuple(X.shape)}) while a minimum of 1 is "
            "required."
        )
    columns, index, owner = {}, predictors.row_labels, "X"
    lazy, may_be_invented = kinds.is_lazy(data), not is_grid
    is_lazy_frame = lazy and kinds.is_dask_frame(data)
    for argument, values in beside.items():
        if values is None:
            continue
        if is_grid:
            from sdrscale.labels import grids

            values = grids.rows_beside(values, X, features.sample_dims, argument)
        # The index of a Dask series must be read to be compared with one that is in memory.
        load = not lazy or (index is not None and kinds.is_dask_frame(values))
        column = read_column(values, argument, load)
        if may_be_invented and column.row_labels is not None:
            index = None if _pairs_by_position(index, column) else index
            may_be_invented = False
        columns[argument] = column.aligned(index, owner)
        if index is None and not is_lazy_frame:
            index, owner = column.row_labels, argument

    is_sparse, has_labels = kinds.is_sparse(data._meta if lazy else data), may_hold_labels(data)
    if lazy:
        from sdrscale.labels.lazy import read_lazily

        found = read_lazily(data, columns, n_jobs)
    else:
        found = _read_in_slices(data, columns, n_jobs)
    blocks, responses, n_rows, moves_together = found
    features = features if like is None else like.columns
    return Source(
        features, blocks, responses, columns, n_rows, is_sparse, has_labels, moves_together
    )


def _pairs_by_position(index: pd.Index | None, column: Column) -> bool:
    """Whether X has only the index that pandas gives any table, and the column has real labels."""
    labels = column.row_labels
    if index is None or labels is None or labels.equals(index) or index.name is not None:
        return False
    if len(labels) != len(index) or not index.equals(pd.RangeIndex(len(index))):
        return False
    if labels.is_unique and labels.isin(index).all():
        raise ValueError(
            f"X has the default index 0 to {len(index) - 1}, and the index of {column.argument} "
            "holds the same numbers in another order, so rows could pair by position or by label. "
            f"For position, pass {column.argument}.to_numpy(); for labels, pass "
            f"{column.argument}.sort_index()."
        )
    return True


def _read_in_slices(
    X: Any, columns: dict[str, Column], n_jobs: int | None
) -> tuple[Blocks, Blocks, float, bool]:
    n_rows, make = X.shape[0], block_maker(columns.values())
    for column in columns.values():
        require_same_length(len(column.data), n_rows, column.argument)
    runs = split_table(n_rows, stored_width(X))
    responses = [make(None, *[column.data[run] for column in columns.values()]) for run in runs]

    def with_predictors(block: Block, index: int) -> Block:
        return Block(read_cells(read_rows(X, runs[index])), *block[1:])

    blocks = ThreadItems(responses, n_jobs, (with_predictors,))
    return Blocks(blocks), Blocks(ThreadItems(responses, n_jobs)), n_rows, False

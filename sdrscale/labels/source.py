"""From the arguments of `fit` to blocks of rows that are aligned but not yet cleaned."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sdrscale.engine import Block, Blocks
from sdrscale.engine.block import split_table
from sdrscale.engine.threads import ThreadItems
from sdrscale.labels import kinds
from sdrscale.labels.columns import Column, read_column
from sdrscale.labels.features import Features, align, require_same_length
from sdrscale.labels.numbers import to_floats
from sdrscale.labels.tables import Predictors, read_rows, read_table

#: Stands for the length of a partition that has not been read, to judge what fits in memory.
_GUESSED_ROWS = 2**20
_FIELDS = {"y": "y", "sample_weight": "weight", "groups": "groups"}


class Source(NamedTuple):
    features: Features
    blocks: Blocks
    responses: Blocks  # the same rows without X, which is not read for them
    columns: dict[str, Column]
    expected_rows: float


def read_predictors(X: Any, like: Features, sample_dim: Any, method: str) -> Predictors:
    """New data, with its columns in the order of a fit."""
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
    lazy = kinds.is_lazy(data)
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
        columns[argument] = _aligned(column, index, owner)
        if index is None and not is_lazy_frame:
            index, owner = column.row_labels, argument

    if is_lazy_frame:
        data, columns = _match_partitions(data, columns)
    make = _block_maker(columns)
    build = _from_dask if lazy else _from_slices
    blocks, responses, n_rows = build(make, data, list(columns.values()), features.size, n_jobs)
    return Source(like or features, blocks, responses, columns, n_rows)


def _aligned(column: Column, index: Any, owner: str = "X") -> Column:
    order = align(column.row_labels, index, column.argument, owner)
    return column if order is None else column._replace(data=column.data[order], row_labels=index)


def _block_maker(columns: dict[str, Column]) -> Callable[..., Block]:
    """A function from one chunk of X, or None, and one of each column to a Block."""
    readers = [column.reader for column in columns.values()]

    def make(X: Any, *chunks: Any) -> Block:
        first = chunks[0] if X is None else X
        fields: dict[str, Any] = {}
        for reader, chunk in zip(readers, chunks, strict=True):
            if len(chunk) != first.shape[0]:
                raise ValueError(
                    f"In one chunk, X has {first.shape[0]} rows but {reader.argument} has "
                    f"{len(chunk)}. Their lengths must be equal in each: take both from one frame."
                )
            values = reader.convert(chunk)
            if kinds.is_pandas(first) and kinds.is_pandas(chunk):
                order = align(chunk.index, first.index, reader.argument)
                values = values if order is None else values[order]
            fields[_FIELDS[reader.argument]] = values
        return Block(np.empty((len(first), 0)) if X is None else to_floats(X), **fields)

    return make


def _from_slices(
    make: Callable[..., Block], X: Any, columns: list[Column], width: int, n_jobs: int | None
) -> tuple[Blocks, Blocks, float]:
    n_rows = X.shape[0]
    for column in columns:
        require_same_length(len(column.data), n_rows, column.argument)
    runs = split_table(n_rows, width)
    responses = [make(None, *[column.data[run] for column in columns]) for run in runs]

    def with_predictors(block: Block, index: int) -> Block:
        return Block(to_floats(read_rows(X, runs[index])), *block[1:])

    blocks = ThreadItems(responses, n_jobs, (with_predictors,))
    return Blocks(blocks), Blocks(ThreadItems(responses, n_jobs)), n_rows


def _from_dask(
    make: Callable[..., Block], X: Any, columns: list[Column], width: int, n_jobs: int | None
) -> tuple[Blocks, Blocks, float]:
    from sdrscale.engine import chunks

    zip_parts: Callable[..., Any]
    parts, n_rows, zip_parts = (
        [X, *(column.data for column in columns)],
        math.nan,
        chunks.zip_frames,
    )
    if not kinds.is_dask_frame(X):
        arrays = [
            chunks.frame_to_array(c.data, c.reader.convert)
            if kinds.is_dask_frame(c.data)
            else c.data
            for c in columns
        ]
        parts, zip_parts = chunks.line_up([X, *arrays]), chunks.zip_arrays
        if not math.isnan(n_rows := parts[0].shape[0]):
            for column, part in zip(columns, parts[1:], strict=True):
                require_same_length(len(part), n_rows, column.argument)
    blocks = Blocks(zip_parts(make, parts, n_jobs))
    responses = Blocks(zip_parts(lambda *chunk: make(None, *chunk), parts[1:], n_jobs))
    if len(responses.items) != len(blocks.items):  # Dask joined the partitions of the narrow read
        responses = blocks.map(Block.without_predictors)
    return blocks, responses, _GUESSED_ROWS * len(blocks.items) if math.isnan(n_rows) else n_rows


def _match_partitions(X: Any, columns: dict[str, Column]) -> tuple[Any, dict[str, Column]]:
    """Leave X a Dask frame if each column is partitioned like it, and else make it an array."""
    from sdrscale.engine.chunks import frame_to_array

    matched = {}
    for argument, column in columns.items():
        data = column.data
        if kinds.is_dask_frame(data) and X.known_divisions and data.known_divisions:
            if data.divisions != X.divisions:
                # Dask can widen the range of an index, but not narrow it.
                ends = (
                    min(X.divisions[0], data.divisions[0]),
                    max(X.divisions[-1], data.divisions[-1]),
                )
                if ends != (X.divisions[0], X.divisions[-1]):
                    wider = X.repartition(
                        divisions=(ends[0], *X.divisions[1:-1], ends[1]), force=True
                    )
                    return _match_partitions(wider, columns)
                data = data.repartition(divisions=X.divisions, force=True)
        elif kinds.is_dask_frame(data) and data.npartitions != X.npartitions:
            matched[argument] = read_column(data, argument, load=True)
            continue
        matched[argument] = column._replace(data=data)
    if all(kinds.is_dask_frame(column.data) for column in matched.values()):
        return X, matched
    if any(column.row_labels is not None for column in matched.values()):
        index = X.index.compute()
        matched = {argument: _aligned(column, index) for argument, column in matched.items()}
    return frame_to_array(X, to_floats), matched

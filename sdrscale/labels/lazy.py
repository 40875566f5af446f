"""Pair the chunks of a lazy X with those of y, the weights and the groups."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd

from sdrscale.engine import Block, Blocks, chunks
from sdrscale.engine.graphs import Chunks, DaskItems, zip_chunks
from sdrscale.labels import kinds
from sdrscale.labels.columns import Column, block_maker, read_column
from sdrscale.labels.features import require_same_length
from sdrscale.labels.wording import unstable_rows

#: Stands for the length of a partition that has not been read, to judge what fits in memory.
_GUESSED_ROWS = 2**20
#: The rows of a partition that are compared between reads.
_FINGERPRINT_ROWS = 32


def read_lazily(
    X: Any, columns: dict[str, Column], n_jobs: int | None
) -> tuple[Blocks, Blocks, float, bool]:
    """The blocks, the same without X, the likely rows, and whether all are in one expression."""
    if kinds.is_dask_frame(X):
        return _read_frame(*_with_same_divisions(X, columns), n_jobs)
    if not chunks.frames_become_arrays():
        columns = {
            argument: read_column(c.data, argument, load=True) if kinds.is_dask_frame(c.data) else c
            for argument, c in columns.items()
        }
    arrays = [
        column.data.map_partitions(
            convert := column.reader.convert, meta=convert(column.data._meta)
        )
        if kinds.is_dask_frame(column.data)
        else column.data
        for column in columns.values()
    ]
    parts, (n_rows, *lengths) = chunks.line_up([X, *arrays])
    for argument, length in zip(columns, () if parts else lengths, strict=False):
        require_same_length(int(length), int(n_rows), argument)
    make = block_maker(columns.values())
    blocks = _as_blocks(make, parts, n_jobs)
    responses = _as_blocks(lambda *beside: make(None, *beside), parts[1:], n_jobs)
    return (
        blocks,
        responses,
        _GUESSED_ROWS * len(blocks.items) if math.isnan(n_rows) else n_rows,
        False,
    )


def _as_blocks(function: Any, parts: list[Chunks], n_jobs: int | None) -> Blocks:
    return Blocks(DaskItems(zip_chunks(function, parts), n_jobs))


def _read_frame(
    X: Any, columns: dict[str, Column], n_jobs: int | None
) -> tuple[Blocks, Blocks, float, bool]:
    """Columns partitioned like X join its expression. The others are paired by position."""
    joined = [column for column in columns.values() if kinds.is_dask_frame(column.data)]
    apart = [column for column in columns.values() if not kinds.is_dask_frame(column.data)]
    frames = chunks.of_frames([X, *(column.data for column in joined)])
    n_rows, others, fingerprints = _GUESSED_ROWS * frames.numblocks[0], [], []
    if apart:
        labelled = any(column.row_labels is not None for column in apart)
        found = DaskItems(frames, n_jobs).map(lambda parts, _: _look_at(parts[0], labelled))
        lengths, fingerprints, indexes = map(list, zip(*found.results(), strict=True))
        n_rows, index = sum(lengths), indexes[0].append(indexes[1:]) if labelled else None
        for column in apart:
            data = chunks.with_known_lengths(column.aligned(index).data)
            require_same_length(len(data), n_rows, column.argument)
            others.append(chunks.cut(data, lengths))
    make = block_maker(joined + apart)

    def paired(parts: tuple[Any, ...], index: int) -> Block:
        (table, *own), *beside = parts
        if fingerprints and _look_at(table, False)[1] != fingerprints[index]:
            raise ValueError(unstable_rows(index))
        return make(table, *own, *beside)

    blocks = Blocks(
        DaskItems(zip_chunks(lambda *parts: parts, [frames, *others]), n_jobs).map(paired)
    )
    if not joined:
        responses = _as_blocks(lambda *beside: make(None, *beside), others, n_jobs)
    elif not apart:
        narrow = chunks.of_frames([column.data for column in joined])
        responses = _as_blocks(lambda parts: make(None, *parts), [narrow], n_jobs)
    if (joined and apart) or len(responses.items) != len(blocks.items):
        responses = blocks.map(Block.without_predictors)
    return blocks, responses, n_rows, not apart


def _look_at(part: pd.DataFrame, with_index: bool) -> tuple[int, list[int], Any]:
    few = part.iloc[:: len(part) // _FINGERPRINT_ROWS + 1, :_FINGERPRINT_ROWS]
    return len(part), pd.util.hash_pandas_object(few).tolist(), part.index if with_index else None


def _with_same_divisions(X: Any, columns: dict[str, Column]) -> tuple[Any, dict[str, Column]]:
    """Each Dask series repartitioned like X, or loaded where that cannot be done."""
    matched = {}
    for argument, column in columns.items():
        data = column.data
        if kinds.is_dask_frame(data) and X.known_divisions and data.known_divisions:
            if data.divisions != X.divisions:
                # Dask can widen the range of an index, but not narrow it.
                first = min(X.divisions[0], data.divisions[0])
                last = max(X.divisions[-1], data.divisions[-1])
                if (first, last) != (X.divisions[0], X.divisions[-1]):
                    wider = X.repartition(divisions=(first, *X.divisions[1:-1], last), force=True)
                    return _with_same_divisions(wider, columns)
                column = column._replace(data=data.repartition(divisions=X.divisions, force=True))
        elif kinds.is_dask_frame(data) and data.npartitions != X.npartitions:
            column = read_column(data, argument, load=True)
        matched[argument] = column
    return X, matched

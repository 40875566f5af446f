"""Line up the chunks of several Dask collections, so that each task sees the same whole rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from sdrscale.engine.graphs import Chunks, literal, unique_name

_MAX_CHUNK_BYTES = 2**27


def with_whole_rows(array: Any) -> Any:
    """The array with one chunk across each row, and long chunks cut to a size that suits a task."""
    lengths = array.chunks[0]
    if not math.isnan(array.shape[0]):
        row_bytes = max(math.prod(array.shape[1:]), 1) * array.dtype.itemsize
        # A chunk that already holds whole rows is read whole, so only a giant one gains by a cut.
        slack = 1 if math.prod(array.numblocks[1:]) > 1 else 4
        if max(lengths) * row_bytes > slack * _MAX_CHUNK_BYTES:
            most = max(_MAX_CHUNK_BYTES // row_bytes, 1)
            lengths = tuple(
                min(most, length - first) for length in lengths for first in range(0, length, most)
            )
    return _rechunked(array, lengths)


def _rechunked(array: Any, lengths: Sequence[float]) -> Any:
    """Under query planning, Dask cannot compute a rechunking that changes nothing."""
    layout = (tuple(lengths), *((size,) for size in array.shape[1:]))
    return array if layout == array.chunks else array.rechunk(layout)


def line_up(arrays: Sequence[Any]) -> tuple[list[Chunks], list[float]]:
    """The arrays in the row chunks of the first lazy one, and their lengths.

    The others may be NumPy arrays. Unknown lengths are counted, at the cost of a pass, unless all
    have as many unknown chunks. Arrays of unequal length are not cut.
    """
    unknown = [isinstance(array, da.Array) and math.isnan(array.shape[0]) for array in arrays]
    if all(unknown) and len({array.numblocks[0] for array in arrays}) == 1:
        return [of_collection(with_whole_rows(array)) for array in arrays], [math.nan] * len(arrays)
    arrays = list(map(with_known_lengths, arrays))
    if len({len(array) for array in arrays}) > 1:
        return [], [len(array) for array in arrays]
    lengths = with_whole_rows(next(a for a in arrays if isinstance(a, da.Array))).chunks[0]
    return [cut(array, lengths) for array in arrays], [sum(lengths)] * len(arrays)


def with_known_lengths(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if math.isnan(array.shape[0]) else array


def cut(array: Any, lengths: Sequence[int]) -> Chunks:
    """A NumPy or Dask array in chunks of whole rows."""
    if isinstance(array, da.Array):
        return of_collection(_rechunked(array, lengths))
    parts = np.split(array, np.cumsum(lengths)[:-1])
    return Chunks.of(unique_name("rows"), list(map(literal, parts)))


def frames_become_arrays() -> bool:
    """Dask cannot do that under query planning."""
    return not getattr(da, "array_expr_enabled", bool)()


def of_collection(collection: Any) -> Chunks:
    """Through Dask's protocol for collections, which its arrays keep under query planning too."""
    keys, graph = list(flatten(collection.__dask_keys__())), collection.__dask_graph__()
    name, *place = keys[0]
    if not isinstance(graph, HighLevelGraph):
        graph = HighLevelGraph({name: dict(graph)}, {name: set()})
    return Chunks(graph, name, (len(keys), *(1,) * (len(place) - 1)))


def of_frames(frames: Sequence[Any]) -> Chunks:
    """A tuple with a partition of each of several Dask frames or series, which have equally many.

    They form one expression, so the columns of one source are read, and shuffled, together.
    """
    import dask.dataframe as dd

    columns = [getattr(frame._meta, "columns", None) for frame in frames]

    def together(*parts: Any) -> tuple[Any, ...]:
        return tuple(map(with_columns_in_order, parts, columns))

    options = {"align_dataframes": False, "enforce_metadata": False}
    zipped = dd.map_partitions(together, *frames, meta=(None, object), **options)
    # The stages of `optimize` but for tuning, which would join the partitions of a narrow Parquet
    # read, so that they no longer match those of X.
    return of_collection(zipped.expr.simplify().lower_completely().simplify().fuse())


def with_columns_in_order(part: Any, columns: Any) -> Any:
    """Dask takes a frame's columns from its first file, and the others may have another order."""
    return part if columns is None or part.columns.equals(columns) else part[columns]


def _only_chunk(nested: Any) -> Any:
    while isinstance(nested, list):
        nested = nested[0]
    return nested


def map_row_chunks(function: Callable[[Any], Any], array: Any, meta: Any) -> Any:
    """A lazy array with the same row chunks, and with the columns and type of meta."""
    rows = with_whole_rows(array)
    index = (0, *range(array.ndim, array.ndim + meta.ndim - 1))
    result = da.blockwise(
        lambda chunk: function(_only_chunk(chunk)),
        index,
        rows,
        tuple(range(array.ndim)),
        new_axes=dict(zip(index[1:], meta.shape[1:], strict=True)),
        meta=meta,
        token="sdrscale-rows",  # under query planning, a fixed name breaks the rechunking before it
    )
    return result if math.isnan(array.shape[0]) else _rechunked(result, array.chunks[0])

"""Line up the chunks of several Dask collections, so that each task sees the same whole rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from sdrscale.engine.graphs import DaskItems, unique_name

_MAX_CHUNK_BYTES = 2**27
_META = np.empty(0, dtype=object)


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
    return array.rechunk((lengths, *(-1,) * (array.ndim - 1)))


def line_up(arrays: Sequence[Any]) -> list[Any]:
    """Dask arrays with the row chunks of the first lazy one. The others may be NumPy arrays.

    Unknown lengths are counted, at the cost of a pass, unless all have as many unknown chunks.
    """
    unknown = [isinstance(array, da.Array) and math.isnan(array.shape[0]) for array in arrays]
    if all(unknown) and len({array.numblocks[0] for array in arrays}) == 1:
        return [with_whole_rows(array) for array in arrays]
    arrays = [
        array.copy().compute_chunk_sizes() if count else array
        for array, count in zip(arrays, unknown, strict=True)
    ]
    if len({len(array) for array in arrays}) > 1:
        return arrays
    lengths = with_whole_rows(next(a for a in arrays if isinstance(a, da.Array))).chunks[0]
    chunks = [(lengths, *((size,) for size in array.shape[1:])) for array in arrays]
    return [
        array.rechunk(layout)
        if isinstance(array, da.Array)
        else da.from_array(array, layout, name=False, asarray=False)
        for array, layout in zip(arrays, chunks, strict=True)
    ]


def zip_arrays(
    function: Callable[..., Any], arrays: Sequence[Any], n_jobs: int | None
) -> DaskItems:
    """One item for each row chunk of arrays that are lined up: the function of their chunks."""
    arguments: list[Any] = []
    axes = [0]
    for array in arrays:
        own = range(len(axes), len(axes) + array.ndim - 1)
        arguments += [array, (0, *own)]
        axes += own
    # Every axis stays, with its one chunk, because Dask fuses no reads across a contraction.
    zipped = da.blockwise(
        function,
        tuple(axes),
        *arguments,
        align_arrays=False,
        adjust_chunks=dict.fromkeys(axes, 1),
        meta=np.empty((0,) * len(axes), dtype=object),
        name=unique_name("block"),
    )
    return DaskItems(zipped, n_jobs)


def zip_frames(
    function: Callable[..., Any], frames: Sequence[Any], n_jobs: int | None
) -> DaskItems:
    """As zip_arrays, for Dask data frames and series with equally many partitions."""
    zipped = _map_partitions(function, frames, _META)
    chunks = ((1,) * zipped.numblocks[0],)
    return DaskItems(da.Array(zipped.dask, zipped.name, chunks, meta=_META), n_jobs)


def frame_to_array(frame: Any, convert: Callable[[Any], Any]) -> Any:
    """A Dask array, of unknown length, with one converted partition in each chunk."""
    return _map_partitions(convert, [frame], convert(frame._meta))


def _map_partitions(function: Callable[..., Any], frames: Sequence[Any], meta: Any) -> Any:
    import dask.dataframe as dd

    # One expression for all the frames, so that columns of one source are read once. Tuning
    # would join the partitions of a narrow Parquet read, which then no longer match those of X.
    with dask.config.set({"optimization.tune.active": False}):
        return dd.map_partitions(
            function, *frames, meta=meta, align_dataframes=False, enforce_metadata=False
        )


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
        name=unique_name("rows"),
    )
    return result if math.isnan(array.shape[0]) else result.rechunk({0: array.chunks[0]})

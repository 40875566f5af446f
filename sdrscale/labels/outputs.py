"""Functions of the rows of X alone. A result for each row comes in the container that X did."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks, running
from sdrscale.engine.block import split_table, stored_width
from sdrscale.engine.items import Items
from sdrscale.engine.threads import ThreadItems
from sdrscale.labels import kinds
from sdrscale.labels.cells import read_cells
from sdrscale.labels.features import Features
from sdrscale.labels.source import read_predictors
from sdrscale.labels.tables import Predictors, as_pandas, read_rows, read_table

T = TypeVar("T")


class Output(NamedTuple):
    """What a function of rows gives: one column for each label, or a vector if they are None."""

    dim: str
    labels: Sequence[Any] | None
    dtype: Any = np.float64
    #: Whether a data frame in memory gets a frame back. scikit-learn indexes predictions as arrays.
    as_frame: bool = True


def map_rows(
    function: Callable[[Array], Array], predictors: Predictors, output: Output, n_jobs: int | None
) -> Any:
    """The function takes what `read_cells` gives. Lazy predictors give a lazy result."""
    data, labels = predictors.data, output.labels
    tail = () if labels is None else (len(labels),)
    empty = np.empty((0, *tail), output.dtype)

    def apply(chunk: Any) -> Array:
        cells = read_cells(chunk)
        runs = split_table(cells.shape[0], stored_width(cells))
        parts = [function(cells[run]) for run in runs] if cells.shape[0] else [empty]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    if kinds.is_dask_frame(data):
        from sdrscale.engine.chunks import with_columns_in_order

        columns = data.columns

        def of_partition(part: Any) -> Any:
            return as_pandas(apply(with_columns_in_order(part, columns)), part, labels)

        return data.map_partitions(of_partition, meta=as_pandas(empty, data._meta, labels))
    if kinds.is_dask_array(data):
        from sdrscale.engine.chunks import map_row_chunks

        return predictors.wrap(map_row_chunks(apply, data, empty), output.dim, labels)

    values = np.empty((data.shape[0], *tail), output.dtype)

    def fill(run: slice, _: int) -> None:
        values[run] = apply(read_rows(data, run))

    runs = split_table(len(values), stored_width(data))
    with running("Transforming"):
        list(ThreadItems(runs, n_jobs).map(fill).results())
    if kinds.is_foreign_array(data) and values.dtype != object:
        from array_api_compat import array_namespace, device

        xp, place = array_namespace(data), device(data)
        if values.dtype == float and "float64" not in xp.__array_namespace_info__().dtypes(
            device=place
        ):
            values = values.astype(np.float32)
        return xp.asarray(values, device=place)
    is_frame = kinds.is_pandas(data) or isinstance(data, nw.DataFrame)
    return (
        values if is_frame and not output.as_frame else predictors.wrap(values, output.dim, labels)
    )


def reduce_rows(statistic: Callable[[Block], T], X: Any, like: Features | None) -> T:
    """The merged statistic of an X that comes without a response, in the order of any features."""

    def as_block(chunk: Any) -> Block:
        cells = read_cells(chunk)
        return Block(cells, np.empty((cells.shape[0], 0)))

    if like is not None:
        data = read_predictors(X, like, None, "the metric").data
    else:
        data = X.data if kinds.is_xarray(X) else read_table(X, None).data
    items: Items
    if kinds.is_lazy(data):
        from sdrscale.engine import chunks
        from sdrscale.engine.graphs import DaskItems

        if kinds.is_dask_frame(data):
            items = DaskItems(chunks.of_frames([data]), None).map(lambda own, _: as_block(own[0]))
        else:
            items = DaskItems(chunks.line_up([data])[0][0], None).map(lambda own, _: as_block(own))
    else:
        runs = split_table(data.shape[0], stored_width(data))
        items = ThreadItems(runs, None).map(lambda run, _: as_block(read_rows(data, run)))
    with running("Reading X"):
        return Blocks(items).reduce(statistic)

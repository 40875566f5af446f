"""Functions of the rows of X alone. A result for each row comes in the container that X did."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks, running
from sdrscale.engine.block import split_table
from sdrscale.engine.items import Items
from sdrscale.engine.threads import ThreadItems
from sdrscale.labels import kinds
from sdrscale.labels.features import Features
from sdrscale.labels.numbers import to_floats
from sdrscale.labels.source import read_predictors
from sdrscale.labels.tables import Predictors, as_pandas, read_rows, read_table

T = TypeVar("T")


class Output(NamedTuple):
    """What a function of rows gives: one column for each label, or a vector if they are None."""

    dim: str
    labels: Sequence[Any] | None
    dtype: Any = np.float64


def map_rows(
    function: Callable[[Array], Array], predictors: Predictors, output: Output, n_jobs: int | None
) -> Any:
    """The function takes (n, p) floats. Lazy predictors give a lazy result and are not read."""
    data, labels = predictors.data, output.labels
    tail = () if labels is None else (len(labels),)
    empty = np.empty((0, *tail), output.dtype)

    def apply(chunk: Any) -> Array:
        floats = to_floats(chunk)
        runs = split_table(*floats.shape)
        parts = [function(floats[run]) for run in runs] if len(floats) else [empty]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    if kinds.is_dask_frame(data):
        meta = as_pandas(empty, data._meta, labels)
        return data.map_partitions(lambda part: as_pandas(apply(part), part, labels), meta=meta)
    if kinds.is_dask_array(data):
        from sdrscale.engine.chunks import map_row_chunks

        return predictors.wrap(map_row_chunks(apply, data, empty), output.dim, labels)

    values = np.empty((data.shape[0], *tail), output.dtype)

    def fill(run: slice, _: int) -> None:
        values[run] = apply(read_rows(data, run))

    runs = split_table(len(values), predictors.features.size)
    with running("Transforming"):
        list(ThreadItems(runs, n_jobs).map(fill).results())
    if kinds.is_foreign_array(data) and values.dtype != object:
        from array_api_compat import array_namespace, device

        return array_namespace(data).asarray(values, device=device(data))
    return predictors.wrap(values, output.dim, labels)


def reduce_rows(statistic: Callable[[Block], T], X: Any, like: Features | None) -> T:
    """The merged statistic of an X that comes without a response, in the order of any features."""

    def as_block(chunk: Any) -> Block:
        floats = to_floats(chunk)
        return Block(floats, np.empty((len(floats), 0)))

    if like is not None:
        data = read_predictors(X, like, None, "the metric").data
    else:
        data = X.data if kinds.is_xarray(X) else read_table(X, None).data
    items: Items
    if kinds.is_lazy(data):
        from sdrscale.engine import chunks

        if kinds.is_dask_frame(data):
            items = chunks.zip_frames(as_block, [data], None)
        else:
            items = chunks.zip_arrays(as_block, chunks.line_up([data]), None)
    else:
        runs = split_table(data.shape[0], math.prod(data.shape[1:]))
        items = ThreadItems(runs, None).map(lambda run, _: as_block(read_rows(data, run)))
    with running("Reading X"):
        return Blocks(items).reduce(statistic)

"""Awkward Dask graphs give the fit that the same rows give in memory."""

from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import sdrscale as sdr
from sdrscale.engine import chunks
from tests.support import CountingSource, assert_same_fit, base_data


@pytest.fixture
def table(X, y):
    labels = pd.cut(y, [-np.inf, -1, 1, np.inf], labels=False).astype(str)
    return pd.DataFrame(X, columns=list("abcde")).assign(y=y, label=labels, w=np.arange(2000) % 3)


@pytest.mark.parametrize(
    ("x_chunks", "y_chunks"),
    [((500, 2), 300), (((1999, 1), 5), -1), (((0, 900, 0, 1100), 5), 2000), (-1, 7), (20, 20)],
)
def test_any_chunks_equal_memory(method, X, y, x_chunks, y_chunks):
    order = np.argsort(y)
    X, y = np.c_[X, np.arange(2000) // 500 + X[order, 4] ** 2][order], y[order]
    X[:, 4] = np.arange(2000) // 500 % 3 + 0.5  # constant within each chunk
    expected = method().fit(X, y)
    assert_same_fit(method().fit(da.from_array(X, x_chunks), da.from_array(y, y_chunks)), expected)
    assert_same_fit(method().fit(da.from_array(X, x_chunks), y), expected)


@pytest.mark.parametrize("response", ["y", "label"])
def test_filtered_frame_equals_pandas(method, table, response):
    table = table.sort_values("a", ignore_index=True)
    lazy = dd.from_pandas(table, 6)
    table, lazy, columns = table[table.a > 0], lazy[lazy.a > 0], list("abcde")
    expected = method().fit(table[columns], table[response], table.w)
    X, y, weight = lazy[columns], lazy[response], lazy.w
    for arguments in [
        (X, y, weight),
        (X.values, y, weight.values),
        (X, table[response].to_numpy(), weight),
        (X, y.repartition(npartitions=2), table.w),
        (X.clear_divisions(), y.repartition(npartitions=2).clear_divisions(), weight),
    ]:
        assert_same_fit(method().fit(*arguments), expected)
    scores = expected.transform(lazy)
    assert isinstance(scores, dd.DataFrame)
    pd.testing.assert_frame_equal(scores.compute(), expected.transform(table))
    np.testing.assert_allclose(expected.transform(X.values).compute(), expected.transform(table))


def test_categories_are_numbered_over_all_partitions(table):
    table = table.sort_values("label", ignore_index=True)
    lazy = dd.from_pandas(table, 5)
    fit = sdr.SIR().fit(lazy[list("abcde")], lazy.label.astype("category"))
    assert list(fit.classes_) == ["0", "1", "2"]
    assert_same_fit(fit, sdr.SIR().fit(table[list("abcde")], table.label))


def test_partitions_with_other_rows_are_refused(table):
    X = dd.from_pandas(table[list("abcde")], 4).clear_divisions()
    with pytest.raises(ValueError, match="different row labels"):
        sdr.SIR().fit(X, dd.from_pandas(table.y[::-1], 4, sort=False))


@pytest.mark.parametrize("name", ["SIR", "SAVE", "DR"])
def test_fit_reads_x_once_and_transform_not_at_all(X, y, name):
    source, response = CountingSource(X), CountingSource(y)
    lazy = source.lazy(300)
    fit = getattr(sdr, name)().fit(lazy, response.lazy(450))
    assert (source.passes, response.passes) == (1, 2)
    scores = fit.transform(lazy)
    assert (source.passes, scores.chunks[0]) == (1, lazy.chunks[0])
    np.testing.assert_allclose(scores.compute(), fit.transform(X))


def test_omitting_rows_reads_x_twice(X, y):
    X[::7, 0] = np.nan
    source = CountingSource(X)
    sdr.SIR(nan_policy="omit").fit(source.lazy(300), y)
    assert source.passes == 2


def test_a_source_that_holds_both_x_and_y_is_read_twice(X, y):
    source = CountingSource(np.c_[X, y])
    both = source.lazy(300).map_blocks(np.copy, meta=X[:0])
    sdr.SIR().fit(both[:, :5], both[:, 5])
    assert source.passes == 2


def test_a_loader_that_gives_new_rows_each_time_is_refused():
    seeds = iter(range(100))
    load = dask.delayed(lambda: np.column_stack(base_data(seed=next(seeds))))
    both = da.from_delayed(load(), (2000, 6), float)
    with pytest.raises(ValueError, match="different rows on two reads"):
        sdr.SIR().fit(both[:, :5], both[:, 5])


def test_a_giant_chunk_is_cut_and_transform_restores_it(X, y, monkeypatch):
    monkeypatch.setattr(chunks, "_MAX_CHUNK_BYTES", 8000)
    lazy = da.from_array(X, -1)
    assert chunks.with_whole_rows(lazy).numblocks == (10, 1)
    fit = sdr.DR().fit(lazy, y)
    assert_same_fit(fit, sdr.DR().fit(X, y))
    assert fit.transform(lazy).chunks == ((2000,), (2,))


def test_numbers_stored_as_objects_are_numbers_as_in_memory():
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = np.round(X[:, 0] + X[:, 1] ** 2, 1).astype(object)
    y[5] = None
    lazy = sdr.DR(nan_policy="omit").fit(da.from_array(X, (250, 3)), da.from_array(y, 250))
    in_memory = sdr.DR(nan_policy="omit").fit(X, y)
    assert lazy.n_slices_ == in_memory.n_slices_ == 5
    np.testing.assert_allclose(lazy.components_, in_memory.components_, atol=1e-10)


def test_several_responses_stored_as_objects(X, y):
    both = np.c_[y, X[:, 2]]
    lazy = sdr.SIR().fit(da.from_array(X, (700, 5)), da.from_array(both.astype(object), (700, 2)))
    assert_same_fit(lazy, sdr.SIR().fit(X, both))


def test_an_executor_as_the_scheduler_keeps_its_own_threads(X, y):
    with ThreadPoolExecutor(2) as pool, dask.config.set(scheduler=pool):
        lazy = sdr.SAVE(n_jobs=2).fit(da.from_array(X, (700, 5)), y)
    assert_same_fit(lazy, sdr.SAVE().fit(X, y))

"""Data frames: rows are aligned, and columns taken, by label."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import sdrscale as sdr
from tests.support import assert_same_fit


def test_rows_are_aligned_by_label(X, y):
    weight = np.arange(len(y)) % 3
    expected = sdr.DR().fit(X, y, weight)
    series = [pd.Series(v).sample(frac=1, random_state=k) for k, v in enumerate((y, weight))]
    arrays = [xr.DataArray(each.rename_axis("time")) for each in series]
    cube = xr.DataArray(X, {"time": np.arange(len(y))}, ("time", "feature"))
    for table in (
        pd.DataFrame(X).rename_axis("time"),
        cube,
        cube.chunk(time=300),
        dd.from_pandas(pd.DataFrame(X), 3),
    ):
        assert_same_fit(sdr.DR().fit(table, *series), expected)
        assert_same_fit(sdr.DR().fit(table, *arrays), expected)


def test_other_labels_and_reordered_duplicates_are_refused(X, y):
    with pytest.raises(ValueError, match=r"different row labels.*lacks 0"):
        sdr.DR().fit(pd.DataFrame(X)[::-1], pd.Series(y, np.arange(1, len(y) + 1)))
    twice = np.arange(len(y)) // 2
    table, series = pd.DataFrame(X, twice), pd.Series(y, twice)
    assert_same_fit(sdr.DR().fit(table, series), sdr.DR().fit(X, y))
    with pytest.raises(ValueError, match="duplicate row labels"):
        sdr.DR().fit(table, series[::-1])


@pytest.mark.parametrize(
    "names", [["c", "a", "b"], [2, 0, 1], [0, "a", 1], [(1, 2), (1, 3), (0, 1)]]
)
def test_transform_takes_columns_by_label(X, y, names):
    table = pd.DataFrame(X[:, :3], np.arange(len(y))[::-1], names)
    fit = sdr.DR().fit(table, y)
    scores = fit.transform(table.iloc[:, ::-1].assign(note="ignored"))
    assert list(scores.columns) == ["dr0", "dr1"]
    assert scores.index.equals(table.index)
    np.testing.assert_allclose(scores, sdr.DR().fit_transform(X[:, :3], y), atol=1e-10)
    assert list(map(str, fit.to_dataset().feature.values)) == list(map(str, names))
    with pytest.raises(ValueError, match="lacks") as error:
        fit.transform(table.iloc[:, 1:])
    assert repr(names[0]) in str(error.value)


def test_a_default_index_says_nothing_about_other_labels(X, y):
    weight = pd.Series(np.arange(len(y)) % 3, np.arange(len(y)) + 7)
    fit = sdr.DR().fit(pd.DataFrame(X), pd.Series(y, weight.index), weight[::-1])
    assert_same_fit(fit, sdr.DR().fit(X, y, weight))
    with pytest.raises(ValueError, match=r"default index.*y.to_numpy\(\).*y.sort_index\(\)"):
        sdr.DR().fit(pd.DataFrame(X), pd.Series(y).sample(frac=1, random_state=0))


def test_pandas_na_among_objects_is_missing(X, y):
    table, response = pd.DataFrame(X).astype({1: object}), pd.Series(y, dtype=object)
    table.loc[0, 1] = response[1] = pd.NA
    assert_same_fit(sdr.DR(nan_policy="omit").fit(table, response), sdr.DR().fit(X[2:], y[2:]))


def test_arrow_arrays_of_text_or_with_nulls_are_responses(X, y):
    gone, labels = np.arange(len(y)) < 9, np.where(y > 0, "a", "b")
    for values in (y, labels):
        for array in (own := pa.array(values, mask=gone), pa.chunked_array([own])):
            assert_same_fit(
                sdr.DR(nan_policy="omit").fit(X, array), sdr.DR().fit(X[9:], values[9:])
            )


def test_a_decimal_response_is_numbers(X, y):
    decimals = [Decimal(f"{value:.2f}") for value in y]
    typed = pd.Series(decimals, dtype=pd.ArrowDtype(pa.decimal128(10, 2)))
    expected = sdr.SAVE().fit(X, y.round(2))
    for response in (decimals, typed, pl.Series(decimals), pa.array(decimals)):
        assert_same_fit(sdr.SAVE().fit(X, response), expected)
    with pytest.raises(ValueError, match="y holds numbers, but as text"):
        sdr.SAVE().fit(X, typed.astype(str))


def test_duplicate_columns_are_refused_by_name(X, y):
    with pytest.raises(ValueError, match="duplicate column labels: 'a'"):
        sdr.DR().fit(pd.DataFrame(X, columns=list("aabcd")), y)


def test_mixed_numeric_columns_equal_their_values(X, y):
    kinds = {0: "float32", 1: "Int64", 2: "double[pyarrow]", 3: object, 4: bool}
    table = pd.DataFrame((X * 2).round()).astype(kinds)
    assert_same_fit(sdr.DR().fit(table, y), sdr.DR().fit(table.astype(float).to_numpy(), y))


def test_polars_nulls_are_missing_and_dates_are_refused(X, y):
    table = pl.DataFrame(X, list("abcde")).with_columns(
        pl.when(pl.col("c") < 2).then(pl.col("c")), pl.col("e") > 0
    )
    labels, values = np.where(y > 0, "a", "b"), np.c_[X[:, :4], X[:, 4] > 0]
    fit, kept = sdr.DR(nan_policy="omit").fit(table, pl.Series(labels)), X[:, 2] < 2
    assert_same_fit(fit, sdr.DR().fit(values[kept], labels[kept]))
    scores = fit.transform(table[table.columns[::-1]])
    np.testing.assert_allclose(scores.to_numpy()[kept], fit.transform(values[kept]), atol=1e-12)
    with pytest.raises(ValueError, match="'day' of dtype Date"):
        sdr.DR().fit(table.with_columns(day=pl.date(2020, 1, 1)), y)


def test_transform_follows_the_nan_policy(X, y):
    fit = sdr.DR().fit(X, y)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match=r"column 1 \(1 value\)"):
        fit.transform(X)
    assert fit.transform(X[:0]).shape == (0, 2)


def test_result_is_a_copy(X, y):
    fit = sdr.DR().fit(X, y)
    expected, result = fit.transform(X), fit.to_dataset()
    result["center"].values[:] = 0
    np.testing.assert_array_equal(fit.transform(X), expected)

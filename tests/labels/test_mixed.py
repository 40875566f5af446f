"""Labels count when X, y and the weights come in different kinds of container."""

import enum

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sdrscale as sdr
from sdrscale.labels import grids
from tests.support import assert_same_fit


def shuffled(values):
    return values.sample(frac=1, random_state=0)


@pytest.fixture
def image(X):
    coords = {"i": np.arange(40)[::-1], "j": range(50), "band": list("abcde")}
    return xr.DataArray(X.reshape(40, 50, 5), coords)


def test_weights_follow_the_labels_of_y_when_x_has_none(X, y):
    weight = pd.Series(1 + 3.0 * (X[:, 2] > 0))
    expected = sdr.DR().fit(X, y, weight)
    assert_same_fit(sdr.DR().fit(X, pd.Series(y), shuffled(weight)), expected)
    with pytest.raises(ValueError, match="y and sample_weight have different row labels"):
        sdr.DR().fit(X, pd.Series(y), weight.set_axis(weight.index + 1))


@pytest.mark.parametrize("sample_dim", [None, ("i", "j")])
def test_a_series_is_aligned_with_several_sample_dimensions(image, X, y, sample_dim):
    series = image.isel(band=0).copy(data=y.reshape(40, 50)).T.to_series()
    fit = sdr.DR(sample_dim=sample_dim).fit(image, shuffled(series))
    np.testing.assert_allclose(fit.components_, sdr.DR().fit(X, y).components_, atol=1e-9)


def test_a_dask_series_is_aligned_with_a_lazy_cube(X, y):
    cube = xr.DataArray(X, {"time": range(len(y))}, ("time", "feature")).chunk(time=500)
    series = dd.from_pandas(shuffled(pd.Series(y)), 4, sort=False)
    assert_same_fit(sdr.DR().fit(cube, series), sdr.DR().fit(X, y))


def test_the_divisions_of_y_may_reach_beyond_those_of_x(X, y):
    frame = dd.from_pandas(pd.DataFrame(X)[100:1500], 3)
    whole = dd.from_pandas(pd.DataFrame({"y": y, "row": range(len(y))}), 4)
    part = whole[(whole.row >= 100) & (whole.row < 1500)]
    assert_same_fit(sdr.DR().fit(frame, part.y), sdr.DR().fit(X[100:1500], y[100:1500]))
    with pytest.raises(ValueError, match=r"In one chunk, X has \d+ rows but y has"):
        sdr.DR().fit(frame, whole.y)


def test_a_table_of_cells_is_matched_to_a_grid_by_label(X, y):
    coords = {"time": range(len(y)), "lat": [1.0, 2.0], "lon": [0, 5]}
    cube = xr.DataArray(X[:, :4].reshape(-1, 2, 2), coords)
    fit, table = sdr.DR().fit(cube, y), cube.to_series().unstack(["lon", "lat"]).sort_index(axis=1)
    np.testing.assert_allclose(fit.transform(table), fit.transform(cube))
    with pytest.raises(ValueError, match="lacks the cell labels"):
        fit.transform(table.iloc[:, 1:])


def test_one_step_of_a_dataset_is_transformed(image, y):
    dataset = image.to_dataset("band")
    fit = sdr.DR(sample_dim=("i", "j")).fit(dataset, y)
    for step in ({"i": 3}, {"i": 3, "j": 7}):
        xr.testing.assert_allclose(
            fit.transform(dataset.sel(step)), fit.transform(dataset).sel(step)
        )


def test_the_columns_of_an_arrow_table_are_taken_by_name(X, y):
    pa = pytest.importorskip("pyarrow")
    table = pa.table(dict(zip("abcde", X.T, strict=True)))
    fit = sdr.DR().fit(table, y)
    np.testing.assert_allclose(fit.transform(table.select(list("edcba"))), fit.transform(X))


def test_text_for_slice_edges_is_refused_by_name(X, y):
    with pytest.raises(ValueError, match="slice_edges='auto'"):
        sdr.SIR(slice_edges="auto").fit(X, y)


@pytest.mark.parametrize("as_dataset", [False, True])
def test_a_file_opened_without_chunks_is_not_loaded(image, y, tmp_path, monkeypatch, as_dataset):
    monkeypatch.setattr(grids, "_VALUES_PER_READ", 3000)
    dataset = image.to_dataset("band") if as_dataset else image.to_dataset(name="v")
    dataset.to_netcdf(tmp_path / "image.nc", engine="h5netcdf")
    expected = sdr.DR(sample_dim=("i", "j")).fit_transform(image, y)
    with xr.open_dataset(tmp_path / "image.nc") as opened:
        field = opened if as_dataset else opened.v
        scores = sdr.DR(sample_dim=("i", "j")).fit_transform(field, y)
        assert not any(array.variable._in_memory for array in opened.data_vars.values())
    assert scores.chunks is None
    xr.testing.assert_allclose(scores, expected)


def test_labels_need_no_order(X, y):
    Sign = enum.Enum("Sign", "low high")
    fit = sdr.SIR().fit(X, [Sign.high if value > 0 else Sign.low for value in y])
    np.testing.assert_allclose(fit.components_, sdr.SIR().fit(X, y > 0).components_)


@pytest.mark.parametrize("kind", [list, tuple])
def test_nan_among_text_is_missing_and_no_class(X, y, kind):
    with pytest.raises(ValueError, match="1 missing value"):
        sdr.SIR().fit(X, kind([np.nan, *np.where(y[1:] > 0, "a", "b").tolist()]))


def test_a_gap_that_lasts_a_whole_batch_follows_the_nan_policy(X, y):
    cube = xr.DataArray(np.c_[X, X[:, 0] * np.nan].reshape(-1, 2, 3), dims=("time", "lat", "lon"))
    cube[1990:, 0, 1] = np.nan
    fit = sdr.PHD(nan_policy="omit").fit(cube[:1990], y[:1990]).partial_fit(cube[1990:], y[1990:])
    assert fit.n_omitted_ == 10
    assert_same_fit(fit, sdr.PHD(nan_policy="omit").fit(cube, y))
    with pytest.raises(ValueError, match=r"cell \(lat=0, lon=1\) \(10 values\)"):
        fit.set_params(nan_policy="raise").partial_fit(cube[1990:], y[1990:])

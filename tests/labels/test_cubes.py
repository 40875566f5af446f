"""Gridded fields: masked cells, coordinates and Datasets."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sdrscale as sdr
from tests.support import assert_same_fit

LAND = np.array([[1, 1, 1], [0, 1, 0], [0, 0, 0]], dtype=bool)


@pytest.fixture
def cube(X):
    values = np.full((len(X), 3, 3), np.nan)
    values[:, ~LAND] = X
    coords = {
        "time": pd.date_range("2000", periods=len(X)),
        "lat": [0.1, 0.2, 0.5],
        "lon": [0, 5, 9],
    }
    cube = xr.DataArray(values, coords, name="sst")
    cube.lat.attrs["units"] = "degrees_north"
    return cube.assign_coords(area=cube.lat * cube.lon, year=cube.time.dt.year)


@pytest.fixture
def series(cube, y):
    return xr.DataArray(y, {"time": cube.time})


@pytest.mark.parametrize("chunks", [None, {"time": 700, "lat": 2, "lon": 1}])
def test_masked_cells_stay_nan_on_the_full_grid(method, cube, series, X, y, chunks):
    cube = cube if chunks is None else cube.chunk(chunks)
    fit, flat = method().fit(cube.transpose("lat", "time", "lon"), series), method().fit(X, y)
    maps = fit.to_dataset().directions
    assert maps.dims == ("component", "lat", "lon")
    assert maps.lat.attrs == {"units": "degrees_north"}
    assert "area" in maps.coords
    np.testing.assert_array_equal(maps[0].isnull(), LAND)
    np.testing.assert_allclose(maps.values[:, ~LAND], flat.components_, atol=1e-9)
    scores = fit.transform(cube)
    assert scores.dims == ("time", "component")
    assert set(scores.coords) == {"time", "year", "component"}
    assert (scores.chunks is None) == (chunks is None)
    np.testing.assert_allclose(scores, flat.transform(X), atol=1e-8)


def test_transform_matches_dimensions_and_cells_by_label(cube, series):
    fit = sdr.DR().fit(cube[:300], series[:300])
    later = cube[300:500]
    expected = fit.transform(later)
    assert expected.time.equals(later.time)
    single = later.assign_coords(lat=later.lat.astype("float32"))
    for changed in (later.T, later.isel(lat=[2, 1, 0]), single):
        xr.testing.assert_allclose(fit.transform(changed), expected)
    np.testing.assert_allclose(fit.transform(later[7]), expected[7])
    np.testing.assert_allclose(fit.transform(later.values), expected)
    members = fit.transform(later.expand_dims(member=[4, 5]))
    np.testing.assert_allclose(members.sel(member=5), expected)
    with pytest.raises(ValueError, match="lacks the lon labels 9"):
        fit.transform(later.isel(lon=[0, 1]))
    later[0, 2, 1] = np.nan
    with pytest.raises(ValueError, match=r"cell \(lat=0.5, lon=5\)"):
        fit.transform(later)


def test_scattered_gaps_are_named(cube, series):
    cube.values[np.arange(2000), 2, np.arange(2000) % 2] = np.nan
    for policy in ("raise", "omit"):
        with pytest.raises(ValueError, match=r"cell \(lat=0.5, lon=0\) \(1,000 values\)"):
            sdr.DR(nan_policy=policy).fit(cube, series)


def test_a_missing_time_step_is_omitted_and_masks_no_cell(cube, series, X, y):
    cube[0] = np.nan
    fit = sdr.DR(nan_policy="omit").fit(cube, series)
    np.testing.assert_allclose(fit.eigenvalues_, sdr.DR().fit(X[1:], y[1:]).eigenvalues_)


def test_a_cell_that_is_always_zero_is_set_aside(cube, series):
    cube[:, 0, 0] = 0
    fit = sdr.DR()
    with pytest.warns(UserWarning, match=r"constant: \(lat=0.1, lon=0\)"):
        scores = fit.fit_transform(cube, series)
    xr.testing.assert_identical(scores, fit.transform(cube))


def test_the_sample_dimension_is_found_or_asked_for(X, y):
    expected, table = sdr.DR().fit(X, y), xr.DataArray(X.T, dims=("band", "pixel"))
    assert_same_fit(sdr.DR().fit(table, y), expected)
    assert_same_fit(sdr.DR(sample_dim="pixel").fit(table, y), expected)
    with pytest.raises(ValueError, match="sample_dim"):
        sdr.DR().fit(table[:, :5], y[:5])


@pytest.mark.parametrize("lazy", [False, True])
def test_several_dimensions_can_count_samples(X, y, lazy):
    image = xr.DataArray(X.reshape(40, 50, 5), dims=("row", "col", "band"))
    image = image.chunk(row=7, col=20) if lazy else image
    target = xr.DataArray(y.reshape(40, 50), dims=("row", "col")).T
    weight = xr.DataArray(np.arange(1, 41), dims="row")
    fit, expected = (
        sdr.DR().fit(image, target, weight),
        sdr.DR().fit(X, y, weight.values.repeat(50)),
    )
    assert_same_fit(fit, expected)
    np.testing.assert_allclose(fit.transform(image), expected.transform(X).reshape(40, 50, 2))


def test_a_dataset_joins_its_variables(cube, series, X, y):
    expected = sdr.DR().fit(X, y)
    table = xr.Dataset({name: ("time", X[:, k]) for k, name in enumerate("abcde")}, series.coords)
    mixed = xr.Dataset({"north": cube[:, 1:].where(cube.lon < 9), "a": table.b, "b": table.e})
    for dataset in (table, mixed):
        fit = sdr.DR().fit(dataset, series)
        reordered = dataset[list(dataset)[::-1]].assign(unrelated=cube.lat)
        np.testing.assert_allclose(abs(fit.transform(reordered)), abs(expected.transform(X)), 1e-6)
    two = xr.Dataset({"sst": cube, "squared": cube**2})
    assert sdr.DR().fit(two, series).to_dataset().center.dims == ("variable", "lat", "lon")


def test_bounds_in_a_dataset_are_refused_by_name(cube, series):
    dataset = cube.to_dataset().assign(
        time_bnds=cube.time.expand_dims(bnds=2), lat_bnds=cube.lat.expand_dims(bnds=2)
    )
    with pytest.raises(ValueError, match="'time_bnds', 'lat_bnds'"):
        sdr.DR().fit(dataset, series)


def test_scores_can_be_reduced_again(cube, series):
    scores = sdr.DR(3).fit_transform(cube, series)
    again = sdr.SIR(1).fit(scores, series)
    assert again.to_dataset().directions.dims == ("component", "feature_component")
    assert again.transform(scores).shape == (2000, 1)

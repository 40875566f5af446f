"""Every inference function on every kind of input, its refusals, and `compare`."""

from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import sdrscale as sdr
from tests.support import CountingSource, base_data, two_index_data

FUNCTIONS = {
    "dimension_test": partial(sdr.dimension_test, sdr.SAVE()),
    "ladle": partial(sdr.ladle, sdr.SIR(), n_replicates=10),
    "coordinate_test": partial(sdr.coordinate_test, sdr.SIR()),
    "backward_selection": partial(sdr.backward_selection, sdr.SIR()),
    "bootstrap": partial(sdr.bootstrap, sdr.DR(), n_replicates=10),
    "asymptotic_covariance": partial(sdr.asymptotic_covariance, sdr.SIR()),
    "compare": partial(sdr.compare, {"SIR": sdr.SIR(1), "DR": sdr.DR()}),
}
each_function = pytest.mark.parametrize("name", FUNCTIONS)


def in_awkward_chunks(X, y):
    return da.from_array(X, ((150, 0, 1, len(X) - 151), 3)), da.from_array(y, len(y) // 3)


@each_function
def test_chunks_change_nothing(name):
    X, y = two_index_data()
    xr.testing.assert_allclose(
        FUNCTIONS[name](*in_awkward_chunks(X, y)), FUNCTIONS[name](X, y), rtol=1e-5, atol=1e-7
    )


@pytest.mark.parametrize("memory", [0, 0.8])
@pytest.mark.parametrize("estimator", [sdr.SIR(1), sdr.IHT(1)], ids=repr)
def test_bundles_and_samples_ignore_the_chunks(estimator, memory):
    X, y = (lfilter([1], [1, -memory], each, axis=0) for each in base_data(70_000, p=4))
    lazy, eager = (
        sdr.bootstrap(estimator, *data, n_replicates=5)
        for data in (in_awkward_chunks(X, y), (X, y))
    )
    assert lazy.attrs == eager.attrs and lazy.attrs["n_bundles"] < 6000
    assert (lazy.attrs["block_length"] > 1) == (memory > 0)
    xr.testing.assert_allclose(lazy, eager, rtol=1e-5, atol=1e-7)


def test_clusters_in_a_dask_frame_on_a_cluster(client):
    X, y = two_index_data()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y, site=np.arange(400) % 40)
    lazy, eager = (
        sdr.asymptotic_covariance(sdr.DR(), table[list("abcd")], table.y, clusters=table.site)
        for table in (dd.from_pandas(frame, 3), frame)
    )
    assert lazy.attrs["n_units"] == 40
    xr.testing.assert_allclose(lazy, eager, rtol=1e-5, atol=1e-7)


@each_function
def test_passes_over_x(name):
    X, y = two_index_data()
    source = CountingSource(X)
    FUNCTIONS[name](source.lazy(100), y)
    assert source.passes == (1 if name == "compare" else 2)


@each_function
@pytest.mark.filterwarnings("ignore::UserWarning:zarr")
def test_masked_grid_keeps_its_labels_and_is_stored(name, tmp_path):
    X, y = two_index_data(p=6)
    X[:, 5] = np.nan
    cube = xr.DataArray(X.reshape(-1, 2, 3), {"lat": [10, 20]}, ("time", "lat", "lon"))
    result = FUNCTIONS[name](cube, xr.DataArray(y, dims="time"))
    assert result.attrs["function"] == name
    for variable in {"lower", "p_value", "directions"} & set(result):
        if "lat" in result[variable].dims:
            assert result[variable].sel(lat=20).isel(lon=2).isnull().all()
            assert result[variable].sel(lat=10).notnull().any()
    result.to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    result.to_zarr(tmp_path / "result.zarr", consolidated=False)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "result.nc"), result)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "result.zarr", consolidated=False), result)


@pytest.mark.parametrize("name", ["dimension_test", "coordinate_test"])
def test_frequencies_are_repeated_rows_and_units_do_not_matter(name):
    X, y = two_index_data()
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    moved = (X * [1e6, 1e-6, 1, 1] + [0, 0, 1e6, 0]).repeat(counts, axis=0)
    repeated = FUNCTIONS[name](moved, y.repeat(counts), block_length=1)
    weighted = FUNCTIONS[name](X, y, counts, weight_type="frequency")
    xr.testing.assert_allclose(weighted, repeated, rtol=1e-4, atol=1e-7)


def test_wide_data_are_resampled_but_have_no_sandwich():
    X, y = base_data(60, p=100)
    estimator = sdr.SIR(1, regularization=1.0)
    result = sdr.bootstrap(estimator, X, y, n_replicates=10)
    np.testing.assert_allclose(result.directions, estimator.fit(X, y).components_)
    assert (result.standard_error > 0).all()
    assert sdr.dimension_test(estimator, X, y, n_permutations=19).attrs["test"] == "permutation"
    with pytest.raises(ValueError, match="Use bootstrap"):
        sdr.asymptotic_covariance(estimator, X, y)


def test_compare_holds_each_fit_and_their_agreement():
    X, y = two_index_data()
    methods = {"OLS": sdr.OLS(), "SAVE": sdr.SAVE(), "MAVE": sdr.MAVE()}
    result = sdr.compare(methods, X, y)
    assert not hasattr(methods["OLS"], "components_")
    for name, method in methods.items():
        found = result.directions.loc[name].dropna("component")
        np.testing.assert_allclose(found, method.fit(X, y).components_, atol=1e-6)
        expected = sdr.metrics.rho_squared(method, methods["OLS"], X)
        np.testing.assert_allclose(result.agreement.loc[name, "OLS"], expected)


@pytest.mark.parametrize(
    ("function", "estimator", "options", "message"),
    [
        (sdr.dimension_test, sdr.DR(), {"test": "chi-squared"}, "Use test='general'"),
        (sdr.dimension_test, sdr.MAVE(), {"test": "general"}, "Use test='permutation'"),
        (sdr.dimension_test, sdr.SIR(), {"test": "chi-squared", "block_length": 9}, "general"),
        (sdr.dimension_test, sdr.IHT(), {"n_permutations": 5}, "n_permutations=5 is too few"),
        (sdr.dimension_test, sdr.SparseSIR(), {}, "Use SIR"),
        (sdr.dimension_test, sdr.SIR, {}, "parentheses"),
        (sdr.coordinate_test, sdr.MAVE(), {"test": "general"}, "Use test='wald'"),
        (sdr.coordinate_test, sdr.SIR(), {"sets": {"a": [9]}}, "X lacks"),
        (sdr.ladle, sdr.CSS(), {}, "Use dimension_test"),
        (sdr.asymptotic_covariance, sdr.MAVE(), {}, "Use bootstrap"),
        (sdr.bootstrap, sdr.SIR(), {"block_length": 200}, "block_length=200 is too large"),
        (sdr.bootstrap, sdr.SIR(), {"clusters": np.arange(400) % 2}, "only 2 distinct"),
        (
            sdr.bootstrap,
            sdr.SIR(),
            {"clusters": np.arange(400), "block_length": 3},
            "one of the two",
        ),
        (sdr.bootstrap, sdr.SIR(), {"level": 95}, "level=95"),
        (sdr.compare, [sdr.SIR()], {}, "must be a dict"),
    ],
)
def test_refusal_names_the_way_out(function, estimator, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(estimator, *two_index_data(), **options)


@pytest.mark.parametrize(
    "name",
    [
        "dimension_test",
        "ladle",
        "coordinate_test",
        "backward_selection",
        "bootstrap",
        "asymptotic_covariance",
    ],
)
def test_groups_are_neither_dropped_nor_taken_for_clusters(name):
    X, y = two_index_data()
    groups, function = np.arange(len(y)) % 8, getattr(sdr, name)
    with pytest.raises(ValueError, match="clusters="):
        function(sdr.SIR(), X, y, groups=groups)
    with pytest.raises(ValueError, match="partial fit within groups"):
        function(sdr.SIR().fit(X, y, groups=groups), X, y)


def test_auto_dimension_takes_clusters():
    X, y = (
        np.repeat(each, 10, axis=0)
        for each in np.hsplit(np.random.default_rng(0).normal(size=(100, 5)), [4])
    )
    method = sdr.AutoDimension(block_length=1)
    assert method.fit(X, y).n_components_ > 0
    assert method.fit(X, y, clusters=np.arange(1000) // 10).n_components_ == 0

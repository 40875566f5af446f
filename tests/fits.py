"""Small labelled data, and exact comparisons of fits, for the tests of saving and display."""

import numpy as np
import pandas as pd
import xarray as xr

from sdrscale.storage.encoding import encode
from sdrscale.storage.records import kinds_of
from sdrscale.storage.schema import VERSION
from tests.support import two_index_data


def table(n=150):
    X, y = two_index_data(n)
    return pd.DataFrame(X, columns=list("abcd")), pd.Series(y, name="yield")


def cube(n=150):
    """Four cells of sea and two of land."""
    X, y = two_index_data(n, 6)
    X[:, [2, 5]] = np.nan
    coords = {
        "time": pd.date_range("2000-01-01", periods=n),
        "lat": ("lat", np.array([10.1, -10.1], "f4"), {"units": "degrees_north", "gaps": None}),
        "lon": ("lon", [0, 90, 180], {"valid_range": np.array([0, 360])}),
        "basin": (("lat", "lon"), [list("aab"), list("ccb")]),
    }
    field = xr.DataArray(X.reshape(n, 2, 3), coords, ("time", "lat", "lon"))
    return field, xr.DataArray(y, {"time": field.time})


def without_directions(fit):
    """The same fit as if it had found that nothing explains y."""
    result = fit.result_
    details = {name: each for name, each in result.details.items() if "component" not in each.dims}
    none = result.components[:0]
    return fit._adopt(result._replace(components=none, patterns=none, details=details))


def as_stored(value):
    buffer = bytearray()
    return encode(value, buffer, kinds_of(VERSION)), buffer


def assert_identical_fits(first, second, X):
    assert repr(first) == repr(second)
    assert vars(first).keys() == vars(second).keys()
    assert np.asarray(first.transform(X)).tobytes() == np.asarray(second.transform(X)).tobytes()
    xr.testing.assert_identical(first.to_dataset(), second.to_dataset())
    assert first.result_.notes == second.result_.notes
    assert as_stored(first.result_.state) == as_stored(second.result_.state)
    for name, (value, _) in second.result_.details.items():
        assert type(getattr(first, f"{name}_")) is type(value)
        np.testing.assert_array_equal(getattr(first, f"{name}_"), value, strict=True)


def assert_writes_as_it_is(dataset, folder):
    dataset.to_netcdf(folder / "dataset.nc")
    xr.testing.assert_identical(xr.load_dataset(folder / "dataset.nc"), dataset)
    dataset.to_zarr(folder / "dataset.zarr", mode="w", consolidated=False)
    stored = xr.load_dataset(folder / "dataset.zarr", engine="zarr", consolidated=False)
    xr.testing.assert_identical(stored, dataset)

"""Rows and columns pair by what the user means, however a container keeps or loses their order."""

import itertools
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sdrscale as sdr
from tests.support import assert_same_fit


def reshuffled_on_each_read(table):
    seeds = itertools.count()
    lazy = dd.from_pandas(table, 3).clear_divisions()
    return lazy.map_partitions(
        lambda part: part.sample(frac=1, random_state=next(seeds), ignore_index=True),
        meta=table[:0],
    )


def test_columns_of_one_frame_stay_paired_in_any_order(X, y):
    lazy = reshuffled_on_each_read(pd.DataFrame(X, columns=list("abcde")).assign(y=y))
    assert_same_fit(sdr.DR().fit(lazy[list("abcde")], lazy.y), sdr.DR().fit(X, y))


@pytest.mark.parametrize("beside", ["y in memory", "weights in memory", "arrays"])
def test_an_unstable_order_is_refused_where_rows_pair_by_position(X, y, beside):
    lazy = reshuffled_on_each_read(pd.DataFrame(X, columns=list("abcde")).assign(y=y))
    table = lazy[list("abcde")]
    arguments = {
        "y in memory": (table, y),
        "weights in memory": (table, lazy.y, np.ones(len(y))),
        "arrays": (table.values, lazy.y.values),
    }
    with pytest.raises(ValueError, match=r"another order.*persist"):
        sdr.DR().fit(*arguments[beside])


def test_files_with_their_columns_in_another_order(X, y, tmp_path):
    table = pd.DataFrame(X, columns=list("abcde")).assign(y=y)
    table[:900].to_csv(tmp_path / "0.csv", index=False)
    table[900:].iloc[:, ::-1].to_csv(tmp_path / "1.csv", index=False)
    lazy, expected = dd.read_csv(tmp_path / "*.csv"), sdr.OLS().fit(table, X[:, 0] + y)
    assert_same_fit(sdr.OLS().fit(lazy, X[:, 0] + y), expected)
    np.testing.assert_allclose(expected.transform(lazy).compute(), expected.transform(table))


def test_indexes_under_another_name_match_rows_and_features(X, y):
    coords = {"id": ("row", np.arange(len(y))), "name": ("band", list("abcde"))}
    table = xr.DataArray(X, coords, ("row", "band")).set_xindex("id").set_xindex("name")
    fit = sdr.DR().fit(table, table.id.copy(data=y)[::-1])
    assert_same_fit(fit, sdr.DR().fit(X, y))
    np.testing.assert_allclose(fit.transform(table[:, [2, 0, 1, 4, 3]]), fit.transform(X))


def test_a_flipped_curvilinear_grid_is_matched_by_its_coordinates(X, y):
    lat, lon = np.arange(6.0).reshape(2, 3), np.arange(6.0).reshape(3, 2).T
    values = np.c_[X, X[:, 0] ** 2].reshape(-1, 2, 3)
    cube = xr.DataArray(
        values, {"lat": (("j", "i"), lat), "lon": (("j", "i"), lon)}, ("t", "j", "i")
    )
    fit, flipped = sdr.OLS().fit(cube, y), cube[:, ::-1].transpose("i", "t", "j")
    np.testing.assert_allclose(fit.transform(flipped), fit.transform(cube))
    assert_same_fit(fit.merge(sdr.OLS().fit(flipped, y)), fit)
    with pytest.raises(ValueError, match="another order"):
        fit.transform(cube[:, :, [1, 0, 2]])


QUERY_PLANNING = """
import dask
dask.config.set({"array.query-planning": True})
import dask.array as da, numpy as np, sdrscale as sdr
X, y, _ = sdr.datasets.make_dong(1, 500)
lazy = da.from_array(X, (200, 4))
fit = sdr.SIR().fit(lazy, da.from_array(y, 300))
assert np.allclose(fit.transform(lazy).compute(), sdr.SIR().fit_transform(X, y))
"""


def test_arrays_under_query_planning():
    done = subprocess.run([sys.executable, "-c", QUERY_PLANNING], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

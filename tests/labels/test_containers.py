"""Every estimator gives the same fit for every kind of input, and returns that kind."""

import array_api_strict as xp
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone

import sdrscale as sdr
from tests.support import assert_same_fit, two_index_data
from tests.variants import each_estimator

KINDS = {
    "pandas": lambda X, y: (pd.DataFrame(X), pd.Series(y)),
    "xarray": lambda X, y: (xr.DataArray(X, dims=("t", "f")), xr.DataArray(y, dims="t")),
    "dask array": lambda X, y: (da.from_array(X, 150), da.from_array(y, 150)),
    "dask frame": lambda X, y: (
        dd.from_pandas(pd.DataFrame(X), 2),
        dd.from_pandas(pd.Series(y), 2),
    ),
    "array API": lambda X, y: (xp.asarray(X), xp.asarray(y)),
}


@each_estimator
def test_every_kind_of_input_gives_the_same_scores_in_its_own_kind(estimator):
    X, y = two_index_data()
    expected = clone(estimator).fit_transform(X, y)
    for kind, make in KINDS.items():
        table, response = make(X, y)
        scores = clone(estimator).fit_transform(table, response)
        assert type(scores) is type(table), kind
        np.testing.assert_allclose(np.asarray(scores), expected, atol=1e-4, err_msg=kind)


def test_transform_stays_on_the_device_of_its_input():
    X, y = two_index_data()
    device = xp.Device("device1")
    table = xp.asarray(X, dtype=xp.float32, device=device)
    fit = sdr.DR().fit(table, xp.asarray(y, device=device))
    assert_same_fit(fit, sdr.DR().fit(X.astype(np.float32), y))
    scores = fit.transform(table)
    assert scores.device == device
    np.testing.assert_allclose(np.from_dlpack(scores, device="cpu"), fit.transform(X), atol=1e-5)
    with pytest.raises(ValueError, match="Complex data not supported"):
        sdr.DR().fit(xp.astype(table, xp.complex64), y)


def test_a_device_without_float64_gets_float32_scores():
    X, y = two_index_data()
    try:
        table = xp.asarray(X, dtype=xp.float32, device=xp.Device("no_float64"))
    except ValueError:
        pytest.skip("this array-api-strict has no device without float64")
    fit = sdr.DR().fit(X, y)
    scores = fit.transform(table)
    assert (scores.device, scores.dtype) == (table.device, xp.float32)
    np.testing.assert_allclose(np.from_dlpack(scores, device="cpu"), fit.transform(X), atol=1e-5)

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sdrscale as sdr
from sdrscale.metrics import principal_angles, rho_squared, subspace_distance


@pytest.mark.parametrize("angle", [1e-12, 0.3, np.pi / 2])
def test_a_known_rotation_gives_its_angle(angle):
    plane = [[1, 0, 0], [3, 1e-3, 0]]
    turned = [[1, 0, 0], [0, np.cos(angle), np.sin(angle)]]
    np.testing.assert_allclose(principal_angles(plane, turned), [0, angle], 1e-3, 1e-14)
    assert subspace_distance(plane, turned) == pytest.approx(2**0.5 * np.sin(angle), 1e-3, 1e-14)
    assert rho_squared(plane, turned) == pytest.approx(1 + np.cos(angle) ** 2)


def test_spans_may_differ_in_dimension():
    assert subspace_distance([1, 0, 0], np.eye(3)[:2]) == pytest.approx(1)
    assert rho_squared(np.empty((0, 3)), np.eye(3)) == 0


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, lambda X: da.from_array(X, (70, 2))])
def test_rho_squared_is_the_trace_of_equation_5_3(kind):
    X, y, truth = sdr.datasets.make_dong(4)
    fit = sdr.SIR().fit(X, y)
    S = np.cov(X @ fit.components_.T, X @ truth.T, rowvar=False)
    product = np.linalg.solve(S[:2, :2], S[:2, 2:]) @ np.linalg.solve(S[2:, 2:], S[2:, :2])
    assert rho_squared(fit, truth, kind(X + 1e6)) == pytest.approx(np.trace(product))


def test_directions_as_columns_are_refused():
    with pytest.raises(ValueError, match="rows of equal length"):
        rho_squared(np.eye(5)[:2], np.eye(5)[:, :2])
    with pytest.raises(ValueError, match="Transpose"):
        rho_squared(np.eye(5)[:, :2], np.eye(5)[:, 2:4])


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(ValueError, match="not fitted"):
        rho_squared(sdr.SIR(), [1, 0])


def test_a_repeated_direction_adds_no_dimension():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, one, others = rng.normal(size=(50, 4)), rng.normal(size=4), rng.normal(size=(2, 4))
        repeated = np.outer([1, 0.3, -7.1], one)
        assert rho_squared(repeated, others, X) == pytest.approx(rho_squared(one, others, X))


def test_columns_are_matched_by_label():
    X, y, truth = sdr.datasets.make_dong(4)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    turned = frame[list("cfabed")]
    fit, other = sdr.SIR().fit(frame, y), sdr.SIR().fit(turned, y)
    result = other.to_dataset()
    for same in (other, result, result.directions.T, result.directions.to_pandas()):
        assert subspace_distance(fit, same) < 1e-9
    expected = rho_squared(fit.components_, truth, X)
    assert rho_squared(fit, truth, turned) == pytest.approx(expected)
    assert rho_squared(truth, fit, turned.assign(extra=1.0)) == pytest.approx(expected)


def test_cells_are_matched_by_label():
    X, y, truth = sdr.datasets.make_dong(4)
    cube = xr.DataArray(X.reshape(-1, 2, 3), {"t": range(200), "lat": [1, 2], "lon": [0, 5, 9]})
    turned = cube.isel(lat=[1, 0]).transpose("lon", "t", "lat")
    fit, other = (sdr.SIR(n_components=1).fit(each, y) for each in (cube, turned))
    for same in (other, other.to_dataset().directions.sel(component=0)):
        assert subspace_distance(fit, same) < 1e-9
    expected = rho_squared(fit.components_, truth, X)
    for field in (turned, turned.chunk(t=70)):
        assert rho_squared(fit, truth, field) == pytest.approx(expected)

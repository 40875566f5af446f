import dask.array as da
import numpy as np
import pandas as pd
import pytest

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

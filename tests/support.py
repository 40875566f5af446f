"""Data and comparisons that many tests share."""

import threading

import dask.array as da
import numpy as np
from scipy.signal import lfilter


def base_data(n=2000, p=5, seed=0):
    """One index, u = x0 + x1, through a monotone link."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    u = X[:, 0] + X[:, 1]
    return X, u + 0.5 * u**2 * (u > 0) + 0.2 * rng.normal(size=n)


def two_index_data(n=400, p=4, seed=0):
    """x0 and x1, through a link that first and second moments both see."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] * (X[:, 1] + 2) + 0.5 * X[:, 1] ** 2 + 0.2 * rng.normal(size=n)


def series(n, p, seed=0):
    """Independent AR(1) columns of unit variance, with the coefficient 0.9."""
    shocks = np.random.default_rng(seed).normal(size=(n, p))
    return lfilter([np.sqrt(0.19)], [1, -0.9], shocks, axis=0)


def gap(first, second):
    """The sine of the largest angle between two spans, given as fits or as rows."""
    left, right = (
        np.linalg.qr(np.atleast_2d(getattr(each, "components_", each)).T.astype(float))[0]
        for each in (first, second)
    )
    assert left.shape == right.shape
    return np.linalg.norm(left @ left.T - right @ right.T, 2)


def assert_same_subspace(first, second, tolerance=1e-8):
    assert gap(first, second) < tolerance


def assert_same_fit(first, second, tolerance=1e-8):
    """Signs and scale included."""
    np.testing.assert_allclose(first.components_, second.components_, atol=tolerance, rtol=0)
    np.testing.assert_allclose(first.eigenvalues_, second.eigenvalues_, atol=tolerance, rtol=0)


class CountingSource:
    """An array that counts the rows read from it, on a local scheduler."""

    _lock = threading.Lock()

    def __init__(self, values):
        self.values, self.rows_read = values, 0
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

    def __getitem__(self, key):
        part = self.values[key]
        with self._lock:
            self.rows_read += len(part)
        return part

    @property
    def passes(self):
        return self.rows_read / len(self.values)

    def lazy(self, rows):
        return da.from_array(self, (rows, *self.shape[1:]), name=False, meta=self.values[:0])

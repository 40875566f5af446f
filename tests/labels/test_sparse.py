"""Sparse rows give the dense fit, and are never dense as a whole."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import sdrscale as sdr
from tests.support import assert_same_fit, assert_same_subspace, two_index_data
from tests.variants import each_estimator


def counts(n, p, density, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, p), density=density, rng=rng, format="lil")
    X[:, 0] = rng.normal(size=(n, 1)) + 1e6
    X = X.tocsr()
    return X, X[:, :6].sum(axis=1) - 1e6 + 0.1 * rng.normal(size=n)


@each_estimator
def test_every_estimator_gives_the_dense_fit(estimator):
    X, y = two_index_data()
    X = X * (abs(X) > 0.3)
    fit = clone(estimator).fit(sparse.csc_matrix(X), y)
    assert_same_subspace(fit, clone(estimator).fit(X, y), 1e-5)
    np.testing.assert_allclose(fit.transform(sparse.coo_array(X)), fit.transform(X), atol=1e-9)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "method",
    [sdr.SIR(), sdr.DR(), sdr.PIR(), sdr.KIR(), sdr.SCR(), sdr.PHD(residuals=True)],
    ids=repr,
)
def test_sums_of_very_sparse_rows_equal_dense_ones(method, lazy):
    X, y = counts(3000, 60, 0.02)
    weight = np.arange(3000) % 3
    stored = da.from_array(sparse.csr_matrix(X), (700, 60), asarray=False) if lazy else X
    fit = clone(method).fit(stored, y, weight)
    assert_same_fit(fit, clone(method).fit(X.toarray(), y, weight), 1e-6)


def test_wide_sparse_rows_and_gaps_equal_dense_ones():
    X, y = counts(200, 300, 0.1)
    X.data[5::400] = np.nan
    method = sdr.SIR(regularization=1.0, nan_policy="impute")
    fit = clone(method).fit(X, y)
    assert_same_fit(fit, clone(method).fit(X.toarray(), y), 1e-6)
    np.testing.assert_allclose(fit.transform(X), fit.transform(X.toarray()), atol=1e-6)
    with pytest.raises(ValueError, match=r"missing values.*column \d+"):
        sdr.SIR(regularization=1.0).fit(X, y)


def test_the_matrix_is_left_alone_and_never_dense():
    X, y = counts(100_000, 400, 0.005)
    before = X.copy()
    sdr.SIR().fit(X[:9000], y[:9000])
    tracemalloc.start()
    sdr.SIR().fit_transform(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(X.shape) / 8
    assert (before != X).nnz == 0

"""More columns than rows: the ridge, principal components and sparse directions."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from sklearn.base import clone

import sdrscale as sdr
from sdrscale.metrics import rho_squared
from tests.oracle import basics, sliced
from tests.support import assert_same_fit, assert_same_subspace, base_data
from tests.variants import ESTIMATORS, label


def factor_field(n, p, seed=0):
    """Six patterns and noise; and the amplitudes of the patterns."""
    rng = np.random.default_rng(seed)
    amplitudes = rng.normal(size=(n, 6))
    return amplitudes @ rng.normal(size=(6, p)) + 2 * rng.normal(size=(n, p)), amplitudes


@pytest.mark.parametrize("p", [20, 90])
def test_ridge_matches_the_p_by_p_formula(p):
    X, amplitudes = factor_field(60, p)
    y = amplitudes[:, 0] + amplitudes[:, 1] ** 2
    fit = sdr.SIR(n_slices=5, regularization=0.7).fit(X * np.arange(1, p + 1) + 1e3, y)
    values, vectors = np.linalg.eigh(np.corrcoef(X.T) + 0.7 * np.eye(p))
    root = vectors / np.sqrt(values)
    matrix = sliced.sir(basics.standardise(X) @ root, basics.equal_slices(y, 5))
    values, directions = basics.solve(matrix, root)
    np.testing.assert_allclose(fit.eigenvalues_[:4], values[:4])
    assert_same_subspace(fit.to_dataset().loadings.values, directions[:2])


@pytest.mark.parametrize("method", [sdr.DR(regularization="auto"), sdr.SparseSIR()], ids=label)
def test_wide_fits_keep_the_conventions_for_any_chunks_and_weights(method):
    X, amplitudes = factor_field(120, 1100)
    y, weight = amplitudes[:, 0] + 0.1 * amplitudes[:, 5], np.arange(120) % 3 + 1
    fit = clone(method).fit(X, y, weight)
    assert_same_fit(clone(method).fit(da.from_array(X, (50, 400)), y, weight), fit)
    cross = np.cov(fit.transform(X).T, X.T, fweights=weight, bias=True)[:2]
    np.testing.assert_allclose(cross[:, :2], np.eye(2), atol=1e-8)
    np.testing.assert_allclose(cross[:, 2:], fit.to_dataset().patterns, atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    {type(e): e for e in reversed(ESTIMATORS) if not isinstance(e, sdr.SparseSIR)}.values(),
    ids=label,
)
def test_every_method_fits_wide_data_with_a_regularization(estimator):
    X, amplitudes = factor_field(400, 500)
    # SIRII is blind to slice means, and first-moment methods to a symmetric effect.
    y = (amplitudes[:, 0] + (not isinstance(estimator, sdr.SIRII))) ** 2
    fit = clone(estimator).set_params(n_jobs=1, regularization=30.0).fit(X[:300], y[:300])
    both = np.c_[amplitudes[300:, 0], fit.transform(X[300:])]
    assert rho_squared(*np.split(np.eye(both.shape[1]), [1]), both) > 0.7


def test_a_wide_masked_field_is_fitted_without_a_p_by_p_matrix():
    X, amplitudes = factor_field(300, 20_000)
    X[:, :500] = np.nan
    y = amplitudes[:, 0] + amplitudes[:, 1] ** 2
    cube = xr.DataArray(X.reshape(300, 125, 160), dims=("time", "lat", "lon"))
    tracemalloc.start()
    fit = sdr.DR(regularization="auto").fit(cube[:200], y[:200])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.nbytes
    assert fit.to_dataset().directions[0].isnull().sum() == 500
    both = np.c_[amplitudes[200:, :2], fit.transform(cube[200:])]
    assert rho_squared(np.eye(4)[:2], np.eye(4)[2:], both) > 1.7


def test_auto_adds_no_ridge_to_ample_rows_and_helps_where_p_nears_n():
    X, y = base_data()
    assert_same_fit(sdr.SIR(regularization="auto").fit(X, y), sdr.SIR().fit(X, y))
    X, y = base_data(150, 145)
    truth = np.arange(145) < 2
    assert rho_squared(sdr.SIR(1, regularization="auto").fit(X, y), truth) > 0.55
    assert rho_squared(sdr.SIR(1).fit(X, y), truth) < 0.4


def test_sparse_sir_is_sir_on_the_columns_that_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 300))
    X[:, 1:] += 0.6 * X[:, :-1]
    y = (X[:, 3] - X[:, 50]) / (1 + (X[:, 120] + X[:, 200] + 4) ** 2) + 0.02 * rng.normal(size=600)
    fit = sdr.SparseSIR(2).fit(X, y)
    assert fit.selected_.nonzero()[0].tolist() == [3, 50, 120, 200]
    assert not fit.components_[:, ~fit.selected_].any()
    plain = sdr.SIR(2).fit(X[:, fit.selected_], y)
    np.testing.assert_allclose(fit.components_[:, fit.selected_], plain.components_)
    assert sdr.SparseSIR(2, n_selected=7).fit(X, y).selected_.sum() == 7


def test_sparse_sir_takes_no_noise_column_to_fill_a_second_direction():
    X = np.random.default_rng(0).normal(size=(200, 300))
    fit = sdr.SparseSIR().fit(X, np.exp(X[:, 5]))
    assert (fit.n_components_, fit.selected_.nonzero()[0].tolist()) == (1, [5])


@pytest.mark.parametrize("method", [sdr.MAVE, sdr.SIR])
def test_an_automatic_ridge_costs_nothing_where_none_is_needed(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 60))
    y = X[:, 5] + 0.1 * rng.normal(size=600)
    fit = method(1, regularization="auto").fit(X, y)
    assert sdr.metrics.rho_squared(fit, np.eye(60)[5]) > 0.98
    assert fit.regularization_ == 0

"""Wild values and rare dummies decide no fit, and far rows that agree with it stay."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sdrscale as sdr
from sdrscale.metrics import rho_squared
from tests.oracle import basics, sliced
from tests.support import assert_same_fit, assert_same_subspace, base_data

TRUTH = np.array([1.0, 1, 0, 0, 0])
METHODS = [
    sdr.OLS(),
    sdr.SIR(1),
    sdr.DR(1),
    sdr.PHD(1),
    sdr.MAVE(1),
    sdr.CSS(n_components=1),
    sdr.AutoSDR(),
    sdr.AutoDimension(),
]
FAULTS = {
    "cell 1e3": (np.s_[5, 0], 1e3),
    "cell 1e12": (np.s_[5, 0], 1e12),
    "cell 9.97e36": (np.s_[5, 1], 9.97e36),
    "row 999999": (np.s_[5, :5], 999999),
    "fill values": (np.s_[3::40, 0], -999),
    "y 1e9": (np.s_[0, 5], 1e9),
    "y 1e3": (np.s_[0, 5], 1e3),
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_a_wild_value_decides_no_fit(method, fault, lazy):
    X, y = base_data(1000)
    table = np.c_[X, y]
    table[FAULTS[fault][0]] = FAULTS[fault][1]
    table = da.from_array(table, ((5, 1, 500, 494), 6)) if lazy else table
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = clone(method).fit(table[:, :5], table[:, 5])
    assert all(f"{FAULTS[fault][1]:,.7g} in " in str(each.message) for each in caught)
    assert rho_squared(fit, TRUTH, X) > (0.9 if isinstance(method, sdr.PHD) else 0.99)


def test_the_fit_is_that_of_the_other_rows_and_gaps_are_filled_from_them(X, y):
    table = pd.DataFrame(X, columns=list("abcde")).assign(k=np.where(X[:, 4] > 1, "u", "v"))
    table.loc[1::10, "a"], table.loc[0, "a"] = np.nan, 1e12
    with pytest.warns(UserWarning, match=r"Left out 1 row.*1e\+12 in column 'a'"):
        fit = sdr.SIR(nan_policy="impute").fit(table, y)
    assert_same_fit(fit, sdr.SIR(nan_policy="impute").fit(table[1:], y[1:]))


def test_a_far_row_that_agrees_keeps_its_effect(X):
    X[0, 0] = 1e4
    y = X @ TRUTH + np.random.default_rng(1).normal(size=len(X))
    slopes = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    assert_same_subspace(sdr.OLS().fit(X, y), slopes)


def test_a_far_class_is_kept(X):
    y = np.where(np.arange(len(X)) < 20, 2, X[:, 1] > 0)
    X[:20, 0] += 300
    assert sdr.SIR(1).fit(X, y).n_rows_ == len(X)


def test_heavy_tails_get_the_published_answer():
    X = np.random.default_rng(0).standard_t(3, size=(1000, 4))
    y = X[:, 0] ** 2
    z, root = basics.whiten(X)
    directions = basics.solve(sliced.dr(z, basics.equal_slices(y, 5)), root)[1]
    assert_same_subspace(sdr.DR().fit(X, y), directions[:2])


def test_a_batch_with_a_deciding_value_is_refused(X, y):
    y[3] = 1e9
    with pytest.raises(ValueError, match=r"1e\+09 in y"):
        sdr.OLS().partial_fit(X, y)


def with_rare_dummies(X, count, rows):
    rng = np.random.default_rng(1)
    return np.c_[X, np.array([rng.permutation(len(X)) < rows for _ in range(count)]).T]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(("count", "rows"), [(1, 1), (20, 4)])
@pytest.mark.parametrize("name", ["SAVE", "DR", "PHD", "SCR", "IHT", "GCR", "MAVE", "Fourier"])
def test_idle_rare_dummies_take_over_no_fit(X, y, name, count, rows, lazy):
    X = with_rare_dummies(X, count, rows) * 3 - 1
    fit = getattr(sdr, name)(1).fit(da.from_array(X, 700) if lazy else X, y)
    assert rho_squared(fit, np.pad(TRUTH, (0, count)), X) > 0.85  # PHD: 20 more columns


def test_a_rare_dummy_that_matters_keeps_its_published_weight(X, y):
    X = with_rare_dummies(X, 1, 40)
    y = y + 9 * X[:, 5]
    z, root = basics.whiten(X)
    directions = basics.solve(sliced.dr(z, basics.equal_slices(y, 5)), root)[1]
    assert_same_subspace(sdr.DR().fit(X, y), directions[:2])


def test_rare_dummies_are_muted_in_batches_and_replicates(X, y):
    X, method = with_rare_dummies(X, 20, 4) / 7, sdr.DR(1, slice_edges=[-1, 0, 1])
    with warnings.catch_warnings(action="ignore"):
        streamed = clone(method).partial_fit(X[:900], y[:900]).partial_fit(X[900:], y[900:])
    assert_same_fit(streamed, clone(method).fit(X, y))
    assert sdr.bootstrap(method, X, y, n_replicates=30).angle.median() < 0.3

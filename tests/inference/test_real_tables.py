"""Inference where tables are awkward: weights, rare levels, sorted rows and few rows a column."""

import numpy as np
import pandas as pd
import pytest

import sdrscale as sdr


def linear(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=n)


@pytest.mark.parametrize("method", [sdr.SIR(), sdr.AutoSDR()], ids=repr)
def test_the_scale_of_sampling_weights_does_not_matter(method):
    X, y = linear(600, 8)
    weight = np.random.default_rng(1).uniform(500, 5000, 600)
    raw, shares = (sdr.coordinate_test(method, X, y, w) for w in (weight, weight / weight.sum()))
    np.testing.assert_allclose(raw.p_value, shares.p_value, atol=0.01)
    assert (raw.q_value < 0.05).values.tolist() == [True] * 2 + [False] * 6
    assert sdr.AutoDimension().fit(X, y, weight).n_components_ == 1


@pytest.mark.parametrize("method", [sdr.SIR(), sdr.DR(), sdr.AutoSDR()], ids=repr)
def test_the_level_holds_at_four_rows_a_column(method):
    draws = (linear(100, 25, seed) for seed in range(15))
    p_values = np.array([sdr.coordinate_test(method, X, y).p_value for X, y in draws])
    assert (p_values[:, 2:] < 0.05).mean() < 0.08
    assert np.median(p_values[:, 0]) < 0.05


@pytest.mark.parametrize("method", [sdr.SIR(), sdr.AutoSDR()], ids=repr)
def test_a_rare_dummy_without_a_case_is_not_significant(method):
    X, y = linear(3000, 3)
    cases = y > 3.5
    X[:, 2] = ~cases & (np.arange(3000) % 100 == 0)
    assert (sdr.coordinate_test(method, X, cases).p_value < 0.05).values.tolist() == [1, 1, 0]


def test_autosdr_tests_a_factor_whole_and_gives_no_answer_on_three_rows():
    X, y = linear(400, 3)
    table = pd.DataFrame(X, columns=list("abc"))
    table["soil"], table["flood"] = np.resize(["clay", "loam", "sand"], 400), np.arange(400) < 3
    result = sdr.coordinate_test(sdr.AutoSDR(), table, y + (table.soil == "loam") + 3 * table.flood)
    assert (result.df.sel(feature="soil"), result.p_value.sel(feature="soil") < 1e-6) == (2, True)
    assert result.p_value.sel(feature="flood").isnull()


def test_autosdr_tests_columns_of_noise_and_of_a_symmetric_effect():
    X, _ = linear(500, 6)
    noise = np.random.default_rng(1).normal(size=500)
    assert sdr.coordinate_test(sdr.AutoSDR(), X, noise).q_value.min() > 0.05
    result = sdr.backward_selection(sdr.AutoSDR(), X, X[:, 0] + X[:, 3] ** 2 + noise, level=0.01)
    assert result.selected.values.nonzero()[0].tolist() == [0, 3]


def test_autosdrs_errors_are_those_of_least_squares_also_on_repeated_rows():
    X, y = linear(1000, 6)
    expected = 1 / np.sqrt(1000 * 1.25)
    rows = np.random.default_rng(1).permutation(3000) % 1000
    for function, data in [
        (sdr.asymptotic_covariance, (X, y)),
        (sdr.bootstrap, (X, y)),
        (sdr.asymptotic_covariance, (X[rows], y[rows])),
    ]:
        errors = function(sdr.AutoSDR(), *data).standard_error.values[0, 2:]
        np.testing.assert_allclose(errors, expected, rtol=0.2)


def test_rows_sorted_by_a_predictor_are_no_series():
    X, y = linear(1000, 6)
    order = X[:, 0].argsort()
    fit = sdr.AutoDimension().fit(X[order], y[order])
    assert (fit.block_length_, fit.n_components_) == (1, 1)


def test_noise_beside_a_wide_field_is_seldom_significant():
    rng = np.random.default_rng(0)
    mode = rng.normal(size=60)
    X = rng.normal(size=(60, 400))
    X[:, :200] += np.outer(mode, rng.normal(size=200))
    result = sdr.bootstrap(sdr.AutoSDR(1), X, mode + 0.3 * rng.normal(size=60), n_replicates=25)
    assert (result.lower * result.upper > 0)[0, 200:].mean() < 0.08


def test_many_classes_are_refused_before_a_contrast_for_each_pair_is_made():
    X, y = linear(6000, 10)
    with pytest.raises(ValueError, match="600 functions of y"):
        sdr.dimension_test(sdr.DR(), X, (y.argsort().argsort() // 10).astype(str))

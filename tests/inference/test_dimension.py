"""Tests of dimension, the ladle and AutoDimension."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter
from sklearn.base import clone

import sdrscale as sdr
from sdrscale.inference.quadratic import refer_to_terms
from tests.oracle.inference import cumulants_under_signs
from tests.support import assert_same_fit, base_data, two_index_data

R_METHODS = {
    "sir": sdr.SIR(n_slices="classes"),
    "save": sdr.SAVE(n_slices="classes"),
    "phdy": sdr.PHD(),
    "phdres": sdr.PHD(residuals=True),
}


def unrelated_series(seed, n=1000, p=3):
    table = lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=(n, p + 1)), axis=0)
    return table[:, :p], table[:, p]


@pytest.mark.parametrize("dataset", ["ais", "concrete", "synth_mixture"])
@pytest.mark.parametrize("method", R_METHODS)
def test_textbook_tests_agree_with_r(reference, dataset, method):
    X, y, results = reference.case("dr", dataset)
    y, expected = results[method].get("slice_index_1based", y), results[method]["dimension_tests"]
    found = sdr.dimension_test(R_METHODS[method], X, y, test="chi-squared", block_length=1)
    count = len(expected["Stat"])
    np.testing.assert_allclose(found.statistic[:count], expected["Stat"], rtol=1e-7)
    np.testing.assert_array_equal(found.df[:count], expected["df"])
    np.testing.assert_allclose(found.p_value[:count], expected["p"], atol=1e-8)


@pytest.mark.parametrize("estimator", R_METHODS.values(), ids=R_METHODS)
def test_general_test_reports_the_textbook_statistic(estimator):
    X, y = two_index_data()
    y = y.round().clip(-2, 3)
    general, textbook = (
        sdr.dimension_test(estimator, X, y, test=test) for test in ("auto", "chi-squared")
    )
    assert general.attrs["test"] == "general"
    np.testing.assert_allclose(general.statistic, textbook.statistic, rtol=1e-7)
    np.testing.assert_array_equal(general.df, textbook.df)


def test_ire_has_r_s_degrees_of_freedom(reference):
    X, _, results = reference.case("dr", "synth_normal")
    y, expected = results["ire"]["slice_index_1based"], results["ire"]["dimension_tests"]
    found = sdr.dimension_test(sdr.IRE(n_slices="classes"), X, y, test="chi-squared")
    np.testing.assert_array_equal(found.df[: len(expected["df"])], expected["df"])


@pytest.mark.parametrize("width", [3, 30])
def test_reference_distribution_has_the_cumulants_of_random_signs(width):
    terms = np.random.default_rng(0).normal(size=(12, width)) * 0.6 ** np.arange(width)
    mean, variance, third = cumulants_under_signs(terms)
    df = 8 * variance**3 / third**2
    expected = stats.chi2.sf(df + mean * np.sqrt(2 * df / variance), df)
    found = refer_to_terms(2 * mean * 12 / 11, terms, np.ones(12), serial=False)
    np.testing.assert_allclose([found.df, found.p_value], [df, expected])


@pytest.mark.parametrize(
    "estimator",
    [sdr.SIR(), sdr.DR(), sdr.PIR(), sdr.KIR(), sdr.SCR(), sdr.IRE(), sdr.CSS(sdr.DR())],
    ids=repr,
)
def test_default_test_finds_two_directions(estimator):
    X, y = two_index_data(n=600)
    assert sdr.dimension_test(estimator, X, y, level=0.01, max_dimension=2).estimate == 2


def test_general_test_holds_its_level_where_the_textbook_one_fails():
    rejections = np.zeros(2)
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, y = rng.exponential(size=(300, 3)), rng.normal(size=300)
        for index, test in enumerate(["general", "chi-squared"]):
            result = sdr.dimension_test(
                sdr.SAVE(), X, y, test=test, max_dimension=0, block_length=1
            )
            rejections[index] += int(result.estimate)
    assert rejections[0] <= 4 and rejections[1] >= 15


def test_css_is_not_misled_by_curved_predictors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    X[:, 1] += X[:, 0] ** 2
    y = X[:, 0] + 0.3 * rng.normal(size=1000)
    assert sdr.dimension_test(sdr.SIR(), X, y).estimate == 2
    assert sdr.dimension_test(sdr.CSS(sdr.SIR()), X, y).estimate == 1


def test_serial_dependence_is_noticed_and_allowed_for():
    rejections = np.zeros(2)
    for seed in range(20):
        X, y = unrelated_series(seed)
        for index, length in enumerate(["auto", 1]):
            result = sdr.dimension_test(sdr.SIR(), X, y, block_length=length, max_dimension=0)
            assert (result.attrs["block_length"] > 15) == (length == "auto")
            rejections[index] += int(result.estimate)
    assert rejections[0] <= 3 and rejections[1] >= 14


def test_textbook_test_warns_of_serial_dependence():
    with pytest.warns(UserWarning, match="serially dependent"):
        sdr.dimension_test(sdr.SIR(), *unrelated_series(0), test="chi-squared")


@pytest.mark.parametrize("n", [200, 2000, 40_000])
@pytest.mark.parametrize("respond", [np.positive, np.negative, np.round, lambda y: y > 0])
def test_rows_sorted_by_y_count_as_independent(n, respond):
    X, y = base_data(n, p=2)
    order = y.argsort()
    result = sdr.dimension_test(sdr.SIR(), X[order], respond(y[order]), max_dimension=0)
    assert result.attrs["block_length"] == 1


def test_series_recorded_class_by_class_counts_as_dependent():
    X, _ = unrelated_series(0)
    assert sdr.dimension_test(sdr.SIR(), X, np.arange(1000) // 250).attrs["block_length"] > 15


@pytest.mark.parametrize("estimator", [sdr.SIR(), sdr.IHT(), sdr.MAVE()], ids=repr)
def test_permutation_p_value_is_never_zero(estimator):
    X, y = base_data(200, p=3)
    result = sdr.dimension_test(
        estimator, X, y, test="permutation", n_permutations=19, max_dimension=1
    )
    assert result.p_value[0] == 1 / 20 and result.estimate == 1


@pytest.mark.parametrize("estimator", [sdr.SIR(), sdr.DR(), sdr.IHT(), sdr.Fourier()], ids=repr)
def test_ladle_is_lowest_at_the_true_dimension(estimator):
    result = sdr.ladle(estimator, *two_index_data(n=800), n_replicates=15)
    assert result.estimate == 2 and result.variability_part[0] == 0
    np.testing.assert_allclose(result.ladle, result.eigenvalue_part + result.variability_part)


@pytest.mark.parametrize(
    ("estimator", "criterion"),
    [
        (sdr.DR(), "test"),
        (sdr.CSS(), "test"),
        (sdr.Fourier(), "ladle"),
        (sdr.MAVE(), "cross-validation"),
    ],
    ids=repr,
)
def test_auto_dimension_finds_two_directions_or_none(estimator, criterion):
    X, y = two_index_data(n=500)
    fit = sdr.AutoDimension(estimator).fit(X, y)
    assert fit.criterion_ == criterion
    assert_same_fit(fit, clone(estimator).fit(X, y))
    empty = sdr.AutoDimension(estimator).fit(X, np.random.default_rng(1).normal(size=500))
    assert empty.n_components_ == 0 and empty.transform(X).shape == (500, 0)


def test_fit_without_directions_prints_and_saves(tmp_path):
    X, _ = base_data()
    fit = sdr.AutoDimension(sdr.SAVE()).fit(X[:, :4], X[:, 4])
    fit.save(tmp_path / "fit.nc")
    assert "AutoDimension" in str(fit.summary())
    assert sdr.load(tmp_path / "fit.nc").components_.shape == (0, 4)


def test_auto_dimension_takes_the_inner_nan_policy():
    X, y = base_data()
    X[0, 0] = np.nan
    fit = sdr.AutoDimension(sdr.SIR(nan_policy="omit")).fit(X, y)
    assert fit.n_omitted_ == 1 and np.isnan(fit.transform(X)).sum() == fit.n_components_ == 1


def test_a_linear_trend_does_not_hide_a_direction_from_phd():
    draws = [two_index_data(1000, seed=seed) for seed in range(10)]
    assert [sdr.AutoDimension(sdr.PHD()).fit(X, y).n_components_ for X, y in draws] == [2] * 10


def test_auto_dimension_takes_the_ladle_where_the_test_would_refuse(monkeypatch):
    monkeypatch.setattr("sdrscale.methods.moment.bundled.MAX_WIDTH", 50)
    X = np.random.default_rng(0).normal(size=(1000, 6))
    fit = sdr.AutoDimension(sdr.DR()).fit(X, X[:, 0] + X[:, 1] ** 2)
    assert (fit.criterion_, fit.n_components_) == ("ladle", 2)

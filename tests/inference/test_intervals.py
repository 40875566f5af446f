"""Standard errors, and tests of predictors."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sdrscale as sdr
from sdrscale.inference.study import Study
from sdrscale.methods.css import influence as solution_space
from tests.oracle.inference import influence_by_weights
from tests.support import base_data, two_index_data


def skewed_data(n):
    rng = np.random.default_rng(0)
    X = rng.gamma(4, size=(n, 3)) @ np.triu(np.ones((3, 3))) / 2 - [2, 4, 6]
    return X, X[:, 0] * (X[:, 1] + 2) + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize(
    "estimator",
    [
        sdr.SIR(2, slice_edges=[-1, 0, 2]),
        sdr.SAVE(1, slice_edges=[0]),
        sdr.DR(2, slice_edges=[-1, 1]),
        sdr.SIR(1, slice_edges=[-1, 1], regularization=1e-4),
        sdr.PIR(2),
        sdr.PHD(2),
        sdr.PHD(1, residuals=True),
        sdr.Fourier(2, density="normal", n_frequencies=64),
    ],
    ids=repr,
)
def test_sandwich_is_the_variance_of_the_influence_of_rows(estimator):
    X, y = skewed_data(60)
    rows = influence_by_weights(lambda w: clone(estimator).fit(X, y, w).components_, X)
    found = sdr.asymptotic_covariance(estimator, X, y, block_length=1)
    expected = np.tensordot(rows, rows, (0, 0)) * 60 / 59
    np.testing.assert_allclose(found.covariance, expected, atol=2e-3 * expected.max())
    np.testing.assert_allclose(found.standard_error**2, np.einsum("ipip->ip", found.covariance))


@pytest.mark.parametrize("loss", ["published", "studentized"])
@pytest.mark.parametrize("method", [sdr.SIR(), sdr.DR()], ids=repr)
def test_bundled_residuals_are_those_of_the_css_loss(method, loss):
    X, y, _ = sdr.datasets.make_dong(1, 300)
    study = Study.open(sdr.CSS(method, loss=loss), X, y, None, 1, None, 0, "sampling")
    sample = study.sample()
    objective = solution_space._loss(study, sample, 2, 2, loss)
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 2)))[0]
    fit = solution_space._Fit.of(study, sample, objective, basis)
    expected = objective.residuals(fit.frame[None]).value[0]
    np.testing.assert_allclose(fit.residuals(fit.model.bundles.moments), expected, atol=1e-6)


def test_css_sandwich_matches_its_bootstrap():
    X, y = two_index_data(n=1500, p=3)
    X[:, 2] += X[:, 0] ** 2
    estimator = sdr.CSS(sdr.DR(), degree=2, n_init=2)
    sandwich = sdr.asymptotic_covariance(estimator, X, y).standard_error
    resampled = sdr.bootstrap(estimator, X, y, n_replicates=40).standard_error
    np.testing.assert_allclose(resampled, sandwich, rtol=0.4)


@pytest.mark.parametrize("n", [3000, 60_000])
def test_bootstrap_of_least_squares_has_the_known_error(n):
    table = np.random.default_rng(0).normal(size=(n, 4))
    result = sdr.bootstrap(sdr.OLS(), table[:, :3], table[:, 0] + table[:, 3], n_replicates=400)
    np.testing.assert_allclose(result.standard_error[0] * np.sqrt(n), [0.5**0.5, 1, 1], rtol=0.13)


def test_refits_on_a_sample_are_scaled_to_all_rows():
    X, y = base_data(40_000, p=3)
    sampled = sdr.bootstrap(sdr.IHT(1), X, y, n_replicates=60)
    assert 4500 < sampled.attrs["n_rows_sampled"] < 5500
    whole = sdr.bootstrap(sdr.IHT(1), X[:2500], y[:2500], n_replicates=60)
    np.testing.assert_allclose(4 * sampled.standard_error, whole.standard_error, rtol=0.4)


def test_replicates_are_aligned_when_eigenvalues_tie():
    X = np.random.default_rng(0).normal(size=(2000, 4))
    result = sdr.bootstrap(sdr.SAVE(), X, X[:, 0] ** 2 + X[:, 1] ** 2, n_replicates=50)
    assert abs(result.replicates - result.directions).max() < 0.2
    assert 0 < result.variability < 0.01 and result.angle.max() < 0.2


@pytest.mark.parametrize("function", [sdr.bootstrap, sdr.asymptotic_covariance])
@pytest.mark.parametrize(
    "option", [{"clusters": np.arange(2000) // 4}, {"block_length": 4}], ids=list
)
def test_copies_of_rows_add_no_certainty(function, option):
    X, y = base_data(500, p=3)
    copied = function(sdr.SIR(1), X.repeat(4, axis=0), y.repeat(4), **option)
    np.testing.assert_allclose(
        copied.standard_error, function(sdr.SIR(1), X, y).standard_error, 1e-4
    )


@pytest.mark.parametrize("method", ["sir", "save"])
def test_coordinate_statistics_agree_with_r(reference, method):
    X, _, results = reference.case("dr", "ais")
    y, expected = results[method]["slice_index_1based"], results[method]["coordinate_tests"]
    estimator = getattr(sdr, method.upper())(n_slices="classes")
    found = sdr.coordinate_test(estimator, X, y, block_length=1)
    np.testing.assert_allclose(found.statistic, expected["Statistic"], rtol=1e-8)
    if method == "save":
        found = sdr.coordinate_test(estimator, X, y, test="chi-squared", block_length=1)
        np.testing.assert_array_equal(found.df, expected["df(Nor)"])
        np.testing.assert_allclose(found.p_value, expected["p.val(Nor)"], atol=1e-8)


@pytest.mark.parametrize(
    "estimator", [sdr.SIR(), sdr.DR(), sdr.PHD(), sdr.CSS(n_init=2), sdr.IHT()], ids=repr
)
def test_backward_selection_keeps_the_active_predictors(estimator):
    X, y = two_index_data(n=800)
    result = sdr.backward_selection(estimator, X[:, ::-1], y, level=0.005, n_replicates=30)
    assert result.selected.values.tolist() == [False, False, True, True]
    assert sorted(result.step.values) == [0, 0, 1, 2]


def test_later_steps_equal_tests_on_the_columns_left():
    X, y = base_data(500)
    X[:, 1:] += X[:, :1]
    result = sdr.backward_selection(sdr.DR(), X, y)
    left = (result.step != 1).values
    direct = sdr.coordinate_test(sdr.DR(), X[:, left], y).p_value.values
    second = (result.step == 2).values
    np.testing.assert_allclose(result.p_value[second], direct[second[left]], rtol=1e-5)


def test_twin_predictors_are_found_as_a_set():
    X, y = base_data(500, p=3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(twin=X[:, 0] + 0.01 * np.sin(9 * X[:, 2]))
    frame["constant"] = 1.0
    alone = sdr.coordinate_test(sdr.SIR(), frame, y).p_value
    assert alone.sel(feature="a") > 0.01 and np.isnan(alone.sel(feature="constant"))
    sets = {"twins": ["a", "twin"], "idle": frame.columns == "c"}
    together = sdr.coordinate_test(sdr.SIR(), frame, y, sets=sets).p_value
    assert together.sel(set="twins") < 1e-6 and together.sel(set="idle") == alone.sel(feature="c")


@pytest.mark.parametrize(
    "estimator", [sdr.SIR(1), sdr.CSS(n_components=1), sdr.Fourier(1)], ids=repr
)
def test_clusters_of_one_row_are_independent_rows(estimator):
    X, y = base_data(300, p=3)
    clustered, plain = (
        sdr.asymptotic_covariance(estimator, X, y, clusters=groups).standard_error
        for groups in (np.arange(300)[::-1], None)
    )
    np.testing.assert_allclose(clustered, plain, rtol=1e-5)


def test_more_clusters_than_labels_can_be_encoded():
    X, y = base_data(15_000, p=3)
    groups = pd.Series(np.arange(30_000) // 2).astype(str)
    copied = sdr.asymptotic_covariance(
        sdr.SIR(1), X.repeat(2, axis=0), y.repeat(2), clusters=groups
    )
    plain = sdr.asymptotic_covariance(sdr.SIR(1), X, y)
    np.testing.assert_allclose(copied.standard_error, plain.standard_error, rtol=0.05)


def test_wald_test_resamples_where_the_sandwich_is_too_wide():
    X, y = base_data(300, p=51)
    result = sdr.coordinate_test(sdr.Fourier(1, x_variance=0.005), X, y, n_replicates=10)
    assert result.attrs["n_rows_sampled"] == 300 and result.p_value[:2].max() < 1e-4


@pytest.mark.parametrize(("slope", "degree"), [(2, "auto"), (1, 5)])
def test_sandwich_matches_the_bootstrap_when_powers_of_y_are_nearly_collinear(slope, degree):
    X = np.random.default_rng(0).normal(size=(400, 5))
    data = sdr.PIR(1, degree), X[:, :4], np.exp(slope * (X[:, 0] + X[:, 1]) + 0.2 * X[:, 4])
    ratios = sdr.asymptotic_covariance(*data).standard_error / sdr.bootstrap(*data).standard_error
    assert (abs(np.log(ratios)) < np.log(1.4)).all()

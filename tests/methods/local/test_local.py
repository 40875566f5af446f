"""ADE, OPG and MAVE, and the local-linear fit beneath them."""

import dask.array as da
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import sdrscale as sdr
from sdrscale.numerics.bandwidth import choose_bandwidth
from sdrscale.numerics.local_linear import Planes, Table, Windows
from tests.oracle import local as oracle
from tests.support import (
    CountingSource,
    assert_same_fit,
    assert_same_subspace,
    base_data,
    gap,
    two_index_data,
)

each_method = pytest.mark.parametrize("method", [sdr.OPG, sdr.MAVE])
PLANE = np.eye(4)[:2]


def error(fit, truth, X):
    return len(truth) - sdr.metrics.rho_squared(fit, truth, X)


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize(("name", "d"), [("ADE", 1), ("OPG", 2), ("MAVE", 1), ("MAVE", 2)])
def test_fixed_bandwidth_matches_oracle(name, d, refine):
    X, y = two_index_data(n=80)
    X = X @ np.triu(np.ones((4, 4)))
    fit = getattr(sdr, name)(d, refine=refine, bandwidth=1.1, tol=1e-7).fit(X, y)
    directions, spectrum = oracle.fit(name, X, y / y.std(), d, 1.1, refine)
    assert fit.n_anchors_ == 80
    assert_same_subspace(fit, directions, 1e-6)
    if name != "MAVE":
        np.testing.assert_allclose(fit.eigenvalues_, spectrum, atol=1e-6)


@pytest.mark.parametrize("name", ["ADE", "OPG", "MAVE"])
def test_classes_match_oracle(name):
    X, _ = two_index_data(n=80)
    codes = np.where(X[:, 0] > 0.4, 0, 1 + (X[:, 1] > 0))
    indicators = np.eye(3)[codes]
    fit = getattr(sdr, name)(2, "central", bandwidth=1.0, tol=1e-7).fit(X, codes)
    directions, _ = oracle.fit(name, X, indicators / np.sqrt(indicators.mean(axis=0)), 2, 1.0, True)
    assert_same_subspace(fit, directions, 1e-6)


def test_left_out_residual_is_that_of_a_fit_without_the_row():
    X, y = two_index_data(n=40, p=2)
    table = Table.of(X, y)
    window = Windows(np.array([[0.3], [-0.2]]), np.ones(1), 1.0)
    heights = window.at(table.x)
    found = Planes.fit(table, heights, window).left_out_residuals(table, heights)
    for row in range(40):
        others = table._replace(weight=table.weight * (np.arange(40) != row))
        guess = Planes.fit(others, heights, window).blend(table.x, heights)
        assert found[0, row] == pytest.approx(y[row] - guess[0, row])


def test_copies_of_a_row_are_left_out_with_it():
    X, y = two_index_data(p=2)
    once, thrice = (choose_bandwidth(Table.of(X.repeat(k, axis=0), y.repeat(k))) for k in (1, 3))
    assert thrice.loss == pytest.approx(once.loss)
    no_scores = Table.of(X[:, :0], y, merge=False)
    assert choose_bandwidth(no_scores).loss == pytest.approx(y.var() * (400 / 399) ** 2)


@each_method
@pytest.mark.parametrize("model", [5, 8])
def test_curved_predictors_do_not_bias_the_fit(method, model):
    X, y, truth = sdr.datasets.make_dong(model, 3000, 6)
    assert error(method().fit(X, y), truth, X) < 0.015


@each_method
def test_four_directions_are_found(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 8))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + abs(X[:, 3]) + 0.3 * rng.normal(size=800)
    assert error(method(4).fit(X, y), np.eye(8)[:4], X) < 0.03


def test_a_hundred_columns_are_searched():
    X, y = two_index_data(n=1000, p=100)
    assert error(sdr.MAVE().fit(X, y), np.eye(100)[:2], X) < 0.03


@each_method
def test_only_the_central_target_sees_the_spread(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 8))
    y = X[:, 0] + np.tanh(X[:, 1]) * rng.normal(size=1500)
    assert error(method(target="central").fit(X, y), np.eye(8)[:2], X) < 0.05
    assert error(method().fit(X, y), np.eye(8)[:2], X) > 0.3


def test_central_target_ignores_an_outlier_in_y():
    X, y = two_index_data()
    y[0] = 1e9
    assert gap(sdr.MAVE(target="central").fit(X, y), PLANE) < 0.06


@pytest.mark.parametrize("method", [sdr.ADE, sdr.OPG, sdr.MAVE])
@pytest.mark.parametrize(
    ("target", "names"),
    [("mean", list("abcd")), ("central", list("abcd")), ("central", [3, 9, 1, 70])],
)
def test_class_names_do_not_matter(method, target, names):
    X, _ = two_index_data()
    codes = 2 * (X[:, 0] > 0.3) + (X[:, 1] > 0)
    first, second = (
        method(target=target).fit(X, np.array(names)[order][codes])
        for order in ([0, 1, 2, 3], [2, 0, 3, 1])
    )
    assert_same_fit(first, second, 1e-6)
    assert gap(first, PLANE) < 0.1


@each_method
def test_row_order_changes_far_less_than_the_sampling_error(method):
    X, y = two_index_data(n=10_000, p=6)
    order = np.random.default_rng(1).permutation(10_000)
    fit = method().fit(X, y)
    assert gap(fit, method().fit(X[order], y[order])) < 0.35 * gap(fit, np.eye(6)[:2])
    few = order[order < 500]
    assert_same_fit(method().fit(X[:500], y[:500]), method().fit(X[few], y[few]), 1e-6)


@each_method
@pytest.mark.parametrize("value", [40, 1e9])
def test_far_rows_are_left_out(method, value):
    X, y = two_index_data()
    X[3, 0], X[5, 3] = value, -value
    fit = method().fit(X, y)
    assert fit.n_trimmed_ == 2
    assert gap(fit, PLANE) < 0.04


@each_method
@pytest.mark.parametrize("refine", [False, True])
def test_empty_neighbourhoods_leave_the_fit_finite(method, refine):
    X, y = two_index_data(n=2000)
    X[0] = 25
    fit = method(refine=refine, bandwidth=0.7).fit(X, y)
    assert gap(fit, PLANE) < 0.3


@each_method
def test_binary_predictors_and_a_rare_dummy(method):
    rng = np.random.default_rng(0)
    X = (rng.random((1500, 5)) < [0.5, 0.5, 0.3, 0.5, 0.005]).astype(float)
    y = X[:, 0] + X[:, 1] - X[:, 2] + 2 * X[:, 4]
    fit = method(1).fit(X, y + 0.2 * y**2 + 0.2 * rng.normal(size=1500))
    assert fit.n_trimmed_ == 0
    assert error(fit, np.array([[1, 1, -1, 0, 2]]), X) < 0.01


def test_a_rare_class_is_found_among_many_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 4))
    y = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=40_000) > 4.5
    assert y.sum() < 60
    assert gap(sdr.MAVE(1).fit(X, y), [1, 1, 0, 0]) < 0.15


@pytest.mark.parametrize("name", ["ADE", "OPG", "MAVE"])
@pytest.mark.parametrize("refine", [False, True])
def test_passes_over_all_rows_equal_the_fit_in_one_table(name, refine, monkeypatch):
    X, y = base_data(n=300)
    method = getattr(sdr, name)(1, refine=refine, bandwidth=1.0, tol=1e-6)
    expected = method.fit(X, y).components_
    # The table then holds every row, and yet counts as a sample.
    monkeypatch.setattr("sdrscale.methods.local.problem.Problem.is_sampled", True)
    lazy = method.fit(da.from_array(X, (70, 5)), y)
    assert lazy.n_passes_ >= 1
    assert_same_subspace(lazy, expected, 1e-6)


@each_method
def test_rows_outside_the_sample_cut_the_error(method):
    X, y = two_index_data(n=50_000, p=8)
    few, every = method().fit(X[:4096], y[:4096]), method().fit(X, y)
    assert (every.n_searched_, few.n_passes_) == (4096, 0)
    assert error(every, np.eye(8)[:2], X) < 0.3 * error(few, np.eye(8)[:2], X)


@pytest.mark.parametrize("fits_in_memory", [True, False])
def test_lazy_fit_makes_the_documented_passes(fits_in_memory, monkeypatch):
    X, y = two_index_data(n=9000)
    expected, source = sdr.MAVE().fit(X, y), CountingSource(X)
    if not fits_in_memory:
        monkeypatch.setattr("sdrscale.engine.graphs.DaskItems.budget", lambda self: 0)
    fit = sdr.MAVE().fit(source.lazy((4000, 0, 4999, 1)), y)
    assert 1 <= fit.n_passes_ <= 8
    assert source.passes == (2 if fits_in_memory else 2 + fit.n_passes_)
    assert_same_fit(fit, expected, 1e-6)


def test_given_start_is_refined():
    X, y = two_index_data()
    method = sdr.MAVE()
    data = method._read(X, y)
    estimate = method.estimate(data, start=np.array([[1, 0, 0.5, 0], [0, 1, 0, -0.5]]).T)
    assert gap((data.whitening.matrix @ estimate.basis).T, PLANE) < 0.04


def test_result_records_the_iteration():
    result = sdr.MAVE().fit(*two_index_data()).to_dataset()
    assert result.converged
    assert 0.1 < result.bandwidth < 0.6
    assert result.loss_history.sizes == {"iteration": result.n_iter}
    assert result.eigenvalues[0] > result.eigenvalues[1] > 0


def test_unfinished_iteration_warns():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        fit = sdr.MAVE(tol=1e-9, max_iter=2).fit(*two_index_data())
    assert (fit.converged_, fit.n_iter_, fit.stop_reason_) == (False, 2, "reached max_iter")


@pytest.mark.parametrize(
    ("method", "p", "message"),
    [
        (sdr.MAVE(target="median"), 4, "target='median'"),
        (sdr.MAVE(bandwidth=-1), 4, "bandwidth=-1"),
        (sdr.OPG(n_anchors=0), 4, "n_anchors=0"),
        (sdr.ADE(2), 4, "ADE on 1 function of y gives at most 1 direction"),
        (sdr.OPG(), 201, "at most 200. Use MAVE"),
        (sdr.MAVE(30), 201, "6,030 unknowns"),
    ],
)
def test_refusal_names_the_cause(method, p, message):
    with pytest.raises(ValueError, match=message):
        method.fit(*two_index_data(p=p))


@pytest.mark.parametrize("name", ["meanMAVE", "meanOPG"])
@pytest.mark.parametrize("dataset", ["synth_normal", "synth_mixture"])
def test_agrees_with_r_within_its_error(reference, name, dataset):
    X, y, results = reference.case("MAVE", dataset)
    fit = getattr(sdr, name[4:])().fit(X, y)
    assert gap(fit, np.array(results[name]["directions"])[:2]) < 0.1


def test_a_spare_direction_that_wanders_ends_the_search_and_says_so():
    X, y = base_data(n=300)
    fit = sdr.ADE().fit(X, np.c_[y, y])
    assert fit.n_iter_ < fit.max_iter
    assert "fewer directions" in fit.stop_reason_

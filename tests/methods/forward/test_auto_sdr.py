"""AutoSDR: the directions that it finds, and those that it must not find."""

import numpy as np
import pytest
from scipy import sparse

import sdrscale as sdr
from sdrscale.metrics import rho_squared
from tests.support import CountingSource, gap, series


def noisy(n, p=6, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)), rng.normal(size=n)


def test_a_direction_that_acts_on_the_spread_alone_is_found():
    X, y, truth = sdr.datasets.make_zhu_zeng(1, 800)
    fit = sdr.AutoSDR().fit(X, y)
    assert fit.n_components_ == 3
    assert rho_squared(fit, truth, X) > 2.95
    assert (fit.dimension_evidence_[3] > 1, fit.dimension_evidence_[4] < 1) == (True, True)


def test_curved_predictors_do_not_mislead_it():
    X, y, truth = sdr.datasets.make_dong(8, 300)
    assert rho_squared(sdr.AutoSDR(2).fit(X, y), truth, X) > 1.9
    assert rho_squared(sdr.DR(2).fit(X, y), truth, X) < 1.5


@pytest.mark.parametrize("shape", [np.asarray, np.exp, np.round, lambda e: e > 0])
def test_noise_has_no_directions(shape):
    X, noise = noisy(300)
    fit = sdr.AutoSDR().fit(X, shape(noise), np.full(300, 1000))
    assert fit.n_components_ == 0
    assert fit.transform(X).shape == (300, 0)


RESPONSES = {
    "exact": lambda u, e: np.abs(u),
    "mostly zero": lambda u, e: np.maximum(u + 0.3 * e - 1, 0),
    "counts": lambda u, e: np.floor(np.exp(0.5 * u + 0.3 * e)),
    "outlier": lambda u, e: np.r_[1e9, (u + 0.3 * e)[1:]],
    "classes": lambda u, e: np.array(["b", "c", "a"])[np.digitize(u + 0.3 * e, [-1, 1])],
    "several": lambda u, e: np.c_[u**2 + 0.3 * e, np.roll(e, 1)],
}


@pytest.mark.parametrize("kind", RESPONSES)
def test_one_index_is_found_for_any_kind_of_response(kind):
    X, noise = noisy(500)
    fit = sdr.AutoSDR().fit(X, RESPONSES[kind](X[:, 0] - X[:, 1], noise))
    assert fit.n_components_ == 1
    assert gap(fit, [1, -1, 0, 0, 0, 0]) < 0.15


@pytest.mark.parametrize("classes", [False, True])
def test_rows_beyond_the_sample_count_in_few_passes(classes):
    X, noise = noisy(100_000, 5)
    y = np.sin(X[:, 0]) + noise
    y = y > 0 if classes else y
    source = CountingSource(X)
    fit = sdr.AutoSDR(1).fit(source.lazy(30_000), y)
    assert 5900 < fit.n_searched_ <= 6000
    assert source.passes == 2
    assert gap(fit, np.eye(5)[0]) < 0.025


@pytest.mark.parametrize(
    ("respond", "d"),
    [
        (lambda X, e: e, 0),
        (lambda X, e: (e > 0).astype(str), 0),
        (lambda X, e: X[:, 0] + X[:, 1] ** 2 + 0.5 * e, 2),
        (lambda X, e: np.c_[X[:, 0] + 0.5 * e, X[:, 0] + 0.5 * e[::-1]], 1),
    ],
)
def test_a_time_series_gains_no_directions_from_its_persistence(respond, d):
    columns = series(600, 6)
    X = columns[:, :5]
    assert sdr.AutoSDR().fit(X, respond(X, columns[:, 5])).n_components_ == d


@pytest.mark.parametrize("key", ["y", "x0", "x1"])
def test_sorted_rows_keep_their_directions(key):
    X = np.random.default_rng(0).normal(size=(400, 6))
    y = X[:, 0] + 0.5 * X[:, 1] ** 2 + 0.7 * X[:, 5]
    order = {"y": y, "x0": X[:, 0], "x1": X[:, 1]}[key].argsort()
    assert sdr.AutoSDR().fit(X[order, :5], y[order]).n_components_ == 2


def test_noise_has_no_directions_with_few_rows_for_each_column():
    draws = [noisy(n, p, seed) for n, p in [(30, 30), (60, 30), (60, 600)] for seed in range(10)]
    found = [sdr.AutoSDR().fit(X, each).n_components_ for X, y in draws for each in (y, y > 0)]
    assert np.mean(np.equal(found, 0)) >= 0.95


def test_noise_has_no_directions_among_many_rows():
    assert sdr.AutoSDR().fit(*noisy(200_000)).n_components_ == 0


@pytest.mark.parametrize(("n", "jitter"), [(200, 0), (200, 0.05), (20_000, 0)])
def test_copies_and_replicates_of_noise_are_no_evidence(n, jitter):
    X, y = noisy(n, 10)
    rng = np.random.default_rng(1)
    rows = rng.permutation(np.arange(n).repeat(5))
    X = X[rows] + jitter * rng.normal(size=(5 * n, 10))
    assert sdr.AutoSDR().fit(X, y[rows]).n_components_ == 0


def test_discrete_rows_that_repeat_by_chance_each_count():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4000, 6))
    fit = sdr.AutoSDR().fit(X, rng.random(4000) < 0.4 + 0.15 * X[:, 0])
    assert (fit.n_searched_, fit.n_components_) == (4000, 1)


def test_frequencies_are_evidence_and_sampling_weights_are_not():
    cells = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 2)
    y, counts = np.repeat([False, True], 4), [600, 600, 400, 400, 400, 400, 600, 600]
    assert sdr.AutoSDR().fit(cells, y, counts).n_components_ == 0
    assert gap(sdr.AutoSDR(weight_type="frequency").fit(cells, y, counts), [1, 0]) < 0.02


def test_one_heavy_weight_hides_nothing():
    X, noise = noisy(400)
    fit = sdr.AutoSDR().fit(X, X[:, 0] + 0.5 * noise, np.r_[1e5, np.ones(399)])
    assert fit.n_components_ == 1
    assert gap(fit, np.eye(6)[0]) < 0.15


@pytest.mark.parametrize(
    ("respond", "columns"),
    [
        (lambda X: 0.03 * X[:, 0], [0]),
        (lambda X: 0.025 * X[:, 1] ** 2, [1]),
        (lambda X: X[:, 0] + 0.04 * X[:, 1] ** 2, [0, 1]),
        (lambda X: np.sin(2 * X[:, 0]) + np.abs(X[:, 0]), [0]),
    ],
)
def test_the_dimension_is_judged_on_all_rows(respond, columns):
    X, noise = noisy(300_000)
    fit = sdr.AutoSDR().fit(X, respond(X) + noise)
    assert fit.n_components_ == len(columns)
    assert gap(fit, np.eye(6)[columns]) < 0.3


def test_a_rare_class_among_many_rows_is_found():
    X, _ = noisy(100_000)
    y = np.random.default_rng(1).random(100_000) < 1 / (1 + np.exp(8 - 1.5 * X[:, 0]))
    fit = sdr.AutoSDR().fit(X, y)
    assert fit.n_components_ == 1
    assert gap(fit, np.eye(6)[0]) < 0.2


def test_many_directions_are_found_unless_capped():
    X, noise = noisy(4000, 12)
    y = (X[:, :8] ** 2).sum(axis=1) + 0.3 * noise
    assert sdr.AutoSDR().fit(X, y).n_components_ == 8
    assert sdr.AutoSDR(max_components=2).fit(X, y).n_components_ == 2


def test_reaching_the_default_limit_is_not_silent(monkeypatch):
    monkeypatch.setattr("sdrscale.methods.forward.auto_sdr.MOST_DIRECTIONS", 1)
    X, noise = noisy(300)
    with pytest.warns(UserWarning, match="Raise max_components"):
        sdr.AutoSDR().fit(X, X[:, 0] + X[:, 1] ** 2 + 0.3 * noise)


def test_whole_numbers_that_are_codes_give_the_fit_of_classes():
    rng = np.random.default_rng(0)
    codes = np.arange(600) % 30
    X = rng.normal(size=(600, 5))
    X[:, :2] += 3 * rng.normal(size=(30, 2))[codes]
    by_code, by_name = (sdr.AutoSDR().fit(X, y) for y in (codes, np.char.mod("%02d", codes)))
    np.testing.assert_allclose(by_code.components_, by_name.components_)
    assert rho_squared(by_code, np.eye(5)[:2], X) > 1.99


def test_a_few_rows_of_each_class_give_every_direction():
    rng = np.random.default_rng(0)
    codes = np.arange(48) % 4
    X = 6 * np.eye(4, 6)[codes] + rng.normal(size=(48, 6))
    assert sdr.AutoSDR().fit(X, codes.astype(str)).n_components_ >= 2


def test_an_interaction_is_found_and_selected_among_many_idle_columns():
    X, noise = noisy(300, 1000)
    fit = sdr.AutoSDR().fit(X, X[:, 7] * (X[:, 500] + 1) + 0.3 * noise)
    assert fit.selected_.nonzero()[0].tolist() == [7, 500]
    assert gap(fit, np.eye(1000)[[7, 500]]) < 0.1


def test_a_dense_truth_is_shrunk_and_not_selected():
    X, noise = noisy(600, 100)
    fit = sdr.AutoSDR().fit(X, X.sum(axis=1) / 10 + 0.3 * noise)
    assert fit.selected_.mean() > 0.9
    assert gap(fit, np.ones(100)) < 0.2


@pytest.mark.filterwarnings("ignore:Set aside")
def test_sparse_rows_too_wide_for_any_matrix_of_columns():
    rng = np.random.default_rng(0)
    rare = sparse.random_array((3000, 40_000), density=2e-4, rng=rng)
    X = sparse.hstack([rng.normal(size=(3000, 1)), rare], "csr")
    index = X[:, [0]].toarray()[:, 0]
    fit = sdr.AutoSDR(1).fit(X[:2000], index[:2000] + 0.5 * rng.normal(size=2000))
    assert np.corrcoef(fit.transform(X[2000:])[:, 0], index[2000:])[0, 1] > 0.98


def test_a_direction_that_y_does_not_show_is_a_principal_component():
    X, noise = noisy(300, 100)
    X[:, 20:] += X[:, [1]] * 2
    scores = sdr.AutoSDR(2).fit_transform(X, X[:, 0] + 0.3 * noise)
    assert abs(np.corrcoef(scores[:, 1], X[:, 1])[0, 1]) > 0.95

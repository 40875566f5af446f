"""Score matching, sampled frequencies, discrete columns and the other Fourier defaults."""

from itertools import combinations_with_replacement

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import sdrscale as sdr
from sdrscale.datasets import make_dong, make_zhu_zeng
from sdrscale.engine import Block, Blocks, running
from sdrscale.methods.fourier.score_bases import Additive, Monomials
from sdrscale.methods.fourier.score_matching import Score
from sdrscale.metrics import rho_squared
from tests.oracle import fourier as oracle
from tests.support import (
    CountingSource,
    assert_same_fit,
    assert_same_subspace,
    base_data,
    gap,
    two_index_data,
)

DENSITIES = ["score-matching", "normal", "kde"]


def matrix(X, y, **options):
    estimator = sdr.Fourier(**options)
    with running("test"):
        return estimator.candidate_matrix(estimator._read(X, y))


def fit_score(z, basis, shrinkage, weight=None):
    return Score.fit(Blocks.of(Block(z, z[:, :1], weight), max_rows=70), basis, shrinkage).function


@pytest.mark.parametrize(("degree", "n_discrete"), [(2, 0), (3, 0), (3, 2)])
def test_score_matches_oracle(degree, n_discrete):
    rng = np.random.default_rng(0)
    z, counts = rng.gamma(3, size=(200, 4)) / 2 - 1, rng.integers(1, 4, 200)
    monomials = [
        columns
        for length in range(degree + 1)
        for columns in combinations_with_replacement(range(4), length)
        if sum(column < n_discrete for column in columns) < 2
    ]
    expected = oracle.matched_score(z.repeat(counts, axis=0), monomials)
    found = fit_score(z, Monomials(4, degree, n_discrete), 0, counts.astype(float))(z)
    np.testing.assert_allclose(found.repeat(counts, axis=0), expected, atol=1e-6)


def test_additive_score_matches_oracle():
    z = np.random.default_rng(0).gamma(3, size=(200, 3)) / 2 - 1
    expected = oracle.matched_score(z, [(), *((j,) * k for j in range(3) for k in (1, 2, 3))])
    np.testing.assert_allclose(fit_score(z, Additive(np.eye(3)), 0)(z), expected, atol=1e-6)


def test_shrinkage_leads_to_the_normal_score():
    z = np.random.default_rng(0).gamma(3, size=(200, 3)) - 3
    np.testing.assert_allclose(fit_score(z, Monomials(3, 3), 1e12)(z), -z, atol=1e-6)


def responses():
    X, y = two_index_data(n=300)
    two, labels = np.column_stack([y, X[:, 2]]), np.array(list("abc"))[np.digitize(y, [-1, 1])]
    kinds = [(y, "central"), (y, "mean"), (two, "central"), (two, "mean"), (labels, "central")]
    return [(X, *kind) for kind in kinds]


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(("X", "y", "target"), responses())
def test_frequencies_converge_to_the_exact_matrix(X, y, target, binary, density):
    X = np.column_stack([X, np.arange(len(X)) % 7 == 0]) if binary else X
    exact, few, many = (
        matrix(X, y, target=target, density=density, n_frequencies=m) for m in (None, 16, 8192)
    )
    assert np.linalg.norm(many - exact) < 0.05 * np.linalg.norm(exact)
    assert np.linalg.norm(many - exact) < np.linalg.norm(few - exact) / 2


def test_auto_is_exact_for_few_rows_and_loses_little_for_more():
    X, y, truth = make_zhu_zeng(2, 4200)
    small, large = sdr.Fourier().fit(X[:500], y[:500]), sdr.Fourier().fit(X, y)
    assert (small.summation_, small.n_frequencies_) == ("exact", 0)
    assert (large.summation_, large.to_dataset().n_frequencies) == ("frequencies", 512)
    exact = sdr.Fourier(n_frequencies=None).fit(X, y)
    assert rho_squared(large, truth, X) > rho_squared(exact, truth, X) - 0.01 > 1.95


def test_weights_are_repeats_and_their_scale_drops_out():
    X, y = base_data(p=3)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = sdr.Fourier().fit(X.repeat(counts, axis=0), y.repeat(counts))
    for weight in (counts, counts / counts.sum(), 50_000 * counts):
        assert_same_fit(sdr.Fourier().fit(X, y, weight), repeated)


def test_slides_example_has_two_mean_directions_and_three_central():
    X, y, truth = make_zhu_zeng(1, 2000)
    assert rho_squared(sdr.Fourier(2, target="mean").fit(X, y), truth[:2], X) > 1.97
    assert rho_squared(sdr.Fourier(3).fit(X, y), truth, X) > 2.9


def heavy_tailed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6)) / np.sqrt(rng.chisquare(3, (1500, 1)) / 3)
    return X, np.tanh(X[:, 0]) + np.abs(X[:, 1]) + 0.3 * rng.normal(size=1500), np.eye(6)[:2]


def test_default_halves_the_mean_error_on_non_normal_predictors():
    cases = [make_dong(1, 1500), make_zhu_zeng(2, 1500), heavy_tailed()]
    rivals = [{}, {"density": "normal"}, {"density": "kde", "bandwidth": 1.0, "trim": 0.1}]
    ours, *theirs = (
        np.array([2 - rho_squared(sdr.Fourier(**o).fit(X, y), truth, X) for X, y, truth in cases])
        for o in rivals
    )
    assert all((ours < each).all() and ours.mean() < each.mean() / 2 for each in theirs)


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("relevant", [False, True])
def test_discrete_columns_do_no_harm_and_enter_the_directions(density, relevant):
    rng, n = np.random.default_rng(0), 1500
    discrete = [rng.random(n) < 0.4, rng.random(n) < 0.01, rng.poisson(0.3, n), np.arange(n) == 0]
    X = np.column_stack([rng.normal(size=(n, 3)), *discrete])
    truth = np.eye(7)[:2]
    truth[0, 3] = relevant
    a, b = truth @ X.T
    fit = sdr.Fourier(density=density).fit(X, a + b**2 + 0.3 * rng.normal(size=n))
    assert fit.discrete_.tolist() == [False] * 3 + [True] * 4
    assert rho_squared(fit, truth, X) > (1.9 if density == "kde" else 1.97)


@pytest.mark.parametrize("density", DENSITIES)
def test_all_columns_may_be_discrete(density):
    rng, truth = np.random.default_rng(0), np.array([[1.0, 2, -1, 1, 0, 0]])
    X = rng.integers(0, 2, (800, 6))
    fit = sdr.Fourier(1, density=density).fit(X, X @ truth[0] + rng.normal(size=800))
    assert rho_squared(fit, truth, X) > 0.98


@pytest.mark.parametrize("target", ["central", "mean"])
def test_an_outlier_in_y_barely_matters(target):
    X, y = base_data()
    y[0] = 1e9
    assert gap(sdr.Fourier(1, target=target).fit(X, y), [1, 1, 0, 0, 0]) < 0.05


@pytest.mark.parametrize("n_frequencies", [None, 64])
@pytest.mark.parametrize("density", ["score-matching", "normal"])
def test_any_coding_of_two_classes_agrees(n_frequencies, density):
    X, y = base_data(n=400)
    estimator = sdr.Fourier(density=density, n_frequencies=n_frequencies)
    expected = estimator.fit(X, y > 0).components_
    text = np.where(y > 0, "a", "b")
    for coded in (1.0 * (y > 0), text, pd.Categorical(text, ["unused", "b", "a"])):
        assert_same_subspace(estimator.fit(X, coded), expected)


def test_own_score_is_in_the_units_of_x():
    X, y = two_index_data()
    X = X @ np.triu(np.ones((4, 4))) * [1, 10, 100, 0.1] + 5
    precision = np.linalg.inv(np.cov(X.T, bias=True))
    own = sdr.Fourier(density=lambda rows: (X.mean(axis=0) - rows) @ precision).fit(X, y)
    assert_same_fit(own, sdr.Fourier(density="normal").fit(X, y))


def test_many_columns():
    X, _ = base_data(n=6000, p=200)
    fit = sdr.Fourier(1).fit(X, np.tanh(X[:, 0]))
    assert (fit.score_basis_, fit.x_variance_) == ("additive", pytest.approx(0.00147, rel=0.01))
    assert abs(fit.components_[0, 0]) > 0.97


@pytest.mark.parametrize(("n", "p"), [(1000, 30), (4200, 100)])
def test_symmetric_effects_among_many_columns(n, p):
    X, _ = base_data(n=n, p=p)
    y = X[:, 0] * X[:, 1] + 0.5 * np.random.default_rng(9).normal(size=n)
    ours, theirs = (rho_squared(m(2).fit(X, y), np.eye(p)[:2], X) for m in (sdr.Fourier, sdr.DR))
    assert ours > theirs - 0.05


@pytest.mark.parametrize("target", ["central", "mean"])
def test_frequencies_converge_when_the_trend_is_lowered(target):
    X, y = base_data(n=300, p=14)
    exact, many = (matrix(X, y, target=target, n_frequencies=m) for m in (None, 8192))
    assert np.linalg.norm(many - exact) < 0.03 * np.linalg.norm(exact)


def stepped(column, n=1500):
    rng = np.random.default_rng(0)
    X, truth = np.column_stack([rng.normal(size=(n, 4)), column(rng, n)]), np.eye(5)[:2]
    truth[1, 4] = 2
    a, b = truth @ X.T
    return X, a + b**2 + 0.3 * rng.normal(size=n), truth


@pytest.mark.parametrize("target", ["central", "mean"])
@pytest.mark.parametrize("trials, share", [(1, 0.5), (1, 0.05), (3, 0.2)])
def test_large_step_inside_a_curved_link(target, trials, share):
    X, y, truth = stepped(lambda rng, n: rng.binomial(trials, share, n))
    assert rho_squared(sdr.Fourier(2, target).fit(X, y), truth, X) > 1.95


def test_refit_uses_all_rows_in_few_passes():
    X, y, truth = stepped(lambda rng, n: rng.random(n) < 0.5, 9000)
    source = CountingSource(X)
    lazy = sdr.Fourier().fit(source.lazy(2500), y)
    assert lazy.refitted_
    assert 4 < source.passes <= 7
    assert_same_fit(lazy, sdr.Fourier().fit(X, y))
    assert rho_squared(lazy, truth, X) > 1.99


def test_auto_variances_take_the_most_stable_pair():
    X, y, truth = make_zhu_zeng(2, 500)
    fit = sdr.Fourier(x_variance="auto", y_variance="auto").fit(X, y)
    row, column = np.unravel_index(fit.instability_.argmin(), (5, 5))
    chosen = {"x_variance": fit.x_variance_, "y_variance": fit.y_variance_}
    assert fit.x_variance_ == fit.x_variance_candidates_[row]
    assert fit.y_variance_ == fit.y_variance_candidates_[column]
    assert_same_fit(fit, sdr.Fourier(**chosen).fit(X, y))
    assert rho_squared(fit, truth, X) > 1.9


def test_auto_x_variance_rises_for_a_link_that_oscillates():
    X, _ = base_data(n=1500, p=3)
    fit = sdr.Fourier(1, "mean", x_variance="auto").fit(X, np.cos(3.5 * X[:, 0]))
    assert fit.x_variance_ > 0.1
    assert gap(fit, [1, 0, 0]) < 0.3


@pytest.mark.parametrize(
    ("options", "passes"),
    [({}, 4), ({"density": "normal"}, 3), ({"n_frequencies": None}, 3), ({"density": "kde"}, 3)],
)
def test_passes_over_x(options, passes):
    X, y = base_data(n=4500, p=3)
    source = CountingSource(X)
    lazy = sdr.Fourier(**options).fit(source.lazy(1000), y)
    assert source.passes == passes
    assert_same_fit(lazy, sdr.Fourier(**options).fit(X, y))


@pytest.mark.parametrize("options", [{"n_frequencies": None}, {"density": "kde"}])
def test_pair_sum_of_days_is_refused_before_x_is_read(options):
    source = CountingSource(np.broadcast_to(0.0, (3_000_000, 10)))
    y = da.arange(3_000_000, chunks=10**6, dtype=float)
    with pytest.raises(ValueError, match=r'3,000,000 rows .* n_frequencies="auto"'):
        sdr.Fourier(**options).fit(source.lazy(10**6), y)
    assert source.rows_read == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "pdf"}, "target='pdf'"),
        ({"density": "kernel"}, "density='kernel'"),
        ({"n_frequencies": 0}, "n_frequencies=0"),
        ({"n_frequencies": 1}, "too few for 2 directions"),
        ({"n_frequencies": 10**8}, "512 MiB"),
        ({"x_variance": 0}, "x_variance=0"),
        ({"trim": 1}, "trim=1"),
        ({"density": lambda rows: rows[:, 0]}, "density returned the shape"),
        ({"density": lambda rows: rows * np.nan}, "density returned NaN"),
    ],
)
def test_bad_parameters_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        sdr.Fourier(**options).fit(*base_data(n=100))


def test_mean_of_class_labels_is_refused():
    X, _ = base_data(n=90)
    with pytest.raises(ValueError, match="needs a numeric y"):
        sdr.Fourier(target="mean").fit(X, np.resize(list("abc"), 90))


def test_own_score_is_refused_where_components_stand_in_for_x():
    estimator = sdr.Fourier(density=np.negative, regularization=1.0)
    with pytest.raises(ValueError, match="density is a function of X"):
        estimator.fit(*base_data(n=30, p=50))


def test_integer_codes_are_classes_unless_they_are_ordered():
    X = np.random.default_rng(0).normal(size=(600, 6))
    codes = np.array([3, 10, 999])[np.where(X[:, 0] > 0.5, 2, X[:, 1] > 0)]
    as_classes = sdr.Fourier().fit(X, pd.Categorical(codes))
    np.testing.assert_allclose(sdr.Fourier().fit(X, codes).components_, as_classes.components_)
    grades = np.round(X[:, 0] + 0.5 * X[:, 1] ** 2 + 0.5 * X[:, 5]).clip(-2, 3)
    assert sdr.metrics.rho_squared(sdr.Fourier().fit(X[:, :5], grades), np.eye(5)[:2]) > 1.95


def test_hundreds_of_responses_keep_their_directions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 6))
    Y = X[:, :2] @ rng.normal(size=(2, 200)) + 0.5 * rng.normal(size=(800, 200))
    assert sdr.metrics.rho_squared(sdr.Fourier(2).fit(X, Y), np.eye(6)[:2]) > 1.9

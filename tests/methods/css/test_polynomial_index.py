"""The forward fit, and the score of how well a span explains y."""

import numpy as np
import pytest

import sdrscale as sdr
from sdrscale.engine import Block
from sdrscale.metrics import rho_squared
from sdrscale.numerics.explanation import Targets, explanation
from sdrscale.numerics.grassmann import frames_of, tilt
from sdrscale.numerics.polynomial_fit import ForwardRows
from tests.oracle import css as oracle
from tests.support import assert_same_subspace, base_data, gap, two_index_data


@pytest.mark.parametrize(("d", "degree"), [(1, 5), (2, 3), (3, 2)])
def test_loss_and_gradient_match_oracle(d, degree):
    rng = np.random.default_rng(d)
    z, targets, weight = rng.normal(size=(80, 5)), rng.normal(size=(80, 2)), rng.uniform(1, 3, 80)
    frames, step = frames_of(rng.normal(size=(1, 5, d))), rng.normal(size=(1, 5 - d, d))
    found = ForwardRows(z, targets, weight).objective(d, degree).evaluate(frames)
    here, ahead, behind = (
        oracle.forward_loss(z, targets, weight, tilt(frames, h * step)[0, :, :d], degree)
        for h in (0, 1e-5, -1e-5)
    )
    assert found.loss[0] == pytest.approx(here, rel=1e-9)
    assert 2 * found.gradient[0] @ step.ravel() == pytest.approx((ahead - behind) / 2e-5, rel=1e-5)


def test_explanation_matches_oracle_and_holds_rows_out():
    z, y = two_index_data(200)
    targets, ones = Targets.of(Block(z, y[:, None]))(y[:, None]), np.ones(200)
    bases = np.array([np.eye(4)[:, :2], np.eye(4)[:, 2:]])
    expected = [oracle.explanation(z, targets, basis, 3) for basis in bases]
    np.testing.assert_allclose(explanation(z, targets, ones, bases), expected, rtol=1e-8)
    true, idle = explanation(z, targets, ones, bases, held_out=True)
    assert idle < 0 < true < expected[0]


def test_noise_free_polynomial_is_recovered_exactly_with_its_degree():
    X = np.random.default_rng(0).uniform(-1, 1, size=(300, 6))
    truth = np.array([[1, 1, 0, 0, 0, 0], [0, 0, 1, -2, 0, 1]])
    a, b = truth @ X.T
    fit = sdr.PolynomialIndex().fit(X, 3 * a + a**3 / 4 + np.sqrt(0.1) * b**2)
    assert_same_subspace(fit, truth, 1e-6)
    assert fit.degree_ == 3


def test_degree_rises_for_a_wavy_link():
    X, noise = np.hsplit(np.random.default_rng(0).normal(size=(1000, 6)), [5])
    fit = sdr.PolynomialIndex(1).fit(X, np.sin(2.5 * X[:, 0]) + 0.1 * noise[:, 0])
    assert fit.degree_ >= 6 and gap(fit, np.eye(5)[0]) < 0.02


def test_heavy_tails_do_not_decide_the_fit():
    rng = np.random.default_rng(0)
    X = rng.standard_t(2.5, size=(800, 5))
    y = np.tanh(X[:, 0]) + np.abs(X[:, 1]) ** 0.5 + 0.1 * rng.standard_cauchy(800)
    assert gap(sdr.PolynomialIndex().fit(X, y), np.eye(5)[:2]) < 0.1


def test_one_gross_error_in_x_and_one_in_y_barely_matter():
    X, y = base_data()
    X[0, 0], y[1] = 1e3, 1e9
    assert gap(sdr.PolynomialIndex(1).fit(X, y), [1, 1, 0, 0, 0]) < 0.02


def test_central_target_finds_a_direction_in_the_spread():
    X, noise = np.hsplit(np.random.default_rng(0).normal(size=(1000, 7)), [6])
    y = X[:, 0] + 0.5 * np.exp(X[:, 1]) * noise[:, 0]
    assert rho_squared(sdr.PolynomialIndex(target="central").fit(X, y), np.eye(6)[:2]) > 1.95


@pytest.mark.parametrize("n_classes", [2, 4, 40])
def test_classes_are_fitted_whatever_their_names(n_classes):
    X, y = base_data(1200)
    codes = y.argsort().argsort() * n_classes // len(y)
    names = np.array([f"class {k}" for k in range(n_classes)])
    first, second = (sdr.PolynomialIndex(1).fit(X, n[codes]) for n in (names, np.roll(names, 1)))
    assert gap(first, [1, 1, 0, 0, 0]) < 0.05
    assert_same_subspace(first, second, 1e-5)


def test_several_responses_each_give_their_direction():
    X = np.random.default_rng(0).normal(size=(300, 5))
    y = np.column_stack([X[:, 0] ** 2, 1e6 * np.tanh(X[:, 1])]) + 0.1 * X[::-1, :2]
    assert gap(sdr.PolynomialIndex().fit(X, y), np.eye(5)[:2]) < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [({"degree": 1}, "degree=1"), ({"degree": 9}, "too large"), ({"target": "all"}, "target")],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sdr.PolynomialIndex(**options).fit(*base_data(100))

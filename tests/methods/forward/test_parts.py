"""The parts of the forward model, against finite differences and plain algebra."""

import numpy as np
import pytest
from scipy import sparse

from sdrscale.methods.forward import response
from sdrscale.methods.forward.families import Normal
from sdrscale.methods.forward.link import LinkFit
from sdrscale.methods.forward.ridge import Regressors
from sdrscale.methods.forward.spline import Spline

Y = np.random.default_rng(0).gamma(2, size=(60, 2))
READINGS = {
    "student": (Y[:, :1], response.as_numbers(Y[:, :1], np.ones(60))),
    "several": (Y, response.as_numbers(Y, np.ones(60))),
    "ordinal": (Y[:, :1] // 1, response.as_numbers(Y[:, :1] // 1, np.ones(60))),
    "two classes": (Y // 1 % 2, response.as_classes(np.arange(2))),
    "three classes": (Y // 1 % 3, response.as_classes(np.arange(3))),
}


@pytest.mark.parametrize("name", READINGS)
def test_each_familys_score_is_the_slope_of_its_likelihood(name):
    y, (family, encode) = READINGS[name]
    rng, target = np.random.default_rng(1), encode(y)
    weight = rng.random(60)
    outputs = rng.normal(size=(len(family.start(target, weight)), 60))
    score = family.derivatives(target, outputs, weight).score
    for found, step in zip(score, 1e-6 * np.eye(len(outputs))[..., None], strict=True):
        up, down = (family.log_likelihood(target, outputs + each) for each in (step, -step))
        np.testing.assert_allclose(found, weight * (up - down) / 2e-6, atol=1e-6)


def test_a_splines_slopes_match_finite_differences_inside_its_box_and_beyond():
    rng = np.random.default_rng(0)
    stretch = np.array([[1, 0.3], [0, 0.5]])
    spline = Spline.through(rng.normal(size=(2, 200)), np.ones(200), stretch, 20).spline
    coefficients, scores = rng.normal(size=(3, spline.size)), 3 * rng.normal(size=(2, 50))
    slopes = spline.slopes(coefficients, spline.at(scores))
    for found, step in zip(slopes, 1e-6 * np.eye(2)[..., None], strict=True):
        up, down = (spline.values(coefficients, spline.at(scores + s)) for s in (step, -step))
        np.testing.assert_allclose(found, (up - down) / 2e-6, atol=1e-4)


@pytest.mark.parametrize("p", [5, 50])
def test_held_out_variances_are_those_of_refits_without_each_row(p):
    rng = np.random.default_rng(0)
    Z = Regressors.of(rng.normal(size=(20, p)), np.zeros(p), np.ones(p))
    weight, variance = rng.random(20), rng.random(p + 1)
    posterior = Z.posterior(weight, variance, np.zeros(20))
    for row, z in enumerate(Z.values):
        others = weight * (np.arange(20) != row)
        precision = Z.values.T * others @ Z.values + np.diag(1 / variance)
        assert posterior.held_out[row] == pytest.approx(z @ np.linalg.solve(precision, z))


def test_a_links_held_out_outputs_are_those_of_refits_without_each_row():
    rng = np.random.default_rng(0)
    scores, weight = rng.normal(size=(1, 80)), np.ones(80)
    y = np.sin(2 * scores[0]) + 0.3 * rng.normal(size=80)
    target, cover = np.array([[y], [0 * y]]), Spline.through(scores, weight, np.eye(1), 12)
    fit = LinkFit.start(Normal(np.ones(1)), target, weight).refitted(cover, target, weight, 20)
    for row in range(0, 80, 9):
        others = cover.terms * (np.arange(80) != row) / fit.family.variance
        refit = np.linalg.solve(others @ cover.terms.T + fit.penalty[0], others @ y)
        assert fit.held_out[0, row] == pytest.approx(refit @ cover.terms[:, row], abs=1e-4)


def test_sparse_regressors_act_as_dense_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 8)) * (rng.random((30, 8)) < 0.3)
    scaling = rng.normal(size=8), rng.random(8)
    dense, lean = (Regressors.of(each, *scaling) for each in (X, sparse.csr_array(X)))
    by_row, by_column = rng.normal(size=(2, 30)), rng.normal(size=(2, 9))
    for name, argument in [
        ("scores", by_column),
        ("sums", by_row),
        ("squares_by_column", by_row),
        ("squares_by_row", by_column[0]),
    ]:
        np.testing.assert_allclose(*(getattr(Z, name)(argument) for Z in (dense, lean)))

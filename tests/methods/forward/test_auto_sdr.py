"""AutoSDR, and the location-scale model by which it judges."""

import numpy as np
import pytest

import sdrscale as sdr
from sdrscale.methods.forward.location_scale import LocationScale
from sdrscale.metrics import rho_squared
from sdrscale.numerics.local_linear import Table
from tests.support import CountingSource, gap, series


def noisy(n, p=6, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)), rng.normal(size=n)


def test_a_direction_that_acts_on_the_spread_alone_is_found():
    X, y, truth = sdr.datasets.make_zhu_zeng(1, 800)
    fit = sdr.AutoSDR().fit(X, y)
    assert fit.n_components_ == 3
    assert rho_squared(fit, truth, X) > 2.95
    result = fit.to_dataset()
    assert result.candidate_weight.sum() == pytest.approx(1)
    weight = result.candidate_weight
    assert weight.sel(candidate="MAVE (mean)") < weight.sel(candidate="MAVE (central), polished")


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
    assert (fit.n_searched_, source.passes) == (4000, 4)
    assert gap(fit, np.eye(5)[0]) < 0.025


def test_slopes_of_the_surfaces_match_finite_differences():
    X, noise = noisy(300, 2)
    y = np.sin(2 * X[:, 0]) * X[:, 1] + np.exp(X[:, 0] ** 2 / 4) * noise / 5
    model = LocationScale.fit(Table(X.T.copy(), np.array([y, 0 * y]), np.ones(300)), np.eye(2))
    for surface in (model.mean, model.spread):
        for axis, step in enumerate(1e-5 * np.eye(2)):
            up, down = (surface.design((X + s).T.copy()).terms for s in (step, -step))
            slopes = surface.slopes(surface.design(X.T.copy()))[axis]
            np.testing.assert_allclose(slopes, surface.coefficients @ (up - down) / 2e-5, atol=1e-5)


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

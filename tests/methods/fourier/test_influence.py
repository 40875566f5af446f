"""The influence function of the Fourier matrix, against finite differences in rows' weights."""

import dask.array as da
import numpy as np
import pytest

import sdrscale as sdr
from sdrscale.engine import running

STEP = 1e-4


def skewed(p=3, n=241):
    rng = np.random.default_rng(0)
    X = rng.gamma(4, size=(n, p)) / 2 @ (np.eye(p) + 0.3 * np.eye(p, k=1))
    return X, (X[:, 0] - 2) * X[:, 1] + 0.3 * rng.normal(size=n)


def with_binary(X, y):
    flag = np.arange(len(y)) % 5 == 0
    return np.column_stack([X[:, 0], flag, X[:, 1:]]), y + 2 * flag


DATA = {
    "numeric": skewed,
    "classes": lambda: (skewed()[0], np.array(list("abc"))[np.digitize(skewed()[1], [-1, 1])]),
    "two responses": lambda: (skewed()[0], np.column_stack([skewed()[1], skewed()[0][:, 2] ** 2])),
    "binary column": lambda: with_binary(*skewed()),
    "large offset": lambda: (skewed()[0] + 1e5, skewed()[1] + 1e5),
    "additive basis": lambda: skewed(p=13),
}


def differences(estimator, X, y):
    """The change in M as weight moves from one row to another: claimed, and measured."""
    weight = 1.0 + np.arange(len(y)) % 3
    with running("test"):
        data = estimator._read(X, y, weight)
        influence, fixed = estimator.influence(data), np.linalg.inv(data.whitening.matrix)
        claimed = np.concatenate(data.blocks.collect(influence))
        np.testing.assert_allclose(influence.matrix, estimator.candidate_matrix(data), atol=1e-12)

        def matrix(change):
            moved = estimator._read(X, y, weight + change)
            back = fixed @ moved.whitening.matrix
            return back @ estimator.candidate_matrix(moved) @ back.T

        pairs = [(0, 1), (7, 100), (X[:, 0].argmax(), 15)]
        changes = [STEP * (np.eye(len(y))[i] - np.eye(len(y))[j]) for i, j in pairs]
        measured = [(matrix(c) - matrix(-c)) / (2 * STEP) * weight.sum() for c in changes]
    assert np.abs(np.tensordot(weight, claimed, 1)).max() < 1e-8 * np.abs(claimed).max() * len(y)
    return np.array([claimed[i] - claimed[j] for i, j in pairs]), np.array(measured)


@pytest.mark.parametrize("density", ["score-matching", "normal"])
@pytest.mark.parametrize(
    ("data", "options"),
    [(name, {}) for name in DATA]
    + [(name, {"target": "mean"}) for name in ("numeric", "two responses")],
)
def test_influence_matches_finite_differences(data, options, density):
    X, y = DATA[data]()
    # With every direction asked for there is no refit, and the influence is that on M.
    estimator = sdr.Fourier(X.shape[1], density=density, n_frequencies=40, **options)
    claimed, measured = differences(estimator, X, y)
    assert np.linalg.norm(claimed - measured) < 1e-4 * np.linalg.norm(measured)


@pytest.mark.parametrize("density", ["score-matching", "normal"])
def test_frequencies_stand_in_for_the_exact_sum(density):
    claimed, measured = differences(sdr.Fourier(density=density), *skewed())
    assert np.linalg.norm(claimed - measured) < 0.05 * np.linalg.norm(measured)


@pytest.mark.parametrize("target", ["central", "mean"])
def test_influence_of_a_refit_is_near_finite_differences(target):
    rng, n, estimator = np.random.default_rng(0), 1000, sdr.Fourier(2, target, n_frequencies=128)
    X = np.column_stack([rng.normal(size=(n, 4)), rng.random(n) < 0.5])
    y = X[:, 0] + (X[:, 1] + 2 * X[:, 4]) ** 2 + 0.5 * rng.normal(size=n)
    assert estimator.fit(X, y).refitted_
    changes = rng.normal(size=(3, n))
    with running("test"):
        data = estimator._read(X, y)
        terms = np.concatenate(data.blocks.collect(estimator.influence(data)))

        def projection(change):
            moved = estimator._read(X, y, 2 + 0.02 * change)
            directions = moved.whitening.matrix @ estimator.estimate(moved).basis
            basis = np.linalg.solve(data.whitening.matrix, directions)
            return basis @ np.linalg.pinv(basis)

        measured = np.array([projection(c) - projection(-c) for c in changes]) / 0.02
    claimed = np.tensordot(changes, terms, 1) / n
    assert np.linalg.norm(claimed - measured) < 0.25 * np.linalg.norm(measured)


def test_bilinear_forms_on_a_cluster(client):
    X, y = skewed()
    estimator, rng = sdr.Fourier(n_frequencies=40), np.random.default_rng(1)
    left, right = rng.normal(size=(3, 2)), rng.normal(size=(3, 1))
    with running("test"):
        data = estimator._read(X, y)
        expected = left.T @ np.concatenate(data.blocks.collect(estimator.influence(data))) @ right
        lazy = estimator._read(da.from_array(X, ((100, 0, 141), 3)), y)
        influence = estimator.influence(lazy)
        found = lazy.blocks.collect(lambda block: influence(block, left, right))
    np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-6)


def test_kernel_score_is_refused_by_name():
    estimator = sdr.Fourier(density="kde")
    with running("test"), pytest.raises(ValueError, match="density='kde'"):
        estimator.influence(estimator._read(*skewed()))

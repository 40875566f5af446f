"""The exact pair sum: against the oracle and itdr, and on every scheduler."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest

import sdrscale as sdr
from sdrscale.engine import Block, Blocks
from sdrscale.engine.blocks import MAX_GRID
from sdrscale.kernels.exponentials import exponentiate, rotate
from sdrscale.methods.fourier import pair_sums
from tests.oracle import fourier as oracle
from tests.support import assert_same_fit, assert_same_subspace, gap, two_index_data

SLIDES = {"density": "kde", "bandwidth": 1.0, "trim": 0.1}


def exact(**options):
    return sdr.Fourier(**{"density": "normal", "n_frequencies": None, **options})


@pytest.fixture
def small_tiles(monkeypatch):
    """Several blocks of several ragged tiles, on rows few enough for the oracle."""
    monkeypatch.setattr(pair_sums, "_TILE_SIDE", 16)
    monkeypatch.setattr("sdrscale.engine.blocks._GRID_ROWS", 50)


def test_exponential_is_accurate_and_never_subnormal():
    values = np.append(-np.geomspace(1e-12, 230, 10_000), [0, -1e9, -np.inf])
    expected = np.exp(np.maximum(values, -230))
    exponentiate(values)
    np.testing.assert_allclose(values, expected, rtol=2e-14)


def test_rotation_is_accurate():
    rng = np.random.default_rng(0)
    angles, factors = rng.normal(0, 30, (6, 101)), rng.normal(size=(2, 3, 101))
    waves = np.empty((2, 6, 101))
    rotate(angles, factors, waves)
    expected = np.exp(1j * np.pi * angles) * np.tile(factors[0] + 1j * factors[1], (2, 1))
    np.testing.assert_allclose(waves[0] + 1j * waves[1], expected, rtol=1e-9)


@pytest.mark.parametrize("target", ["central", "mean"])
@pytest.mark.parametrize("kde", [{}, {"bandwidth": 0.7}, {"bandwidth": 1.0, "trim": 0.1}])
@pytest.mark.parametrize("n_responses", [1, 2])
def test_matches_oracle(small_tiles, target, kde, n_responses):
    X, y = two_index_data(n=93)
    y = np.column_stack([y, X[:, 2] ** 2])[:, :n_responses]
    values, directions = oracle.fourier(X, y, target, 0.2, 0.6, **kde)
    options = {"target": target, "density": "kde" if kde else "normal", **kde}
    fit = exact(x_variance=0.2, y_variance=0.6, **options).fit(X, y)
    np.testing.assert_allclose(fit.eigenvalues_, values, rtol=1e-10)
    assert_same_subspace(fit, directions[:2], 1e-10)


def test_classes_match_oracle(small_tiles):
    X, y = two_index_data(n=93)
    labels = np.array(["b", "a", "c"])[np.digitize(y, [-0.5, 1])]
    values, directions = oracle.fourier(X, labels, "classes")
    fit = exact().fit(X, labels)
    np.testing.assert_allclose(fit.eigenvalues_, values, rtol=1e-10)
    assert_same_subspace(fit, directions[:2], 1e-10)


@pytest.mark.parametrize("dataset", ["ais", "concrete", "synth_mixture", "synth_normal"])
@pytest.mark.parametrize("space", ["mean", "pdf"])
@pytest.mark.parametrize("density", ["normal", "kernel"])
def test_agrees_with_itdr(reference, dataset, space, density):
    X, y, results = reference.case("itdr", dataset)
    theirs = results[f"{space}_{density}"]
    # itdr divides by n - 1, so its z and y are ours times the root of this.
    c = 1 - 1 / len(y)
    options = {"x_variance": theirs["wx"] * c, "y_variance": theirs["wy"] * c}
    if density == "kernel":
        options |= {"density": "kde", "bandwidth": theirs["wh"] / c**0.5, "trim": 0.1}
    else:
        mean, precision = X.mean().to_numpy(), np.linalg.inv(X.cov())
        options |= {"density": lambda rows: (mean - rows) @ precision}
    fit = exact(target="mean" if space == "mean" else "central", **options).fit(X, y)
    for d in (1, 2):
        assert gap(fit.components_[:d], theirs["directions"][:d]) < 1e-8
    values = fit.eigenvalues_ * (1 if space == "mean" else 1 / c)
    if density == "normal":
        np.testing.assert_allclose(values, theirs["eigenvalues"], atol=1e-10)
    else:  # itdr adds a constant to every eigenvalue
        np.testing.assert_allclose(np.diff(values), np.diff(theirs["eigenvalues"]), atol=1e-10)


@pytest.mark.parametrize("options", [{}, SLIDES], ids=["normal", "kde"])
def test_same_on_threads_dask_and_a_cluster(options, request, monkeypatch):
    monkeypatch.setattr("sdrscale.engine.blocks._LAZY_GRID_ROWS", 300)
    X, y = two_index_data(n=2500)
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    expected = exact(n_jobs=1, **options).fit(X, y, weight)
    assert_same_fit(exact(n_jobs=2, **options).fit(X, y, weight), expected, 1e-15)
    lazy = da.from_array(X, ((700, 0, 1, 1799), 2)), da.from_array(y, 300), weight
    assert_same_fit(exact(**options).fit(*lazy), expected)
    request.getfixturevalue("client")
    assert_same_fit(exact(**options).fit(*lazy), expected)


def test_no_n_by_n_array():
    X, y = two_index_data(n=6000)
    exact(**SLIDES).fit(X[:100], y[:100])
    tracemalloc.start()
    exact(n_jobs=1, **SLIDES).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(y) ** 2 / 50


@pytest.mark.parametrize("n_rows", [2**17, 2**23])
def test_grid_bounds_the_tasks(n_rows):
    rows = np.broadcast_to(0.0, (n_rows, 1))
    blocks = Blocks.of(Block(rows, rows), n_jobs=1, max_rows=n_rows)
    sizes = np.array(blocks.grid().pairs(lambda left, right: [(left.n_rows, right.n_rows)]))
    assert len(sizes) == MAX_GRID * (MAX_GRID + 1) // 2
    assert 2 * sizes.prod(axis=1).sum() == n_rows**2 + n_rows**2 // MAX_GRID

"""SIR, SAVE and DR against the oracle and against other packages."""

import numpy as np
import pytest

import sdrscale as sdr
from sdrscale.numerics.moments import sum_of_squares
from tests.oracle import basics, sliced
from tests.support import assert_same_subspace, base_data, gap, two_index_data

METHODS = [(sdr.SIR, sliced.sir), (sdr.SAVE, sliced.save), (sdr.DR, sliced.dr)]
DATASETS = ["ais", "concrete", "synth_normal", "synth_mixture", "pendigits_069_train"]


@pytest.mark.parametrize(("method", "oracle"), METHODS)
@pytest.mark.parametrize("classes", [False, True])
def test_method_matches_oracle(method, oracle, classes):
    X, y = two_index_data(n=120)
    X = np.exp(X / 2) @ np.triu(np.ones((4, 4)))
    slices = np.digitize(y, [-2, 0, 3]) if classes else basics.equal_slices(y, 6)
    fit = method(n_slices=6).fit(X, slices.astype(str) if classes else y)
    z, root = basics.whiten(X)
    values, directions = basics.solve(oracle(z, slices), root)
    np.testing.assert_allclose(fit.eigenvalues_, values, atol=1e-10)
    assert_same_subspace(fit, directions[:2])


def test_dr_contrasts_give_its_closed_form():
    X, y = two_index_data()
    method = sdr.DR(n_slices=7)
    data = method._read(X, y.round())
    slices = method.response_functions(data)
    moments = data.moments(slices).mapped(np.triu(np.ones((4, 4))))
    np.testing.assert_allclose(
        sum_of_squares(method.contrasts(moments, slices)), method.candidate_matrix(moments, slices)
    )


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize("method", [sdr.SIR, sdr.SAVE])
def test_method_agrees_with_r_dr(reference, dataset, method):
    X, _, results = reference.case("dr", dataset)
    peer = results[method.__name__.lower()]
    fit = method().fit(X, peer["slice_index_1based"])
    np.testing.assert_allclose(fit.eigenvalues_, peer["eigenvalues"], atol=1e-8)
    assert_same_subspace(fit, peer["directions"][:2])


@pytest.mark.parametrize("dataset", ["synth_normal", "synth_mixture"])
def test_slices_without_ties_are_those_of_r_dr(reference, dataset):
    X, y, results = reference.case("dr", dataset)
    assert_same_subspace(sdr.SIR(n_slices=10).fit(X, y), results["sir"]["directions"][:2])


@pytest.mark.parametrize("dataset", ["ais", "synth_normal", "synth_mixture"])
def test_dr_agrees_with_direpack_once_its_divisors_are_applied(reference, dataset):
    """direpack divides by n - 1 and n_h - 1, so its matrix is rebuilt from our slice moments."""
    X, _, results = reference.case("direpack", dataset)
    peer, n, method = results["dr"], len(X), sdr.DR()
    assert gap(method.fit(X, peer["slice_index_1based"]), peer["directions"][:2]) < 0.1

    data = method._read(X, peer["slice_index_1based"])
    shrink = np.sqrt((n - 1) / n) * np.eye(X.shape[1])
    moments = data.moments(method.response_functions(data)).mapped(shrink)
    counts = n * moments.shares[:, None, None]
    squares = moments.squares + moments.covariances / (counts - 1)
    sir = moments.first.T @ moments.means
    half = np.tensordot(moments.shares, squares @ squares, 1) + sir @ sir + np.trace(sir) * sir
    values, directions = basics.solve(2 * (half - np.eye(len(sir))), data.whitening.matrix)
    np.testing.assert_allclose(values, peer["eigenvalues"], atol=1e-8)
    assert_same_subspace(directions[:2], peer["directions"][:2])


def test_only_second_moments_find_a_symmetric_effect():
    X, _ = base_data()
    y, truth = (X[:, 0] + X[:, 1]) ** 2, [1, 1, 0, 0, 0]
    assert gap(sdr.SAVE(1).fit(X, y), truth) < 0.1
    assert gap(sdr.DR(1).fit(X, y), truth) < 0.1
    assert sdr.SIR(1).fit(X, y).eigenvalues_[0] < 0.03

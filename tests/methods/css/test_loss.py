"""The CSS loss, its Jacobian and the optimiser."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import sdrscale as sdr
from sdrscale.methods.css.loss import loss_on_all, loss_on_rows
from sdrscale.numerics.grassmann import Objective, Quadratic, descend, frames_of, tilt
from tests.oracle import css as oracle
from tests.oracle.basics import equal_slices
from tests.support import assert_same_subspace

X, y, _ = sdr.datasets.make_dong(9, 60, 7)
SLICES = equal_slices(y, 4)
SPLINES = np.column_stack([y**0, y, np.maximum(y - np.sort(y)[29], 0)])
METHODS = {
    "OLS": (sdr.OLS(), partial(oracle.kth_moment, y=y, degree=1)),
    "SIR": (sdr.SIR(n_slices=4), partial(oracle.sir, slices=SLICES)),
    "KIR": (sdr.KIR(bandwidth=0.4), partial(oracle.kir, y=y, bandwidth=0.4)),
    "PIR": (sdr.PIR(degree=3), partial(oracle.regression, design=np.vander(y, 4))),
    "CANCOR": (sdr.CANCOR(n_knots=1, degree=1), partial(oracle.regression, design=SPLINES)),
    "KthMoment": (sdr.KthMoment(degree=3), partial(oracle.kth_moment, y=y, degree=3)),
    "SAVE": (sdr.SAVE(n_slices=4), partial(oracle.save, slices=SLICES)),
    "SIRII": (sdr.SIRII(n_slices=4), partial(oracle.sirii, slices=SLICES)),
    "PHD": (sdr.PHD(), partial(oracle.phd, y=y)),
    "DR": (sdr.DR(n_slices=4), partial(oracle.dr, slices=SLICES)),
    "SCR": (sdr.SCR(fraction=0.1), partial(oracle.scr, y=y, fraction=0.1)),
}
ORACLES = {"published": oracle.published_loss, "studentized": oracle.studentized_loss}

each_method = pytest.mark.parametrize("name", METHODS)
each_loss = pytest.mark.parametrize("kind", ORACLES)
each_size = pytest.mark.parametrize(("d", "degree"), [(1, 4), (2, 2), (3, 2)])


def make_loss(name, d, degree, kind, weight=None):
    method = METHODS[name][0]
    data = method._read(X, y, weight)
    functions, rows = method.response_functions(data), data.blocks.take(len(X), 0)
    return loss_on_rows(method, functions, rows, data, d, degree, kind), data


def random_frames(d, count=2):
    return frames_of(np.random.default_rng(d).normal(size=(count, X.shape[1], d)))


@each_method
@each_loss
@each_size
def test_loss_matches_oracle(name, kind, d, degree):
    loss, data = make_loss(name, d, degree, kind)
    frames = random_frames(d, 1)
    directions = (data.whitening.matrix @ frames[0, :, :d]).T
    expected = ORACLES[kind](METHODS[name][1], X, directions, degree)
    assert loss.quadratic(frames).loss[0] == pytest.approx(expected, rel=1e-5)


@each_method
@each_loss
@each_size
def test_jacobian_matches_finite_differences(name, kind, d, degree):
    rng = np.random.default_rng(0)
    loss, _ = make_loss(name, d, degree, kind, rng.uniform(1, 3, len(X)))
    frames, steps = random_frames(d), rng.normal(size=(2, X.shape[1] - d, d))
    residuals, jacobian = (part.reshape(*part.shape[:-3], -1) for part in loss.residuals(frames))
    ahead, behind = (loss.residuals(tilt(frames, h * steps)).value for h in (1e-5, -1e-5))
    along = (steps.reshape(2, 1, -1) @ jacobian).ravel()
    np.testing.assert_allclose(along, (ahead - behind).ravel() / 2e-5, atol=1e-5 * abs(along).max())

    # The optimiser's normal equations take a shorter way, which must agree.
    gradient, curvature = (
        (jacobian @ residuals[..., None])[..., 0],
        jacobian @ jacobian.swapaxes(1, 2),
    )
    for variant, tolerance in ((loss, 1e-9), (replace(loss, rough=True), 1e-3)):
        found = variant.quadratic(frames)
        np.testing.assert_allclose(found.gradient, gradient, atol=tolerance * abs(gradient).max())
        np.testing.assert_allclose(found.curvature, curvature, atol=tolerance * curvature.max())


@each_method
@each_loss
def test_loss_over_blocks_equals_loss_on_rows(name, kind):
    loss, _ = make_loss(name, 2, 3, kind)
    method, lazy = METHODS[name][0], sdr.datasets.make_dong(9, 60, 7, chunks=25)
    data = method._read(lazy.X, lazy.y)
    whole = loss_on_all(method, method.response_functions(data), data, 2, 3, kind)
    frames = random_frames(2)
    for found, expected in zip(whole.quadratic(frames), loss.quadratic(frames), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-7 * abs(expected).max())


@pytest.mark.parametrize("name", ["SIR", "KIR", "SAVE", "DR"])
def test_loss_runs_from_the_trace_of_the_candidate_matrix_to_zero(name):
    none, every = (
        descend(make_loss(name, d, 1, "studentized")[0].objective, np.eye(7)[None, :, :d]).loss[0]
        for d in (0, 7)
    )
    assert none == pytest.approx(METHODS[name][0].fit(X, y).eigenvalues_.sum(), rel=1e-6)
    assert every == 0


def principal_subspace(matrix, d):
    """‖(I - ηηᵀ) A‖², which is least at the leading left singular vectors of A."""

    def evaluate(frames):
        turned = frames.swapaxes(1, 2) @ matrix
        inside, outside = turned[:, :d], turned[:, d:]
        curvature = [np.kron(np.eye(len(matrix) - d), each @ each.T) for each in inside]
        gradient = -(outside @ inside.swapaxes(1, 2)).reshape(len(frames), -1)
        return Quadratic((outside**2).sum(axis=(1, 2)), gradient, np.array(curvature))

    return Objective(evaluate, (matrix**2).sum(), batch=3)


def test_descent_finds_a_known_minimum_and_drops_its_duplicates():
    matrix = np.random.default_rng(0).normal(size=(7, 9))
    found = descend(principal_subspace(matrix, 2), random_frames(2, 8)[..., :2], 1e-9)
    (best,) = found.finishers
    assert_same_subspace(found.bases[best].T, np.linalg.svd(matrix)[0][:, :2].T, 1e-6)
    assert sorted(found.stop_reason) == ["converged"] + ["duplicate"] * 7
    assert np.nanmax(np.diff(found.history)) < 1e-10
    np.testing.assert_array_equal(np.isfinite(found.history).sum(axis=1), found.n_iter + 1)

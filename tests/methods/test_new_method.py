"""A moment method is one file under methods/, and nothing else."""

import sys

import numpy as np
import pytest

import sdrscale as sdr

SOURCE = """
from sdrscale.methods.base import estimator
from sdrscale.methods.moment.sliced import SlicedMethod


@estimator
class SliceSquares(SlicedMethod):
    second_order = True

    def contrasts(self, moments, functions):
        return moments.root_shares * (moments.squares - moments.covariance[..., None, :, :])
"""


@pytest.fixture
def new_file(tmp_path, monkeypatch):
    (tmp_path / "slice_squares.py").write_text(SOURCE)
    monkeypatch.setattr(sdr.methods, "__path__", [*sdr.methods.__path__, str(tmp_path)])
    yield
    del sys.modules["sdrscale.methods.slice_squares"], sdr.methods.slice_squares


def test_one_file_gives_a_public_method_with_css_inference_and_files(new_file, tmp_path):
    X = np.random.default_rng(0).normal(size=(1000, 4))
    y, method = X[:, 1] ** 2 + 0.1 * X[:, 3] * np.cos(np.arange(1000)), sdr.SliceSquares(1)
    for estimator in (method, sdr.CSS(method)):
        estimator.fit(X, y).save(tmp_path / "fit.nc")
        assert sdr.metrics.rho_squared(sdr.load(tmp_path / "fit.nc"), [0, 1, 0, 0]) > 0.98
    assert sdr.dimension_test(method, X, y).p_value[0] < 1e-6
    assert sdr.bootstrap(method, X, y).lower[0, 1] > 0.8
    assert not sdr.check_linearity(method, X).at_risk


@pytest.mark.parametrize("name", ["Base", "Missing", "partial", "Sir"])
def test_other_names_stay_absent(name):
    assert not hasattr(sdr, name)

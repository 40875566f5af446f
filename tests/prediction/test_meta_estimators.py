"""The predictors inside scikit-learn's scorers and ensembles, and around wrapped reducers."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sdrscale as sdr
from tests.support import base_data

VALUES, Y = base_data(400)
X = pd.DataFrame(VALUES, columns=list("abcde"))


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss", "neg_brier_score"])
def test_a_grid_search_on_a_frame_takes_the_better_setting(scoring):
    grid = {"reducer": [PCA(1), sdr.SIR()]}
    search = GridSearchCV(sdr.SDRClassifier(), grid, scoring=scoring, cv=2).fit(
        X * [1, 1, 1, 1, 9], Y > 0
    )
    assert search.best_index_ == 1


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (CalibratedClassifierCV(sdr.SDRClassifier(sdr.SIR()), cv=2), Y > 0),
        (StackingClassifier([("sdr", sdr.SDRClassifier(sdr.SIR()))], cv=2), Y > 0),
        (TransformedTargetRegressor(sdr.SDRRegressor(sdr.SIR(1)), transformer=StandardScaler()), Y),
        (VotingRegressor([("sdr", sdr.SDRRegressor(sdr.SIR(1)))]), Y),
    ],
    ids=lambda each: type(each).__name__,
)
def test_meta_estimators_work_on_frames(model, y):
    assert model.fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize(
    "reducer", [sdr.SIR(1), make_pipeline(StandardScaler(), sdr.SIR(1))], ids=repr
)
def test_a_frozen_reducer_gets_its_columns_by_name(reducer):
    frozen, turned = FrozenEstimator(reducer.fit(X, Y)), X[list("edcba")]
    assert sdr.SDRRegressor(frozen).fit(turned, Y).score(turned, Y) > 0.95


def test_a_pipeline_gets_names_and_weights():
    weight = np.arange(len(Y)) % 3
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), ["b", "a", "d"])), sdr.SIR(1)
    )
    found = sdr.SDRRegressor(pipeline).fit(X, Y, weight).reducer_
    expected = sdr.SIR(1).fit(X[["b", "a", "d"]], Y, weight)
    np.testing.assert_allclose(found.transform(X), expected.transform(X), atol=1e-9)


def test_one_time_step_is_predicted():
    cube = xr.DataArray(VALUES[:, :4].reshape(-1, 2, 2), dims=("time", "lat", "lon"))
    model = sdr.SDRRegressor(sdr.SIR(1)).fit(cube, Y)
    assert model.predict(cube[-1]).item() == pytest.approx(model.predict(cube)[-1].item())

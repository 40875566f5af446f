"""What users of scikit-learn and polars do with an estimator, on every estimator."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import sdrscale as sdr
from tests.fits import assert_identical_fits, table
from tests.variants import ESTIMATORS, label

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = table(240)
FIRST_OF_EACH_CLASS = list({type(each): each for each in reversed(ESTIMATORS)}.values())


@pytest.fixture(scope="module", params=FIRST_OF_EACH_CLASS, ids=label)
def fit(request):
    return clone(request.param).fit(X, y)


def test_clone_keeps_the_parameters_and_forgets_the_fit(fit):
    assert repr(clone(fit)) == repr(fit)
    with pytest.raises(NotFittedError):
        clone(fit).transform(X)


def test_pickle_keeps_the_fit(fit):
    assert_identical_fits(pickle.loads(pickle.dumps(fit)), fit, X)


def test_pipeline_carries_names_through(fit):
    chosen = ColumnTransformer([("scale", StandardScaler(), list(X))])
    pipeline = make_pipeline(chosen, clone(fit)).set_output(transform="pandas")
    scores = pipeline.fit_transform(X.assign(site="north").set_axis(X.index + 7), y.to_numpy())
    prefix = type(fit).__name__.lower()
    assert list(scores) == list(pipeline.get_feature_names_out())
    assert list(scores) == [f"{prefix}{k}" for k in range(fit.n_components_)]
    assert list(pipeline[-1].feature_names_in_) == [f"scale__{name}" for name in X]
    assert scores.index[0] == 7


def test_grid_search_sets_parameters_and_refits(fit):
    pipeline = Pipeline([("reduce", clone(fit)), ("predict", KNeighborsRegressor())])
    name = next(name for name in pipeline.get_params() if name.endswith("__nan_policy"))
    search = GridSearchCV(pipeline, {name: ["omit"]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_.get_params()[name] == "omit"
    assert search.predict(X).shape == y.shape


@pytest.mark.parametrize(
    ("container", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)]
)
def test_set_output_wraps_plain_arrays(fit, container, kind):
    scores = pickle.loads(pickle.dumps(fit)).set_output(transform=container).transform(X.values)
    assert isinstance(scores, kind)
    assert list(scores.columns) == list(fit.get_feature_names_out())
    np.testing.assert_allclose(scores.to_numpy(), fit.transform(X), atol=1e-12)


def test_polars_frames_fit_and_are_matched_by_name(fit):
    frame = pl.DataFrame({name: X[name].to_numpy() for name in X})
    scores = clone(fit).fit(frame, pl.Series(y.to_numpy())).transform(frame.select(list("dcba")))
    assert isinstance(scores, pl.DataFrame)
    np.testing.assert_allclose(scores.to_numpy(), fit.transform(X), atol=1e-6)


def test_grid_search_finds_the_number_of_directions():
    pipeline = make_pipeline(sdr.DR(), KNeighborsRegressor())
    search = GridSearchCV(pipeline, {"dr__n_components": [1, 2, 4]}, cv=3).fit(*table(600))
    assert search.best_params_ == {"dr__n_components": 2}

"""SDRRegressor and SDRClassifier: a reducer, then a link on its scores."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import sdrscale as sdr
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.estimate import Estimate
from tests.support import CountingSource, two_index_data

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Its data have more columns than rows."
    for kind in ("dense", "sparse")
}


@estimator
class NoDirections(Reducer):
    def estimate(self, data):
        return Estimate(np.empty((data.whitening.rank, 0)), np.empty(0))


def three_classes(n=600, seed=0):
    X, y = two_index_data(n, seed=seed)
    return X, np.array(["low", "middle", "high"])[np.digitize(y, [-0.5, 1.5])]


def regressor(**options):
    return sdr.SDRRegressor(sdr.DR(), **options)


def classifier(**options):
    return sdr.SDRClassifier(sdr.DR(), **options)


@pytest.mark.filterwarnings("ignore:Set aside", "ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [sdr.SDRRegressor(sdr.MAVE()), sdr.SDRClassifier(sdr.DR())],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_predictor_passes_check(estimator, check):
    check(estimator)


def test_regressor_comes_near_the_noise_on_new_rows():
    (X, y), (new_X, new_y) = two_index_data(1500), two_index_data(2000, seed=1)
    model = sdr.SDRRegressor(sdr.MAVE()).fit(X, y)
    assert np.median(np.abs(model.predict(new_X) - new_y)) < 1.15 * 0.2 * 0.6745


def test_default_reducer_chooses_the_directions():
    X, y = two_index_data(800)
    model = sdr.SDRRegressor().fit(X[:600], y[:600])
    assert isinstance(model.reducer_, sdr.AutoSDR)
    assert model.score(X[600:], y[600:]) > 0.95
    X, labels = three_classes(800)
    assert sdr.SDRClassifier().fit(X[:600], labels[:600]).score(X[600:], labels[600:]) > 0.85


def test_wide_data_are_predicted_through_a_ridge():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=200)
    X = np.outer(factor, rng.normal(size=300)) + rng.normal(size=(200, 300))
    model = sdr.SDRClassifier(sdr.SIR(regularization=1.0)).fit(X[:100], 1 * (factor[:100] > 0))
    assert model.score(X[100:], 1 * (factor[100:] > 0)) > 0.85


def test_the_link_is_as_rough_as_the_truth():
    rng = np.random.default_rng(0)
    X, noise = rng.uniform(-2, 2, (1000, 1)), 0.3 * rng.normal(size=1000)
    straight, wavy = (
        sdr.SDRRegressor(FunctionTransformer()).fit(X, link + noise)
        for link in (X[:, 0], np.sin(8 * X[:, 0]))
    )
    assert np.std(straight.predict(X) - X[:, 0]) < 0.02
    assert np.std(wavy.predict(X) - np.sin(8 * X[:, 0])) < 0.08


def test_discrete_scores_get_their_own_means():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (2000, 1))
    means = np.array([0.0, 2.0, -1.0, 1.0])
    model = sdr.SDRRegressor(FunctionTransformer()).fit(X, means[X[:, 0]] + rng.normal(size=2000))
    np.testing.assert_allclose(model.predict(np.arange(4)[:, None]), means, atol=0.15)


def test_probabilities_are_close_to_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    chance = 1 / (1 + np.exp(2 - 2 * X[:, 0] ** 2))
    model = sdr.SDRClassifier(sdr.DR(n_components=1)).fit(X, rng.random(4000) < chance)
    found = model.predict_proba(X)
    assert model.classes_.tolist() == [False, True]
    assert found.min() > 0
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert np.abs(found[:, 1] - chance).mean() < 0.03


def test_a_trend_carries_on_beyond_the_data_within_bounds():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (500, 1))
    y = 1 + X[:, 0] + 0.02 * rng.normal(size=500)
    model = sdr.SDRRegressor(FunctionTransformer()).fit(X, y)
    found = model.predict([[1.5], [-0.5], [1e200], [-1e200]])
    np.testing.assert_allclose(found, [2.5, 0.5, y.max() + np.ptp(y), 0], atol=0.03)


@pytest.mark.parametrize("shift", [8, 12, 30])
def test_a_rare_class_that_lies_far_away_is_predicted(shift):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 5)), rng.random(3000) < 0.01
    X[y, 0] += shift
    assert sdr.SDRClassifier().fit(X, y).score(X, y) == 1


def test_far_rows_that_agree_with_the_fit_keep_their_effect():
    rng = np.random.default_rng(0)
    X = np.c_[np.exp(2 * rng.normal(size=2000)), rng.random(2000) < 0.01]
    y = X @ [1, 300] + rng.normal(size=2000)
    for reducer in (None, FunctionTransformer()):
        assert sdr.SDRRegressor(reducer).fit(X, y).score(X, y) > 0.99


def test_rare_classes_among_many_rows_get_their_true_chances():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150_000, 3))
    chance = 1 / (1 + np.exp(6 - X[:, 0]))
    found = sdr.SDRClassifier().fit(X, rng.random(150_000) < chance).predict_proba(X)[:, 1]
    assert np.abs(found - chance).mean() < 0.12 * chance.mean()


SPREADS = {
    "calm": lambda u, e: u + 0.5 * e,
    "fanning": lambda u, e: u + np.exp(0.7 * u) * e,
    "skewed": lambda u, e: np.exp(u + 0.7 * e),
    "heavy": lambda u, e: u + e**3,
}


@pytest.mark.parametrize("kind", SPREADS)
def test_intervals_cover_where_y_is_calm_and_where_it_is_not(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(22_000, 6))
    y = SPREADS[kind](X[:, 0], rng.normal(size=22_000))
    lower, upper = sdr.SDRRegressor().fit(X[:2000], y[:2000]).predict_interval(X).T
    for half in (X[:, 0] < 0, X[:, 0] > 0):
        assert 0.87 < ((lower <= y) & (y <= upper))[half].mean() < 0.93


def test_a_heap_of_zeros_gives_the_mean_and_intervals_that_cover():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 4))
    mean = np.exp(X[:, 0] - 1)
    y = rng.poisson(mean)
    model = sdr.SDRRegressor().fit(X[:2000], y[:2000])
    lower, upper = model.predict_interval(X).T
    assert lower.min() == 0 <= model.predict(X).min()
    assert ((lower <= y) & (y <= upper)).mean() > 0.87
    assert np.median(upper) <= 2
    assert np.median(np.abs(model.predict(X) / mean - 1)) < 0.15


def test_the_mean_of_a_skewed_y_is_not_its_median():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    found = sdr.SDRRegressor().fit(X, np.exp(0.5 * X[:, 0] + rng.normal(size=3000))).predict(X)
    assert np.median(found / np.exp(0.5 * X[:, 0] + 0.5)) == pytest.approx(1, abs=0.08)


def test_intervals_keep_labels_and_name_what_they_need():
    X, y = two_index_data()
    cube = xr.DataArray(X, {"time": np.arange(400) + 7}, ("time", "cell"))
    model = regressor().fit(cube, cube.time.copy(data=y))
    found = model.predict_interval(cube.chunk(time=100), level=0.5)
    assert found.bound.values.tolist() == ["lower", "upper"]
    np.testing.assert_allclose(found, regressor().fit(X, y).predict_interval(X, 0.5), atol=1e-5)
    with pytest.raises(ValueError, match="level=90"):
        model.predict_interval(cube, 90)
    with pytest.raises(ValueError, match="one response"):
        regressor().fit(X, np.c_[y, y**2]).predict_interval(X)


def test_one_far_row_in_training_does_not_flatten_the_fit():
    X, y = two_index_data(p=2)
    spoiled = X.copy()
    spoiled[0] = 1e6, 0
    assert sdr.SDRRegressor(FunctionTransformer()).fit(spoiled, y).score(X, y) > 0.97


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("reducer", [None, sdr.DR()], ids=repr)
def test_one_wild_y_does_not_move_the_other_predictions(reducer):
    X, y = two_index_data()
    assert sdr.SDRRegressor(reducer).fit(X, np.r_[1e9, y[1:]]).score(X, y) > 0.9


def test_no_directions_predict_the_mean_and_the_class_shares():
    X, y = two_index_data()
    np.testing.assert_allclose(sdr.SDRRegressor(NoDirections()).fit(X, y).predict(X[:3]), y.mean())
    found = sdr.SDRClassifier(NoDirections()).fit(X, y > 1).predict_proba(X[:3])
    np.testing.assert_allclose(found[:, 1], (y > 1).mean(), atol=1e-3)


def test_whole_numbers_are_labels_to_the_reducer_too():
    X, labels = three_classes()
    codes = pd.Series(labels).map({"high": 3, "low": 999, "middle": 10}).to_numpy()
    by_name, by_code = (sdr.SDRClassifier(sdr.MAVE()).fit(X, y) for y in (labels, codes))
    assert by_code.classes_.tolist() == [3, 10, 999]
    np.testing.assert_allclose(
        by_code.predict_proba(X)[:, [0, 2, 1]], by_name.predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize("reducer", [PCA(2), PLSRegression(2)], ids=repr)
def test_foreign_transformers_share_the_smoother(reducer):
    X, y = two_index_data()
    X = X * [3, 2, 1, 0.5]
    model = sdr.SDRRegressor(reducer).fit(X, y)
    scores = model.reducer_.transform(X)
    on_scores = sdr.SDRRegressor(FunctionTransformer()).fit(scores, y)
    np.testing.assert_allclose(model.predict(X), on_scores.predict(scores), atol=1e-8)
    labels = np.where(y > 0, "up", "down")
    assert sdr.SDRClassifier(reducer).fit(X, labels).score(X, labels) > 0.85


def test_scores_equal_scikit_learns():
    X, y = two_index_data()
    weight, labels = np.random.default_rng(0).random(400), three_classes(400)[1].astype(object)
    model = regressor().fit(X, y)
    expected = r2_score(y, model.predict(X), sample_weight=weight)
    assert model.score(X, y, weight) == pytest.approx(expected)
    model = classifier().fit(X, labels)
    labels[:20] = "a class that is new"
    expected = accuracy_score(labels, model.predict(X), sample_weight=weight)
    assert model.score(X, labels, weight) == pytest.approx(expected)


def test_weights_act_as_repeated_rows():
    X, y = two_index_data()
    counts = np.random.default_rng(0).integers(0, 4, 400)
    repeated = regressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = regressor().fit(np.where(counts[:, None], X, np.nan), y, counts)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)


def test_frames_are_matched_by_label_and_give_arrays():
    X, labels = three_classes()
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(600) * 2)
    y = pd.Series(labels, frame.index).sample(frac=1, random_state=0)
    model, plain = classifier().fit(frame, y), classifier().fit(X, labels)
    found = model.predict_proba(frame[list("dcba")])
    assert type(found) is np.ndarray
    np.testing.assert_allclose(found, plain.predict_proba(X), atol=1e-6)
    assert model.score(frame, y) == plain.score(X, labels)
    lazy = model.predict(dd.from_pandas(frame, npartitions=3))
    assert lazy.compute().tolist() == plain.predict(X).tolist()


def test_several_responses_keep_their_names():
    X, y = two_index_data()
    responses = pd.DataFrame({"one": y, "other": 1e-6 * X[:, 1] ** 2})
    model = sdr.SDRRegressor(sdr.MAVE()).fit(pd.DataFrame(X), responses)
    assert model.predict(dd.from_pandas(pd.DataFrame(X), 2)).columns.tolist() == ["one", "other"]
    assert model.score(X, responses) > 0.98


@pytest.mark.parametrize("reducer", [sdr.DR(), PCA(2)], ids=repr)
def test_cube_with_masked_cells(reducer):
    X, y = two_index_data()
    cells = np.column_stack([X * [3, 2, 1, 1], np.full((400, 2), np.nan)]).reshape(400, 2, 3)
    cube = xr.DataArray(cells, {"time": np.arange(400) + 7}, ("time", "lat", "lon"))
    found = sdr.SDRRegressor(reducer).fit(cube, cube.time.copy(data=y)).predict(cube[300:])
    expected = sdr.SDRRegressor(reducer).fit(X * [3, 2, 1, 1], y).predict(X[300:] * [3, 2, 1, 1])
    xr.testing.assert_allclose(found, cube.time[300:].copy(data=expected))


@pytest.mark.parametrize(("reducer", "passes"), [(sdr.DR(), 3), (PCA(2), 3)], ids=repr)
def test_lazy_fit_equals_the_fit_in_memory_and_predicts_lazily(reducer, passes):
    X, y = two_index_data(9000)
    source = CountingSource(X)
    lazy = source.lazy((4000, 0, 4999, 1))
    model = sdr.SDRRegressor(reducer).fit(lazy, da.from_array(y, 2500))
    found = model.predict(lazy)
    assert source.passes == passes
    assert found.chunks == (lazy.chunks[0],)
    expected = sdr.SDRRegressor(reducer).fit(X, y).predict(X)
    np.testing.assert_allclose(found.compute(), expected, atol=1e-6)


def test_every_row_counts_and_the_model_stays_small():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (200_000, 1))
    model = sdr.SDRRegressor(FunctionTransformer()).fit(X, X[:, 0] + rng.normal(size=len(X)))
    # A straight line through the sample alone would be off by 0.016.
    assert np.sqrt(np.mean((model.predict(X[:2000]) - X[:2000, 0]) ** 2)) < 0.008
    assert len(pickle.dumps(model)) < 50_000


@pytest.mark.parametrize("reducer", [sdr.DR(), PCA(2)], ids=repr)
def test_missing_values_are_refused_or_omitted(reducer):
    X, labels = three_classes()
    holed = X.copy()
    holed[3, 2] = np.nan
    with pytest.raises(ValueError, match="missing values"):
        sdr.SDRClassifier(reducer, nan_policy="raise").fit(holed, labels)
    with pytest.raises(ValueError, match="missing values"):
        sdr.SDRClassifier(reducer, nan_policy="raise").fit(X, labels).predict(holed)
    model = sdr.SDRClassifier(reducer, nan_policy="omit").fit(holed, labels)
    complete = sdr.SDRClassifier(reducer).fit(np.delete(X, 3, 0), np.delete(labels, 3))
    assert model.predict(holed[:4]).tolist() == [*complete.predict(X[:3]), None]
    assert np.isnan(model.predict_proba(holed)[3]).all()


@pytest.mark.parametrize("make", [regressor, classifier])
def test_saved_predictor_comes_back_whole(make, tmp_path):
    X, y = two_index_data() if make is regressor else three_classes()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = make().fit(frame, y)
    model.save(tmp_path / "model.nc")
    loaded = sdr.load(tmp_path / "model.nc")
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert loaded.score(frame, y) == model.score(frame, y)
    if make is regressor:
        np.testing.assert_array_equal(loaded.predict_interval(frame), model.predict_interval(frame))


def test_foreign_reducer_is_not_saved(tmp_path):
    with pytest.raises(TypeError, match="Pickle"):
        sdr.SDRRegressor(PCA(2)).fit(*two_index_data()).save(tmp_path / "model.nc")


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (regressor(), np.tile(["a", "b"], 300), "Use SDRClassifier"),
        (classifier(), np.arange(600) / 7, "continuous"),
        (classifier(), np.arange(600), "more than 200 classes"),
        (regressor(weight_type="area"), np.arange(600), "weight_type='area'"),
        (sdr.SDRRegressor("pca"), np.arange(600), "reducer='pca'"),
        (sdr.SDRRegressor(PCA()), np.arange(600), "40 scores"),
    ],
)
def test_refusal_names_the_cause(model, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(np.random.default_rng(0).normal(size=(600, 40)), y)


def test_failed_fit_changes_nothing():
    X, y = two_index_data()
    model = regressor().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="infinite"):
        model.fit(X[:, :3], np.where(y > 0, y, np.inf))
    np.testing.assert_array_equal(model.predict(X), before)


def test_classifier_fits_and_predicts_on_a_cluster(client):
    X, labels = three_classes(9000)
    expected = sdr.SDRClassifier(sdr.MAVE()).fit(X, labels)
    lazy_X, lazy_labels = da.from_array(X, (3000, 4)), da.from_array(labels, 2000)
    model = sdr.SDRClassifier(sdr.MAVE()).fit(lazy_X, lazy_labels)
    found = model.predict_proba(lazy_X).compute()
    np.testing.assert_allclose(found, expected.predict_proba(X), atol=1e-6)
    assert model.score(lazy_X, lazy_labels) == expected.score(X, labels)


def test_class_codes_too_long_for_a_float_are_kept_or_refused():
    X = np.random.default_rng(0).normal(size=(300, 3))
    codes = np.where(X[:, 0] > 0, 2**60 + 1, 2**61 + 3)
    with pytest.raises(ValueError, match=r"2\*\*53"):
        sdr.SDRClassifier(sdr.SIR()).fit(X, codes)
    model = sdr.SDRClassifier(sdr.SIR()).fit(X, pd.Categorical(codes))
    assert model.predict([[2, 0, 0], [-2, 0, 0]]).tolist() == [2**60 + 1, 2**61 + 3]

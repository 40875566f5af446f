"""Text and categorical columns, and empty cells, in memory and lazily."""

import tracemalloc
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from sklearn.base import clone

import sdrscale as sdr
from tests.fits import assert_identical_fits, assert_writes_as_it_is
from tests.support import CountingSource, assert_same_fit
from tests.variants import each_estimator

COLOURS = ["blue", "green", "red", "teal"]


def houses(n=600, seed=0):
    rng = np.random.default_rng(seed)
    colour = rng.choice(COLOURS, n, p=[0.4, 0.3, 0.2, 0.1])
    X = pd.DataFrame({"a": rng.normal(size=n), "colour": colour, "b": rng.normal(size=n) + 5})
    X["side"] = rng.choice(["east", "west"], n)
    return X, (X.a + 2 * (colour == "red") + 0.3 * rng.normal(size=n)).to_numpy()


def with_gaps(X):
    rows = np.arange(len(X))
    return X.assign(
        a=X.a.mask(rows % 9 == 0), b=X.b.mask(rows % 2 == 0), colour=X.colour.mask(rows % 4 > 1)
    )


@pytest.fixture(params=["pandas", "dask"])
def store(request):
    return (lambda X: X) if request.param == "pandas" else (lambda X: dd.from_pandas(X, 3))


def scores(fit, X):
    return np.asarray(fit.transform(X))


def assert_same_scores(first, second):
    np.testing.assert_allclose(abs(first), abs(second), atol=1e-7)


@pytest.mark.parametrize("name", ["SIR", "SAVE", "DR", "PHD", "KIR", "SCR", "IRE"])
def test_a_factor_gives_the_scores_of_dummies_made_by_hand(name, store):
    X, y = houses()
    by_hand = pd.get_dummies(X, drop_first=True, dtype=float)
    fit = getattr(sdr, name)().fit(store(X), y)
    assert_same_scores(scores(fit, store(X)), getattr(sdr, name)().fit_transform(by_hand, y))


@each_estimator
def test_every_estimator_takes_factors_and_gaps(estimator):
    X, y = houses()
    X["b"] = X.b.mask(X.index % 5 == 0)
    fit = clone(estimator).set_params(nan_policy="impute")
    if "n_components" in fit.get_params():
        fit.set_params(n_components=1)
    found = scores(fit.fit(X, y), X)
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found.std(axis=0), 1)
    if not isinstance(estimator, sdr.PHD | sdr.SIRII):  # these cannot see a linear effect
        assert abs(np.corrcoef(found[:, 0], y)[0, 1]) > 0.8


def test_results_speak_of_columns_and_levels(tmp_path):
    X, y = houses()
    fit = sdr.SIR(1).fit(X, y)
    result = fit.to_dataset()
    assert (fit.n_features_in_, list(fit.feature_names_in_)) == (4, list(X))
    assert list(result.column.values) == ["a", *["colour"] * 4, "b", "side", "side"]
    assert list(result.level.values) == ["", *COLOURS, "", "east", "west"]
    colour = result.directions.sel(feature=result.column == "colour")[0]
    assert colour.idxmax().item() == "colour=red"
    assert colour.values @ X.colour.value_counts().sort_index() == pytest.approx(0, abs=1e-9)
    assert "colour=red" in str(fit.summary(X))
    assert_writes_as_it_is(result, tmp_path)


SPELLINGS = {
    "categories in another order, one unused": lambda X: X.assign(
        colour=pd.Categorical(X.colour, ["teal", "unused", "red", "blue", "green"], ordered=True)
    ),
    "objects": lambda X: X.astype({"colour": object}),
    "polars": pl.from_pandas,
    "polars enum": lambda X: pl.from_pandas(X).cast({"colour": pl.Enum(COLOURS[::-1])}),
    "polars categorical": lambda X: pl.from_pandas(X).cast({"colour": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "arrow dictionary": lambda X: (
        X.astype({"colour": "category"})
        .pipe(pa.Table.from_pandas)
        .to_pandas(types_mapper=pd.ArrowDtype)
    ),
    "unknown lazy categories": lambda X: dd.from_pandas(X, 50).astype({"colour": "category"}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_factor_gives_the_same_fit(spelling):
    X, y = houses()
    X, method = with_gaps(X), sdr.DR(nan_policy="impute")
    fit, expected = clone(method).fit(SPELLINGS[spelling](X), y), clone(method).fit(X, y)
    assert_same_fit(fit, expected)
    np.testing.assert_allclose(scores(fit, SPELLINGS[spelling](X)), scores(expected, X), atol=1e-8)


@pytest.mark.parametrize("regularization", [None, 0.5])
def test_renaming_levels_changes_no_loading(regularization):
    X, y = houses()
    renamed = X.assign(colour=X.colour.map(dict(zip(COLOURS, "dcba", strict=True))))
    first, second = (sdr.SIR(regularization=regularization).fit(each, y) for each in (X, renamed))
    np.testing.assert_allclose(first.components_[:, [0, 4, 3, 2, 1, 5, 6, 7]], second.components_)


def test_a_new_level_counts_as_the_average(store):
    X, y = houses()
    fit = sdr.SIR().fit(X, y)
    with pytest.warns(UserWarning, match="'colour' has levels that the fit has not seen.*'pink'"):
        new = scores(fit, store(X.assign(colour="pink")))
    shares = X.colour.value_counts(normalize=True)
    average = sum(share * scores(fit, X.assign(colour=level)) for level, share in shares.items())
    np.testing.assert_allclose(new, average, atol=1e-9)


def test_a_level_on_dropped_rows_alone_is_no_level(store):
    X, y = houses()
    kept = (X.colour != "teal").to_numpy()
    assert_same_fit(sdr.SIR().fit(store(X), y, kept * 1.0), sdr.SIR().fit(X[kept], y[kept]))


def test_levels_that_look_like_numbers_are_a_factor_in_any_file(store):
    X, y = houses()
    X["colour"] = X.colour.map(dict(zip(COLOURS, ["1", "2", "3+", "1"], strict=True)))
    fit, few = sdr.SIR().fit(store(X), y), X[X.colour != "3+"]
    assert "colour=3+" in fit.to_dataset().feature
    np.testing.assert_allclose(scores(fit, few.astype({"colour": int})), scores(fit, few))
    np.testing.assert_allclose(scores(fit, X.to_numpy()), scores(fit, X))


@pytest.mark.parametrize(
    ("spoil", "cell"),
    [
        (lambda b: b.round(2).astype(str).mask(b.index == 7, "n/a"), "n/a"),
        (lambda b: b.round().astype(int).astype(str).mask(b.index == 7, "?"), r"\?"),
        (lambda b: b.round(2).astype(str).str.replace(".", ","), r"\d,\d+"),
        (lambda b: (b * 300).map("{:,.0f}".format), r"1,\d{3}"),
        (lambda b: b.round().astype(str).mask(b.index == 0, "kg"), "kg"),
    ],
)
def test_numbers_read_as_text_are_refused_by_cell(store, spoil, cell):
    X, y = houses()
    spoilt = store(X.assign(b=spoil(X.b)))
    with pytest.raises(ValueError, match=f"Column 'b' holds numbers.*'{cell}'"):
        sdr.SIR().fit(spoilt, y)
    with pytest.raises(ValueError, match="Column 'b' holds numbers"):
        scores(sdr.SIR().fit(X, y), spoilt)


def test_identifiers_are_set_aside(store):
    X, y = houses()
    named = X.assign(name=[f"house {k // 1.1}" for k in range(len(X))])
    with pytest.warns(UserWarning, match="identifiers, nearly all different: 'name'"):
        fit = sdr.SIR().fit(store(named), y)
    np.testing.assert_allclose(scores(fit, named.assign(name="new")), sdr.SIR().fit_transform(X, y))


def test_many_levels_take_no_memory_for_each_row_and_level(store):
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(0, 600, 100_000), rng.normal(size=600)
    X = pd.DataFrame({"a": rng.normal(size=len(shop)), "shop": pd.Categorical(shop)})
    y = X.a + effects[shop]
    sdr.SIR(1).fit(X[:5000], y[:5000])
    tracemalloc.start()
    fit = sdr.SIR(1).fit(store(X), y)
    found = scores(fit, store(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(shop) * 600 / 6
    assert abs(np.corrcoef(found[:, 0], y)[0, 1]) > 0.99


def test_gaps_are_filled_from_the_training_rows_and_counted(store):
    X, y = houses()
    X, y = with_gaps(X), np.where(np.arange(len(y)) < 20, np.nan, y)
    with pytest.raises(ValueError, match=r"column 'colour' \(290 values\).*impute"):
        sdr.SIR().fit(store(X[20:]), y[20:])
    fit, seen = sdr.SIR(nan_policy="impute").fit(store(X), y), X[20:]
    by_hand = pd.get_dummies(X.fillna(seen[["a", "b"]].mean()).fillna("none"), drop_first=True)
    by_hand = by_hand.assign(no_a=X.a.isna(), no_b=X.b.isna())
    assert_same_scores(scores(fit, X[:9]), scores(sdr.SIR().fit(by_hand[20:], y[20:]), by_hand[:9]))
    counts = fit.to_dataset().n_imputed.groupby("column").sum().to_series()
    assert counts.to_dict() == seen.isna().sum().to_dict()
    assert fit.n_omitted_ == 20


def test_being_empty_is_a_predictor():
    X = np.random.default_rng(0).normal(size=(500, 3))
    X[::3, 1] = np.nan
    fit = sdr.SIR(nan_policy="impute").fit(X, np.isnan(X[:, 1]) ^ (np.arange(500) < 5))
    assert fit.to_dataset().loadings[0].idxmax().item() == "x1=(missing)"


def test_a_gap_that_is_new_in_transform_is_the_average():
    X, y = houses()
    fit = sdr.SIR(nan_policy="impute").fit(X, y)
    np.testing.assert_allclose(scores(fit, X.assign(a=np.nan)), scores(fit, X.assign(a=X.a.mean())))
    assert scores(fit, X.assign(colour=None)).mean(axis=0) == pytest.approx(0, abs=1e-9)
    assert np.isnan(scores(sdr.SIR(nan_policy="omit").fit(X, y), X.assign(colour=None))).all()


def test_infinities_are_never_filled(store):
    X, y = houses()
    fit, spoilt = (
        sdr.SIR(nan_policy="impute").fit(X, y),
        store(X.assign(a=X.a.mask(X.a > 2, np.inf))),
    )
    for call in (lambda: fit.fit(spoilt, y), lambda: scores(fit, spoilt)):
        with pytest.raises(ValueError, match=r"infinite values.*column 'a'"):
            call()
    with pytest.raises(ValueError, match="y has 1 infinite value"):
        fit.fit(store(X), np.r_[np.inf, y[1:]])


@pytest.mark.parametrize("chunks", [None, 700])
def test_gaps_in_a_field_are_filled_and_land_stays_masked(X, y, chunks):
    X = np.c_[np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X), y * np.nan]
    cube = xr.DataArray(X.reshape(-1, 2, 3), dims=("time", "lat", "lon"))
    cube = cube.chunk(time=chunks) if chunks else cube
    fit = sdr.SIR(nan_policy="impute").fit(cube, y)
    by_hand = np.where(np.isnan(X[:, :5]), np.nanmean(X[:, :5], axis=0), X[:, :5])
    np.testing.assert_allclose(scores(fit, cube), sdr.SIR().fit_transform(by_hand, y), atol=1e-9)
    assert fit.to_dataset().loadings.isnull().sum() == 2
    assert fit.to_dataset().n_imputed.sum() == np.isnan(X[:, :5]).sum()


def test_filling_costs_one_more_pass(X, y):
    X[::7, 0] = np.nan
    source = CountingSource(X)
    sdr.SIR(nan_policy="impute").fit(source.lazy(300), y)
    assert source.passes == 2


def test_levels_and_fills_are_saved(tmp_path):
    X, y = houses()
    fit = sdr.OLS(nan_policy="impute").fit(with_gaps(X), y)
    fit.save(tmp_path / "fit.nc")
    loaded = sdr.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(scores(loaded, with_gaps(X)), scores(fit, with_gaps(X)))
    assert_same_fit(loaded.partial_fit(X, y), fit.partial_fit(X, y), 0)
    fit = sdr.DR(nan_policy="impute").fit(with_gaps(X), y)
    fit.save(tmp_path / "fit.nc")
    assert_identical_fits(sdr.load(tmp_path / "fit.nc"), fit, with_gaps(X))


@pytest.mark.parametrize(
    "method",
    [sdr.DR(slice_edges=[-0.5, 0.5, 1.5]), sdr.PHD(), sdr.OLS(regularization=0.1)],
    ids=repr,
)
def test_batches_with_new_levels_and_gaps_equal_one_fit(method):
    X, y = houses()
    X = pd.concat(
        [X[:200].sort_values("colour"), with_gaps(X[200:500]), X[500:].assign(b=np.nan, side=None)]
    )
    y, method = y[X.index], clone(method).set_params(nan_policy="impute")
    whole, streamed = clone(method).fit(X, y), clone(method)
    with warnings.catch_warnings(action="ignore"):  # early batches have a constant factor
        for start in range(0, len(X), 50):
            streamed.partial_fit(
                X[start : start + 50].iloc[:, :: -1 if start else 1], y[start : start + 50]
            )
        merged = (
            clone(method)
            .fit(X[:130], y[:130])
            .merge(clone(method).fit(X[130:].iloc[:, ::-1], y[130:]))
        )
    for fit in (streamed, merged):
        xr.testing.assert_allclose(fit.to_dataset(), whole.to_dataset(), atol=1e-8)


def test_what_cannot_merge_exactly_is_refused_by_name():
    X, y = houses(2000)
    with pytest.raises(ValueError, match=r"numbers in some rows and labels in others, in 'side'"):
        sdr.OLS().fit(X, y).partial_fit(X.assign(side=X.a**2), y)
    with pytest.raises(ValueError, match="'name' holds names or identifiers"):
        sdr.OLS().partial_fit(X.assign(name=[f"no. {k}" for k in X.index]), y)
    cube = xr.DataArray(with_gaps(X)[["a", "b"]].to_numpy()[:, None], dims=("t", "lat", "lon"))
    with pytest.raises(ValueError, match=r"gaps in cell \(lat=0, lon=1\)"):
        sdr.OLS(nan_policy="impute").partial_fit(cube, y)


def test_inference_tests_a_factor_as_one_column(store):
    X, y = houses()
    tested = sdr.coordinate_test(sdr.SIR(), store(X), y).p_value.to_series()
    assert (tested < 0.001).to_dict() == {"a": True, "colour": True, "b": False, "side": False}
    chosen = sdr.backward_selection(sdr.SIR(), store(X), y, level=0.001).selected.to_series()
    assert list(chosen[chosen].index) == ["a", "colour"]
    for function in (sdr.bootstrap, sdr.asymptotic_covariance):
        result = function(sdr.SIR(1), store(X), y)
        np.testing.assert_allclose(result.directions, sdr.SIR(1).fit(X, y).components_, atol=1e-9)
        assert (result.standard_error > 0).all()
        assert result.lower.sel(feature="colour=red") > 0


def test_a_policy_that_was_set_wins_over_a_default():
    X, y = houses()
    X = with_gaps(X)
    assert sdr.SDRRegressor(sdr.SIR()).fit(X, y).reducer_.n_omitted_ == 0
    assert sdr.SDRRegressor(sdr.SIR(nan_policy="omit")).fit(X.assign(b=y), y).reducer_.n_omitted_
    for model in (
        sdr.SDRRegressor(sdr.SIR(nan_policy="raise")),
        sdr.SDRRegressor(nan_policy="raise"),
    ):
        with pytest.raises(ValueError, match="missing values"):
            clone(model).fit(X, y)

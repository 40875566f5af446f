"""Awkward numbers: offsets, units, degenerate columns, ties, missing values and weights."""

import copy

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sdrscale as sdr
from tests.support import assert_same_fit, assert_same_subspace, base_data, gap


def test_offsets_and_units_change_nothing(method, X, y):
    clean = method().fit(X, y)
    for changed in [(X + 1e9, y), (X, y + 1e9), (X, y * 1e-12)]:
        assert_same_subspace(method().fit(*changed), clean, 1e-5)
    units = np.array([1e6, 1e-6, 1, 1, 1])
    np.testing.assert_allclose(method().fit(X * units, y).components_ * units, clean.components_)


def test_scores_are_standardised_and_the_largest_loading_is_positive(method, X, y):
    X, weight = X @ np.triu(np.ones((5, 5))) * [1, -10, 100, 1, 1], np.arange(len(y)) % 3
    fit = method(n_components=3).fit(X, y, weight)
    scores = fit.transform(X)
    np.testing.assert_allclose(np.cov(scores.T, fweights=weight, bias=True), np.eye(3), atol=1e-9)
    np.testing.assert_allclose(weight @ scores, 0, atol=1e-8)
    result = fit.to_dataset()
    assert (result.loadings.max("feature") == abs(result.loadings).max("feature")).all()
    cross = np.cov(scores.T, X.T, fweights=weight, bias=True)[:3, 3:]
    np.testing.assert_allclose(result.patterns, cross, atol=1e-8)


@pytest.mark.parametrize("value", [1.0, 0.1])
def test_constant_column_is_set_aside_by_name(method, X, y, value):
    table = pd.DataFrame(X, columns=list("abcde")).assign(level=value)
    with pytest.warns(UserWarning, match="constant: 'level'"):
        fit = method().fit(table, y, np.full(len(y), 1.1))
    assert fit.to_dataset().loadings.sel(feature="level").item() == 0
    assert_same_subspace(fit.components_[:, :5], method().fit(X, y))
    assert np.isfinite(fit.transform(table.assign(level=np.nan))).all(axis=None)


@pytest.mark.parametrize(
    "store", [np.asarray, np.float32, lambda X: X + 1e9, lambda X: da.from_array(X, (333, 2))]
)
@pytest.mark.parametrize("extra", ["copy", "sum", "dummies"])
def test_the_later_of_collinear_columns_is_set_aside(X, y, store, extra):
    added = {"copy": X[:, 0], "sum": X[:, 2] + X[:, 3], "dummies": np.eye(3)[np.arange(2000) % 3]}
    wider = np.column_stack([X, added[extra]])
    with pytest.warns(UserWarning, match=f"collinear with earlier columns: {wider.shape[1] - 1}."):
        fit = sdr.SAVE(1).fit(store(wider), y)
    assert fit.components_[0, -1] == 0
    assert_same_subspace(fit.components_[:, :-1], sdr.SAVE(1).fit(wider[:, :-1], y), 1e-5)


def test_nearly_collinear_columns_leave_bounded_scores(method, X, y):
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(5, 5)))[0]
    X = X * np.logspace(0, -8, 5) @ rotation
    with pytest.warns(UserWarning, match="collinear"):
        assert method().fit_transform(X, y).std() == pytest.approx(1)
    with pytest.raises(ValueError, match=r"n_components=5 is too large.*usable columns"):
        method(n_components=5).fit(X, y)


def test_tied_rows_can_come_in_any_order(method, X, y):
    order = np.argsort(X[:, 4])
    assert_same_fit(method().fit(X[order], y.round()[order]), method().fit(X, y.round()))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_large_tie_leaves_its_slices_to_the_other_rows(X, y, sign):
    fit = sdr.SIR(1).fit(X, sign * np.where(y > np.quantile(y, 0.9), y, 0))
    counts = fit.slice_counts_[::sign]
    assert (len(counts), counts[0]) == (10, 1800)
    assert np.ptp(counts[1:]) <= 1


def test_all_spellings_of_two_classes_agree(method, X, y):
    words = np.where(y > 0, "yes", "no")
    unused = pd.Categorical(words, categories=["yes", "maybe", "no"])
    expected = method().fit(X, y > 0)
    for labels in [words, words.tolist(), unused, pd.Series(words), da.from_array(words, 300)]:
        assert_same_fit(method().fit(X, labels), expected)
    assert gap(method().fit(X, (y > 0).astype(int)), expected) < 1e-8


def test_rare_classes_and_integer_codes_get_their_own_slices(X, y):
    for rare in (X[:, 0] < 2, X[:, 0] > 2):
        assert sdr.SIR().fit(X, rare.astype(float)).n_slices_ == 2
    assert sdr.SIR().fit(X, np.array([3, 10, 999])[np.digitize(y, [-1, 1])]).n_slices_ == 3
    codes = np.arange(len(y)) % 30
    assert sdr.SIR().fit(X[:200], codes[:200]).n_slices_ == 10
    assert sdr.SIR(n_slices="classes").fit(X[:200], codes[:200]).n_slices_ == 30


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        sdr.SIR(),
        sdr.DR(),
        sdr.MAVE(target="central"),
        sdr.Fourier(),
        sdr.PolynomialIndex(target="central"),
    ],
    ids=repr,
)
def test_thirty_class_codes_equal_the_same_classes_in_text(estimator, lazy):
    rng = np.random.default_rng(0)
    codes = rng.permutation(900) % 30
    X = rng.normal(size=(900, 5)) + np.pad(2 * rng.normal(size=(30, 2)), [(0, 0), (0, 3)])[codes]
    expected = clone(estimator).fit(X, np.char.zfill(codes.astype(str), 2))
    assert gap(clone(estimator).fit(da.from_array(X, 400) if lazy else X, codes), expected) < 0.02


def test_tiny_classes_and_samples_give_finite_fits(method, X, y):
    labels = np.where(y > 0, "a", "b")
    labels[0] = "c"
    assert np.isfinite(method().fit(X, labels).components_).all()
    assert np.isfinite(method().fit(X[:15], y[:15]).components_).all()


def test_slices_shrink_with_n_and_single_rows_are_refused(X, y):
    assert sdr.SIR().fit(X[:15], y[:15]).n_slices_ == 3
    with pytest.raises(ValueError, match="15 rows into 15 slices"):
        sdr.SIR(n_slices=15).fit(X[:15], y[:15])


def test_an_outlier_in_y_barely_moves_a_sliced_fit(X, y):
    assert gap(sdr.DR(1).fit(X, np.r_[1e300, y[1:]]), sdr.DR(1).fit(X, y)) < 0.01


def test_an_outlying_first_row_of_little_weight_costs_no_precision(X, y):
    far, weight = np.vstack([np.full(5, 1e9), X]), np.r_[1e-30, np.full(len(y), 2)]
    assert_same_subspace(sdr.SAVE().fit(far, np.r_[0, y], weight), sdr.SAVE().fit(X, y))


def _spoil(X, spelling):
    if spelling == "masked":
        return np.ma.masked_equal(np.where(_HOLES, -999, X), -999)
    if spelling == "masked chunks":
        return da.from_array(_spoil(X, "masked"), 500, asarray=False)
    if spelling == "nullable":
        return pd.DataFrame(X).astype("Float64").mask(_HOLES)
    return np.where(_HOLES, spelling, X)


_HOLES = (np.arange(2000) % 40 == 3)[:, None] & (np.arange(5) == 2)


@pytest.mark.parametrize("spelling", [np.nan, np.inf, None, "masked", "masked chunks", "nullable"])
def test_missing_predictors_are_named_or_omitted(method, X, y, spelling):
    with pytest.raises(ValueError, match=r"column 2 \(50 values\).*nan_policy"):
        method().fit(_spoil(X, spelling), y)
    fit, complete = method(nan_policy="omit").fit(_spoil(X, spelling), y), ~_HOLES[:, 2]
    assert fit.n_omitted_ == fit.to_dataset().n_omitted == 50
    assert_same_fit(fit, method().fit(X[complete], y[complete]))
    scores = np.asarray(fit.transform(_spoil(X, spelling)))
    np.testing.assert_array_equal(np.isfinite(scores[:, 0]), complete)


@pytest.mark.parametrize("spelling", ["nan", "None", "list", "NA", "masked"])
def test_missing_responses_are_counted_or_omitted(method, X, y, spelling):
    gone = np.arange(len(y)) < 400
    y = np.where(y > 0, "a", "b").astype(object) if spelling in ("None", "list") else y.round()
    spoilt = {
        "nan": lambda: np.where(gone, np.nan, y),
        "None": lambda: np.where(gone, None, y),
        "list": lambda: np.where(gone, np.nan, y).tolist(),
        "NA": lambda: pd.Series(y).astype("Int64").mask(gone),
        "masked": lambda: np.ma.array(y, mask=gone),
    }[spelling]()
    with pytest.raises(ValueError, match="y has 400 missing values"):
        method().fit(X, spoilt)
    assert_same_fit(method(nan_policy="omit").fit(X, spoilt), method().fit(X[400:], y[400:]))


def test_weights_are_frequencies_whatever_their_scale(method, X, y):
    weight = np.random.default_rng(1).integers(0, 4, len(y))
    repeated = method().fit(X.repeat(weight, axis=0), y.repeat(weight))
    X[weight == 0], y[weight == 0] = np.nan, np.nan
    for scaled in (weight, weight / weight.sum(), weight.astype(np.int32) * 50_000):
        fit = method().fit(X, y, scaled)
        assert_same_fit(fit, repeated)
        assert fit.n_samples_ == pytest.approx(max(scaled.sum(), np.count_nonzero(weight)))
        np.testing.assert_array_equal(*(getattr(f, "slice_edges_", 0) for f in (fit, repeated)))


@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8", "bool", "float16", ">f8", object])
def test_any_real_dtype_equals_its_float64_values(X, y, dtype):
    X = (X > 0 if dtype == "bool" else X * 20 + 100).astype(dtype)
    assert_same_fit(sdr.DR().fit(X, y), sdr.DR().fit(X.astype(float), y), 1e-12)


def test_any_layout_gives_the_same_fit_and_is_left_alone(method, X, y, tmp_path):
    expected, weight = method().fit(X, y), np.ones(len(y))
    np.save(tmp_path / "X.npy", X)
    for array in (X, y, weight):
        array.flags.writeable = False
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for layout in (X, np.asfortranarray(X), X.repeat(2, axis=0)[::2], mapped, X.tolist()):
        assert_same_fit(method().fit(layout, y[:, None], weight), expected)
    assert_same_fit(method().fit(X, y.tolist()), expected)


def test_two_columns_of_y_are_two_responses(X, y):
    fit = sdr.SIR(1).fit(X, np.c_[y, y])
    assert fit.n_rows_ == len(y)
    assert gap(fit, [1, 1, 0, 0, 0]) < 0.05


REFUSALS = {
    "sample_weight has negative": lambda X, y: (X, y, -np.ones(len(y))),
    "sample_weight has NaN": lambda X, y: (X, y, np.r_[np.nan, np.ones(len(y) - 1)]),
    "sample_weight is zero": lambda X, y: (X, y, np.zeros(len(y))),
    "2000 rows but sample_weight has 3": lambda X, y: (X, y, np.ones(3)),
    "60 samples.*100 features.*regularization": lambda X, y: (X.reshape(-1, 100)[:60], y[:60]),
    "10 samples.*regularization": lambda X, y: (np.tile(X, 4), y, np.arange(len(y)) < 10),
    "y is constant": lambda X, y: (X, np.ones(len(y))),
    "y is constant.*rows in use": lambda X, y: (X, y > 0, y > 0),
    "Every column of X is constant": lambda X, y: (X * 0, y),
    "empty": lambda X, y: (X[:0], y[:0]),
    "no columns": lambda X, y: (X[:, :0], y),
    "2000 rows but y has 1999": lambda X, y: (X, y[:-1]),
    "X has 2000 rows but y has 1999": lambda X, y: (da.from_array(X, 500), da.from_array(y[:-1])),
    "must be 2-d": lambda X, y: (X[:, 0], y),
    "too large to square": lambda X, y: (X * 1e200, y),
    "text in column 0": lambda X, y: (X.astype(str).astype(object), y),
    "'day' of dtype datetime": lambda X, y: (pd.DataFrame(X).assign(day=pd.Timestamp(0)), y),
    "'z' of dtype complex": lambda X, y: (pd.DataFrame(X).assign(z=1j), y),
    "'lists' of dtype object": lambda X, y: (pd.DataFrame(X).assign(lists=list(X)), y),
    "y has dtype datetime": lambda X, y: (X, np.arange(len(y)).astype("datetime64[D]")),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause_and_keeps_the_earlier_fit(method, X, y, cause):
    fit = method().fit(X, y)
    before = copy.deepcopy(fit)
    with pytest.raises((ValueError, TypeError), match=cause):
        fit.fit(*REFUSALS[cause](X, y))
    assert fit.to_dataset().identical(before.to_dataset())


def test_omitting_every_row_is_refused(method, X, y):
    X[:, 1] = np.nan
    with pytest.raises(ValueError, match=r"dropped 2000 rows.*column 1 \(2,000 values\)"):
        method(nan_policy="omit").fit(X, y)


def test_too_many_components_are_refused_with_the_limit(X, y):
    assert sdr.SIR().fit(X, y > 0).n_components_ == 1
    with pytest.raises(ValueError, match="SIR with 2 slices gives at most 1 direction"):
        sdr.SIR(2).fit(X, y > 0)
    with pytest.raises(ValueError, match=r"n_components=6.*at most 5 directions"):
        sdr.DR(6).fit(X, y)


@pytest.mark.parametrize(
    "parameters",
    [{"n_components": 0}, {"n_slices": 2.5}, {"nan_policy": "drop"}, {"slice_edges": [1, 0]}],
)
def test_bad_parameters_are_refused_before_the_data_are_read(parameters):
    with pytest.raises(ValueError, match=f"{next(iter(parameters))}=.* is not valid"):
        sdr.SIR(**parameters).fit(None, None)


@pytest.mark.parametrize("name", ["SIR", "SAVE", "PIR", "PHD", "KIR", "SCR"])
def test_long_columns_are_summed_as_rows_are(name):
    X, y = base_data(12_000)
    X, weight, method = X + 1e6, np.arange(len(y)) % 3 + 0.5, getattr(sdr, name)
    assert_same_fit(method(1).fit(np.asfortranarray(X), y, weight), method(1).fit(X, y, weight))

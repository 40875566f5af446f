"""partial_fit and merge give one fit on all rows, and refuse what they cannot use."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import sdrscale as sdr
from tests.support import CountingSource, assert_same_fit, two_index_data
from tests.variants import label

EDGES = [-1.5, 0, 1, 3]
SLICED = [sdr.SIR, sdr.SAVE, sdr.SIRII, sdr.DR]
NUMERIC = [sdr.OLS(), sdr.PIR(), sdr.KthMoment(degree=3), sdr.PHD()]
METHODS = [*(method(slice_edges=EDGES) for method in SLICED), *NUMERIC]
each_method = pytest.mark.parametrize("method", METHODS, ids=label)
X, Y = two_index_data(n=300)
ORDER = Y.argsort()
CODES = np.digitize(Y, EDGES)


def streamed(method, *arrays, cuts=(1, 3, 40, 299)):
    fit = clone(method)
    for batch in zip(*(np.split(each, cuts) for each in arrays), strict=True):
        fit.partial_fit(*batch)
    return fit


def assert_same_result(found, expected):
    xr.testing.assert_allclose(found.to_dataset(), expected.to_dataset(), rtol=1e-9, atol=1e-9)


@each_method
@pytest.mark.parametrize("total", [None, 1, 330, 5000])
def test_batches_sorted_by_y_equal_one_fit(method, total):
    weight = np.linspace(0.1, 2, 300)
    arrays = (X[ORDER], Y[ORDER], *([weight * total / weight.sum()] if total else []))
    assert_same_result(streamed(method, *arrays), clone(method).fit(*arrays))


@pytest.mark.parametrize("method", NUMERIC, ids=label)
@pytest.mark.parametrize("y", [Y + 1e8, Y * 1e-60, Y * 1e60, np.array(["b", "a"])[(Y > 0) * 1]])
def test_batches_equal_one_fit_whatever_the_units_of_y(method, y):
    arrays = X[ORDER] + 1e6, y[ORDER]
    assert_same_fit(streamed(method, *arrays), clone(method).fit(*arrays), 1e-6)


def test_pir_takes_several_responses_in_batches():
    y = np.column_stack([Y, X[:, 2] + 5])
    assert_same_result(streamed(sdr.PIR(), X, y), sdr.PIR().fit(X, y))
    assert_same_result(streamed(sdr.PIR(), X[:30], y[:30], cuts=[9]), sdr.PIR().fit(X[:30], y[:30]))


@pytest.mark.parametrize("method", [sdr.SIR(), sdr.DR(), sdr.SAVE(n_slices=3)], ids=label)
@pytest.mark.parametrize("names", [list("daecb"), [10, 3, 999, -1, 7]])
def test_later_batches_may_bring_new_classes(method, names):
    arrays = X[ORDER], np.array(names)[CODES[ORDER]]
    assert_same_result(streamed(method, *arrays), clone(method).fit(*arrays))


@pytest.mark.parametrize(
    ("method", "y"), [*((each, Y) for each in METHODS), (sdr.DR(), CODES.astype(str))]
)
def test_fits_merge_and_continue_after_saving(method, y, tmp_path):
    weight = np.full(300, 1 / 300)
    first = clone(method).fit(X[:100], y[:100], weight[:100])
    second = clone(method).fit(X[100:], y[100:], weight[100:])
    expected, before = clone(method).fit(X, y, weight), pickle.dumps((first, second))
    assert_same_result(first.merge(second), expected)
    assert pickle.dumps((first, second)) == before
    first.save(tmp_path / "fit.nc")
    loaded = sdr.load(tmp_path / "fit.nc")
    assert_same_result(loaded.partial_fit(X[100:], y[100:], weight[100:]), expected)


def test_labelled_columns_are_taken_by_name():
    frame, method = pd.DataFrame(X, columns=list("abcd")), sdr.DR(slice_edges=EDGES)
    expected, first = clone(method).fit(frame, Y), clone(method).fit(frame[:100], Y[:100])
    rest = frame[list("cadb")][100:]
    assert_same_result(first.merge(clone(method).fit(rest, Y[100:])), expected)
    with pytest.raises(ValueError, match="lacks the feature labels 'a'"):
        first.merge(clone(method).fit(rest.rename(columns={"a": "e"}), Y[100:]))
    assert_same_result(first.partial_fit(rest.assign(extra=1.0), Y[100:]), expected)


def test_masked_grids_merge_by_label():
    values, y = two_index_data(n=300, p=6)
    values[:, 4] = np.nan
    coords = {"lat": [0, 1], "lon": [5, 6, 7]}
    cube = xr.DataArray(values.reshape(-1, 2, 3), coords, ("time", "lat", "lon"))
    y = xr.DataArray(y, dims="time")
    first, rest = sdr.PHD().fit(cube[:100], y[:100]), cube[100:, ::-1].transpose(..., "lat")
    expected = sdr.PHD().fit(cube, y)
    assert_same_result(first.merge(sdr.PHD().fit(rest, y[100:])), expected)
    with pytest.raises(ValueError, match="Mask the same cells"):
        first.partial_fit(rest.fillna(0), y[100:])
    assert_same_result(first.partial_fit(rest, y[100:]), expected)


@each_method
def test_a_lazy_batch_is_read_once(method):
    source, fit = CountingSource(X[100:]), clone(method).fit(X[:100], Y[:100])
    fit.partial_fit(source.lazy(70), da.from_array(Y[100:], 45))
    assert source.passes == 1
    assert_same_fit(fit, clone(method).fit(X, Y))


def test_omitted_rows_are_counted_across_batches():
    holed, method = X.copy(), sdr.PHD(nan_policy="omit")
    holed[[0, 50, 299], 0] = np.nan
    assert_same_result(streamed(method, holed, Y), clone(method).fit(holed, Y))


def test_a_numeric_ridge_carries_over():
    method = sdr.SIR(slice_edges=EDGES, regularization=0.3)
    assert_same_fit(streamed(method, X, Y), clone(method).fit(X, Y))


@pytest.mark.parametrize(
    ("rows", "reason"), [(slice(3), "only 3 samples"), (CODES == 0, "one slice")]
)
def test_a_fit_that_is_not_ready_says_why(rows, reason, tmp_path):
    fit = sdr.SIR(slice_edges=EDGES).partial_fit(X[rows], Y[rows])
    for use in (
        lambda: fit.transform(X),
        lambda: fit.components_,
        lambda: fit.save(tmp_path / "f"),
    ):
        with pytest.raises(NotFittedError, match=reason):
            use()
    rest = np.delete(X, rows, axis=0), np.delete(Y, rows)
    expected = clone(fit).fit(X, Y)
    assert_same_fit(pickle.loads(pickle.dumps(fit)).merge(clone(fit).fit(*rest)), expected)
    assert_same_fit(fit.fit(X, Y), expected)


@pytest.mark.parametrize(
    ("batch", "reason"),
    [
        ((np.where(X > 2, np.nan, X), CODES), "missing values"),
        ((X * 1e200, CODES), "too large"),
        ((X[:, :3], CODES), "3 features"),
        ((X, CODES[1:]), "lengths"),
        ((X, CODES, -np.ones(300)), "negative"),
        ((X, CODES.astype(str)), "same kind of y"),
        ((X, Y), "needs slice_edges or class labels"),
        ((X, 100 + np.arange(300) % 198), "needs slice_edges or class labels"),
        ((X[:0], CODES[:0]), "empty"),
    ],
)
def test_a_bad_batch_changes_nothing(batch, reason):
    fit = sdr.SAVE().partial_fit(X, CODES)
    before = pickle.dumps(fit)
    with pytest.raises(ValueError, match=reason):
        fit.partial_fit(*batch)
    assert pickle.dumps(fit) == before


@pytest.mark.parametrize(
    ("attempt", "reason"),
    [
        (lambda: sdr.SIR().partial_fit(X[:1], Y[:1]), "slice_edges or class labels"),
        (lambda: sdr.SIR().fit(X, Y).merge(sdr.SIR().fit(X, Y)), "slice_edges or class labels"),
        (lambda: sdr.PHD(residuals=True).partial_fit(X, Y), "reads X twice"),
        (lambda: sdr.OLS(regularization="auto").partial_fit(X, Y), "Give a number"),
        (lambda: sdr.OLS().fit(X, Y).merge(sdr.OLS()), "must be fitted"),
        (lambda: sdr.OLS().fit(X, Y).merge(sdr.PHD().fit(X, Y)), "only with another OLS"),
        (lambda: sdr.OLS().fit(X, Y).merge(sdr.OLS().fit(X[:, :3], Y)), "different features"),
        (lambda: sdr.PIR(degree=2).fit(X, Y).merge(sdr.PIR().fit(X, Y)), "different slice_edges"),
        (lambda: sdr.PIR().fit(X, Y).set_params(degree=4).merge(sdr.PIR().fit(X, Y)), "changed"),
        (
            lambda: streamed(sdr.OLS(), X[ORDER], CODES[ORDER].astype(str), cuts=range(9, 300, 9)),
            "numeric y",
        ),
    ],
)
def test_what_cannot_be_joined_is_refused(attempt, reason):
    with pytest.raises((ValueError, TypeError), match=reason):
        attempt()

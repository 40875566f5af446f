"""Each estimator's declared invariances, on random data and random changes to it."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from sdrscale.methods.fitting.invariance import Holds, Invariance
from tests.support import gap, two_index_data
from tests.variants import ESTIMATORS, label

TOLERANCE = {Holds.EXACTLY: 1e-6, Holds.NEARLY: 0.1}


# A change returns the arguments of two fits, and the matrix that maps the second's directions
# to the first's.
def reorder_rows(X, y, rng):
    order = rng.permutation(len(y))
    return (X, y), (X[order], y[order]), None


def change_units_of_x(X, y, rng):
    units = 10 ** rng.uniform(-6, 6, X.shape[1])
    return (X, y), ((X + rng.normal(0, 1e3, X.shape[1])) * units, y), np.diag(units)


def mix_columns(X, y, rng):
    p = X.shape[1]
    left, right = (np.linalg.qr(rng.normal(size=(p, p)))[0] for _ in range(2))
    mixing = left * 10 ** rng.uniform(-1, 1, p) @ right
    return (X, y), (X @ mixing, y), mixing.T


def change_units_of_y(X, y, rng):
    return (X, y), (X, (y + rng.normal(0, 1e3)) * 10 ** rng.uniform(-9, 9)), None


def bend_y(X, y, rng):
    return (X, y), (X, np.exp(rng.uniform(0.5, 3) * y) + np.arctan(y)), None


def repeat_rows(X, y, rng):
    counts = rng.integers(0, 4, len(y))
    return (X, y, counts), (X.repeat(counts, axis=0), y.repeat(counts)), None


def cut_into_chunks(X, y, rng):
    def chunks():
        cut = rng.integers(0, len(y) - 1)
        bounds = np.sort([0, cut, cut, cut + 1, rng.integers(0, len(y)), len(y)])
        return tuple(np.diff(bounds).tolist())  # with an empty chunk and one of a single row

    lazy = da.from_array(X, (chunks(), int(rng.integers(2, 5)))), da.from_array(y, (chunks(),))
    return (X, y), lazy, None


CHANGES = {
    Invariance.ROW_ORDER: reorder_rows,
    Invariance.UNITS_OF_X: change_units_of_x,
    Invariance.LINEAR_MAPS_OF_X: mix_columns,
    Invariance.UNITS_OF_Y: change_units_of_y,
    Invariance.INCREASING_MAPS_OF_Y: bend_y,
    Invariance.WEIGHTS_AS_REPEATS: repeat_rows,
    Invariance.CHUNKING: cut_into_chunks,
}


@pytest.mark.parametrize(
    ("estimator", "invariance"),
    [
        pytest.param(estimator, invariance, id=f"{label(estimator)}-{invariance.name}")
        for estimator in ESTIMATORS
        for invariance in estimator.invariances()
    ],
)
@settings(max_examples=3, phases=[Phase.generate])
@given(seed=st.integers(0, 2**16), tied=st.booleans())
def test_declared_invariance_holds(estimator, invariance, seed, tied):
    X, y = two_index_data(seed=seed)
    change = CHANGES[invariance]
    before, after, back = change(X, y.round(1) if tied else y, np.random.default_rng(seed + 1))
    expected, found = (
        clone(estimator).fit(*arguments).components_ for arguments in (before, after)
    )
    found = found if back is None else found @ back
    assert gap(found, expected) < TOLERANCE[estimator.invariances()[invariance]]

"""`check_linearity` flags what can bias a method, and nothing else."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from sklearn.exceptions import NotFittedError

import sdrscale as sdr
from benchmarks.accuracy.linearity import flags
from tests.fits import cube, without_directions
from tests.support import CountingSource, base_data, series


def shaped(change, n=3000):
    """y follows x0, and x2 is changed along it."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, 4))
    X[:, 2] = change(X[:, 0], X[:, 2])
    return X, X[:, 0] + 0.1 * rng.normal(size=n)


def curved(s, e):
    return e + 0.4 * s**2


def fanning(s, e):
    return e * np.exp(0.3 * s)


@pytest.mark.parametrize(
    ("predictors", "curved_rate", "uneven_rate"),
    [
        ("normal", (0, 0.1), (0, 0.1)),
        ("elliptical (t, 5 df)", (0, 0.1), (0.5, 1)),
        ("x2 curved in x0", (0.9, 1), (0, 1)),
        ("x2 fanning out in x0", (0, 1), (0.7, 1)),
    ],
)
def test_flags_are_raised_at_the_right_rate(predictors, curved_rate, uneven_rate):
    rates = np.mean([flags(predictors, 600, seed) for seed in range(20)], axis=0)
    assert curved_rate[0] <= rates[0] <= curved_rate[1]
    assert uneven_rate[0] <= rates[1] <= uneven_rate[1]


def test_curvature_alone_is_not_taken_for_uneven_spread():
    X, y = shaped(curved)
    check = sdr.check_linearity(sdr.SIR(1).fit(X, y), X)
    assert check.curved
    assert not check.spread_varies


def test_curvature_that_became_a_second_direction_is_still_seen():
    X, y = shaped(curved)
    fit = sdr.SIR(2).fit(X, y)
    assert sdr.metrics.rho_squared(fit, np.eye(4)[[0, 2]], X) > 1.95
    assert sdr.check_linearity(fit, X).at_risk


def test_significant_but_slight_curvature_is_let_pass():
    X, y = shaped(lambda s, e: e + 0.05 * s**2, n=20_000)
    check = sdr.check_linearity(sdr.SIR(1).fit(X, y), X)
    assert check.curvature_p_value < 0.001
    assert not check.curved


@pytest.mark.parametrize(
    ("method", "change", "at_risk", "advice"),
    [
        (lambda: sdr.SIR(1), curved, True, "Use CSS(SIR())."),
        (lambda: sdr.SIR(1), fanning, False, "SIR does not assume"),
        (lambda: sdr.DR(1), fanning, True, "AutoSDR()"),
        (lambda: sdr.DR(1), lambda s, e: e, False, "No curvature"),
        (lambda: sdr.CSS(sdr.DR(), 1), curved, False, "CSS does not assume"),
        (lambda: sdr.CSS(sdr.DR(), 1), fanning, True, "AutoSDR()"),
        (lambda: sdr.Fourier(1, density="normal"), curved, True, "Use Fourier()."),
        (lambda: sdr.AutoDimension(), curved, True, "Use CSS(SIR())."),
        (lambda: sdr.IRE(1), curved, True, "Use AutoSDR()."),
        (lambda: sdr.MAVE(1), curved, False, "MAVE does not assume"),
    ],
)
def test_advice_follows_what_the_method_assumes(method, change, at_risk, advice):
    X, y = shaped(change, n=1000)
    fit = method().fit(X, y)
    check = sdr.check_linearity(fit, X)
    assert check.at_risk == at_risk
    assert advice in check.advice
    assert advice in " ".join(str(fit.summary(X)).split())


def test_lazy_rows_are_sampled_as_in_memory_in_two_passes():
    X, y = shaped(curved, n=30_000)
    fit, source = sdr.SIR(1).fit(X, y), CountingSource(X)
    lazy = sdr.check_linearity(fit, source.lazy(7000))
    assert source.passes == 2
    assert lazy.n_rows == 20_000
    xr.testing.assert_allclose(lazy, sdr.check_linearity(fit, X))


def test_containers_units_and_missing_rows_change_nothing(tmp_path):
    X, y = shaped(curved, n=400)
    expected = sdr.check_linearity(sdr.SIR(1).fit(X, y), X)
    frame = pd.DataFrame(X * [1e6, 1, 1e-6, 1] + [0, 1e4, 0, 0], columns=list("abcd"))
    fit = sdr.SIR(1, nan_policy="omit").fit(frame, y)
    gappy = frame.reindex(range(410))
    polars = pl.DataFrame({name: frame[name].to_numpy() for name in frame})
    for each in (frame[list("dcba")], gappy, dd.from_pandas(gappy, 3), polars):
        xr.testing.assert_allclose(sdr.check_linearity(fit, each), expected)
    expected.to_netcdf(tmp_path / "check.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "check.nc"), expected)


def test_rows_of_zero_weight_are_left_out():
    X, y = shaped(curved, n=600)
    fit, weight = sdr.SIR(1).fit(X, y), np.arange(600) % 2
    xr.testing.assert_allclose(
        sdr.check_linearity(fit, X, weight), sdr.check_linearity(fit, X[1::2])
    )


def test_masked_grid_is_checked_on_its_cells():
    X, y = cube()
    check = sdr.check_linearity(sdr.SIR().fit(X, y), X.chunk(time=40))
    cells = X.to_numpy().reshape(len(X), -1)[:, [0, 1, 3, 4]]
    xr.testing.assert_allclose(check, sdr.check_linearity(sdr.SIR().fit(cells, y.values), cells))


def test_wide_data_is_checked_on_leading_components():
    X, y = base_data(100, 300)
    assert not sdr.check_linearity(sdr.SIR(1, regularization=1.0).fit(X, y), X).at_risk


def test_no_direction_or_no_residual_leaves_nothing_to_flag():
    X, y = shaped(curved, n=300)
    fits = [(sdr.DR().fit(X[:, :1], y), X[:, :1]), (without_directions(sdr.SIR().fit(X, y)), X)]
    fits.append((sdr.SIR().fit(X, y), np.ones_like(X)))
    for fit, rows in fits:
        check = sdr.check_linearity(fit, rows)
        assert (check.curvature, check.spread_p_value, check.at_risk) == (0, 1, False)


def test_bad_arguments_are_refused():
    X, y = base_data(100)
    with pytest.raises(NotFittedError):
        sdr.check_linearity(sdr.SIR(), X)
    with pytest.raises(TypeError, match="fitted reducer"):
        sdr.check_linearity(X, y)
    with pytest.raises(ValueError, match="too few"):
        sdr.check_linearity(sdr.SIR().fit(X, y), X[:10])


def test_a_normal_time_series_is_not_flagged_but_a_curved_one_is():
    X = series(2000, 5)
    y = X[:, 0] + X[:, 1] ** 2
    check = sdr.check_linearity(sdr.DR().fit(X, y), X)
    assert not (check.curved or check.spread_varies)
    X[:, 2] = X[:, 0] ** 2 + 0.5 * X[:, 2]
    assert sdr.check_linearity(sdr.SIR(1).fit(X, X[:, 0]), X).curved


def test_curved_rows_are_flagged_when_sorted_by_y():
    X, y, _ = sdr.datasets.make_dong(1, n_samples=500)
    assert sdr.check_linearity(sdr.SIR().fit(X, y), X[y.argsort()]).curved

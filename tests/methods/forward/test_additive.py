"""AdditiveSDR: scores that are sums of curves."""

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import sdrscale as sdr
from sdrscale.metrics import rho_squared


def curved(n, seed=0):
    """X, y and the two true scores."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 6))
    X[:, 0] = np.exp(X[:, 0])
    u, v = np.log(X[:, 0]) + X[:, 1] ** 2, np.sin(2 * X[:, 2])
    return X, u * (1 + v) + 0.3 * rng.normal(size=n), np.c_[u, v]


def agreement(scores, truth):
    both = np.hstack([scores, truth])
    return rho_squared(*np.split(np.eye(both.shape[1]), [scores.shape[1]]), both)


@pytest.mark.parametrize("n", [1500, 12_000])
def test_curved_scores_are_recovered_on_new_rows_and_are_white(n):
    (X, y, _), (new, _, truth) = curved(n), curved(2000, seed=1)
    fit = sdr.AdditiveSDR(2).fit(da.from_array(X, (5000, 6)), y)
    assert agreement(fit.transform(new), truth) > 1.94
    np.testing.assert_allclose(fit.transform(X).T @ fit.transform(X) / n, np.eye(2), atol=1e-6)


def test_the_curves_add_up_to_the_scores_and_are_the_true_ones():
    X, _, truth = curved(1500)
    fit = sdr.AdditiveSDR(1).fit(X, np.exp(truth[:, 0] / 2) + 0.1 * np.sin(1e4 * X[:, 5]))
    result = fit.to_dataset().isel(component=0)
    for knot in (0, 5, 12):
        row = result.knots.values[None, :, knot]
        assert fit.transform(row).item() == pytest.approx(result.curves[:, knot].sum().item())
    assert abs(np.corrcoef(result.curves[0], np.log(result.knots[0]))[0, 1]) > 0.99
    assert abs(np.corrcoef(result.curves[1], result.knots[1] ** 2)[0, 1]) > 0.99
    assert np.abs(result.curves[2:]).max() < 0.05 > result.curve_errors[2:].max()


def test_a_linear_truth_gives_autosdrs_fit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    y = np.exp(X[:, 0] - X[:, 1]) + rng.normal(size=500)
    fit = sdr.AdditiveSDR().fit(X, y)
    assert not fit.curved_.any()
    np.testing.assert_allclose(abs(fit.transform(X)), abs(sdr.AutoSDR().fit_transform(X, y)))


def test_a_table_with_a_factor_and_gaps_is_predicted_and_saved(tmp_path):
    X, y, _ = curved(1500)
    table = pd.DataFrame(X, columns=list("abcdef")).assign(site=np.resize(["x", "y", "z"], 1500))
    table.loc[::9, "e"] = None
    model = sdr.SDRRegressor(sdr.AdditiveSDR()).fit(table[:1000], y[:1000])
    assert model.score(table[1000:], y[1000:]) > 0.96
    model.save(tmp_path / "model.nc")
    np.testing.assert_array_equal(
        sdr.load(tmp_path / "model.nc").predict(table), model.predict(table)
    )


def test_the_plot_shows_the_columns_that_matter():
    plt.switch_backend("agg")
    X, y, _ = curved(1000)
    fit = sdr.AdditiveSDR(2).fit(pd.DataFrame(X, columns=["$a", *"bcdef"]), y)
    axes = fit.plot.curves(most=3)
    assert {each.get_xlabel() for each in axes} == {r"\$a", "b", "c"}
    assert [len(each.lines) for each in axes] == [2, 2, 2]
    plt.close("all")
    with pytest.raises(ValueError, match="Use AdditiveSDR"):
        sdr.SIR().fit(X, y).plot.curves()
    with pytest.raises(ValueError, match="not linear in X"):
        sdr.bootstrap(fit, X, y)

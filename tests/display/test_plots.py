"""Each plot draws the fit's own numbers, and renders."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.exceptions import NotFittedError

import sdrscale as sdr
from sdrscale import plotting
from sdrscale.display.scores import smooth
from tests.fits import cube, table, without_directions
from tests.support import CountingSource, base_data, two_index_data


@pytest.fixture(autouse=True)
def rendered():
    """Every figure that a test made is drawn at its end, which is when bad labels fail."""
    plt.switch_backend("agg")
    yield
    try:
        for number in plt.get_fignums():
            plt.figure(number).draw_without_rendering()
    finally:
        plt.close("all")


@pytest.fixture
def ax():
    return plt.subplots()[1]


def texts(artists):
    return [each.get_text() for each in artists]


def intervals_about(fit, half_width):
    result = fit.to_dataset()
    margin = half_width / result.scale
    return xr.Dataset({"lower": result.directions - margin, "upper": result.directions + margin})


def test_summary_draws_y_against_each_score_with_rows_matched_by_label():
    X, y = table()
    fit = sdr.DR().fit(X, y)
    axes = fit.plot.summary(X.rename_axis("plot"), y.sample(frac=1, random_state=0))
    for each, score in zip(axes, fit.transform(X).to_numpy().T, strict=True):
        np.testing.assert_allclose(each.collections[0].get_offsets(), np.c_[score, y])
        assert (each.get_ylabel(), len(each.lines)) == ("yield", 1)


def test_each_plot_returns_the_axes_it_was_given():
    X, y = table()
    plot, axes = sdr.DR().fit(X, y).plot, plt.subplots(3, 2)[1]
    pair = axes[0]
    assert plot.summary(X, y, ax=pair) is pair
    assert plot.summary(X, y, component=1, ax=axes[1, 0]).get_xlabel() == "score 1"
    for each, draw in zip(
        axes.flat[3:], (plot.scree, plot.loadings, plot.convergence), strict=True
    ):
        assert draw(ax=each) is each
    assert len(plt.get_fignums()) == 1


def test_smooth_follows_a_curve_and_survives_ties():
    x = np.random.default_rng(0).normal(size=2000)
    grid, values = smooth(x, np.sin(x), np.ones(2000))
    assert np.abs(values - np.sin(grid))[np.abs(grid) < 2].max() < 0.08
    assert np.isfinite(smooth(np.sign(x), x, np.ones(2000))[1]).all()


@pytest.mark.parametrize("d", [1, 2])
def test_classes_get_a_colour_and_their_own_names(d):
    X, y = table()
    classes = pd.qcut(y, 3, labels=["_low", "$mid_$", "top"])
    drawn = sdr.SIR(d).fit(X, classes).plot.summary(X, classes)
    assert texts(drawn.get_legend().get_texts()) == [r"\$mid_\$", "_low", "top"]
    assert len(drawn.collections if d == 2 else drawn.patches) == 3


def test_few_numeric_values_are_classes_unless_told_otherwise():
    X, y = table()
    codes = pd.qcut(y, 3, labels=False)
    plot = sdr.SIR().fit(X, codes).plot
    assert texts(plot.summary(X, codes).get_legend().get_texts()) == ["0", "1", "2"]
    assert len(plot.summary(X, codes, classes=False)) == 2


def test_several_responses_are_named(ax):
    X, y = table()
    responses = pd.DataFrame({"first": y, "second": X.c})
    sdr.SIR().fit(X, responses).plot.summary(X, responses, ax=ax)
    assert texts(ax.get_legend().get_texts()) == ["first", "second"]


def test_lazy_data_is_sampled_in_one_pass():
    X, y = base_data(20_000)
    source = CountingSource(X)
    drawn = sdr.SIR(1).fit(X, y).plot.summary(source.lazy(3000), y, max_points=500)
    assert source.passes == 1
    assert len(drawn.collections[0].get_offsets()) == 500
    assert drawn.get_title("right") == "500 of 20,000 rows"


def test_scree_marks_the_fitted_directions():
    fit = sdr.DR(3).fit(*table())
    _, whole, fitted = fit.plot.scree().lines
    np.testing.assert_array_equal(whole.get_ydata(), fit.eigenvalues_)
    assert len(fitted.get_ydata()) == 3


def test_bars_carry_names_as_text_and_intervals_in_their_own_units():
    X, y = table()
    X = (X * [100, 1, 1, 1]).rename(columns={"a": "$a_$"})
    fit = sdr.SIR(1).fit(X, y.rename("$y^$"))
    fit.plot.summary(X, y.rename("$y^$"))
    drawn = fit.plot.loadings(intervals_about(fit, 0.25), most=2)
    loading = float(fit.to_dataset().loadings[0, 0])
    assert texts(drawn.get_yticklabels())[0] == r"\$a_\$"
    assert (len(drawn.patches), drawn.patches[0].get_width()) == (2, loading)
    ends = drawn.collections[0].get_segments()[0][:, 0]
    np.testing.assert_allclose(ends, [loading - 0.25, loading + 0.25])


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_grid_is_a_map_with_north_up_and_land_masked(order):
    X, y = cube()
    fit = sdr.SIR(1).fit(X.transpose("time", *order), y)
    drawn = fit.plot.loadings(intervals_about(fit, 0.5))
    mesh, dots = drawn.collections
    expected = fit.to_dataset().loadings[0].sortby("lat").transpose("lat", "lon")
    np.testing.assert_array_equal(mesh.get_array().filled(np.nan), expected)
    np.testing.assert_allclose(dots.get_offsets(), [[0, 10.1]], rtol=1e-6)
    assert drawn.get_ylabel() == "lat (degrees_north)"
    assert not drawn.yaxis_inverted()


def test_layers_of_a_grid_get_panels_on_one_scale_or_are_selected():
    X, y = base_data(300, 12)
    X = xr.DataArray(X.reshape(-1, 2, 2, 3), {"band": ["u", "v"]}, ("s", "band", "row", "column"))
    plot = sdr.SIR(1).fit(X, y).plot
    first, second = plot.loadings(kind="patterns")
    assert second.get_title() == "score 0, band=v"
    assert first.collections[0].get_clim() == second.collections[0].get_clim()
    assert plot.loadings(select={"band": "v"}).yaxis_inverted()


def test_features_along_a_coordinate_are_a_curve():
    X, y = base_data(300, 30)
    X = pd.DataFrame(X, columns=np.linspace(400, 700, 30))
    curve = sdr.SIR(1).fit(X, y).plot.loadings().lines[-1]
    np.testing.assert_array_equal(curve.get_xdata(), X.columns)


def test_convergence_draws_every_start():
    fit = sdr.CSS(sdr.SIR()).fit(*table())
    lines = fit.plot.convergence().lines
    assert len(lines) == len(fit.loss_history_) > 1
    np.testing.assert_array_equal(lines[-1].get_ydata(), fit.loss_history_[fit.chosen_start_])
    assert len(sdr.MAVE().fit(*table()).plot.convergence().lines) == 1


def test_fit_without_directions_says_so():
    X, y = table()
    plot = without_directions(sdr.SIR().fit(X, y)).plot
    for drawn in (plot.summary(X, y), plot.loadings()):
        assert texts(drawn.texts) == ["No direction was found."]
    assert not len(plot.scree().lines[-1].get_ydata())


def test_inference_results_are_drawn_by_the_function_that_made_them(ax):
    X, y = table(400)
    ladle, test = sdr.ladle(sdr.DR(), X, y), sdr.dimension_test(sdr.SIR(), X, y)
    assert plotting.plot(ladle, ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[2].get_ydata(), ladle.ladle)
    assert f"estimate: {int(test.estimate)}" in texts(plotting.plot(test).get_legend().get_texts())
    methods = sdr.compare({"$a_$": sdr.SIR(), "b": sdr.DR()}, X, y)
    np.testing.assert_array_equal(plotting.plot(methods).images[0].get_array(), methods.agreement)


def test_bad_arguments_are_refused_before_a_figure_is_made():
    X, y = table()
    fit = sdr.SIR().fit(X, y)
    other = intervals_about(sdr.SIR().fit(X[list("badc")], y), 1)
    refused = {
        "component=2": lambda: fit.plot.loadings(component=2),
        "kind='weights'": lambda: fit.plot.loadings(kind="weights"),
        "this fit's components and features": lambda: fit.plot.loadings(other),
        "max_points=0": lambda: fit.plot.summary(X, y, max_points=0),
        "from compare, ladle or dimension_test": lambda: plotting.plot(fit.to_dataset()),
        "sdrscale.ladle returns": lambda: fit.plot.ladle(other),
    }
    for reason, call in refused.items():
        with pytest.raises(ValueError, match=reason):
            call()
    with pytest.raises(NotFittedError):
        sdr.SIR().plot.scree()
    assert not plt.get_fignums()


def test_smooth_ends_where_the_bulk_of_the_scores_does():
    x = np.append(np.random.default_rng(0).normal(size=396), [300] * 4)
    np.testing.assert_allclose(*smooth(x, x, np.ones(400)), atol=0.1)


def test_a_map_runs_on_across_longitude_zero():
    X, y = two_index_data(p=8)
    cube = xr.DataArray(
        X.reshape(-1, 2, 4), {"lat": [0, 5], "lon": [350, 355, 0, 5]}, ("t", "lat", "lon")
    )
    assert sdr.SIR(1).fit(cube, y).plot.loadings().get_xlim() == (-12.5, 7.5)

"""CSS as a user meets it."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import sdrscale as sdr
from sdrscale.datasets import make_dong
from sdrscale.methods.css import subspace_search
from sdrscale.metrics import rho_squared
from tests.oracle import css as oracle
from tests.oracle.basics import equal_slices
from tests.support import CountingSource, assert_same_fit, base_data, gap


def curved_line(n, seed=0):
    """y follows x0, on which x1 and x2 depend through a square."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    X[:, 1:3] = 0.5 * X[:, 1:3] + X[:, :1] ** 2 * [1, -0.5]
    return X, X[:, 0] + X[:, 0] ** 2 + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize(
    "name",
    ["OLS", "SIR", "KIR", "PIR", "CANCOR", "KthMoment", "SAVE", "SIRII", "PHD", "DR", "SCR"],
)
def test_removes_the_bias_of_curved_predictors(name):
    X, y = curved_line(600)
    method, truth = getattr(sdr, name)(n_components=1), np.eye(4)[0]
    assert rho_squared(method.fit(X, y), truth, X) < 0.8
    assert rho_squared(sdr.CSS(method).fit(X, y), truth, X) > 0.97


@pytest.mark.parametrize("loss", ["published", "studentized"])
def test_answer_is_a_minimum_of_the_oracle_loss(loss):
    X, y, _ = make_dong(9, 100, 4)
    fit = sdr.CSS(sdr.SAVE(n_slices=4), degree=2, loss=loss).fit(X, y)

    def plain(eta):
        def contrasts(v):
            return oracle.save(v, equal_slices(y, 4))

        return getattr(oracle, f"{loss}_loss")(contrasts, X, eta.reshape(2, 4), 2)

    assert fit.candidate_ == "minimum"
    assert plain(fit.components_) == pytest.approx(fit.loss_, rel=1e-5)
    assert minimize(plain, fit.components_.ravel()).fun > fit.loss_ * (1 - 1e-5)


@pytest.mark.parametrize("method", [sdr.SIR(), sdr.DR()], ids=repr)
def test_a_span_that_explains_only_x_is_no_decoy(method):
    losses = []
    for seed in range(4):
        X, y, _ = make_dong(3, 200, random_state=seed)
        X = np.column_stack([make_dong(3, 200, random_state=100 + seed).X[:, :4], X[:, :2]])
        plain, css = (rho_squared(e.fit(X, y), np.eye(6)[4:], X) for e in (method, sdr.CSS(method)))
        losses.append(plain - css)
    assert np.mean(losses) < 0.05


def test_of_several_zeros_the_one_that_fits_y_wins():
    """Two functions of y give as many equations as unknowns."""
    X, y, truth = make_dong(2, 4000)
    fit = sdr.CSS(sdr.PIR(degree=2), degree=2).fit(X, y)
    zeros = (fit.start_loss_ < 1e-4) & np.isfinite(fit.start_score_)
    assert zeros.sum() > 1 and zeros[fit.chosen_start_]
    assert fit.start_score_[fit.chosen_start_] == fit.start_score_[zeros].max()
    assert rho_squared(fit, truth, X) > 1.9


def test_automatic_degree_removes_the_bias_that_quadratics_leave():
    X, y, truth = make_dong(5, 15_000, 4)
    fixed, automatic = (sdr.CSS(degree=degree).fit(X, y) for degree in (2, "auto"))
    assert automatic.degree_ > 2
    assert 2 - rho_squared(automatic, truth, X) < (2 - rho_squared(fixed, truth, X)) / 3
    assert sdr.CSS(n_components=1).fit(*base_data()).degree_ == 2


def test_result_records_every_start():
    X, y, _ = make_dong(8)
    fit = sdr.CSS(sdr.DR(), n_init=9).fit(X, y)
    result = fit.to_dataset()
    assert result.loss_history.dims == ("start", "iteration") and result.sizes["start"] == 9
    assert fit.start_kind_[0] == "classical" and fit.converged_
    np.testing.assert_allclose(result.loss_history.min("iteration"), result.start_loss)
    assert fit.start_loss_[fit.chosen_start_] == fit.loss_
    assert fit.eigenvalues_[0] > fit.eigenvalues_[1] > 0


def test_classical_estimate_is_kept_where_it_explains_y_far_better():
    X, y, _ = make_dong(3, 300)
    X = np.column_stack([X[:, :2], make_dong(3, 300, random_state=1).X[:, :4]])
    # y follows small gaps between columns, which the published loss hardly sees.
    X[:, 0], X[:, 1] = X[:, 2] + 1e-3 * X[:, 0], X[:, 3] + 1e-3 * X[:, 1]
    fit = sdr.CSS(sdr.SAVE(), n_init=1).fit(X, y)
    assert fit.candidate_ == "classical"
    assert gap(fit, sdr.SAVE().fit(X, y)) < 1e-6


def test_warns_when_cut_short():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        fit = sdr.CSS(sdr.DR(), max_iter=1).fit(*make_dong(8)[:2])
    assert not fit.converged_ and fit.stop_reason_ == "max_iter"


@pytest.mark.parametrize(
    ("estimator", "error", "message"),
    [
        (sdr.CSS(sdr.PolynomialIndex()), TypeError, "contrasts"),
        (sdr.CSS(sdr.IHT()), TypeError, "contrasts"),
        (sdr.CSS(sdr.SIR), TypeError, "instance"),
        (sdr.CSS(sdr.SIR(n_slices=1)), ValueError, "n_slices"),
        (sdr.CSS(n_components=2, degree=9), ValueError, "degree=9 is too large"),
        (sdr.CSS(degree=0), ValueError, "degree=0"),
        (sdr.CSS(loss="squared"), ValueError, "loss='squared'"),
        (sdr.CSS(n_init=0), ValueError, "n_init=0"),
    ],
)
def test_bad_arguments_are_refused_before_x_is_read(estimator, error, message):
    X, y = base_data(100)
    source = CountingSource(X)
    with pytest.raises(error, match=message):
        estimator.fit(source.lazy(50), y)
    assert source.passes == 0


def test_a_search_past_the_limits_is_refused():
    X, y = base_data(1500, 600)
    with pytest.raises(ValueError, match="1,196 unknowns"):
        sdr.CSS(n_components=2).fit(X, y)
    with pytest.raises(ValueError, match="contrasts of 20 features"):
        sdr.CSS(sdr.DR(n_slices=500), degree=2).fit(X[:, :20], y)


def test_inner_estimator_sets_and_limits_the_dimension():
    X, y = base_data(200)
    assert sdr.CSS(sdr.OLS()).fit(X, y).n_components_ == 1
    assert sdr.CSS(sdr.DR(n_components=3)).fit(X, y).n_components_ == 3
    with pytest.raises(ValueError, match="OLS gives at most 1"):
        sdr.CSS(sdr.OLS(), n_components=2).fit(X, y)


@pytest.mark.parametrize(
    "estimator", [sdr.CSS(sdr.DR(), degree=2), sdr.PolynomialIndex(degree=4)], ids=repr
)
def test_sampled_search_ends_at_the_fit_on_all_rows_in_few_passes(estimator, monkeypatch):
    X, y, truth = make_dong(9, 6_000, 5)
    source = CountingSource(X)
    exact = estimator.fit(source.lazy(2_500), y).components_
    assert source.passes == 2
    monkeypatch.setattr(subspace_search, "_SEARCH_ROWS", 400)
    monkeypatch.setattr(subspace_search, "_SAMPLE_ROWS", 1_000)
    in_memory = clone(estimator).fit(X, y)
    for n_init in (20, "auto"):
        source = CountingSource(X)
        estimator.set_params(n_init=n_init).fit(source.lazy(2_500), y)
        assert 3 <= source.passes <= 8
    assert_same_fit(estimator, in_memory, 1e-6)
    assert 2 - rho_squared(estimator, exact, X) < (2 - rho_squared(truth, exact, X)) / 2


def test_feature_map_gives_nonlinear_reduction_with_names():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=["a", "b", "c"])
    y = np.tanh(X.a * X.b + X.c**2) + 0.1 * rng.normal(size=800)
    features = PolynomialFeatures(2, include_bias=False).set_output(transform="pandas")
    fit = make_pipeline(features, sdr.CSS(n_components=1)).fit(X, y)[-1]
    directions = fit.to_dataset().directions.isel(component=0).to_series()
    assert set(directions.abs().nlargest(2).index) == {"a b", "c^2"}
    scores = fit.transform(features.transform(X))
    assert np.corrcoef(np.ravel(scores), X.a * X.b + X.c**2)[0, 1] ** 2 > 0.95


def test_save_scores_separate_the_digits_by_location(reference):
    train, test = (reference.table(f"pendigits_069_{part}") for part in ("train", "test"))
    labels, test_labels = train.pop("digit"), test.pop("digit")
    plain, css = (
        make_pipeline(e, LinearDiscriminantAnalysis()).fit(train, labels).score(test, test_labels)
        for e in (sdr.SAVE(n_components=3), sdr.CSS(sdr.SAVE(), n_components=3))
    )
    assert plain < 0.7 and css >= 0.9


@pytest.mark.parametrize(("model", "quadratic"), [(8, True), (5, False)])
def test_many_rows_raise_the_degree_only_where_quadratics_do_not_describe_x(model, quadratic):
    X, y, _ = sdr.datasets.make_dong(model, n_samples=30_000)
    assert (sdr.CSS(sdr.DR()).fit(X, y).degree_ == 2) == quadratic

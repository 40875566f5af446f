"""The classical methods against their oracles and against other packages."""

from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import sdrscale as sdr
from sdrscale.engine import Block
from sdrscale.methods.moment import contours, gcr, ire
from sdrscale.metrics import rho_squared
from sdrscale.numerics import sums
from tests.oracle import basics, sliced
from tests.oracle import classical as oracle
from tests.support import (
    CountingSource,
    assert_same_fit,
    assert_same_subspace,
    base_data,
    gap,
    two_index_data,
)
from tests.variants import label
from tests.variants.classical import ESTIMATORS

ORACLES = [
    (sdr.OLS(), oracle.ols),
    (sdr.KIR(bandwidth=0.4), partial(oracle.kir, bandwidth=0.4)),
    (sdr.PIR(degree=4), partial(oracle.pir, degree=4)),
    (sdr.CANCOR(), partial(oracle.cancor, n_knots=4, degree=2)),
    (sdr.CANCOR(n_knots=2, degree=3), partial(oracle.cancor, n_knots=2, degree=3)),
    (sdr.KthMoment(degree=3), partial(oracle.kth_moment, degree=3)),
    (sdr.SIRII(n_slices=6), lambda z, y: oracle.sirii(z, basics.equal_slices(y, 6))),
    (sdr.PHD(), oracle.phd),
    (sdr.PHD(residuals=True), partial(oracle.phd, residuals=True)),
    (sdr.IHT(), oracle.iht),
    (sdr.IHT(residuals=True), partial(oracle.iht, residuals=True)),
    (sdr.SCR(fraction=0.05), partial(oracle.scr, fraction=0.05)),
    (sdr.GCR(radius=1.0), partial(oracle.gcr, fraction=0.1, radius=1.0)),
]
WITH_CONTRASTS = [each for each in ESTIMATORS if hasattr(each, "contrasts")]
NUMERIC = [each for each in ESTIMATORS if not hasattr(each, "n_slices")]
REGRESSIONS = ["ais", "concrete", "synth_normal", "synth_mixture"]


def skewed_data(n=120):
    X, y = two_index_data(n=n)
    return np.exp(X / 2) @ np.triu(np.ones((4, 4))), y


def assert_solves(fit, X, candidate):
    z, root = basics.whiten(X)
    values, directions = basics.solve(candidate(z), root)
    np.testing.assert_allclose(fit.eigenvalues_, values, atol=1e-9)
    assert_same_subspace(fit, directions[: fit.n_components_])


@pytest.mark.parametrize(("method", "matrix"), ORACLES, ids=[label(m) for m, _ in ORACLES])
def test_method_matches_oracle(method, matrix):
    X, y = skewed_data()
    assert_solves(clone(method).fit(X, y), X, lambda z: matrix(z, y))


@pytest.mark.parametrize("method", WITH_CONTRASTS, ids=label)
def test_contrasts_follow_linear_maps_and_keep_batch_axes(method):
    """CSS computes them on variables that are not whitened, many at once."""
    data = method._read(*skewed_data())
    functions = method.response_functions(data)
    moments, mixing = data.moments(functions), np.triu(np.ones((4, 4)))[:, 1:]
    expected = mixing.T @ method.contrasts(moments, functions)
    expected = expected @ mixing if method.second_order else expected
    mapped = moments.mapped(mixing)
    fields = ("first", "second", "covariance")
    batch = mapped._replace(**{name: np.stack([getattr(mapped, name)] * 2) for name in fields})
    np.testing.assert_allclose(method.contrasts(batch, functions), [expected] * 2, atol=1e-10)


def test_save_is_sir_squared_plus_sirii():
    data, matrices = sdr.SIR()._read(*skewed_data()), []
    for method in (sdr.SIR(n_slices=5), sdr.SIRII(), sdr.SAVE()):
        slices = method.response_functions(data)
        matrices.append(method.candidate_matrix(data.moments(slices), slices))
    np.testing.assert_allclose(matrices[0] @ matrices[0] + matrices[1], matrices[2], atol=1e-12)


@pytest.mark.parametrize(
    "bend",
    [
        lambda y: np.exp(3 * y),
        lambda y: np.append(1e300, y[1:]),
        lambda y: np.where(y > np.quantile(y, 0.9), y, 0),
        lambda y: 1 / y,
    ],
)
def test_kir_stays_exact_for_an_awkward_y(bend):
    X, y = two_index_data(n=600)
    fit = sdr.KIR().fit(X, y := bend(y))
    with np.errstate(over="ignore"):
        assert_solves(fit, X, lambda z: oracle.kir(z, y, fit.bandwidth_))


def test_kir_bounds_its_panels():
    X, y = base_data(n=20_000)
    assert gap(sdr.KIR(1).fit(X, np.exp(3 * y)), [1, 1, 0, 0, 0]) < 0.05
    with pytest.raises(ValueError, match="bandwidth=1e-09 is too small"):
        sdr.KIR(bandwidth=1e-9).fit(X, y)


@pytest.mark.parametrize("decimals", [0, 1])
def test_scr_takes_all_pairs_that_tie_with_the_cutoff(decimals):
    X, y = skewed_data()
    fit = sdr.SCR().fit(X, y := y.round(decimals))
    assert_solves(fit, X, lambda z: oracle.scr(z, y, 0.1))
    gaps = abs(y - y[:, None])[np.triu_indices(len(y), 1)]
    assert fit.pair_fraction_ == pytest.approx(np.mean(gaps <= fit.cutoff_ + 1e-9))


@pytest.mark.parametrize("bend", [np.positive, np.exp, np.reciprocal])
def test_binned_scr_is_near_exact_scr(bend, monkeypatch):
    X, y = two_index_data(n=8000)
    binned = sdr.SCR().fit(X, bend(y))
    monkeypatch.setattr(contours, "EXACT_VALUES", len(y))
    exact = sdr.SCR().fit(X, bend(y))
    assert (binned.n_bins_, exact.n_bins_) == (1024, 8000)
    np.testing.assert_allclose(binned.eigenvalues_, exact.eigenvalues_, atol=0.02)
    assert gap(binned, exact) < 0.01


def test_gcr_samples_pairs_above_its_limit_and_says_so():
    X, y = two_index_data(n=gcr.EXACT_ROWS + 1)
    exact, sampled = sdr.GCR().fit(X[1:], y[1:]), sdr.GCR().fit(X, y)
    assert (exact.sampled_, exact.n_pairs_) == (False, 500 * 499 // 2)
    assert sampled.to_dataset().sampled
    assert gap(sampled, exact) < 0.05
    assert gap(sampled, sdr.GCR(random_state=1).fit(X, y)) > 0
    assert rho_squared(sampled, np.eye(4)[:2]) > 1.95


@pytest.mark.parametrize("method", [sdr.GCR, sdr.IRE])
def test_weights_are_exactly_repeats_until_rows_are_sampled(method):
    X, y = two_index_data(n=150)
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    repeated = method().fit(X.repeat(counts, axis=0)[::-1], y.repeat(counts)[::-1])
    assert_same_fit(method().fit(X, y, counts), repeated)


def test_iht_survives_powers_that_grow():
    X = np.random.default_rng(0).normal(size=(4000, 150))
    fit = sdr.IHT().fit(X, (X[:, 0] + 0.3) ** 2)
    assert fit.n_powers_ < 150
    assert rho_squared(fit, np.eye(150)[:1]) > 0.8


@pytest.mark.parametrize("d", [1, 2])
def test_ire_matches_oracle(d):
    X, y = skewed_data(n=300)
    method = sdr.IRE(d, n_slices=5)
    start = sdr.SIR(d, n_slices=5).fit(X, y).components_
    directions, statistic = oracle.ire(X, basics.equal_slices(y, 5), start, n_steps=400)
    assert_same_subspace(method.fit(X, y), directions)
    found = ire.minimum_discrepancies(method, method._read(X, y))
    np.testing.assert_allclose([method.discrepancy_, found.statistic[d]], statistic, rtol=1e-9)
    assert found.df.tolist() == [16, 9, 4, 1]


def test_ire_joins_values_of_y_that_would_give_too_many_slopes():
    X, y = base_data(n=300, p=20)
    fit = sdr.IRE(1).fit(X, y.round())
    assert fit.n_slices_ == 3
    assert rho_squared(fit, [[1, 1] + 18 * [0]]) > 0.9


def test_ire_warns_when_it_runs_out_of_steps():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        assert not sdr.IRE(max_iter=1).fit(*two_index_data()).converged_


def test_ire_samples_its_covariance_whatever_the_chunks(monkeypatch):
    X, y = two_index_data(n=20_000)
    exact = sdr.IRE().fit(X, y)
    monkeypatch.setattr(ire, "EXACT_ROWS", 5000)
    sampled = sdr.IRE().fit(X, y)
    assert sampled.n_covariance_rows_ < 5000 < exact.n_covariance_rows_
    assert gap(sampled, exact) < gap(exact, np.eye(4)[:2])
    assert_same_fit(sdr.IRE().fit(CountingSource(X).lazy(3001), y), sampled)


@pytest.mark.parametrize("dataset", REGRESSIONS)
def test_ire_is_near_that_of_r_dr(reference, dataset):
    """dr estimates Γ in another way, so the two agree only to within their sampling error."""
    X, _, results = reference.case("dr", dataset)
    peer, method = results["ire"], sdr.IRE(n_slices="classes")
    slices, tests = peer["slice_index_1based"], peer["dimension_tests"]
    for d in (1, 2):
        theirs = peer["directions_by_dimension"][str(d)]
        assert rho_squared(sdr.IRE(d, "classes").fit(X, slices), theirs, X) > d - 0.06
    found = ire.minimum_discrepancies(method, method._read(X, slices), most=4)
    assert found.df.tolist() == tests["df"]
    np.testing.assert_allclose(found.statistic[3:], tests["Stat"][3:], rtol=0.1)


@pytest.mark.parametrize("dataset", REGRESSIONS)
@pytest.mark.parametrize("residuals", [False, True])
def test_phd_agrees_with_r_dr(reference, dataset, residuals):
    X, y, results = reference.case("dr", dataset)
    peer, fit = results["phdres" if residuals else "phdy"], sdr.PHD(residuals=residuals).fit(X, y)
    np.testing.assert_allclose(fit.signed_eigenvalues_ * np.std(y), peer["eigenvalues"], rtol=1e-8)
    np.testing.assert_array_equal(fit.signs_, np.sign(peer["eigenvalues"]))
    assert_same_subspace(fit, peer["directions"][:2])


@pytest.mark.parametrize("dataset", ["ais", "synth_normal", "synth_mixture"])
def test_methods_agree_with_python_peers(reference, dataset):
    X, y, results = reference.case("statsmodels", dataset)
    assert_same_subspace(sdr.PHD().fit(X, y), results["phd"]["directions"][:2])
    fit = sdr.SIR().fit(X, results["sir"]["slice_index_1based"])
    assert_same_subspace(fit, results["sir"]["directions"][:2])
    slope = reference.case("direpack", dataset)[2]["iht"]["directions"][:1]
    assert_same_subspace(sdr.OLS().fit(X, y), slope)


@pytest.mark.parametrize("method", ESTIMATORS, ids=label)
def test_passes_over_x_are_as_documented(method):
    X, y = two_index_data(n=150)
    clone(method).fit((source := CountingSource(X)).lazy(40), y)
    twice = isinstance(method, sdr.GCR | sdr.IRE) or getattr(method, "residuals", False)
    assert source.passes == 1 + twice


@pytest.mark.parametrize("method", NUMERIC, ids=label)
def test_class_labels_are_refused_by_name(method):
    X, y = two_index_data(n=100)
    with pytest.raises(ValueError, match=f"{type(method).__name__} needs a numeric y"):
        clone(method).fit(X, np.digitize(y, [0, 2]).astype(str))


@pytest.mark.parametrize("method", [sdr.KIR, sdr.PIR, sdr.CANCOR, sdr.KthMoment, sdr.IRE])
def test_two_values_of_y_give_one_direction(method):
    X, y = two_index_data()
    y = 0.1 + (y > np.median(y)) * 0.7
    assert_same_subspace(method().fit(X, y), sdr.OLS().fit(X, y))
    with pytest.raises(ValueError, match="at most 1 direction"):
        method(2).fit(X, y)


@pytest.mark.parametrize("method", [*ESTIMATORS, sdr.SIR(), sdr.SAVE(), sdr.DR()], ids=label)
def test_fifteen_rows_give_a_finite_fit(method):
    X, y = base_data(n=15)
    assert np.isfinite(clone(method).fit(X, y).components_).all()


@pytest.mark.parametrize(
    "method", [sdr.KIR, sdr.CANCOR, sdr.SCR, sdr.GCR, sdr.IRE], ids=lambda each: each.__name__
)
@pytest.mark.parametrize("sign", [1, -1])
def test_defaults_cope_with_an_outlier_or_mostly_zeros(method, sign):
    X, y = base_data(n=1000)
    for awkward in (np.append(1e9, y[1:]), np.where(y > np.quantile(y, 0.9), y, 0)):
        assert gap(method(1).fit(X, sign * awkward), [1, 1, 0, 0, 0]) < 0.3


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (sdr.OLS(2), "OLS gives at most 1"),
        (sdr.PIR(3, degree=2), "2 independent functions"),
        (sdr.PIR(degree=40), "degree=40 is too large"),
        (sdr.CANCOR(n_knots=10**9), "Lower n_knots"),
        (sdr.KIR(bandwidth=0), "bandwidth=0"),
        (sdr.SCR(fraction=1), "fraction=1"),
        (sdr.GCR(radius=100), "keeps every pair"),
        (sdr.PHD(residuals="yes"), "residuals='yes'"),
        (sdr.IRE(n_slices=40), "more rows than slopes"),
    ],
)
def test_refusals_give_the_reason(method, reason):
    with pytest.raises(ValueError, match=reason):
        method.fit(*two_index_data(n=100))


def two_responses():
    X, y = skewed_data(n=180)
    return X, np.column_stack([y, X[:, 3] + np.random.default_rng(1).normal(size=180)])


def cells(y):
    return 3 * basics.equal_slices(y[:, 0], 3) + basics.equal_slices(y[:, 1], 3)


@pytest.mark.parametrize(
    ("method", "matrix"),
    [
        (sdr.SIR(n_slices=9), lambda z, y: sliced.sir(z, cells(y))),
        (sdr.SAVE(n_slices=9), lambda z, y: sliced.save(z, cells(y))),
        (sdr.SIRII(n_slices=9), lambda z, y: oracle.sirii(z, cells(y))),
        (sdr.PIR(), partial(oracle.pir, degree=3)),
        (sdr.CANCOR(), partial(oracle.cancor, n_knots=4, degree=2)),
    ],
)
def test_several_responses_match_oracle(method, matrix):
    X, y = two_responses()
    assert_solves(method.fit(X, y), X, lambda z: matrix(z, y))


@pytest.mark.parametrize(
    "method", [sdr.SIR, sdr.SAVE, sdr.SIRII, sdr.DR, sdr.IRE, sdr.PIR, sdr.CANCOR]
)
def test_a_repeated_or_constant_response_adds_nothing(method):
    X, y = two_index_data()
    single, double = ({"n_slices": n} if hasattr(method, "n_slices") else {} for n in (4, 16))
    for second in (y, np.ones_like(y)):
        assert_same_fit(method(**double).fit(X, np.c_[y, second]), method(**single).fit(X, y))


@pytest.mark.parametrize("method", [sdr.SIR, sdr.SAVE, sdr.SIRII, sdr.DR, sdr.IRE])
def test_empty_slices_and_lone_classes_do_no_harm(method):
    X, y = two_index_data()
    fit = method(slice_edges=[-99, 0, 1e-12, 2, 99]).fit(X, y)
    assert_same_fit(fit, method(slice_edges=[0, 2]).fit(X, y))
    classes = np.digitize(y, [0, 2]).astype(str)
    assert gap(method().fit(X, np.append("lone", classes[1:])), fit) < 0.1


@pytest.mark.parametrize("second_order", [False, True])
def test_sums_against_values_span_tiles(second_order, monkeypatch):
    monkeypatch.setattr(sums, "_TILE_VALUES", 1)
    monkeypatch.setattr(sums, "_MIN_TILE_ROWS", 70)
    X, y = skewed_data(n=200)
    weight, values, codes = np.exp(X[:, 0]), np.c_[y, -y * y], np.digitize(y, [0, 1])
    within = np.c_[np.cos(y), np.sin(y)]
    terms = sums.Terms(values, codes, 3, within, second_order)
    found = sums.Sums.of(Block(X, y[:, None], weight), terms)
    local = (np.eye(3)[codes][:, :, None] * within[:, None]).reshape(200, -1)
    b, v = np.c_[np.ones(200), values, local] * weight[:, None], X - found.origin
    np.testing.assert_allclose(found.totals, b.sum(axis=0))
    np.testing.assert_allclose(found.first, b.T @ v)
    second = np.einsum("nk,ni,nj->kij", b[:, : 1 + 2 * second_order], v, v)
    np.testing.assert_allclose(found.second, second)

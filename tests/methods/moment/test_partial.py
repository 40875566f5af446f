"""SIR and SAVE within the groups of a categorical covariate."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import sdrscale as sdr
from tests.oracle import basics
from tests.oracle import classical as oracle
from tests.support import CountingSource, assert_same_fit, assert_same_subspace, gap, two_index_data

each_method = pytest.mark.parametrize("method", [sdr.SIR, sdr.SAVE])


def grouped_data():
    """The groups differ in y and in x3, which a fit without them mistakes for an effect."""
    X, y = two_index_data(n=600)
    groups = np.random.default_rng(1).permutation(np.repeat([0, 1, 2], [120, 180, 300]))
    X[:, 3] += 3 * groups
    return X, y + 10 * groups, groups


@each_method
def test_partial_method_matches_oracle(method):
    X, y, groups = grouped_data()
    slices = np.zeros(len(y))
    for g in range(3):
        slices[groups == g] = basics.equal_slices(y[groups == g], 6)
    values, directions = basics.solve(*oracle.partial(method.__name__, X, slices, groups))
    fit = method(n_slices=6).fit(X, y, groups=np.array(list("abc"))[groups])
    np.testing.assert_allclose(fit.eigenvalues_, values, atol=1e-10)
    assert_same_subspace(fit, directions[:2])
    assert fit.to_dataset().group_counts.values == pytest.approx([120, 180, 300])


def test_groups_remove_a_confounder():
    X, y, groups = grouped_data()
    assert gap(sdr.SIR().fit(X, y, groups=groups), np.eye(4)[:2]) < 0.3
    assert gap(sdr.SIR().fit(X, y), np.eye(4)[:2]) > 0.9


def test_partial_sir_agrees_with_r_dr(reference):
    """dr leaves out the groups' weights, which are 102 and 100 here."""
    X, _, results = reference.case("dr", "ais")
    peer = results["partial_sir"]["pooled"]
    fit = sdr.SIR().fit(X, peer["slice_index_1based"], groups=reference.table("ais").Sex)
    assert_same_subspace(fit, peer["directions"][:2], 0.005)
    np.testing.assert_allclose(2 * fit.eigenvalues_, peer["eigenvalues"], atol=0.005)


@pytest.mark.parametrize("method", [sdr.SIR, sdr.SAVE, sdr.SIRII, sdr.DR])
def test_one_group_changes_nothing(method):
    X, y, _ = grouped_data()
    assert_same_fit(method().fit(X, y, groups=np.ones(len(y))), method().fit(X, y))


@each_method
def test_groups_take_weights_labels_and_chunks(method, tmp_path):
    X, y, groups = grouped_data()
    counts = np.random.default_rng(2).integers(0, 3, len(y)) * (groups != 1)
    expected = method().fit(X.repeat(counts, 0), y.repeat(counts), groups=groups.repeat(counts))
    shuffled = pd.Series(groups).sample(frac=1, random_state=0)
    assert_same_fit(method().fit(pd.DataFrame(X), pd.Series(y), counts, shuffled), expected)
    source = CountingSource(X)
    assert_same_fit(method().fit(source.lazy(70), y, counts, da.from_array(groups, 99)), expected)
    assert source.passes == 1
    expected.save(tmp_path / "fit.nc")
    assert sdr.load(tmp_path / "fit.nc").groups_.tolist() == [0, 2]


def test_a_column_that_repeats_the_groups_is_set_aside():
    X, y, groups = grouped_data()
    with pytest.warns(UserWarning, match="constant within every group"):
        fit = sdr.SIR().fit(np.c_[X, groups], y, groups=groups)
    assert_same_subspace(fit.components_[:, :4], sdr.SIR().fit(X, y, groups=groups))


def test_groups_that_leave_nothing_to_explain_are_refused():
    X, y, groups = grouped_data()
    with pytest.raises(ValueError, match="one slice within every group"):
        sdr.SIR().fit(X, groups, groups=groups)
    with pytest.raises(ValueError, match="must be categorical"):
        sdr.SIR().fit(X, y, groups=y)

"""Slices and quantiles are exact, however coarse the histogram that finds them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdrscale.engine import Block, Blocks
from sdrscale.numerics.histogram import Histogram, Ranks
from sdrscale.numerics.slicing import equal_weight_edges

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "offset": lambda rng, n: rng.normal(size=n) + 1e9,
    "wild": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-300, 300, n),
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
    "zero-inflated": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.3),
    "censored": lambda rng, n: rng.normal(size=n).clip(-0.5, 1),
    "spikes": lambda rng, n: np.where(
        rng.random(n) < 0.9, rng.integers(0, 4, n), 4 * rng.random(n)
    ),
}


def ranks_of(y, weight=None, max_rows=None):
    return Ranks(Blocks.of(Block(np.empty((len(y), 0)), y[:, None], weight), 1, max_rows))


def counts_of(y, n_slices):
    return np.bincount(equal_weight_edges(ranks_of(y), n_slices).searchsorted(y))


@given(st.sampled_from(list(SHAPES)), st.integers(2, 30), st.integers(0, 99), st.booleans())
def test_a_bounded_histogram_cuts_where_the_sorted_values_do(shape, n_slices, seed, weighted):
    rng = np.random.default_rng(seed)
    y = SHAPES[shape](rng, 30_000)
    weight = rng.random(len(y)) if weighted else None
    exact = ranks_of(y[:1])
    values, inverse = np.unique(y, return_inverse=True)
    exact.histogram = Histogram(np.array([values, values, np.bincount(inverse, weight)]))
    edges = equal_weight_edges(ranks_of(y, weight, 7000), n_slices)
    np.testing.assert_array_equal(edges, equal_weight_edges(exact, n_slices))
    assert 0 < len(edges) < n_slices
    assert (np.diff(edges) > 0).all() and edges[-1] < y.max()

    shares = rng.random(5)
    expected = np.quantile(y, shares, weights=weight, method="inverted_cdf")
    np.testing.assert_array_equal(ranks_of(y, weight, 7000).quantiles(shares), expected)


@pytest.mark.parametrize("n", [10, 101, 200_003])
def test_slices_without_ties_differ_by_at_most_one_row(n):
    counts = counts_of(np.random.default_rng(0).lognormal(size=n), 7)
    assert len(counts) == 7
    assert np.ptp(counts) <= 1


def test_a_tie_in_the_middle_leaves_slices_to_both_sides():
    y = np.r_[-np.arange(1.0, 61), np.zeros(900), -0.0, np.arange(1.0, 31)]
    assert counts_of(y, 4).tolist() == [30, 30, 901, 30]


def test_a_histogram_stays_within_its_capacity():
    assert (
        len(ranks_of(np.random.default_rng(0).normal(size=100_000), None, 9000).histogram.low)
        <= 4096
    )

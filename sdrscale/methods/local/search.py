"""Refined local regression on rows in memory: the choice of a start, a bandwidth and a basis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.local.iteration import Iteration, Stop, iterate
from sdrscale.methods.local.starts import starting_bases
from sdrscale.methods.local.steps import MinimumVariance, Rule
from sdrscale.numerics.bandwidth import choose_bandwidth, most_anchors, validate
from sdrscale.numerics.local_linear import Table, Windows, reference_bandwidth
from sdrscale.numerics.spectra import resolved_eigh
from sdrscale.numerics.subspaces import orthonormal, squared_sines
from sdrscale.numerics.whitening import mean_and_covariance

#: Bandwidths, as multiples of the reference, and when to leave each.
_ROUGH_STAGES = ((1.5, Stop(0.5, 4)), (1.0, Stop(0.3, 5)))
_ROUGH_SPACING = 1.4
_ROUGH_STOP = Stop(0.3, 6)
_SAME_SPAN = 0.05
_MOST_ROUNDS = 3
_WIDEST = 1.15
#: Slopes are noisier than values, and want wider windows than prediction does.
_FOR_SLOPES = 1.2
_LEAST_SHARE = 0.05


def best_start(table: Table, d: int) -> Array:
    """Of the starts, each nudged, the basis that predicts y best."""
    found = starting_bases(table, d)
    for stage in _ROUGH_STAGES:
        found = _distinct([_descend_roughly(table, basis, *stage) for basis in found])
    if len(found) == 1:
        return found[0]
    bandwidth = reference_bandwidth(table.size, d)
    return min(found, key=lambda basis: validate(table.along(basis), bandwidth).loss)


def nudge(table: Table, basis: Array) -> Array:
    """An orthonormal basis after at most nine steps in wide windows with few anchors."""
    for stage in _ROUGH_STAGES:
        basis = _descend_roughly(table, basis, *stage)
    return basis


def refine(table: Table, basis: Array, rule: Rule, stop: Stop, most: int) -> Iteration:
    """Descend from a (p, d) basis, with 0 < d < p, in at most `most` windows.

    The bandwidth comes from leaving rows out. It and the anchors are chosen again, at most twice,
    while the basis still moves far.
    """
    basis, found, left = orthonormal(basis), None, stop.max_iter
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        windows = _chosen_windows(table, basis, most)
        steps = min(left, _ROUGH_STOP.max_iter) if rounds_left else left
        latest = iterate(rule, table, basis, windows, Stop(stop.tol, steps))
        found, left = latest.after(found) if found else latest, left - len(latest.sizes)
        settled, basis = squared_sines(basis, latest.basis) < _SAME_SPAN, latest.basis
        if settled or not left:
            break
    assert found is not None
    if found.converged or not left:
        return found
    return iterate(rule, table, basis, windows, Stop(stop.tol, left)).after(found)


def balance(table: Table, basis: Array) -> Array:
    """(q, q) combinations of the responses, each weighted by its ratio of signal to noise.

    Functions of y that the basis explains well then count for most, as in a likelihood.
    """
    bandwidth = _WIDEST * reference_bandwidth(table.size, basis.shape[1])
    residuals = validate(table.along(basis), bandwidth).residuals
    variances, axes = resolved_eigh(mean_and_covariance(table.y.T, table.weight)[1], 1e-9)
    if not len(variances):
        return np.eye(len(table.y))
    whitening = axes / np.sqrt(variances)
    residuals = whitening.T @ residuals
    unexplained, axes = np.linalg.eigh((residuals * table.weight) @ residuals.T / table.size)
    unexplained = unexplained.clip(_LEAST_SHARE, 1 - _LEAST_SHARE / 5)
    explained = 1 - unexplained
    weights = explained / (explained + 0.2) / unexplained
    return whitening @ axes * np.sqrt(weights / weights.sum())


def _descend_roughly(table: Table, basis: Array, width: float, stop: Stop) -> Array:
    basis, d = orthonormal(basis), basis.shape[1]
    if d == len(basis):
        return basis
    bandwidth = width * reference_bandwidth(table.size, d)
    windows = Windows.covering(table, basis.T @ table.x, bandwidth, most_anchors(d), _ROUGH_SPACING)
    return iterate(MinimumVariance(), table, basis, windows, stop).basis


def _distinct(bases: Sequence[Array]) -> list[Array]:
    """Starts that have met need only be followed once."""
    kept: list[Array] = []
    for basis in bases:
        if all(squared_sines(basis, other) >= _SAME_SPAN for other in kept):
            kept.append(basis)
    return kept


def _chosen_windows(table: Table, basis: Array, most: int) -> Windows:
    """A weak signal widens no window: that would bias the basis more than it steadies it."""
    scores = table.along(basis)
    widest = _WIDEST * reference_bandwidth(table.size, basis.shape[1])
    bandwidth = choose_bandwidth(scores, widest, most, widen=False).bandwidth
    return Windows.covering(table, scores.x, _FOR_SLOPES * bandwidth, most)

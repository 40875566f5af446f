"""How much each row tells. Leaving a row out is honest only if no twin of it stays in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.methods.forward.ridge import Regressors

#: Rows with frequencies are cut into single observations, up to about this many.
_MOST_PARTS = 6000
_SKETCH_SIZE = 24
#: Equal rows are copies if they are this many times as frequent as chance would make them, among
#: at least this many distinct rows. Discrete data repeat by chance, and then each row counts.
_BEYOND_CHANCE, _LEAST_DISTINCT = 10.0, 30
_MOST_COLUMNS = 64
#: Replicates are nearer to each other than to the next row by this factor. Among scattered rows
#: the factor is above 0.41 on a line, and above 0.63 in a plane.
_REPLICATE_GAP, _MOST_REPLICATES = 0.4, 12
_PROBES, _MOST_COMPARED = 128, 2**14


class Weighed(NamedTuple):
    rows: Block  # with their evidence as their weights
    mass: Array  # the weights that they stand for
    #: For a typical row, how many of the others were its twins.
    n_twins: float


def weigh(rows: Block, scale: Callable[[Any], Regressors], total: float | None) -> Weighed:
    """Rows of which each can be left out alone. `total` is their count, if weights are counts.

    Otherwise each row is one observation, and its twins are pooled with it.
    """
    if total is not None:
        counts = rows.weights * (total / rows.weights.sum())
        parts = np.ceil(counts * min(_MOST_PARTS / total, 1) - 1e-6).astype(int).clip(1)
        picks = np.arange(rows.n_rows).repeat(parts)
        parted = rows.rows(picks)._replace(weight=(counts / parts)[picks])
        return Weighed(parted, (rows.weights / parts)[picks], 0.0)
    twins = find_twins(scale(rows.X), rows.y) if rows.X.shape[1] else np.arange(rows.n_rows)
    kept, counts = np.unique(twins, return_counts=True)
    mass = np.bincount(twins, rows.weights)[kept]
    rows = rows if len(kept) == len(twins) else rows.rows(kept)
    n_twins = float(counts @ (counts - 1) / len(twins))
    return Weighed(rows._replace(weight=_as_evidence(mass)), mass, n_twins)


def _as_evidence(weight: Array) -> Array:
    """Sampling weights, scaled to sum to their effective number of rows (Kish 1965).

    No row may outweigh √n / 2 average ones, or it would leave the others no say.
    """
    cap, most = np.inf, max(np.sqrt(len(weight)) / 2, 2)
    for _ in range(30):
        cap = most * np.minimum(weight, cap).mean()
    weight = np.minimum(weight, cap) / cap
    return weight * (weight.sum() / (weight @ weight))


def find_twins(Z: Regressors, y: Array) -> Array:
    """(n,): for each row, the first of its copies or close replicates."""
    features = np.array([np.unique(each, return_inverse=True)[1] for each in y.T[:8]], dtype=float)
    axes = np.random.default_rng(0).normal(size=(_SKETCH_SIZE, Z.shape[1]))
    sketch = Z.scores(axes if Z.shape[1] > _SKETCH_SIZE else np.eye(Z.shape[1]))
    # X and y weigh alike, since replicates of X with their own errors in y are independent.
    points = np.vstack([_unit_scatter(sketch), _unit_scatter(features)])
    keys = np.random.default_rng(1).normal(size=len(points)) @ points
    _, first, codes, counts = np.unique(keys.round(11), True, True, True)
    if len(first) < len(keys) and _are_copies(Z, features, counts):
        return first[_first_replicates(points[:, first])[codes]]
    return _first_replicates(points)


def _first_replicates(points: Array) -> Array:
    """(n,): each point's first replicate, if the points (k, n) come in tight groups."""
    n = points.shape[1]
    if not 4 * _MOST_REPLICATES <= n <= _MOST_COMPARED:
        return np.arange(n)
    near = _squared_distances(points[:, :: -(-n // _PROBES)], points)
    near.sort()
    typical = np.sqrt(np.median(near[:, 1 : _MOST_REPLICATES + 2], axis=0).clip(0))
    gaps = typical[:-1] / np.maximum(typical[1:], 1e-12)
    if typical[0] < 1e-6 or gaps.min() > _REPLICATE_GAP:
        return np.arange(n)
    reach = typical[gaps.argmin()] * typical[gaps.argmin() + 1]
    slabs = np.array_split(points, n * n // 2**22 + 1, axis=1)
    links = sparse.vstack([sparse.csr_array(_squared_distances(s, points) < reach) for s in slabs])
    groups = connected_components(links, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups]


def _are_copies(Z: Regressors, features: Array, counts: Array) -> bool:
    if len(counts) < _LEAST_DISTINCT:
        return False
    n, p = Z.shape
    columns = Z.columns(np.unique(np.linspace(0, p - 2, _MOST_COLUMNS).astype(int)))
    of_y = np.random.default_rng(1).normal(size=len(features)) @ features
    ties = [np.unique(each.round(11), return_counts=True)[1] for each in (*columns, of_y)]
    chance = np.prod([each @ (each - 1) / (n * (n - 1)) for each in ties])
    return bool(counts @ (counts - 1) > _BEYOND_CHANCE * chance * n * (n - 1))


def _unit_scatter(values: Array) -> Array:
    centred = values - values.mean(axis=1, keepdims=True)
    return centred / (np.sqrt(np.vdot(centred, centred) / values.shape[1]) or 1)


def _squared_distances(few: Array, points: Array) -> Array:
    return (few**2).sum(axis=0)[:, None] + (points**2).sum(axis=0) - 2 * few.T @ points

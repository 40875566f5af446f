"""The permutation test of dimension (Cook and Yin 2001), for any estimator."""

from __future__ import annotations

import math

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.inference.quadratic import Outcome
from sdrscale.inference.study import REFIT_ROWS, Study, with_components
from sdrscale.inference.theory import theory_of
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.explanation import Targets, explanation


def permutation_test(study: Study, d: int, n_permutations: int) -> Outcome:
    """Keep y beside the first d scores, shuffle the rest of z, and refit."""
    rows, units = shuffled_sample(study)
    data = study.data.subset(rows)
    observed = _statistic(study, data, rows, d)
    z = data.whitening.apply(rows.X)
    kept = np.zeros_like(z)
    if d:
        basis = np.linalg.qr(
            with_components(study.estimator, d).estimate(data).whitened_basis(data)
        )[0]
        kept = z @ basis @ basis.T
    # Back in the predictors' own units, since not every method is invariant to mixing them.
    back = np.linalg.pinv(data.whitening.matrix[data.whitening.kept], 0)
    fixed, loose = np.zeros((2, *rows.X.shape))
    fixed[:, data.whitening.kept], loose[:, data.whitening.kept] = kept @ back, (z - kept) @ back
    fixed += data.whitening.mean

    rng, as_large = np.random.default_rng([study.seed, d]), 0
    for _ in range(n_permutations):
        shuffled = rows._replace(X=fixed + loose[shuffle(study, units, rng)])
        statistic = _statistic(study, study.data.subset(shuffled), shuffled, d)
        as_large += statistic >= observed - 1e-10 * abs(observed)
    return Outcome(observed, math.nan, (1 + as_large) / (1 + n_permutations))


def shuffled_sample(study: Study) -> tuple[Block, Array]:
    """The rows to shuffle, and their units. Whole weights become rows, which can then part."""
    rows, units, _ = study.sample()
    if rows.weight is None or not study.units.are_copies or (rows.weight % 1).any():
        return rows, units
    ends = rows.weight.cumsum().astype(np.int64)
    copies = np.sort(study.rng().choice(ends[-1], min(ends[-1], REFIT_ROWS), replace=False))
    rows = rows.rows(ends.searchsorted(copies, side="right"))._replace(weight=None)
    return rows, np.arange(rows.n_rows)


def shuffle(study: Study, units: Array, rng: np.random.Generator) -> Array:
    """An order of the rows that keeps the dependence among them."""
    n = len(units)
    if study.units.serial:
        # A rotation keeps all of a series' memory, which shuffled blocks lose at their ends.
        gap = n // (units[-1] + 1)
        return np.roll(np.arange(n), rng.integers(gap, n - gap + 1))
    order = np.empty(n, dtype=np.intp)
    places = rng.permutation(units.max() + 1)[units]
    order[units.argsort(kind="stable")] = places.argsort(kind="stable")
    return order


def _statistic(study: Study, data: Training, rows: Block, d: int) -> float:
    """The trailing eigenvalues or, without a spectrum, how well d + 1 directions explain y."""
    if (theory := theory_of(study.estimator)).is_spectral:
        eigenvalues = with_components(study.estimator, 1).estimate(data).eigenvalues
        return float(study.size * theory.strengths(eigenvalues)[d:].sum())
    basis = with_components(study.estimator, d + 1).estimate(data).whitened_basis(data)
    targets = explained_targets(study, rows)(rows.y)
    return float(explanation(data.whitening.apply(rows.X), targets, rows.weights, basis[None])[0])


def explained_targets(study: Study, rows: Block) -> Targets:
    """y itself for a method that seeks the mean, and functions of its rank for the others."""
    seeks_mean = getattr(study.estimator, "target", "") == "mean"
    rows = rows._replace(X=study.data.whitening.apply(rows.X))
    return Targets.of(rows, study.data.n_classes, values=seeks_mean, spread=not seeks_mean)

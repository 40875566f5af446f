"""The dimension beyond which more directions no longer predict y better."""

from __future__ import annotations

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.inference.alignment import standardise
from sdrscale.inference.permutation import explained_targets
from sdrscale.inference.study import Sample, Study, with_components
from sdrscale.inference.theory import theory_of
from sdrscale.numerics.bandwidth import choose_bandwidth
from sdrscale.numerics.local_linear import Table

_FOLDS = 5
#: A larger dimension must gain this many standard errors, and this share of the error.
_LEAST_GAIN, _LEAST_SHARE = 2.0, 0.005
#: Dimensions tried beyond the best, since an interaction may need two more before any gain.
_LOOKAHEAD = 2


def cross_validate(study: Study, max_dimension: int | None) -> tuple[Array, int]:
    """The held-out error of each dimension tried, and the choice.

    The directions are refitted without each fold. Leaving single rows out of the smoother alone
    would credit a direction that was fitted to noise.
    """
    sample = study.sample()
    most = theory_of(study.estimator).most_directions(study.data)
    most = min(most, max_dimension or most)
    folds = _folds(study, sample)
    targets = explained_targets(study, sample.block)(sample.block.y)
    errors, best = [np.mean(targets**2, axis=1)], 0
    while len(errors) <= min(best + _LOOKAHEAD, most):
        errors.append(_held_out_errors(study, sample.block, folds, targets, len(errors)))
        if _improves(study, sample, errors[best], errors[-1]):
            best = len(errors) - 1
    return np.average(errors, axis=1, weights=sample.block.weights), best


def _folds(study: Study, sample: Sample) -> Array:
    """Whole units. Those of a series stay in runs, so that few have a neighbour in another fold."""
    order = (
        np.arange(sample.n_units) if study.units.serial else study.rng().permutation(sample.n_units)
    )
    return (order * _FOLDS // sample.n_units)[sample.units]


def _held_out_errors(study: Study, rows: Block, folds: Array, targets: Array, d: int) -> Array:
    estimator, errors = with_components(study.estimator, d), np.empty(rows.n_rows)
    for fold in np.unique(folds):
        held = folds == fold
        data = study.data.subset(rows.rows(~held))
        whitening = data.whitening
        directions = estimator.estimate(data).directions(data)
        scores = (rows.X - whitening.mean) @ standardise(directions, whitening.covariance)
        table = Table.of(scores[~held], targets[~held], rows.weights[~held])
        predicted = choose_bandwidth(table).predict(scores[held].T).T
        predicted = predicted.clip(targets.min(axis=0), targets.max(axis=0))
        errors[held] = np.mean((targets[held] - predicted) ** 2, axis=1)
    return errors


def _improves(study: Study, sample: Sample, before: Array, after: Array) -> bool:
    rows, gains = sample.block, before - after
    mean = np.average(gains, weights=rows.weights)
    sums = np.bincount(sample.units, study.units.spread(rows) * (gains - mean))
    error = np.linalg.norm(sums) / rows.weights.sum()
    return bool(mean > max(_LEAST_GAIN * error, _LEAST_SHARE * before.mean(), 1e-4))

"""An estimator's directions on reweighted rows."""

from __future__ import annotations

import numpy as np

from sdrscale.arrays import Array
from sdrscale.inference.study import Study, with_components
from sdrscale.inference.theory import Replicate, Replicates, theory_of
from sdrscale.inference.units import draw_multipliers


def replicate(study: Study, d: int, count: int) -> Replicates:
    return theory_of(study.estimator).replicates(study, d, count) or _from_refits(study, d, count)


def _from_refits(study: Study, d: int, count: int) -> Replicates:
    sample, rng = study.sample(), study.rng()
    estimator, rows = with_components(study.estimator, d), sample.block

    def refit(weight: Array | None) -> Replicate:
        kept = slice(None) if weight is None or weight.all() else weight > 0
        data = study.data.subset(rows._replace(weight=weight).rows(kept))
        directions = estimator.estimate(data).directions(data)
        return Replicate(directions, directions.T @ data.whitening.covariance @ directions)

    def weights() -> Array:
        if study.is_wide:
            # A wide fit passes through its rows whatever their weights, so half are left out.
            return 2 * rows.weights * (rng.permutation(sample.n_units) % 2)[sample.units]
        changes = draw_multipliers(rng, sample.n_units)[sample.units] - 1
        return np.maximum(rows.weights + study.units.spread(rows) * changes, 1e-6 * rows.weights)

    draws = Replicate.stacked([refit(weights()) for _ in range(count)])
    attrs = study.sampled_rows()
    return Replicates(refit(rows.weight), draws, sample.n_units, sample.shrinkage, attrs)

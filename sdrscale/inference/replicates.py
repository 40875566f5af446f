"""An estimator's directions on reweighted rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.inference.moment_model import MomentModel, fits_in_bundles
from sdrscale.inference.study import Study, with_components
from sdrscale.inference.units import draw_multipliers
from sdrscale.numerics.spectra import symmetric_inverse_root

_BATCH = 32


class Replicate(NamedTuple):
    directions: Array  # (..., p, d), in the predictors' units and in order
    covariance: Array  # (..., d, d): of their scores on the reweighted rows

    @property
    def standardised(self) -> Array:
        return self.directions @ symmetric_inverse_root(self.covariance)


class Replicates(NamedTuple):
    """`centre` is the fit that they vary around: that of the sample, if rows were sampled."""

    centre: Replicate
    draws: Replicate  # stacked
    n_bundles: int
    shrinkage: float
    attrs: dict[str, int]


def replicate(study: Study, d: int, count: int) -> Replicates:
    if fits_in_bundles(study.estimator, study.data):
        return _from_bundles(study, d, count)
    return _from_refits(study, d, count)


def _from_bundles(study: Study, d: int, count: int) -> Replicates:
    """All rows count, and all replicates share one pass."""
    model = MomentModel.of(study, study.estimator)  # type: ignore[arg-type]
    bundles, rng = model.bundles, study.rng()
    ridge = np.eye(bundles.layout.p) - bundles.moments.covariance
    size = len(bundles.shares)

    def solved(multipliers: Array) -> Iterator[Replicate]:
        for moments in bundles.reweighted(multipliers):
            basis = model.axes(moments, ridge)[:, :d]
            yield Replicate(
                study.data.whitening.matrix @ basis, basis.T @ moments.covariance @ basis
            )

    draws: list[Replicate] = []
    for start in range(0, count, _BATCH):
        batch = [draw_multipliers(rng, size) for _ in range(min(_BATCH, count - start))]
        draws += solved(np.array(batch))
    return Replicates(next(solved(np.ones((1, size)))), _stacked(draws), size, 1.0, {})


def _from_refits(study: Study, d: int, count: int) -> Replicates:
    sample, rng = study.sample(), study.rng()
    estimator, rows = with_components(study.estimator, d), sample.block

    def refit(weight: Array | None) -> Replicate:
        data = study.data.subset(rows._replace(weight=weight))
        directions = data.whitening.matrix @ estimator.estimate(data).basis
        return Replicate(directions, directions.T @ data.whitening.covariance @ directions)

    def weights() -> Array:
        changes = draw_multipliers(rng, sample.n_units)[sample.units] - 1
        return np.maximum(rows.weights + study.units.spread(rows) * changes, 1e-6 * rows.weights)

    draws = _stacked([refit(weights()) for _ in range(count)])
    attrs = study.sampled_rows()
    return Replicates(refit(rows.weight), draws, sample.n_units, sample.shrinkage, attrs)


def _stacked(draws: list[Replicate]) -> Replicate:
    return Replicate(*map(np.array, zip(*draws, strict=True)))

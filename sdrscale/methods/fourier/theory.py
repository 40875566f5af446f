"""The errors of the Fourier method."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.inference.bundles import sum_influence
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.perturbation import split_spectrum
from sdrscale.inference.study import Study
from sdrscale.inference.theory import Theory

_TILE_VALUES = 2**20


class FourierTheory(Theory):
    is_spectral = True

    @property
    def has_influence(self) -> bool:
        is_known = self.estimator.density in ("normal", "score-matching")
        return is_known and not self.estimator.regularization

    def errors(self, study: Study, fit: Fit) -> Errors:
        terms = _fourier_influence(study, self.estimator, study.to_z(fit.directions))
        return Errors.of_bundles(study, terms, fit.d)


def _fourier_influence(study: Study, estimator: Any, basis: Array) -> Array:
    """As M Σ v = λ v, direction v_k moves along v_j by (δM + λ_j δΣ)_jk / (λ_k - λ_j)."""
    influence, whitening, d = estimator.influence(study.data), study.data.whitening, basis.shape[1]
    values, inside, outside, gaps = split_spectrum(influence.matrix, d)
    rotation = inside.T @ basis

    def of_rows(block: Block) -> Array:
        z = whitening.apply(block.X)
        scores = z @ inside
        mixed = (z @ outside * values[d:])[:, :, None] * scores[:, None]
        turn = (influence(block, outside, inside) + mixed) / gaps
        stretch = scores[:, :, None] * scores[:, None] - np.eye(d)
        return (outside @ turn - inside @ stretch / 2) @ rotation

    tile_rows = max(_TILE_VALUES // len(basis) ** 2, 1)
    return sum_influence(study.data.blocks, of_rows, basis.size, study.units, study.seed, tile_rows)

"""Choose the frequencies' variances by the stability of the subspace under the bootstrap."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.fourier.plan import Plan
from sdrscale.numerics.spectra import descending_eigh

X_VARIANCES = (0.025, 0.05, 0.1, 0.2, 0.4)
Y_VARIANCES = (0.25, 0.5, 1.0, 2.0, 4.0)
_N_REPLICATES = 20


def instability(
    plan: Plan,
    sample: Block,
    d: int,
    x_variances: Sequence[float],
    y_variances: Sequence[float],
    seed: int,
) -> Array:
    """The mean of d - ρ² between the sample's fit and its replicates', for each pair of values."""
    plans = [
        plan._replace(x_variance=s, y_variance=t) for s, t in product(x_variances, y_variances)
    ]

    def bases(weight: Array) -> Array:
        rows = Blocks.of(sample._replace(weight=weight).rows(weight > 0), n_jobs=1)
        scored = plan.scored(rows).persist()
        return np.array([descending_eigh(p.waves(rows).matrix(scored))[1][:, :d] for p in plans])

    rng, weight = np.random.default_rng(seed), sample.weights
    # Weights may count billions of rows, and then resampling them would show no instability.
    size = round(min(weight.sum(), 4 * sample.n_rows))
    counts = rng.multinomial(size, weight / weight.sum(), _N_REPLICATES).astype(float)
    fitted = bases(weight).swapaxes(1, 2)
    overlaps = [((fitted @ bases(each)) ** 2).sum(axis=(1, 2)) for each in counts]
    return d - np.mean(overlaps, axis=0).reshape(len(x_variances), len(y_variances))

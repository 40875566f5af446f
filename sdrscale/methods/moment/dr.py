"""Directional regression."""

from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.base import estimator
from sdrscale.methods.moment.sliced import SlicedMethod
from sdrscale.numerics.moments import Moments, sum_of_squares


@estimator
class DR(SlicedMethod):
    """Directional regression: the strengths of SIR and SAVE in one matrix.

    For slices h and k, the contrast is 2I - E[(z - z')(z - z')ᵀ | z in h, z' in k], with weight
    p_h p_k. This sum over all pairs of rows collapses exactly to slice moments:

        M = 2 Σ p_h (S_h - I)² + 2 M_SIR² + 2 tr(M_SIR) M_SIR,  where S_h = E[z zᵀ | h].

    DR assumes that E[x | βᵀx] is linear and that Var(x | βᵀx) is constant, so curved predictors
    bias it; `CSS(DR())` drops the first assumption.

    Parameters
    ----------
    n_components : int, optional
        By default 2.
    n_slices : int, "auto" or "classes"
    slice_edges : sequence of float, optional
        See `SlicedMethod`, and `Reducer` for the parameters that all methods have.

    Notes
    -----
    Reads X once, and keeps O(Hp²) numbers. The divisors are n and the slices' weights.

    References
    ----------
    Li, B. and Wang, S. (2007). On directional regression for dimension reduction. JASA 102,
    997-1008.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 4))
    >>> fit = sdr.DR(n_components=2).fit(X, X[:, 0] + X[:, 1] ** 2)
    >>> np.linalg.norm(fit.components_, axis=0).round(1)
    array([1., 1., 0., 0.])
    """

    second_order = True

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        """The slice means average to zero, so a pair's three terms are orthogonal in the sum."""
        means = moments.root_shares[..., 0] * moments.means
        h, k = np.triu_indices(len(moments.shares))
        cross = means[..., h, :, None] * means[..., k, None, :]
        pairs = np.where(h == k, 1, np.sqrt(2))[:, None, None] * (cross + cross.swapaxes(-1, -2))
        return np.concatenate([_spreads(moments), pairs], axis=-3)

    def candidate_matrix(self, moments: Moments, functions: Any) -> Array:
        """The same as the contrasts give, without a matrix for each pair of slices."""
        sir = moments.first.T @ moments.means
        return sum_of_squares(_spreads(moments)) + 2 * (sir @ sir + np.trace(sir) * sir)


def _spreads(moments: Moments) -> Array:
    gaps = moments.squares - moments.covariance[..., None, :, :]
    return np.sqrt(2) * moments.root_shares * gaps

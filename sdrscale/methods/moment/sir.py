"""Sliced inverse regression."""

from typing import Any

from sdrscale.arrays import Array
from sdrscale.methods.base import estimator
from sdrscale.methods.moment.sliced import SlicedMethod
from sdrscale.numerics.moments import Moments


@estimator
class SIR(SlicedMethod):
    """Sliced inverse regression: the directions along which the mean of X moves with y.

    The candidate matrix is Σ p_h m_h m_hᵀ, where slice h has the share p_h and the mean m_h of
    the whitened predictors. H slices give at most H - 1 directions.

    SIR assumes that E[x | βᵀx] is linear, as it is for elliptical predictors. It cannot find a
    symmetric effect such as y = x₁², which leaves every slice mean at zero; SAVE and DR can.

    Parameters
    ----------
    n_components : int, optional
        By default 2, or fewer where fewer can be identified.
    n_slices : int, "auto" or "classes"
    slice_edges : sequence of float, optional
        See `SlicedMethod`, and `Reducer` for the parameters that all methods have.

    Notes
    -----
    Reads X once, and keeps O(p² + Hp) numbers. The divisor is n.

    References
    ----------
    Li, K.-C. (1991). Sliced inverse regression for dimension reduction. JASA 86, 316-342.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.SIR(n_components=1).fit(X, np.exp(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        return moments.root_shares * moments.means[..., None]

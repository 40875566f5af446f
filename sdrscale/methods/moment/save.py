"""Sliced average variance estimation."""

from typing import Any

from sdrscale.arrays import Array
from sdrscale.methods.base import estimator
from sdrscale.methods.moment.sliced import SlicedMethod
from sdrscale.numerics.moments import Moments


@estimator
class SAVE(SlicedMethod):
    """Sliced average variance estimation: the directions along which X's spread moves with y.

    The candidate matrix is Σ p_h (V_h - I)², where slice h has the share p_h and the covariance
    V_h of the whitened predictors.

    SAVE finds symmetric effects that SIR misses, but needs more rows than SIR for a monotone
    one. It assumes that E[x | βᵀx] is linear and that Var(x | βᵀx) is constant. A heavy-tailed
    column, such as a dummy that is 1 in a single row, can become its first direction.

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
    Cook, R. D. and Weisberg, S. (1991). Discussion of Li (1991). JASA 86, 328-332.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.SAVE(n_components=1).fit(X, X[:, 1] ** 2)
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    second_order = True

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        return moments.root_shares * (moments.covariances - moments.covariance[..., None, :, :])

"""SIR-II: how the covariance of X varies between slices."""

from typing import Any

from sdrscale.arrays import Array
from sdrscale.methods.base import estimator
from sdrscale.methods.moment.sliced import SlicedMethod
from sdrscale.numerics.moments import Moments


@estimator
class SIRII(SlicedMethod):
    """SIR-II: the directions along which X's spread differs from one slice of y to another.

    The candidate matrix is Σ p_h (V_h - Σ p_k V_k)², where slice h has the share p_h and the
    covariance V_h of the whitened predictors. SAVE's matrix is this plus the square of SIR's.

    It assumes what SAVE does. It is blind to a linear effect with normal noise, which leaves the
    same covariance in every slice.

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
    Li, K.-C. (1991). Sliced inverse regression for dimension reduction: rejoinder. JASA 86,
    337-342.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> fit = sdr.SIRII(n_components=1).fit(X, X[:, 1] ** 2)
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    second_order = True

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        covariances = moments.covariances
        average = (moments.shares[:, None, None] * covariances).sum(axis=-3, keepdims=True)
        return moments.root_shares * (covariances - average)

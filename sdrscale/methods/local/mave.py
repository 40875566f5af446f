"""Minimum average variance estimation."""

from sdrscale.methods.base import estimator
from sdrscale.methods.local.base import LocalMethod


@estimator
class MAVE(LocalMethod):
    """Minimum average variance estimation: the directions on which local planes fit y best.

    It minimises Σ_ij w_ij (y_i - a_j - b_jᵀ Bᵀ(z_i - z_j))² over the basis B and a plane (a_j, b_j)
    at each anchor z_j, where w_ij is a Gaussian window around the anchor that sums to 1 over i.

    MAVE assumes a smooth link and nothing about the distribution of X. With target="mean" it
    cannot find a direction that acts only on the spread of y, and an outlier in y misleads it;
    target="central" has neither fault.

    Parameters
    ----------
    n_components : int, optional
    target : {"mean", "central"}
    refine : bool
    bandwidth : float or "auto"
        See `LocalMethod` for these and the others, and `Reducer` for those of all methods.

    Notes
    -----
    Reads X twice, and at most 8 more times if there are over 4,096 rows that do not fit in
    memory. `eigenvalues_` holds the d eigenvalues of the mean outer product of the slopes.

    References
    ----------
    Xia, Y., Tong, H., Li, W. K. and Zhu, L.-X. (2002). An adaptive estimation of dimension
    reduction space. JRSS B 64, 363-410.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> fit = sdr.MAVE(n_components=2).fit(X, X[:, 0] * np.sin(X[:, 1]))
    >>> round(sdr.metrics.rho_squared(fit, np.eye(4)[:2]), 2)
    2.0
    """

    _criterion = "variance"

"""Outer product of gradients."""

from sdrscale.methods.base import estimator
from sdrscale.methods.local.base import LocalMethod


@estimator
class OPG(LocalMethod):
    """Outer product of gradients: the directions in which the fitted mean of y changes most.

    The candidate matrix is the mean of b_j b_jᵀ, where b_j is the gradient of a local-linear fit
    of y on all of z at anchor j. Refining recomputes the windows in the leading eigenvectors until
    those settle, and starts from a few steps of MAVE.

    OPG assumes a smooth link and nothing about the distribution of X. With target="mean" it
    cannot find a direction that acts only on the spread of y. It takes at most 200 columns.

    Parameters
    ----------
    n_components : int, optional
    target : {"mean", "central"}
    refine : bool
    bandwidth : float or "auto"
        See `LocalMethod` for these and the others, and `Reducer` for those of all methods.

    Notes
    -----
    Reads X twice, and at most 8 more times (once more without refining) if there are over 4,096
    rows that do not fit in memory. Keeps O(anchors · p²) numbers.

    References
    ----------
    Xia, Y., Tong, H., Li, W. K. and Zhu, L.-X. (2002). An adaptive estimation of dimension
    reduction space. JRSS B 64, 363-410.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> fit = sdr.OPG(n_components=1).fit(X, np.cos(X[:, 1]))
    >>> abs(fit.components_).round(1)
    array([[0., 1., 0.]])
    """

    _criterion = "outer product"

    @property
    def _theory(self) -> str | None:  # type: ignore[override]
        return None if self.refine else "sdrscale.methods.local.theory:OuterProductTheory"

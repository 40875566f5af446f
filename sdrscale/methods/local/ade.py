"""Average derivative estimation."""

from sdrscale.labels.wording import counted
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.estimate import Limit
from sdrscale.methods.local.base import LocalMethod
from sdrscale.methods.local.problem import Problem


@estimator
class ADE(LocalMethod):
    """Average derivative estimation: the mean gradient of the fitted mean of y.

    The direction is the mean of b_j, the gradient of a local-linear fit of y on all of z at anchor
    j. Each function of y gives one direction, so one numeric y gives one, K classes give K - 1,
    and target="central" gives up to four.

    ADE assumes nothing about the distribution of X. It cannot find a symmetric effect such as
    y = x₁², whose gradients cancel; OPG and MAVE can. It takes at most 200 columns.

    Parameters
    ----------
    n_components : int, optional
    target : {"mean", "central"}
    refine : bool
    bandwidth : float or "auto"
        See `LocalMethod` for these and the others, and `Reducer` for those of all methods.

    Notes
    -----
    Reads X as `OPG` does.

    References
    ----------
    Härdle, W. and Stoker, T. M. (1989). Investigating smooth multiple regression by the method of
    average derivatives. JASA 84, 986-995.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(2000, 3))
    >>> abs(sdr.ADE().fit(X, np.tanh(X[:, 1])).components_).round(1)
    array([[0., 1., 0.]])
    """

    _criterion = "mean gradient"

    _theory = "sdrscale.methods.local.theory:MeanGradientTheory"

    def limits(self, problem: Problem) -> list[Limit]:
        cause = f"ADE on {counted(problem.n_functions, 'function')} of y"
        return [Limit(problem.n_functions, cause, "use OPG or MAVE")]

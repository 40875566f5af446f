"""What ADE, OPG and MAVE share: their parameters, limits and results."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_choice, check_integer, check_number
from sdrscale.labels.result import Detail
from sdrscale.labels.wording import counted
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.estimate import Estimate, Limit, choose_n_components
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.local.iteration import Stop
from sdrscale.methods.local.problem import Problem
from sdrscale.methods.local.solver import Criterion, Solution, Solver

#: Gradients in all of x cost p² for each row and anchor, and a step solves for p d unknowns.
MAX_GRADIENT_FEATURES = 200
MAX_UNKNOWNS = 4000


@estimator
class LocalMethod(Reducer):
    """The base of ADE, OPG and MAVE.

    Parameters
    ----------
    n_components : int, optional
        By default 2, or fewer where fewer can be identified.
    target : {"mean", "central"}
        The directions on which the mean of y depends, or its whole distribution. Class labels are
        fitted through their indicators, for which the two are the same.
    refine : bool
        Whether the windows lie in the estimated subspace, or in all of X.
    bandwidth : float or "auto"
        The standard deviation of the Gaussian windows, on whitened predictors. A number gives
        the method as published. "auto" chooses it by leaving rows out, widens the windows where
        rows are scarce, corrects the planes for curvature, and leaves out rows far from the rest.
    n_anchors : int or "auto"
        The most local fits. With a numeric bandwidth and n_anchors ≥ n, every row has its own.
    tol : float
        Iteration stops after a step of less than this many standard errors, or after 20 steps
        with neither a lower loss nor a shorter step.
    max_iter : int
        The most steps in memory. At most 8 passes over all rows follow for large n.
    random_state : int
        Seeds the sample that is searched when there are more than 4,096 rows.

    Attributes
    ----------
    bandwidth_ : float
    n_anchors_, n_iter_ : int
    converged_ : bool
    stop_reason_ : str
    loss_history_ : ndarray
        The mean squared residual of the standardised responses before each step.
    n_searched_, n_passes_, n_trimmed_ : int
        The rows in memory, the steps made on all rows after them, and the far rows in memory.
    """

    n_components: int | None = None
    target: str = "mean"
    refine: bool = True
    bandwidth: float | str = "auto"
    _: KW_ONLY
    n_anchors: int | str = "auto"
    tol: float = 0.05
    max_iter: int = 100
    random_state: int = 0

    _criterion: ClassVar[Criterion]

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("target", self.target, "mean", "central")
        check_choice("refine", self.refine, True, False)
        check_number("bandwidth", self.bandwidth, "auto", above=1e-6, below=1e6)
        check_integer("n_anchors", self.n_anchors, 2, "auto")
        check_number("tol", self.tol)
        check_integer("max_iter", self.max_iter, 1)
        check_integer("random_state", self.random_state, 0)

    def invariances(self) -> dict[Invariance, Holds]:
        held = super().invariances()
        held[Invariance.ROW_ORDER] = held[Invariance.WEIGHTS_AS_REPEATS] = Holds.NEARLY
        if self.target == "central":
            held[Invariance.INCREASING_MAPS_OF_Y] = Holds.EXACTLY
        return held

    def estimate(self, data: Training, start: Array | None = None) -> Estimate:
        """`start`, a basis (r, d) for z, sets the dimension and replaces the search for one."""
        asked = self.n_components if start is None else start.shape[1]
        self._check_size(data.whitening.rank, choose_n_components(asked, data))
        bandwidth = None if isinstance(self.bandwidth, str) else float(self.bandwidth)
        n_anchors = None if isinstance(self.n_anchors, str) else int(self.n_anchors)
        problem = Problem.of(data, self.target, bandwidth is None, self.random_state)
        d = choose_n_components(asked, data, *self.limits(problem))
        stop = Stop(self.tol, self.max_iter)
        solver = Solver(self._criterion, self.refine, bandwidth, n_anchors, stop)
        solution = solver.solve(problem, d, None if start is None else problem.from_z(start))
        return Estimate(
            problem.to_z(solution.basis),
            solution.eigenvalues,
            _details(solution, problem),
            warnings=() if solution.converged else (self._unsettled(solution),),
        )

    def limits(self, problem: Problem) -> list[Limit]:
        """What bounds the number of directions, besides the columns of X."""
        return []

    def _check_size(self, p: int, d: int) -> None:
        name = type(self).__name__
        if p > MAX_GRADIENT_FEATURES and not (self.refine and self._criterion == "variance"):
            raise FitRefused(
                f"X has {p:,} usable columns, but {name}(refine={self.refine}) fits a gradient in "
                f"all of them and takes at most {MAX_GRADIENT_FEATURES}. Use MAVE(), or reduce "
                "the columns first."
            )
        if p * d > MAX_UNKNOWNS:
            raise FitRefused(
                f"n_components={d} on {p:,} usable columns gives {name} {p * d:,} unknowns, above "
                f"its limit of {MAX_UNKNOWNS:,}. Lower n_components or reduce the columns."
            )

    def _unsettled(self, solution: Solution) -> Warning:
        remedy = "" if solution.n_passes else "raise max_iter, or "
        return ConvergenceWarning(
            f"{type(self).__name__} had not settled after {counted(len(solution.losses), 'step')}. "
            f"y may depend on fewer directions than were asked for: {remedy}lower n_components."
        )


def _details(solution: Solution, problem: Problem) -> dict[str, Detail]:
    out_of_passes = solution.n_passes and not solution.converged
    reason = "reached the limit on passes" if out_of_passes else solution.stop_reason
    return {
        "bandwidth": Detail(solution.windows.bandwidth),
        "n_anchors": Detail(len(solution.windows.masses)),
        "n_iter": Detail(max(len(solution.losses), 1)),
        "converged": Detail(solution.converged),
        "stop_reason": Detail(reason),
        "n_searched": Detail(problem.n_searched),
        "n_passes": Detail(solution.n_passes),
        "n_trimmed": Detail(problem.n_trimmed),
    } | (
        {"loss_history": Detail(np.array(solution.losses), ("iteration",))}
        if solution.losses
        else {}
    )

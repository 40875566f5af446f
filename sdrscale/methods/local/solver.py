"""The route of a local-regression fit: a start, steps in memory, then passes over all rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.local.iteration import (
    OUT_OF_STEPS,
    Iteration,
    Stop,
    iterate,
    iterate_over_stream,
)
from sdrscale.methods.local.problem import Problem
from sdrscale.methods.local.search import balance, best_start, nudge, refine
from sdrscale.methods.local.starts import plain_bandwidth
from sdrscale.methods.local.steps import (
    Gradients,
    MinimumVariance,
    Rule,
    candidate_matrix,
)
from sdrscale.numerics.bandwidth import most_anchors, narrowed
from sdrscale.numerics.local_linear import Planes, Windows, plane_sums
from sdrscale.numerics.spectra import descending_eigh

#: Those of ADE, OPG and MAVE.
Criterion = Literal["mean gradient", "outer product", "variance"]

MAX_PASSES = 8

_LEAST_ANCHORS, _MANY_ANCHORS = 64, 512
_MOST_LOCAL_SUMS = 2**22
#: A pass leaves only a small part of its own step undone, and costs too much to spend on a check.
_PASS_TOLERANCE = 10.0


class Solution(NamedTuple):
    basis: Array
    eigenvalues: Array
    windows: Windows
    n_passes: int
    losses: Sequence[float] = ()
    stop_reason: str = "solved in one step"

    @property
    def converged(self) -> bool:
        return self.stop_reason != OUT_OF_STEPS


@dataclass(frozen=True)
class Solver:
    """A bandwidth or a number of anchors that is None is chosen from the data."""

    criterion: Criterion
    refined: bool
    bandwidth: float | None
    n_anchors: int | None
    stop: Stop

    def solve(self, problem: Problem, d: int, start: Array | None = None) -> Solution:
        if d == len(problem.table.x) or not (self.refined or self.criterion == "variance"):
            windows = self._plain_windows(problem, problem.size)
            values, axes = self._gradient_axes(problem, windows, all_rows=True)
            return Solution(axes[:, :d], values, windows, int(problem.is_sampled))
        basis = self._start(problem, d) if start is None else start
        if self.refined and self.bandwidth is None and problem.describes_distribution:
            problem = problem.mixed(balance(problem.table, basis))
            basis = nudge(problem.table, basis)
        found = self._descend(problem, basis)
        in_memory = len(found.sizes)
        if problem.is_sampled:
            found = self._polish(problem, found).after(found)
        values, basis = found.ordered()
        values = values if found.last.spectrum is None else found.last.spectrum
        n_passes = len(found.sizes) - in_memory
        return Solution(basis, values, found.windows, n_passes, found.losses, found.stop_reason)

    def _rule(self) -> Rule:
        corrected = self.refined and self.bandwidth is None
        if self.criterion == "variance":
            return MinimumVariance(corrected)
        return Gradients(corrected, self.criterion == "mean gradient")

    def _start(self, problem: Problem, d: int) -> Array:
        if self.refined and self.criterion != "mean gradient":
            return best_start(problem.table, d)
        windows = self._plain_windows(problem, problem.table.size, not self.refined)
        return self._gradient_axes(problem, windows, all_rows=False)[1][:, :d]

    def _descend(self, problem: Problem, basis: Array) -> Iteration:
        table, rule, d = problem.table, self._rule(), basis.shape[1]
        if not self.refined:
            windows = self._plain_windows(problem, table.size)
        elif self.bandwidth is None:
            return refine(table, basis, rule, self.stop, self._most(problem, most_anchors(d)))
        else:
            most = self._most(problem, _MANY_ANCHORS)
            windows = Windows.covering(table, basis.T @ table.x, self.bandwidth, most, 0, False)
        return iterate(rule, table, basis, windows, self.stop, self.refined)

    def _polish(self, problem: Problem, found: Iteration) -> Iteration:
        """The sample places the anchors and guides the first pass; all else comes from all rows."""
        table, basis, wide = problem.table, found.basis, found.windows
        scores, d = table.along(basis), basis.shape[1]
        if not self.refined:
            windows, space = self._plain_windows(problem, problem.size), np.eye(len(basis))
        elif self.bandwidth is None:
            bandwidth = narrowed(wide.bandwidth, scores, problem.size)
            most, space = self._most(problem, 2 * most_anchors(d)), basis
            windows = Windows.covering(table, scores.x, bandwidth, most, spacing=0)
        else:
            windows, space = wide, basis
        points, own = space.T @ table.x, windows.along(space)
        wide = own._replace(bandwidth=max(wide.bandwidth, own.bandwidth))
        guide = Planes.fit(scores, wide.at(points), wide)
        guide = guide._replace(shares=own.masses / (own.at(points) @ table.weight))
        stop = Stop(self.stop.tol * _PASS_TOLERANCE, MAX_PASSES)
        rule, stream = self._rule(), problem.stream()
        return iterate_over_stream(rule, stream, basis, windows, guide, stop, self.refined)

    def _most(self, problem: Problem, default: int) -> int:
        """The number of anchors. Fits in all of x keep p² sums at each."""
        if self.refined and self.criterion == "variance":
            return self.n_anchors or default
        affordable = max(_MOST_LOCAL_SUMS // len(problem.table.x) ** 2, _LEAST_ANCHORS)
        return self.n_anchors or min(default, affordable)

    def _plain_windows(self, problem: Problem, size: float, as_given: bool = True) -> Windows:
        given = self.bandwidth if as_given else None
        bandwidth = given or plain_bandwidth(size, len(problem.table.x))
        most = self._most(problem, _MANY_ANCHORS)
        return Windows.scattered(problem.table, bandwidth, most, adaptive=not given)

    def _gradient_axes(
        self, problem: Problem, windows: Windows, all_rows: bool
    ) -> tuple[Array, Array]:
        count, averaged = len(windows.masses), self.criterion == "mean gradient"
        sums = problem.reduce(lambda tile: plane_sums(tile, windows.at(tile.x)), count, all_rows)
        gradients = Planes.solve(sums, windows).slopes
        return descending_eigh(candidate_matrix(gradients, windows, averaged))

"""The base of the methods that cut y into slices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.labels.columns import MAX_CLASSES
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.estimate import Limit
from sdrscale.methods.invariance import Holds, Invariance
from sdrscale.methods.moment import MomentMethod
from sdrscale.methods.parameters import check_integer
from sdrscale.methods.training import Training
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.slices import Slices
from sdrscale.numerics.slicing import equal_weight_edges

_FEW_VALUES = 20
_MAX_MOMENT_BYTES = 2**32


@estimator
class SlicedMethod(MomentMethod):
    """A moment method on slices of equal weight. Equal values of y always share a slice.

    Parameters
    ----------
    n_slices : int, "auto" or "classes"
        "auto" gives each value its own slice when y has at most 20, and else takes 10 slices
        for first moments and 5 for second; fewer when n is small. "classes" gives each value
        its own. Text, boolean and categorical y always get one slice per class. Each of q
        responses is cut into the q-th root of this many, and at least two.
    slice_edges : sequence of float, optional
        The cuts between slices, in place of `n_slices`. A y equal to a cut lies below it.
    """

    n_slices: int | str = "auto"
    slice_edges: Any = None

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("n_slices", self.n_slices, 2, "auto", "classes")
        if self.slice_edges is not None:
            edges = np.asarray(self.slice_edges, dtype=float)
            if edges.ndim != 1 or not np.isfinite(edges).any() or not (np.diff(edges) > 0).all():
                raise ValueError(
                    f"slice_edges={self.slice_edges!r} is not valid: it must be a sequence of "
                    "increasing numbers."
                )

    def invariances(self) -> dict[Invariance, Holds]:
        held = super().invariances()
        if self.slice_edges is None:
            return held | {Invariance.INCREASING_MAPS_OF_Y: Holds.EXACTLY}
        del held[Invariance.UNITS_OF_Y]
        return held

    def response_functions(self, data: Training) -> Slices:
        edges = [self.edges(data, data.ranks, column) for column in range(data.n_responses)]
        slices = Slices(tuple(tuple(cuts.tolist()) for cuts in edges), self.second_order)
        self.check_size(slices.size, data)
        return slices

    def edges(self, data: Training, ranks_of: Any, column: int) -> Array:
        if self.slice_edges is not None:
            if data.classes is not None or data.n_responses > 1:
                raise ValueError("slice_edges needs one numeric response. Leave it out for this y.")
            edges = np.asarray(self.slice_edges, dtype=float)
            return edges[np.isfinite(edges)]
        ranks: Ranks = ranks_of(column)
        if data.classes is not None or self.n_slices == "classes":
            if (values := ranks.distinct(MAX_CLASSES)) is None:
                raise ValueError(
                    f'n_slices="classes", but y has more than {MAX_CLASSES:,} distinct values. '
                    "Give a number of slices."
                )
            return values[:-1]
        count = self.n_slices
        if isinstance(count, str):
            n = ranks.histogram.weight.sum() * (1 + 1e-9)
            few = int(min(_FEW_VALUES, n / 3) ** (1 / data.n_responses))
            if (values := ranks.distinct(few)) is not None:
                return values[:-1]
            count = min(5, int(n / 10)) if self.second_order else min(10, int(n / 5))
        return equal_weight_edges(ranks, max(math.ceil(count ** (1 / data.n_responses) - 1e-9), 2))

    def check_size(self, size: int, data: Training) -> None:
        remedy = "Lower n_slices, or join classes." if data.n_responses == 1 else "Use PIR."
        if self.slice_edges is None and 2 * size > max(data.survey.weight, 4):
            raise ValueError(
                f"{self._name} would cut {data.n_rows} rows into {size} slices, fewer than 2 "
                f"rows for each. {remedy}"
            )
        if 8 * size * data.n_features ** (1 + self.second_order) > _MAX_MOMENT_BYTES:
            raise ValueError(
                f"{self._name} would need more than 4 GiB for the moments of {data.n_features} "
                f"features in {size} slices. {remedy}"
            )

    def limits(self, moments: Moments, functions: Any) -> list[Limit]:
        count = int(np.count_nonzero(moments.shares))
        if count < 2:
            raise ValueError("All of y falls in one slice. Put slice_edges inside the range of y.")
        if self.second_order:
            return []
        remedy = "use more slices if y has more values, or use SAVE or DR"
        return [Limit(count - 1, f"{self._name} with {count} slices", remedy)]

    def details(self, moments: Moments, functions: Any, data: Training) -> dict[str, Detail]:
        details = {
            "n_slices": Detail(int(np.count_nonzero(moments.shares))),
            "slice_counts": Detail(data.sums(functions)[0].totals[1:], ("slice",)),
        }
        if data.classes is not None:
            codes = np.array([*functions.edges[0], data.survey.high[0]], dtype=np.intp)
            details["classes"] = Detail(data.classes[codes], ("slice",))
        elif data.n_responses == 1:
            details["slice_edges"] = Detail(np.array(functions.edges[0]), ("edge",))
        return details

    def points(self, moments: Moments, functions: Any) -> dict[str, Detail]:
        means = np.where(moments.shares[:, None] > 0, moments.means, np.nan)
        return {"slice_means": Detail(means, ("slice",))}

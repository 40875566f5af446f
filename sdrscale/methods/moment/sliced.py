"""The base of the methods that cut y into slices."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_integer
from sdrscale.labels.columns import MAX_CLASSES
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.estimate import Estimate, Limit
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.training import ResponseFunctions, Training
from sdrscale.methods.moment.history import History
from sdrscale.methods.moment.partial import estimate_within_groups, slice_each_group
from sdrscale.methods.moment.slices import Slices
from sdrscale.methods.moment.streaming import OnePassMethod
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.slicing import FEW_LEVELS, MANY_LEVELS, equal_weight_edges, find_levels

_MAX_MOMENT_BYTES = 2**32
_FEWER_SLICES = "Lower n_slices, or join classes."


@estimator
class SlicedMethod(OnePassMethod):
    """A moment method on slices of equal weight. Equal values of y always share a slice.

    Parameters
    ----------
    n_slices : int, "auto" or "classes"
        "auto" gives each value its own slice when y has at most 20, or at most 200 with 10 rows
        each. Otherwise it takes 10 slices for first moments and 5 for second; fewer when n is
        small. "classes" gives each value
        its own. Text, boolean and categorical y always get one slice per class. Each of q
        responses is cut into the q-th root of this many, and at least two.
    slice_edges : sequence of float, optional
        The cuts between slices, in place of `n_slices`. A y equal to a cut lies below it.
    """

    n_slices: int | str = "auto"
    slice_edges: Any = None

    #: Whether "auto" gives each of many well-filled values a slice.
    _takes_many_levels: ClassVar[bool] = True

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("n_slices", self.n_slices, 2, "auto", "classes")
        if self.slice_edges is not None:
            edges = np.asarray(self.slice_edges)
            edges = edges.astype(float) if edges.dtype.kind in "biufO" else np.empty(0)
            if edges.ndim != 1 or not np.isfinite(edges).any() or not (np.diff(edges) > 0).all():
                raise FitRefused(
                    f"slice_edges={self.slice_edges!r} is not valid: it must be a sequence of "
                    "increasing numbers."
                )

    def invariances(self) -> dict[Invariance, Holds]:
        held = super().invariances()
        if self.slice_edges is None:
            return held | {Invariance.INCREASING_MAPS_OF_Y: Holds.EXACTLY}
        del held[Invariance.UNITS_OF_Y]
        return held

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the directions. See `Reducer.fit` for X, y and sample_weight.

        Parameters
        ----------
        groups : labels of shape (n,), optional
            A categorical covariate. The fit is then partial (Chiaromonte, Cook and Li, 2002):
            each group is sliced and centred on its own, the predictors are whitened by the
            covariance pooled within groups, and the groups' matrices are averaged by weight.
        """
        return self._fit(X, y=y, sample_weight=sample_weight, groups=groups)

    def _first_functions(self, data: Training) -> ResponseFunctions:
        if data.rows.group_labels is None:
            return super()._first_functions(data)
        return slice_each_group(self, data)[0]

    def estimate(self, data: Training) -> Estimate:
        if data.rows.group_labels is None:
            return super().estimate(data)
        return estimate_within_groups(self, data)

    def response_functions(self, data: Training) -> Slices:
        slices = self._slices(data, data.ranks)
        self._check_size(slices.size, data)
        return slices

    def _slices(self, data: Training, ranks_of: Callable[[int], Ranks]) -> Slices:
        edges = [self._edges(data, ranks_of, column) for column in range(data.n_responses)]
        return Slices(tuple([tuple(cuts.tolist()) for cuts in edges]), self.second_order)

    def _running_functions(self, data: Training) -> tuple[Slices, Array | None]:
        values = None
        if self.slice_edges is not None:
            edges = self._edges(data, data.ranks, 0)
        else:
            if data.n_responses == 1:
                values = data.ranks().distinct(self._most_values(data.classes))
            # Whole numbers may be class codes. Other values would soon outgrow the slices.
            if values is None or (self.n_slices != "classes" and (values % 1).any()):
                raise FitRefused(self._why_not_running())
            edges = values[:-1]
        self._check_memory(len(edges) + 1, data.n_features, _FEWER_SLICES)
        return Slices((tuple(edges.tolist()),), self.second_order), values

    def _check_merged(self, history: History) -> None:
        values, functions = history.tally.values, history.tally.functions
        if values is not None and len(values) > self._most_values(history.classes):
            raise FitRefused(self._why_not_running())
        edges = None if self.slice_edges is None else (tuple(self._given_edges().tolist()),)
        if edges != (getattr(functions, "edges", ()) if values is None else None):
            raise FitRefused("slice_edges has changed since the rows were summed. Fit them again.")
        self._check_memory(functions.size, len(history.columns), _FEWER_SLICES)

    def _default_slices(self, n: float, data: Training) -> tuple[float, int]:
        """For "auto": the most values that each get a slice, and the slices for any other y."""
        count = min(5, int(n / 10)) if self.second_order else min(10, int(n / 5))
        return min(FEW_LEVELS, n / 3), count

    def _edges(self, data: Training, ranks_of: Callable[[int], Ranks], column: int) -> Array:
        if self.slice_edges is not None:
            if data.classes is not None or data.n_responses > 1:
                raise FitRefused("slice_edges needs one numeric response. Leave it out for this y.")
            return self._given_edges()
        ranks: Ranks = ranks_of(column)
        if data.classes is not None or self.n_slices == "classes":
            if (values := ranks.distinct(MAX_CLASSES)) is None:
                raise FitRefused(
                    f'n_slices="classes", but y has more than {MAX_CLASSES:,} distinct values. '
                    "Give a number of slices."
                )
            return values[:-1]
        count = self.n_slices
        if isinstance(count, str):
            n = ranks.weight * (1 + 1e-9)
            few, count = self._default_slices(n, data)
            # The share of the rows that a group holds, where the fit is partial.
            n_rows = data.n_rows * n / data.survey.weight if self._takes_many_levels else 0
            n_rows *= data.n_responses == 1
            if (values := find_levels(ranks, n_rows, few ** (1 / data.n_responses))) is not None:
                return values[:-1]
        return equal_weight_edges(ranks, max(math.ceil(count ** (1 / data.n_responses) - 1e-9), 2))

    def _check_size(self, size: int, data: Training) -> None:
        remedy = _FEWER_SLICES if data.n_responses == 1 else "Use PIR."
        if self.slice_edges is None and 2 * size > max(data.survey.weight, 4):
            raise FitRefused(
                f"{self._name} would cut {data.n_rows} rows into {size} slices, fewer than 2 "
                f"rows for each. {remedy}"
            )
        self._check_memory(size, data.n_features, remedy)

    def limits(self, moments: Moments, functions: Any) -> list[Limit]:
        count = moments.n_occupied
        if count < 2:
            raise FitRefused("All of y falls in one slice. Put slice_edges inside the range of y.")
        if self.second_order:
            return []
        remedy = "use more slices if y has more values, or use SAVE or DR"
        return [Limit(count - 1, f"{self._name} with {count} slices", remedy)]

    def details(self, moments: Moments, functions: Any, data: Training) -> dict[str, Detail]:
        details = {
            "n_slices": Detail(moments.n_occupied),
            "slice_counts": Detail(data.sums(functions).totals[1:], ("slice",)),
        }
        if data.classes is not None:
            codes = np.array([*functions.edges[0], data.survey.high[0]], dtype=np.intp)
            details["classes"] = Detail(data.classes[codes], ("slice",))
        elif data.n_responses == 1:
            details["slice_edges"] = Detail(np.array(functions.edges[0]), ("edge",))
        return details

    def _points(self, moments: Moments, functions: Any) -> dict[str, Detail]:
        means = moments.means
        if moments.n_occupied < len(means):
            means[moments.shares == 0] = np.nan
        return {"slice_means": Detail(means, ("slice",))}

    def _given_edges(self) -> Array:
        edges = np.asarray(self.slice_edges, dtype=float)
        return edges[np.isfinite(edges)]

    def _check_memory(self, size: int, n_features: int, remedy: str) -> None:
        if 8 * size * n_features ** (1 + self.second_order) > _MAX_MOMENT_BYTES:
            raise FitRefused(
                f"{self._name} would need more than 4 GiB for the moments of {n_features} "
                f"features in {size} slices. {remedy}"
            )

    def _most_values(self, classes: Array | None) -> int:
        """The most distinct values of y that each get their own slice."""
        if classes is not None or self.n_slices == "classes":
            return MAX_CLASSES
        return max(MANY_LEVELS, 0 if isinstance(self.n_slices, str) else self.n_slices)

    def _why_not_running(self) -> str:
        return (
            f"{self._name} needs slice_edges or class labels to take rows in batches, because "
            "slices of equal weight depend on all of y. Give slice_edges for one numeric response, "
            f'or n_slices="classes" if y holds more than {MANY_LEVELS} class codes.'
        )

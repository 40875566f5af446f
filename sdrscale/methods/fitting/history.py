"""All that `partial_fit` keeps of the rows that it has seen: their tally, and its labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.columns import sorted_classes
from sdrscale.labels.features import Features, places_among
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.inverse.response_bases import Powers
from sdrscale.numerics.tally import Tally


@dataclass(frozen=True, eq=False)
class History:
    """Weights are kept as they were given, since only their grand total says how to scale them."""

    tally: Tally
    features: Features
    columns: Array  # the features that are not masked
    classes: Array | None

    @classmethod
    def of(cls, data: Training, functions: Any, values: Array | None) -> History:
        """One pass over X, unless the sums are known."""
        rows, tally = data.rows, Tally(data.survey, data.sums(functions), functions, values)
        if rows.weight_scale != 1:
            tally = tally.weighted(1 / rows.weight_scale)
        return cls(tally, rows.features, rows.columns, rows.classes)

    @classmethod
    def from_state(cls, state: dict[str, Array], features: Features) -> History:
        return cls(Tally.from_arrays(state), features, state["columns"], state.get("classes"))

    def to_state(self) -> dict[str, Array]:
        labels = {} if self.classes is None else {"classes": self.classes}
        return self.tally.to_arrays() | {"columns": self.columns} | labels

    def omitting(self, n_rows: int) -> History:
        survey = self.tally.survey._replace(n_missing=self.tally.survey.n_missing + n_rows)
        return replace(self, tally=replace(self.tally, survey=survey))

    def merge(self, other: History) -> History:
        self._require_same_response(other)
        own, new, classes = self.tally, self._aligned(other), self.classes
        if self.classes is not None and other.classes is not None:
            classes = sorted_classes([*self.classes.tolist(), *other.classes.tolist()], "y")
            codes = {label: float(code) for code, label in enumerate(classes.tolist())}
            own, new = (
                tally.recoded(np.array([codes[label] for label in labels.tolist()]))
                for tally, labels in [(own, self.classes), (new, other.classes)]
            )
            ends = np.unique([(t.survey.low, t.survey.high) for t in (own, new)])
            if isinstance(own.functions, Powers) and len(ends) > 2:
                raise ValueError(
                    "This method needs a numeric y, but y now holds more than two class labels. "
                    "Use SIR, SAVE or DR for classes."
                )
        merged = own.merge(new)
        if not np.isfinite(merged.sums.second).all():
            raise ValueError("X has values too large to square in float64. Rescale its columns.")
        return History(merged, self.features, self.columns, classes)

    def rows_and_tally(self) -> tuple[Rows, Tally]:
        """Stand-ins for the rows, with the weights that one fit would give them.

        They hold each value of y where the tally does, so that they are sliced as the rows are.
        """
        survey, scale = self.tally.survey, self.tally.survey.weight_scale
        tally = self.tally if scale == 1 else self.tally.weighted(scale)
        if tally.values is None:
            block = Block(np.empty((2, 0)), np.array([survey.low, survey.high]))
        else:
            weight = tally.sums.totals[1:]
            block = Block(np.empty((len(weight), 0)), tally.values[:, None], weight)
        blocks = Blocks.of(block, 1)
        return Rows(self.features, blocks, blocks, tally.survey, self.columns, self.classes), tally

    def _require_same_response(self, other: History) -> None:
        kinds = [
            f"{len(each.tally.survey.mean)} numeric column(s)"
            if each.classes is None
            else "class labels"
            for each in (self, other)
        ]
        if kinds[0] != kinds[1]:
            raise ValueError(
                f"y has {kinds[1]} in the new rows, but {kinds[0]} in the earlier ones. Pass the "
                "same kind of y each time."
            )
        if _settings(self.tally) != _settings(other.tally):
            raise ValueError(
                "The new rows and the earlier ones were summed with different slice_edges or "
                "degree. Use the same for all rows, or start again with clone(estimator)."
            )

    def _aligned(self, other: History) -> Tally:
        """The other tally, with its columns in this one's order."""
        places = places_among(self.features, other.features)
        if len(odd := np.setxor1d(places[self.columns], other.columns)):
            raise ValueError(
                f"X has missing values: the cells {other.features.names(odd)} are NaN throughout "
                "some of the rows but not all. Mask the same cells in every batch."
            )
        order = other.columns.searchsorted(places[self.columns])
        return other.tally if (np.diff(order) > 0).all() else other.tally.reordered(order)


def _settings(tally: Tally) -> Any:
    functions = tally.functions
    if isinstance(functions, Powers):
        return functions.degree, functions.second_order
    return functions if tally.values is None else None

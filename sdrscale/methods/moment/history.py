"""All that `partial_fit` keeps of the rows that it has seen: their tally, and its labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block, Blocks
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.coding import Coding
from sdrscale.labels.columns import sorted_classes
from sdrscale.labels.features import Features, places_among
from sdrscale.labels.joining import coding_of, join, reordered, translation
from sdrscale.labels.terms import Design
from sdrscale.labels.text import is_identifier
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.response_bases import Powers
from sdrscale.methods.moment.tally import Tally
from sdrscale.numerics.extremes import Extremes
from sdrscale.numerics.spread import Spread


@dataclass(frozen=True, eq=False)
class History:
    """Weights are kept as they were given, since only their grand total says how to scale them."""

    tally: Tally
    features: Features
    columns: Array  # the features that are not masked
    classes: Array | None
    extremes: Extremes
    n_imputed: Array

    @classmethod
    def of(cls, data: Training, functions: Any, values: Array | None) -> History:
        """One pass over X, unless the sums are known."""
        rows, tally = data.rows, Tally(data.survey, data.sums(functions), functions, values)
        n_imputed = rows.design.n_imputed if rows.design else np.zeros(data.n_features, dtype=int)
        if rows.features.coding is None and n_imputed.any():
            raise FitRefused(
                f"X has gaps in {rows.features.worst(rows.columns, n_imputed)}. Those of a grid "
                'are filled from all rows at once, so use fit, or nan_policy="omit".'
            )
        if rows.weight_scale != 1:
            tally = tally.weighted(1 / rows.weight_scale)
        extremes = data.extremes._replace(is_plain=False)
        return cls(tally, rows.features, rows.columns, rows.classes, extremes, n_imputed)

    def without_identifiers(self) -> History:
        """With the columns set aside that one fit would take for names."""
        if (coding := self.features.coding) is None:
            return self
        n_rows = self.tally.survey.n_rows - np.bincount(coding.owners, self.n_imputed)
        names = [k for k, levels in coding.levels.items() if is_identifier(len(levels), n_rows[k])]
        if not names:
            return self
        gaps = coding.gaps & ~np.isin(np.arange(len(coding.gaps)), names)
        fewer = Coding(coding.levels | dict.fromkeys(names, ()), gaps, coding.fills)
        return self._restated(self.features.columns.coded(fewer), np.arange(len(gaps)))

    def omitting(self, n_rows: int) -> History:
        survey = self.tally.survey._replace(n_missing=self.tally.survey.n_missing + n_rows)
        return replace(self, tally=replace(self.tally, survey=survey))

    def merge(self, other: History) -> History:
        self._require_same_response(other)
        self, other = self._in_common_terms(other)
        own, new, classes = self.tally, other.tally, self.classes
        if self.classes is not None and other.classes is not None:
            classes = sorted_classes([*self.classes.tolist(), *other.classes.tolist()], "y")
            codes = {label: float(code) for code, label in enumerate(classes.tolist())}
            own, new = (
                tally.recoded(np.array([codes[label] for label in labels.tolist()]))
                for tally, labels in [(own, self.classes), (new, other.classes)]
            )
            ends = np.unique([(t.survey.low, t.survey.high) for t in (own, new)])
            if isinstance(own.functions, Powers) and len(ends) > 2:
                raise FitRefused(
                    "This method needs a numeric y, but y now holds more than two class labels. "
                    "Use SIR, SAVE or DR for classes."
                )
        merged = own.merge(new)
        if not np.isfinite(merged.sums.second).all():
            raise FitRefused("X has values too large to square in float64. Rescale its columns.")
        return History(
            merged,
            self.features,
            self.columns,
            classes,
            self.extremes.merge(other.extremes),
            self.n_imputed + other.n_imputed,
        )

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
        rows = Rows(self.features, blocks, blocks, tally.survey, self.columns, self.classes)
        spread = Spread(tally.survey.weight, *tally.sums.mean_and_variance())
        rows.design = Design(
            self.features, self.columns, spread, self.extremes, self.n_imputed, None
        )
        return rows, tally

    def _require_same_response(self, other: History) -> None:
        kinds = [
            f"{len(each.tally.survey.mean)} numeric column(s)"
            if each.classes is None
            else "class labels"
            for each in (self, other)
        ]
        if kinds[0] != kinds[1]:
            raise FitRefused(
                f"y has {kinds[1]} in the new rows, but {kinds[0]} in the earlier ones. Pass the "
                "same kind of y each time."
            )
        if _settings(self.tally) != _settings(other.tally):
            raise FitRefused(
                "The new rows and the earlier ones were summed with different slice_edges or "
                "degree. Use the same for all rows, or start again with clone(estimator)."
            )

    def _in_common_terms(self, other: History) -> tuple[History, History]:
        """Both with the levels and fills of all their rows, and the columns in this one's order."""
        columns = self.features.columns
        places = places_among(columns, other.features.columns)
        if self.features.coding is None and other.features.coding is None:
            if len(odd := np.setxor1d(places[self.columns], other.columns)):
                raise FitRefused(
                    f"X has missing values: the cells {other.features.names(odd)} are NaN "
                    "throughout some of the rows but not all. Mask the same cells in every batch."
                )
            order = other.columns.searchsorted(places[self.columns])
            if (np.diff(order) > 0).all():
                return self, other
            shuffle = sparse.eye_array(len(order), format="csr")[order].T
            return self, other._mapped(self.features, self.columns, shuffle, shuffle)
        other = other._restated(columns.coded(reordered(coding_of(other.features), places)), places)
        sides = [
            (
                coding_of(each.features),
                each.tally.sums.mean_and_variance()[0],
                each.tally.survey.weight,
            )
            for each in (self, other)
        ]
        features, same = columns.coded(join(columns, sides)), np.arange(columns.size)
        return self._restated(features, same), other._restated(features, same)

    def _restated(self, features: Features, places: Array) -> History:
        maps = translation(coding_of(self.features), coding_of(features), places)
        return self._mapped(features, np.arange(features.size), *maps)

    def _mapped(self, features: Features, columns: Array, same: Any, matrix: Any) -> History:
        """`same` takes each term to its namesake, and `matrix` gives the new terms."""
        extremes = Extremes(
            self.extremes.low @ same, self.extremes.high @ same, np.zeros(same.shape[1])
        )
        n_imputed = (self.n_imputed @ same).astype(int)
        return History(
            self.tally.mapped(matrix), features, columns, self.classes, extremes, n_imputed
        )


def _settings(tally: Tally) -> Any:
    functions = tally.functions
    if isinstance(functions, Powers):
        return functions.degree, functions.second_order
    return functions if tally.values is None else None

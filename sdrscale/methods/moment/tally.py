"""The sums of a one-pass method on some rows, in a form that merges with those on any others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.moment.response_bases import Powers
from sdrscale.methods.moment.slices import Slices
from sdrscale.numerics.histogram import edges_below
from sdrscale.numerics.sums import Sums
from sdrscale.numerics.survey import Survey


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums against fixed slices, against one slice for each value of y, or against powers of y.

    The last two depend on the rows, so a merge first restates both sides in common functions.
    """

    survey: Survey
    sums: Sums
    functions: Slices | Powers
    values: Array | None = None  # ascending, where each has its own slice

    def merge(self, other: Tally) -> Tally:
        survey = self.survey.merge(other.survey)
        functions, values = self.functions, self.values
        if isinstance(functions, Powers):
            functions = Powers.standardised(survey, functions.degree, functions.second_order)
        elif values is not None and other.values is not None:
            values = np.union1d(values, other.values)
            functions = Slices((tuple(values[:-1].tolist()),), functions.second_order)
        sums = self.against(functions).merge(other.against(functions))
        return Tally(survey, sums, functions, values)

    def against(self, functions: Slices | Powers) -> Sums:
        """The sums against functions that are combinations of the tally's own."""
        sums, own = self.sums, self.functions
        if functions == own and self.values is None:
            return sums
        if isinstance(functions, Slices):
            assert self.values is not None
            codes = edges_below(self.values, np.array(functions.edges[0]))
            return _regrouped(sums, np.append(0, 1 + codes), 1 + functions.size)
        assert isinstance(own, Powers)
        change = functions.in_terms_of(own)
        gram = np.block([[sums.totals[None]], [sums.totals[1:, None], sums.gram]])
        second = np.tensordot(change[: len(sums.second), : len(sums.second)], sums.second, 1)
        gram = change[1:] @ gram @ change[1:].T
        return Sums(sums.origin, change @ sums.totals, change @ sums.first, second, gram)

    def weighted(self, factor: float) -> Tally:
        """With every weight multiplied by the factor."""
        own = self.sums
        scaled = (factor * each for each in (own.totals, own.first, own.second, own.gram))
        survey = self.survey._replace(weight=self.survey.weight * factor)
        return replace(self, survey=survey, sums=Sums(own.origin, *scaled))

    def recoded(self, codes: Array) -> Tally:
        """With the class of code k now coded codes[k], in the same order.

        Powers are taken of at most two classes, so for them the change is linear.
        """
        survey, functions, values = self.survey, self.functions, self.values
        low, high = codes[survey.low.astype(np.intp)], codes[survey.high.astype(np.intp)]
        slope = float((high - low)[0] / (survey.high - survey.low)[0]) if high > low else 1.0
        mean = low + slope * (survey.mean - survey.low)
        if isinstance(functions, Powers):
            center = low + slope * (functions.center - survey.low)
            scale = (slope * functions.scale[0],)
            functions = replace(functions, center=tuple(center.tolist()), scale=scale)
        elif values is not None:
            values = codes[values.astype(np.intp)]
            functions = replace(functions, edges=(tuple(values[:-1].tolist()),))
        survey = survey._replace(mean=mean, variance=slope**2 * survey.variance, low=low, high=high)
        return Tally(survey, self.sums, functions, values)

    def mapped(self, matrix: Any) -> Tally:
        """Of x @ matrix, for a sparse matrix."""
        own = self.sums
        second = np.array([(square @ matrix).T @ matrix for square in own.second])
        sums = Sums(own.origin @ matrix, own.totals, own.first @ matrix, second, own.gram)
        return replace(self, sums=sums)


def _regrouped(sums: Sums, places: Array, size: int) -> Sums:
    def gather(parts: Array) -> Array:
        total = np.zeros((size, *parts.shape[1:]))
        for place, part in zip(places, parts, strict=True):
            total[place] += part
        return total

    second = sums.second if len(sums.second) == 1 else gather(sums.second)
    return sums._replace(totals=gather(sums.totals), first=gather(sums.first), second=second)

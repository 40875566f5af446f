"""Keep a few wild values from deciding a fit, whatever the method.

A value far beyond the rest of its column may be a slip, a fill code, or the most telling row of
all. So the method is fitted with such rows and without them, and they are left out only if they
make it explain the other rows worse. Data without such values cost nothing more, and get the
method's published answer.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block
from sdrscale.labels.cells import dense, values_of
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.coding import VALUE
from sdrscale.labels.projection import Projection
from sdrscale.labels.wording import counted, listed
from sdrscale.methods.fitting.estimate import to_result
from sdrscale.methods.fitting.invariance import Invariance
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.explanation import Targets, explanation
from sdrscale.numerics.extremes import FENCE_ROWS, GAP, Extremes, Fences
from sdrscale.numerics.slicing import FEW_LEVELS
from sdrscale.numerics.spread import Spread
from sdrscale.numerics.whitening import whiten_rows

_MOST_SAMPLED_VALUES, _LEAST_SAMPLED_ROWS = 2**22, 2**8
#: Among thousands of columns some have a gap by chance, and none of them can decide a shrunken fit.
_WIDE_GAP = GAP**2
#: Far rows must cost this much of the likelihood ratio statistic, and this share of it.
_LEAST_HARM, _LEAST_SHARE = 10.0, 0.02
_LEAST_CLASS_ROWS = 3
#: Ten rows drawn at random are this far from the rest, by Kolmogorov's distance, once in 2,000.
_LEAST_REGIME_VALUES, _LEAST_REGIME_DISTANCE = 10, 0.6


@dataclass(frozen=True, eq=False)
class _Watch:
    """Fences on some columns of the cells of X, and then on some responses."""

    columns: Array
    responses: Array
    fences: Fences

    def is_far(self, block: Block) -> Any:
        values = np.hstack([dense(values_of(block.X)[:, self.columns]), block.y[:, self.responses]])
        return self.fences.exclude(values).any(axis=1)


def screen(method: Any, data: Training, prepare: Callable[[Rows], Training]) -> Training:
    """The same training data, or those without the far rows. The first pass must have been made."""
    whole = data if data.reduction is None else data.reduction.whole
    is_wide = whole is not data or data.n_rows <= data.n_features
    watch, shown = _find_far_values(method, whole, _WIDE_GAP if is_wide else GAP)
    if watch is None or whole.rows.without is None:
        return data
    rows = whole.rows.without(watch.is_far)
    n_far = whole.n_rows - rows.survey.n_rows
    if n_far > rows.survey.n_rows:
        raise FitRefused(
            f"Most rows hold a value far beyond the rest of its column: {shown}. If those stand "
            "for missing values, replace them by NaN."
        )
    rows.group_labels, rows.without = whole.rows.group_labels, None
    rows.notes = (
        f"Left out {counted(n_far, 'row')} whose far values turn the fit away from all other rows: "
        f"{shown}.",
    )
    if not n_far or _loses_a_class(whole, Training(rows)):
        return data
    try:
        bulk = prepare(rows)
        without = _projection(method, bulk)
    except FitRefused:  # the other rows allow no fit, so all that y shows lies in the far ones
        return data
    try:
        with np.errstate(all="ignore"):
            with_them = _projection(method, data)
    except (FitRefused, np.linalg.LinAlgError):
        return bulk
    return bulk if _is_worse(with_them, without, rows) else data


def _find_far_values(method: Any, data: Training, gap: float) -> tuple[_Watch | None, str]:
    """Fences on the columns in which far values hold most of the variance, and those values."""
    rows, survey, extremes = data.rows, data.survey, data.extremes
    responses = _long_tailed_responses(method, data)
    terms = responses[:0] if extremes.is_plain else extremes.suspects(data.spread(), data.n_rows)
    if not (len(terms) or len(responses)) or rows.cells is None:
        return None, ""
    columns, coding = terms, rows.features.coding
    if coding is not None:
        terms = terms[coding.roles[terms] == VALUE]
        columns = coding.owners[terms]
    width = len(terms) if rows.sparse is None else 1
    size = max(min(_MOST_SAMPLED_VALUES // max(width, 1), FENCE_ROWS), _LEAST_SAMPLED_ROWS)
    blocks = rows.cells if len(terms) else rows.responses
    sample = blocks.map(lambda b: b._replace(X=values_of(b.X)[:, columns])).take(size, seed=0)
    both = Fences.of(sample.X, gap), Fences.of(sample.y[:, responses])
    fences = Fences(*map(np.append, *both))
    low, high, variance = (
        np.append(of_x[terms], of_y[responses])
        for of_x, of_y in [
            (extremes.low, survey.low),
            (extremes.high, survey.high),
            (data.spread().variance, survey.variance),
        ]
    )
    farthest = np.where(high - fences.median > fences.median - low, high, low)
    with np.errstate(over="ignore", invalid="ignore"):
        wild = fences.exclude(farthest) & ~(variance < 2 * fences.scale**2)
    for k in wild[: len(terms)].nonzero()[0]:
        values = dense(sample.X[:, [k]])[:, 0]
        wild[k] = not _is_a_regime(
            values, abs(values - fences.median[k]) > fences.reach[k], sample.y
        )
    if not wild.any():
        return None, ""
    in_x, in_y = wild[: len(terms)], wild[len(terms) :]
    names = [f"column {rows.features.name(term)}" for term in rows.columns[terms[in_x]]]
    names += [f"y[:, {k}]" if data.n_responses > 1 else "y" for k in responses[in_y]]
    shown = listed(f"{v:,.7g} in {name}" for v, name in zip(farthest[wild], names, strict=True))
    return _Watch(columns[in_x], responses[in_y], Fences(*(part[wild] for part in fences))), shown


def _is_a_regime(values: Array, is_far: Array, y: Array) -> bool:
    """Whether the far values are many, are no repeated code, and come with a y of their own."""
    if len(np.unique(values[is_far])) < _LEAST_REGIME_VALUES:
        return False
    far, others = np.sort(y[is_far, 0]), np.sort(y[~is_far, 0])
    below = [each.searchsorted(y[:, 0], "right") / len(each) for each in (far, others)]
    return bool(np.abs(below[0] - below[1]).max() > _LEAST_REGIME_DISTANCE)


def _long_tailed_responses(method: Any, data: Training) -> Array:
    """Those that may hold far values, unless the method sees only their ranks."""
    survey = data.survey
    spread = Spread(survey.weight, survey.mean, survey.variance)
    found = Extremes.within(survey.low, survey.high, spread, data.n_rows).has_gap.nonzero()[0]
    if len(found) and (data.n_classes or Invariance.INCREASING_MAPS_OF_Y in method.invariances()):
        return found[:0]
    return found


def _loses_a_class(whole: Any, bulk: Training) -> bool:
    """Whether most rows of some value of y are far, which is then what sets that class apart."""
    if (levels := whole.levels(max(whole.n_classes, FEW_LEVELS))) is None:
        return False
    before, left = whole.ranks().histogram.weight, np.zeros(len(levels))
    kept: Any = bulk.ranks().distinct(len(levels))
    left[levels.searchsorted(kept)] = bulk.ranks().histogram.weight
    is_class = before / whole.survey.weight * whole.n_rows > _LEAST_CLASS_ROWS - 0.5
    return bool((is_class & (left < before / 2)).any())


def _projection(method: Any, data: Training) -> Projection:
    result = to_result(data.remember(("estimate", method), lambda: method.estimate(data)), data)[0]
    return result.projection("impute")


def _is_worse(with_them: Projection, without: Projection, bulk: Rows) -> bool:
    """Whether the fit on all rows has lost columns, or explains the bulk's y clearly less well."""
    needed, kept = (set(fit.features.owners[fit.columns]) for fit in (without, with_them))
    if needed - kept:
        return True
    assert bulk.cells is not None

    def on_all_columns(block: Block) -> Block:
        X = block.X
        if bulk.features.sample_dims and len(bulk.columns) < bulk.features.size:
            X = np.zeros((block.n_rows, bulk.features.size))
            X[:, bulk.columns] = block.X
        return block._replace(X=np.hstack([with_them(X), without(X)]))

    rows = bulk.cells.map(on_all_columns).take(FENCE_ROWS, seed=0)
    weight = rows.weights / rows.weights.mean()
    targets = Targets.of(rows, 0 if bulk.classes is None else len(bulk.classes))(rows.y)
    scores = []
    for own in np.hsplit(rows.X, [with_them.directions.shape[1]]):
        z = whiten_rows(own, weight).apply(own) if own.size else own
        scores.append(explanation(z, targets, weight, np.eye(z.shape[1])[None], held_out=True)[0])
    return bool(scores[1] - scores[0] > _LEAST_HARM + _LEAST_SHARE * scores[1])

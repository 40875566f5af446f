"""`AutoSDR`: the directions and their number, from one model of y given X."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_choice, check_integer
from sdrscale.inference.serial import choose_block_length
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.result import Detail
from sdrscale.labels.wording import counted
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting import far_rows
from sdrscale.methods.fitting.estimate import Estimate
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.parameters import IMPUTE_BY_DEFAULT, WEIGHT_TYPES
from sdrscale.methods.fitting.preparation import require_variation
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.forward import response, starts
from sdrscale.methods.forward.all_rows import AllRows, patterns_of
from sdrscale.methods.forward.model import Model, Observations
from sdrscale.methods.forward.response import Reading
from sdrscale.methods.forward.sample import Scaling, Subsample
from sdrscale.methods.forward.search import Search

__all__ = ["AutoSDR"]

MOST_DIRECTIONS = 32
MOST_CLASSES = 1000
#: With less evidence in a sample, the last direction must also do well on the other rows.
_CLEAR_EVIDENCE = 3.0
#: The columns that are not selected hold at most this share of the squared loadings.
_IDLE_SHARE = 0.02


class Found(NamedTuple):
    estimate: Estimate
    #: The held-out log-likelihood, less what the search could have earned from noise.
    profit: float
    model: Model
    rows: Observations
    scaling: Scaling


@estimator
class AutoSDR(Reducer):
    """The directions that best predict y on held-out rows, and as many of them as help.

    It models the whole distribution of y as a smooth function of a few scores, with a prior that
    shrinks the loadings or selects columns, as the data ask. It assumes nothing about X, which may
    have factors, empty cells and more columns than rows. A penalised linear model is always among
    its candidates.

    Parameters
    ----------
    n_components : int, optional
        By default, directions are added while each raises the held-out log-likelihood by more
        than a search among noise would. `n_components_` may then be 0, which a pipeline cannot
        pass on. Directions that are asked for but that y does not show are principal components.
    max_components : int, optional
        By default 32, with a warning if more would help.
    random_state : int
        Seeds the sample that is searched when there are more than 6,000 rows, or 40 a column.
    weight_type : {"sampling", "frequency"}
        Whether a weighted row is one observation, so that the weights' scale does not matter and
        repeated rows count once, or as many observations as its weight.

    Attributes
    ----------
    selected_ : ndarray of bool, shape (p,)
        The terms that it uses: all of them, unless the data favour selecting columns.
    dimension_score_ : ndarray
        The gain in held-out log-likelihood at 0, 1, ... directions.
    dimension_evidence_ : ndarray
        What each dimension gains, in units of what a search among noise can earn. It is kept if
        that is above 1.
    n_searched_, n_passes_ : int
        The rows in the search, and the passes over all rows that refined its result.

    Notes
    -----
    It sets its own penalty, so `regularization` has no effect. Where successive rows are
    dependent, as in a time series, a direction needs more evidence.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 5))
    >>> fit = sdr.AutoSDR().fit(X, X[:, 0] + np.exp(X[:, 3]) * rng.normal(size=600) / 4)
    >>> fit.n_components_, np.linalg.norm(fit.components_, axis=0).round()
    (2, array([1., 0., 0., 1., 0.]))
    """

    n_components: int | None = None
    max_components: int | None = None
    random_state: int = 0
    _: KW_ONLY
    weight_type: str = "sampling"
    nan_policy: str = IMPUTE_BY_DEFAULT

    _theory = "sdrscale.methods.forward.theory:ForwardTheory"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("max_components", self.max_components, 1, None)
        check_integer("random_state", self.random_state, 0)
        check_choice("weight_type", self.weight_type, *WEIGHT_TYPES)

    def invariances(self) -> dict[Invariance, Holds]:
        nearly = Invariance.ROW_ORDER, Invariance.UNITS_OF_X, Invariance.UNITS_OF_Y
        held = dict.fromkeys([*nearly, Invariance.WEIGHTS_AS_REPEATS], Holds.NEARLY)
        return held | {Invariance.CHUNKING: Holds.EXACTLY}

    def _prepare(self, rows: Rows) -> Training:
        require_variation(rows, regularized=True)
        if rows.classes is not None and len(rows.classes) > MOST_CLASSES:
            raise FitRefused(
                f"y has {len(rows.classes):,} classes, above AutoSDR's limit of {MOST_CLASSES:,}. "
                "Join rare classes, or use SIR."
            )
        return Training(rows)

    def _screen(self, data: Training) -> Training:
        return far_rows.screen(self, data, self._prepare)

    def estimate(self, data: Training) -> Estimate:
        return self._find(data, data.rows.owners).estimate

    def _find(self, data: Training, owners: Array) -> Found:
        """Terms of one owner are selected together."""
        are_frequencies, mass = self.weight_type == "frequency", data.survey.weight
        sample = Subsample.draw(data, owners, are_frequencies, self.random_state)
        block_length = choose_block_length(data, unless_sorted=True)
        is_asked = self.n_components is not None
        most = self.n_components or self.max_components or MOST_DIRECTIONS
        search, reading = _begin(data, sample, block_length)
        while len(search.path) <= most and search.is_promising(is_asked) and search.grow():
            pass
        model = search.asked() if is_asked and sample.is_whole else search.chosen(is_asked)
        scores, evidence, n_passes = [each.score for each in search.path], search.evidence(), 0
        weak: list[tuple[Array, float]] = []
        if not sample.is_whole:
            count = mass if are_frequencies else data.n_rows
            everything = AllRows(sample, search.rows, reading, mass, count)
            if not is_asked and evidence[model.d] < _CLEAR_EVIDENCE:
                model = everything.best_of([search.path[model.d - 1].model, model])
            model = everything.refine(model) if model.d else model
            if model.d < most:
                # A block of `choose_block_length` spans several times the rows that tell as one.
                inflation = sample.copies * max(block_length / 4, 1)
                weak = [*everything.weak_directions(model, inflation)][: most - model.d]
            n_passes = everything.n_passes
        selected, importance = _selected(model, sample) | bool(weak), model.importance(search.rows)
        for direction, strength in weak:
            model = model.extended(search.rows, direction) or model
            evidence[model.d : model.d + 1] = [strength]
        scores += [np.nan] * (len(evidence) - len(scores))
        model = self._filled(model, search)

        directions = np.ascontiguousarray((model.directions[:, :-1] * sample.scaling.factor).T)
        patterns = directions
        if model.d:
            patterns = patterns_of(sample.blocks, sample.scaling.mean, directions, mass)
        details = {
            "selected": Detail(selected & (sample.scaling.factor > 0), ("feature",)),
            "dimension_score": Detail(np.array(scores), ("dimension",)),
            "dimension_evidence": Detail(np.array(evidence), ("dimension",)),
            "n_searched": Detail(len(sample.y)),
            "n_passes": Detail(n_passes),
        }
        is_capped = model.d == MOST_DIRECTIONS and not (self.n_components or self.max_components)
        notice = f"{self._name} stopped at {model.d} directions. Raise max_components for more."
        held_out = sample.with_scores(model.held_out - model.directions[:, -1:])
        estimate = Estimate(
            directions,
            np.pad(importance, (0, model.d - len(importance))),
            details,
            warnings=(UserWarning(notice),) * is_capped,
            patterns=patterns,
            held_out=held_out if sample.is_whole else None,
        )
        profit = search.baseline + search.profits[min(model.d, len(search.path) - 1)]
        return Found(estimate, profit, model, search.rows, sample.scaling)

    def _filled(self, model: Model, search: Search) -> Model:
        """With as many directions as were asked for."""
        while model.d < (self.n_components or 0):
            wider = model.extended(search.rows, starts.principal_direction(model, search.rows))
            if wider is None:
                raise FitRefused(
                    f"n_components={self.n_components} is too large: X gives at most "
                    f"{counted(model.d, 'direction')}. Lower n_components."
                )
            model = wider
        return model


def _begin(data: Training, sample: Subsample, block_length: int) -> tuple[Search, Reading]:
    """The search, after its first direction. That decides whether a few numbers are codes."""
    levels = data.ranks().distinct(data.n_classes) if data.n_classes else data.levels()
    readings = []
    if levels is None or not (data.n_classes or len(levels) == 2):
        readings.append(response.as_numbers(sample.y, sample.weight, levels is not None))
    if levels is not None:
        readings.append(response.as_classes(levels))
    searches = []
    for reading in readings:
        rows = sample.observations(reading)
        search = Search(rows, reading.family, reading.features(rows.target), block_length)
        search.grow()
        searches.append((search, reading))
    return max(searches, key=lambda each: each[0].baseline + each[0].profits.max())


def _selected(model: Model, sample: Subsample) -> Array:
    if model.prior.inclusion is None:
        return np.full(len(sample.owners), model.d > 0)
    shares = np.bincount(sample.owners, (model.directions[:, :-1] ** 2).sum(axis=0))
    is_in = model.prior.inclusion > 0.5
    order = np.argsort(np.where(is_in, np.inf, shares))
    is_in[order[shares[order].cumsum() > _IDLE_SHARE * shares.sum()]] = True
    return is_in[sample.owners]

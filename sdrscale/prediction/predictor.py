"""`Predictor`: what the regressor and the classifier share."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from sdrscale.arrays import Array
from sdrscale.checks import check_choice, check_integer
from sdrscale.engine import Block, running
from sdrscale.labels.cleaning import Rows, clean
from sdrscale.labels.features import Features
from sdrscale.labels.outputs import Output, map_rows
from sdrscale.labels.source import Source, read_predictors, read_source
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.parameters import (
    IMPUTE_BY_DEFAULT,
    WEIGHT_TYPES,
    check_reading,
    is_default,
)
from sdrscale.methods.fitting.storable import Storable, is_fitted_name
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.forward.auto_sdr import AutoSDR
from sdrscale.methods.forward.evidence import weigh
from sdrscale.methods.forward.ridge import Regressors
from sdrscale.numerics.extremes import FENCE_ROWS, Fences
from sdrscale.numerics.sampling import Boost, take_boosted
from sdrscale.numerics.spread import Spread
from sdrscale.numerics.survey import Survey
from sdrscale.prediction.foreign import ForeignScores, fit_foreign
from sdrscale.prediction.rows import indicators, scored_rows

if TYPE_CHECKING:
    import xarray as xr

MAX_SCORES = 32
MAX_OUTPUTS = 200
SAMPLE_ROWS = 2**15
#: Far rows may cost the others this much of their R².
_MOST_HARM = 0.02

RowFunction = Callable[[Array], Array]


@estimator
class Predictor(Storable, BaseEstimator):
    """The base of `SDRRegressor` and `SDRClassifier`.

    Parameters
    ----------
    reducer : estimator, optional
        Any sdrscale estimator, or a scikit-learn transformer such as PCA; by default `AutoSDR()`.
    nan_policy : {"impute", "omit", "raise"}
        As for `Reducer`. A policy that is set here or on the reducer wins over the default. With
        "omit", incomplete rows are dropped in `fit` and `score`, and their predictions are missing.
    weight_type : {"sampling", "frequency"}
        As for `AutoSDR`, to which "frequency" is passed on.
    n_jobs, sample_dim
        As for `Reducer`. Where given, they replace the reducer's.
    random_state : int
        Seeds the sample that shapes the link when there are more than 32,768 rows.

    Attributes
    ----------
    reducer_ : estimator
        The fitted copy of the reducer.
    n_components_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where all column names are text.
    """

    reducer: Any = None
    _: KW_ONLY
    nan_policy: str = IMPUTE_BY_DEFAULT
    weight_type: str = "sampling"
    n_jobs: int | None = None
    sample_dim: Any = None
    random_state: int = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the reducer, then the link. The arguments are those of `Reducer.fit`."""
        self._check_parameters()
        with running(f"Fitting {self._name}"):
            state, held_out = self._fit_reducer(X, y, sample_weight)
            if (d := state["n_components_"]) > MAX_SCORES:
                raise ValueError(
                    f"The reducer gives {d} scores, but the link takes at most {MAX_SCORES}, and "
                    "works best with 4 or fewer. Lower its n_components."
                )
            trial = clone(self)._restore(state)  # so that a failure leaves this one as it was
            rows = self._encoded(trial._scored(X, y, sample_weight, trial._to_scores()))
            rows.blocks = rows.blocks.persist(
                8 * rows.survey.n_rows * (d + len(rows.survey.mean) + 1)
            )
            state["link_"] = self._screened_link(rows, held_out)
        state |= self._describe_response(rows, y)
        state |= {"n_features_in_": trial.features_.columns.size}
        if (names := trial.features_.columns.text_names) is not None:
            state["feature_names_in_"] = names
        self._forget_fit()
        return self._restore(state)

    def to_dataset(self) -> xr.Dataset:
        """The reducer's labelled result."""
        check_is_fitted(self)
        if not isinstance(self.reducer_, Reducer):
            raise TypeError(
                f"reducer={self.reducer_!r} is not one of sdrscale's estimators, so it has no "
                "labelled result and cannot be saved. Pickle the fit instead."
            )
        return self.reducer_.to_dataset()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = bool(self._setting("nan_policy") != "raise")
        tags.input_tags.sparse = True
        return tags

    if TYPE_CHECKING:  # set through `_restore`

        def __getattr__(self, name: str) -> Any: ...

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _fitted_state(self) -> dict[str, Any] | None:
        return {name: value for name, value in vars(self).items() if is_fitted_name(name)} or None

    def _restore(self, state: dict[str, Any]) -> Self:
        self.__dict__.update({name: state[name] for name in filter(is_fitted_name, state)})
        return self

    def _setting(self, name: str) -> Any:
        """Our own value where it is not the default, and else the reducer's."""
        own = getattr(self, name)
        reducer = (
            self.reducer.estimator if isinstance(self.reducer, FrozenEstimator) else self.reducer
        )
        theirs = getattr(reducer, name) if isinstance(reducer, Reducer) else None
        return theirs if is_default(own) and not is_default(theirs) else own

    def _check_parameters(self) -> None:
        check_choice("weight_type", self.weight_type, *WEIGHT_TYPES)
        check_reading(self.nan_policy, self.n_jobs)
        check_integer("random_state", self.random_state, 0)
        is_transformer = all(hasattr(self.reducer, name) for name in ("get_params", "transform"))
        if self.reducer is not None and (isinstance(self.reducer, type) or not is_transformer):
            raise TypeError(
                f"reducer={self.reducer!r} is not valid: it must be an estimator with a transform "
                "method, such as MAVE() or PCA(2)."
            )

    def _fit_reducer(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[dict[str, Any], Block | None]:
        """Its state, and any held-out scores that it gives for the rows."""
        reducer = AutoSDR() if self.reducer is None else clone(self.reducer)
        if isinstance(reducer, FrozenEstimator) and isinstance(reducer.estimator, Reducer):
            fit = copy.copy(reducer.estimator)
            fit.nan_policy, features = (
                str(self._setting("nan_policy")),
                fit._fitted_result().features,
            )
            return {
                "reducer_": fit,
                "n_components_": fit.n_components_,
                "features_": features,
            }, None
        if not isinstance(reducer, Reducer):
            rows = clean(self._open_source(X, y, sample_weight, None), self.nan_policy)
            d = fit_foreign(reducer, self._encoded(rows), self.random_state)
            layout = {"features_": rows.features, "columns_": rows.columns}
            layout["fills_"] = (
                rows.design.spread.mean if rows.design else np.zeros(len(rows.columns))
            )
            return {"reducer_": reducer, "n_components_": d} | layout, None
        for name in ("nan_policy", "n_jobs", "sample_dim"):
            value = self._setting(name)
            setattr(reducer, name, str(value) if name == "nan_policy" else value)
        if isinstance(reducer, AutoSDR) and self._has_frequencies:
            reducer.weight_type = "frequency"
        data = reducer._read(X, y, sample_weight)
        if (rows := self._encoded(data.rows)) is not data.rows:
            data = Training(rows, data.ridge, data.reduction)
        estimate = data.remember(("estimate", reducer), lambda: reducer.estimate(data))
        result = reducer._conclude(estimate, data).result_
        if (held_out := estimate.held_out) is not None and not estimate.is_standard:
            to_basis = result.patterns[:, data.rows.columns] @ estimate.basis
            held_out = held_out._replace(X=held_out.X @ np.linalg.inv(to_basis))
        layout = {"n_components_": reducer.n_components_, "features_": result.features}
        return {"reducer_": reducer} | layout, held_out

    @property
    def _has_frequencies(self) -> bool:
        return "frequency" in (self.weight_type, getattr(self.reducer, "weight_type", None))

    def _screened_link(self, rows: Rows, held_out: Block | None) -> RowFunction:
        """The link on all rows, unless a few far ones make it clearly worse on the others."""
        link, sample = (
            self._fit_link(rows, held_out),
            rows.blocks.take(FENCE_ROWS, self.random_state),
        )
        n_numbers = sample.y.shape[1] * (rows.classes is None)
        fences = Fences.of(np.hstack([sample.X, sample.y[:, :n_numbers]]))

        def is_near(block: Block) -> Any:
            return ~fences.exclude(np.hstack([block.X, block.y[:, :n_numbers]])).any(axis=1)

        if rows.blocks.reduce(lambda block: np.count_nonzero(~is_near(block))) == 0:
            return link
        bulk = held_out or self._sample(rows)
        bulk = bulk.rows(is_near(bulk))
        other = self._fit_link(replace(rows, survey=Survey.of(bulk)), bulk)
        truth = bulk.y if rows.classes is None else indicators(bulk.y, len(rows.classes))
        with np.errstate(over="ignore"):
            errors = [bulk.weights @ (each(bulk.X) - truth) ** 2 for each in (link, other)]
        harm = (errors[0] - errors[1]) / (bulk.weights.sum() * truth.var(axis=0) + 1e-300)
        return other if harm.mean() > _MOST_HARM else link

    def _sample(self, rows: Rows, boost: Boost | None = None) -> Block:
        """All the scored rows or a sample of them, each with its evidence as its weight."""
        block = take_boosted(rows.blocks, rows.responses, SAMPLE_ROWS, self.random_state, boost)
        spread, share = Spread.of(block.X, block.weights), block.n_rows / rows.survey.n_rows
        total = rows.survey.weight * share if self._has_frequencies else None
        scale = partial(Regressors.of, mean=spread.mean, inverse_scale=spread.inverse_scale)
        return weigh(block, scale, total).rows

    def _open_source(self, X: Any, y: Any, sample_weight: Any, like: Features | None) -> Source:
        beside = {"y": y, "sample_weight": sample_weight}
        sample_dim, n_jobs = self._setting("sample_dim"), self._setting("n_jobs")
        return read_source(X, beside, sample_dim, n_jobs, like, self._name)

    def _scored(self, X: Any, y: Any, sample_weight: Any, function: RowFunction) -> Rows:
        source = self._open_source(X, y, sample_weight, self.features_)
        rows = scored_rows(source, function, self._setting("nan_policy"))
        if not rows.survey.n_rows:
            raise ValueError("Every row has a missing value, so none is left to use.")
        return rows

    def _to_scores(self) -> RowFunction:
        if isinstance(self.reducer_, Reducer):
            return self.reducer_._projection()
        return ForeignScores(
            self.reducer_, self.features_, self.columns_, self.fills_, self.nan_policy
        )

    def _predictions(self) -> RowFunction:
        """From (n, p) cells to (n, q) means or probabilities."""
        check_is_fitted(self)
        to_scores, link = self._to_scores(), self.link_
        return lambda X: link(to_scores(X))

    def _map(self, function: RowFunction, X: Any, output: Output) -> Any:
        predictors = read_predictors(X, self.features_, self._setting("sample_dim"), self._name)
        return map_rows(
            function, predictors, output._replace(as_frame=False), self._setting("n_jobs")
        )

    def _encoded(self, rows: Rows) -> Rows:
        """The rows with y as this predictor takes it."""
        raise NotImplementedError

    def _fit_link(self, rows: Rows, held_out: Block | None) -> RowFunction:
        raise NotImplementedError

    def _describe_response(self, rows: Rows, y: Any) -> dict[str, Any]:
        raise NotImplementedError

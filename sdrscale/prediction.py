"""Prediction: any reducer, then a local-linear fit on its scores."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from sdrscale.arrays import Array
from sdrscale.engine import Block, running
from sdrscale.labels.cleaning import Rows, clean
from sdrscale.labels.features import Features
from sdrscale.labels.outputs import Output, map_rows
from sdrscale.labels.source import Source, read_predictors, read_source
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.parameters import check_integer, check_number, check_reading
from sdrscale.methods.fitting.storable import Storable
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.prediction_rows import (
    ForeignScores,
    as_classes,
    as_numbers,
    fit_foreign,
    indicators,
    scored_rows,
)
from sdrscale.numerics.local.smoother import Surface

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["SDRClassifier", "SDRRegressor"]

MAX_SCORES = 32
MAX_OUTPUTS = 200

RowFunction = Callable[[Array], Array]


@estimator
class Predictor(Storable, BaseEstimator):
    """The base of `SDRRegressor` and `SDRClassifier`.

    Parameters
    ----------
    reducer : estimator, optional
        Any sdrscale estimator, or a scikit-learn transformer such as PCA; by default `AutoSDR()`.
    bandwidth : float or "auto"
        The width of the windows at the centre of the whitened scores. "auto" takes the one that
        best predicts rows left out.
    nan_policy : {"raise", "omit"}
        With "omit", here or on the reducer, incomplete rows are dropped in `fit` and `score`, and
        their predictions are missing.
    n_jobs, sample_dim
        As for `Reducer`. Where given, they replace the reducer's.
    random_state : int
        Seeds the sample that places the windows when there are more than 8,192 rows.

    Attributes
    ----------
    reducer_ : estimator
        The fitted copy of the reducer.
    bandwidth_ : float
    n_components_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where all column names are text.
    """

    reducer: Any = None
    _: KW_ONLY
    bandwidth: float | str = "auto"
    nan_policy: str = "raise"
    n_jobs: int | None = None
    sample_dim: Any = None
    random_state: int = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the reducer, then the smoother. The arguments are those of `Reducer.fit`."""
        self._check_parameters()
        with running(f"Fitting {self._name}"):
            state = self._fit_reducer(X, y, sample_weight)
            if (d := state["n_components_"]) > MAX_SCORES:
                raise ValueError(
                    f"The reducer gives {d} scores, but local fits take at most {MAX_SCORES}, and "
                    "work best with 4 or fewer. Lower its n_components."
                )
            trial = clone(self).restore(state)  # so that a failure leaves this one as it was
            rows = self._encoded(trial._read(X, y, sample_weight, trial._to_scores()))
            surface = self._fit_surface(rows, d)
        state |= self._describe_response(rows, y)
        state |= {"surface_": surface._asdict(), "bandwidth_": surface.bandwidth}
        state |= {"n_features_in_": trial.features_.size}
        if (names := trial.features_.text_names) is not None:
            state["feature_names_in_"] = names
        self._forget_fit()
        return self.restore(state)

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
        tags.input_tags.allow_nan = self._setting("nan_policy") == "omit"
        return tags

    if TYPE_CHECKING:  # set through `restore`

        def __getattr__(self, name: str) -> Any: ...

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _setting(self, name: str) -> Any:
        """Our own value where it is not the default, and else the reducer's."""
        own = getattr(self, name)
        is_default = own is None or (name == "nan_policy" and own == "raise")
        inherits = is_default and isinstance(self.reducer, Reducer)
        return getattr(self.reducer, name) if inherits else own

    def _check_parameters(self) -> None:
        check_number("bandwidth", self.bandwidth, "auto", above=1e-6, below=1e6)
        check_reading(self.nan_policy, self.n_jobs)
        check_integer("random_state", self.random_state, 0)
        is_transformer = all(hasattr(self.reducer, name) for name in ("get_params", "transform"))
        if self.reducer is not None and (isinstance(self.reducer, type) or not is_transformer):
            raise TypeError(
                f"reducer={self.reducer!r} is not valid: it must be an estimator with a transform "
                "method, such as MAVE() or PCA(2)."
            )

    def _fit_reducer(self, X: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
        reducer = _default_reducer() if self.reducer is None else clone(self.reducer)
        if not isinstance(reducer, Reducer):
            rows = clean(self._open(X, y, sample_weight, None), self.nan_policy)
            d = fit_foreign(reducer, self._encoded(rows), self.random_state)
            layout = {"features_": rows.features, "columns_": rows.columns}
            return {"reducer_": reducer, "n_components_": d} | layout
        for name in ("nan_policy", "n_jobs", "sample_dim"):
            setattr(reducer, name, self._setting(name))
        data = reducer.read(X, y, sample_weight)
        if (rows := self._encoded(data.rows)) is not data.rows:
            data = Training(rows, data.ridge, data.reduction)
        reducer._conclude(reducer.estimate(data), data)
        layout = {"features_": reducer.result_.features}
        return {"reducer_": reducer, "n_components_": reducer.n_components_} | layout

    def _fit_surface(self, rows: Rows, d: int) -> Surface:
        blocks = rows.blocks.persist(8 * rows.survey.n_rows * (d + len(rows.survey.mean) + 1))
        encode: RowFunction = np.asarray
        if rows.classes is not None:
            encode = partial(indicators, n_classes=len(rows.classes))
        bandwidth = None if isinstance(self.bandwidth, str) else float(self.bandwidth)
        return Surface.fit(blocks, rows.responses, encode, bandwidth, self.random_state)

    def _open(self, X: Any, y: Any, sample_weight: Any, like: Features | None) -> Source:
        beside = {"y": y, "sample_weight": sample_weight}
        sample_dim, n_jobs = self._setting("sample_dim"), self._setting("n_jobs")
        return read_source(X, beside, sample_dim, n_jobs, like, self._name)

    def _read(self, X: Any, y: Any, sample_weight: Any, function: RowFunction) -> Rows:
        source = self._open(X, y, sample_weight, self.features_)
        rows = scored_rows(source, function, self._setting("nan_policy"))
        if not rows.survey.n_rows:
            raise ValueError("Every row has a missing value, so none is left to use.")
        return rows

    def _to_scores(self) -> RowFunction:
        if isinstance(self.reducer_, Reducer):
            return self.reducer_.projection()
        return ForeignScores(self.reducer_, self.features_, self.columns_, self.nan_policy)

    def _smoothed(self) -> RowFunction:
        """From (n, p) floats to the (n, q) values of the surface."""
        check_is_fitted(self)
        to_scores, surface = self._to_scores(), Surface(**self.surface_)
        return lambda X: surface(to_scores(X))

    def _map(self, function: RowFunction, X: Any, output: Output) -> Any:
        predictors = read_predictors(X, self.features_, self._setting("sample_dim"), self._name)
        return map_rows(function, predictors, output, self._setting("n_jobs"))

    def _encoded(self, rows: Rows) -> Rows:
        """The rows with y as this predictor takes it."""
        raise NotImplementedError

    def _describe_response(self, rows: Rows, y: Any) -> dict[str, Any]:
        raise NotImplementedError


@estimator
class SDRRegressor(RegressorMixin, Predictor):
    """Predicts a numeric y by a smooth function of a few directions of X.

    The smoother blends local-linear fits around at most 512 anchors, so the model's size does not
    grow with the rows. Beyond the range of the training scores it stays level, and no prediction
    leaves the range of the training y. With no directions it predicts the mean.

    Parameters
    ----------
    reducer : estimator, optional
        See `Predictor` for this and the others.

    Notes
    -----
    After the reducer's passes, `fit` reads X once more, or twice if the scores do not fit in
    memory. `predict` is lazy on lazy X.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> y = np.sin(X[:, 0] + X[:, 1])
    >>> model = sdr.SDRRegressor(sdr.MAVE(n_components=1)).fit(X[:800], y[:800])
    >>> round(model.score(X[800:], y[800:]), 2)
    1.0
    """

    def predict(self, X: Any) -> Any:
        """(n,), or (n, q) for several responses, in the same kind of container as X."""
        predict = self._predictions()
        if len(self.response_names_) > 1:
            return self._map(predict, X, Output("response", self.response_names_))
        return self._map(lambda rows: predict(rows)[:, 0], X, Output("response", None))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the responses, in one pass. Labelled rows are aligned by label."""
        with running(f"Scoring {self._name}"):
            rows = self._encoded(self._read(X, y, sample_weight, self._predictions()))
            survey, expected = rows.survey, len(self.response_names_)
            if len(survey.mean) != expected:
                raise ValueError(f"y has {len(survey.mean)} columns, but the fit has {expected}.")
            errors = rows.blocks.reduce(lambda block: block.weights @ (block.y - block.X) ** 2)
        unexplained = errors / survey.weight / survey.scale**2
        return float(np.where(survey.low < survey.high, 1 - unexplained, errors == 0).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _predictions(self) -> RowFunction:
        smoothed, (low, high) = self._smoothed(), self.response_range_
        return lambda X: smoothed(X).clip(low, high)

    def _encoded(self, rows: Rows) -> Rows:
        if len(rows.survey.mean) > MAX_OUTPUTS:
            raise ValueError(
                f"y has {len(rows.survey.mean):,} columns, above SDRRegressor's limit of "
                f"{MAX_OUTPUTS}. Reduce them first, or fit them in groups."
            )
        return as_numbers(rows)

    def _describe_response(self, rows: Rows, y: Any) -> dict[str, Any]:
        names = list(getattr(y, "columns", getattr(y, "data_vars", range(len(rows.survey.mean)))))
        bounds = np.array([rows.survey.low, rows.survey.high])
        return {"response_names_": names, "response_range_": bounds}


@estimator
class SDRClassifier(ClassifierMixin, Predictor):
    """Predicts classes from a few directions of X, by smoothing their indicators.

    Whole numbers count as labels, also for the reducer. The smoother is that of `SDRRegressor`.
    Its values are cut to [0, 1], given half a row's weight so that none is zero, and normalised.

    Parameters
    ----------
    reducer : estimator, optional
        See `Predictor` for this and the others.

    Attributes
    ----------
    classes_ : ndarray
        Sorted; the order of the columns of `predict_proba`.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> y = np.where(abs(X[:, 0]) > 1, "tail", "centre")
    >>> model = sdr.SDRClassifier(sdr.DR(n_components=1)).fit(X, y)
    >>> model.predict([[0, 0, 0, 0, 0], [-2, 0, 0, 0, 0]]).tolist()
    ['centre', 'tail']
    """

    def predict_proba(self, X: Any) -> Any:
        """(n, classes), in the same kind of container as X."""
        return self._map(self._probabilities(), X, Output("class", self.classes_.tolist()))

    def predict(self, X: Any) -> Any:
        """The likeliest class. Under nan_policy="omit" an incomplete row gets NaN or None."""
        probabilities, labels = self._probabilities(), self.classes_
        if self._setting("nan_policy") == "omit":
            is_numeric = labels.dtype.kind in "iuf"
            labels = np.append(labels, np.array([np.nan if is_numeric else None]))

        def likeliest(rows: Array) -> Array:
            values = probabilities(rows)
            return labels[np.where(np.isnan(values[:, 0]), -1, values.argmax(axis=1))]

        return self._map(likeliest, X, Output("class", None, labels.dtype))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, in one pass. Labelled rows are aligned by label."""
        with running(f"Scoring {self._name}"):
            rows = self._encoded(self._read(X, y, sample_weight, self._probabilities()))
            assert rows.classes is not None
            known = {label: code for code, label in enumerate(self.classes_.tolist())}
            codes = np.array([known.get(label, -1) for label in rows.classes.tolist()])

            def hits(block: Block) -> float:
                return block.weights @ (codes[block.y[:, 0].astype(int)] == block.X.argmax(axis=1))

            return float(rows.blocks.reduce(hits) / rows.survey.weight)

    def _probabilities(self) -> RowFunction:
        smoothed, floor = self._smoothed(), 0.5 / self.n_rows_

        def probabilities(X: Array) -> Array:
            values = smoothed(X).clip(0, 1) + floor
            return values / values.sum(axis=1, keepdims=True)

        return probabilities

    def _encoded(self, rows: Rows) -> Rows:
        return as_classes(rows, MAX_OUTPUTS, self._name)

    def _describe_response(self, rows: Rows, y: Any) -> dict[str, Any]:
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return {"classes_": rows.classes, "n_rows_": rows.survey.n_rows}


def _default_reducer() -> Reducer:
    from sdrscale.selection import AutoSDR

    return AutoSDR()

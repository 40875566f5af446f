"""`Reducer`: what every estimator does around its method."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from sdrscale.arrays import Array
from sdrscale.checks import check_integer, check_number
from sdrscale.engine import running
from sdrscale.labels import kinds
from sdrscale.labels.cleaning import Rows, clean
from sdrscale.labels.features import Features
from sdrscale.labels.outputs import Output, map_rows
from sdrscale.labels.projection import Projection
from sdrscale.labels.result import Result
from sdrscale.labels.source import Source, read_predictors, read_source
from sdrscale.methods.fitting import far_rows
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import Estimate, Limit, to_result, within_limits
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.parameters import RAISE_BY_DEFAULT, check_reading, parameters_as_json
from sdrscale.methods.fitting.preparation import prepare
from sdrscale.methods.fitting.storable import Storable
from sdrscale.methods.fitting.training import ResponseFunctions, Training, no_functions
from sdrscale.version import __version__

if TYPE_CHECKING:
    import xarray as xr

    from sdrscale.display.plots import Plots
    from sdrscale.display.report import Summary

T = TypeVar("T")

#: The multiplications in X.T @ X below which OpenBLAS stays on one thread.
_TINY_PRODUCTS = 2**18


@dataclass_transform(eq_default=False)
def estimator(cls: type[T]) -> type[T]:
    """Write a constructor that only stores the class's fields, as scikit-learn requires."""
    return dataclass(repr=False, eq=False)(cls)


@estimator
class Reducer(Storable, TransformerMixin, BaseEstimator):
    """The base of every method. A subclass adds its parameters and gives `estimate`.

    Parameters
    ----------
    regularization : float or "auto", optional
        For p near or above n: a ridge on the correlation matrix of X, which "auto" chooses by
        cross-validation. Methods other than the moment methods get as many leading principal
        components as the ridge leaves effective dimensions.
    nan_policy : {"raise", "omit", "impute"}
        Whether a row with a missing value is refused, dropped or filled. "impute" fills a cell
        with its column's training mean, gives each such column of a table a term that says where
        it was empty, and drops the rows without a y. It refuses infinite values.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use.
    sample_dim : str or sequence of str, optional
        For xarray input, the dimensions that count samples; by default, those of y.

    Attributes
    ----------
    components_ : ndarray of shape (d, p)
        Directions in the predictors' own units, with a column for each numeric term: a number,
        a level of a factor, or the gaps of a column. Their scores have unit variance and are
        uncorrelated on the training data. Zero for a column that is masked or set aside.
    eigenvalues_ : ndarray
        The method's spectrum, descending.
    mean_ : ndarray of shape (p,)
    n_components_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where all column names are text.
    n_samples_ : float
        The sum of the weights, which is the n of every formula.
    n_rows_, n_omitted_ : int
        The rows used, and those dropped for missing values.
    """

    _: KW_ONLY
    regularization: float | str | None = None
    nan_policy: str = RAISE_BY_DEFAULT
    n_jobs: int | None = None
    sample_dim: Any = None

    #: Whether a ridge in the whitening restrains the method, as it does not restrain a search.
    _takes_ridge: ClassVar[bool] = False
    #: Where the method's own tests and errors are: a subclass of `inference.theory.Theory`.
    _theory: ClassVar[str | None] = None

    def check_parameters(self) -> None:
        """Refuse bad parameters. A subclass extends this."""
        check_integer("n_components", getattr(self, "n_components", None), 1, None)
        check_number("regularization", self.regularization, 0, "auto", None)
        check_reading(self.nan_policy, self.n_jobs)

    def estimate(self, data: Training) -> Estimate:
        """The method itself. It leaves the estimator unchanged."""
        raise NotImplementedError

    def invariances(self) -> dict[Invariance, Holds]:
        """The changes to the data that leave the scores' span alone. A subclass amends this."""
        held = dict.fromkeys(Invariance, Holds.EXACTLY)
        del held[Invariance.INCREASING_MAPS_OF_Y]
        if self.regularization:
            del held[Invariance.LINEAR_MAPS_OF_X]
        if self.regularization == "auto":  # it counts rows, not their weight
            del held[Invariance.WEIGHTS_AS_REPEATS]
        return held

    def assumptions(self) -> Assumptions:
        """What `check_linearity` holds against the predictors. By default, nothing."""
        return Assumptions()

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array, sparse matrix, data frame or xarray object, in memory or lazy
            n samples of p features. Text and categorical columns are factors.
        y : numbers or class labels of shape (n,), or numbers of shape (n, q)
            Labelled rows are aligned with those of X by label.
        sample_weight : array of shape (n,), optional
            Frequencies. Weights that sum to less than the number of weighted rows are scaled
            up to it.
        """
        return self._fit(X, y=y, sample_weight=sample_weight)

    def _read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Training:
        """The checked and cleaned rows that `estimate` takes."""
        source = self._open_source(X, None, y=y, sample_weight=sample_weight, groups=groups)
        return self._screen(self._prepare(clean(source, self.nan_policy)))

    def _first_functions(self, data: Training) -> ResponseFunctions:
        """The functions of y that the first pass over X is to sum against."""
        return no_functions

    def _screen(self, data: Training) -> Training:
        """The data without any far rows that would decide the fit."""
        if data.reduction is None:
            data.sums(self._first_functions(data))
        return far_rows.screen(self, data, self._prepare)

    def _prepare(self, rows: Rows) -> Training:
        """Refuse rows that cannot be fitted, and settle how the rest are whitened."""
        data = prepare(rows, bool(self.regularization))
        if not self.regularization:
            return data
        from sdrscale.methods.fitting.regularization import regularize

        return regularize(data, self.regularization, self.estimate, self._takes_ridge)

    def transform(self, X: Any) -> Any:
        """The (n, d) scores, in the same kind of container as X, and lazy if X is.

        Named columns and grid cells are matched by label.
        """
        projection = self._projection()
        predictors = read_predictors(X, projection.features, self.sample_dim, self._name)
        if kinds.is_foreign_array(X):
            from array_api_compat import array_namespace

            if (scores := projection.on_device(X, array_namespace(X))) is not None:
                return scores
        output = Output("component", self.get_feature_names_out().tolist())
        return map_rows(projection, predictors, output, self.n_jobs)

    def _projection(self) -> Projection:
        """The function from rows of X to scores."""
        return self._fitted_result().projection(self.nan_policy)

    def to_dataset(self) -> xr.Dataset:
        """The labelled result: directions, loadings, patterns, spectrum and method details."""
        result = self._fitted_result()
        attrs = {
            "method": self._name,
            "parameters": parameters_as_json(self),
            "n_samples": result.details["n_samples"].value,
            "n_rows": result.details["n_rows"].value,
            "sdrscale_version": __version__,
        }
        return result.to_dataset(attrs)

    def summary(self, X: Any = None) -> Summary:
        """Rows used, spectrum, leading loadings, convergence and warnings, as text or HTML.

        Given the predictors, it also shows what `check_linearity` finds in them.
        """
        from sdrscale.display.summary import summarise
        from sdrscale.methods.fitting.diagnosis import diagnose

        result = self._fitted_result()
        check = None if X is None else diagnose(self, X)
        return summarise(" ".join(repr(self).split()), result, check)

    @property
    def plot(self) -> Plots:
        """`plot.summary(X, y)`, `plot.scree()`, `plot.loadings()` and `plot.convergence()`."""
        from sdrscale.display.plots import Plots

        return Plots(self)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the scores, such as "sir0" and "sir1"."""
        result = self._fitted_result()
        if input_features is not None:
            names = result.features.columns.text_names
            if names is not None and not np.array_equal(names, input_features):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(input_features) != result.features.columns.size:
                raise ValueError(
                    "input_features should have length equal to number of features "
                    f"({result.features.columns.size}), got {len(input_features)}."
                )
        prefix = self._name.lower()
        return np.array([f"{prefix}{k}" for k in range(len(result.components))], dtype=object)

    def _conclude(self, estimate: Estimate, data: Training) -> Self:
        """Become the fit that `estimate` found, and give its warnings."""
        result, notices = to_result(estimate, data)
        # Before the estimator changes, since a warning may have been made an error.
        for notice in notices:
            warnings.warn(notice, stacklevel=4)
        return self._adopt(result)

    def _open_source(self, X: Any, like: Features | None, **beside: Any) -> Source:
        """The arguments of `fit`, checked and aligned, before any pass over them."""
        self.check_parameters()
        source = read_source(X, beside, self.sample_dim, self.n_jobs, like, self._name)
        if (asked := getattr(self, "n_components", None)) is not None and not source.has_labels:
            size = source.features.size
            within_limits(asked, Limit(size, f"X, with n_features = {size},"))
        return source

    def _fitted_result(self) -> Result:
        """`result_`, or an error that says why there is none."""
        if not hasattr(self, "result_"):
            raise NotFittedError(f"This {self._name} is not fitted yet. Call fit(X, y) first.")
        return self.result_

    def _adopt(self, result: Result) -> Self:
        """Become the fit that a result describes, in place of any earlier one."""
        self._forget_fit()
        self.__dict__.update({f"{name}_": detail.value for name, detail in result.details.items()})
        self.result_ = result
        self.components_, self.mean_ = result.components, result.mean
        self.eigenvalues_ = result.eigenvalues
        self.n_components_, self.n_features_in_ = (
            len(result.components),
            result.features.columns.size,
        )
        if (names := result.features.columns.text_names) is not None:
            self.feature_names_in_ = names
        return self

    def _fitted_state(self) -> dict[str, Any] | None:
        return {"result": self.result_} if self.__sklearn_is_fitted__() else None

    def _restore(self, state: dict[str, Any]) -> Self:
        return self._adopt(state["result"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = bool(self.nan_policy != "raise")
        tags.input_tags.sparse = True
        return tags

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # absent under scikit-learn's display="text"
        return self.summary()._repr_html_ if self.__sklearn_is_fitted__() else diagram

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        view = getattr(self, "_repr_html_", None)
        return {"text/plain": repr(self)} | ({"text/html": view()} if view else {})

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _fit(self, X: Any, **beside: Any) -> Self:
        is_tiny = (
            self._takes_ridge
            and kinds.is_plain_floats(X)
            and X.size * sum(X.shape[1:]) < _TINY_PRODUCTS
        )
        with running(f"Fitting {self._name}", is_tiny):
            data = self._read(X, **beside)
            estimate = data.remember(("estimate", self), lambda: self.estimate(data))
            return self._conclude(estimate, data)

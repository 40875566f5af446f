"""`partial_fit` and `merge`, for the methods that read X once against fixed functions of y."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Self

from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import running
from sdrscale.labels.cleaning import clean
from sdrscale.labels.features import Features
from sdrscale.labels.joining import too_many_names
from sdrscale.labels.result import Result
from sdrscale.labels.text import is_identifier
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting import far_rows
from sdrscale.methods.fitting.estimate import Estimate
from sdrscale.methods.fitting.preparation import MAX_FEATURES, require_variation
from sdrscale.methods.fitting.storable import is_fitted_name
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.base import MomentMethod
from sdrscale.methods.moment.history import History

#: Larger sums would make up most of a saved fit, so `fit` drops them; `partial_fit` never does.
_KEPT_BYTES = 2**24
#: Labels that are nearly all different may yet repeat, so this many are kept in the sums.
_MOST_NAMES = 1000


class _Waiting(NamedTuple):
    history: History | None
    reason: str
    n_omitted: int = 0  # before the first complete row


@estimator
class OnePassMethod(MomentMethod):
    """A moment method whose sums can be added to, batch after batch or fit to fit."""

    def _running_functions(self, data: Training) -> tuple[Any, Array | None]:
        """What to sum a batch against, and the values of y if each has its own slice.

        Whatever `response_functions` gives on all rows must be a combination of these.
        """
        return self.response_functions(data), None

    def _check_merged(self, history: History) -> None:
        """Refuse sums that these parameters cannot use, whatever rows may follow."""
        data = Training(history.rows_and_tally()[0])
        if self._running_functions(data)[0].size != history.tally.functions.size:
            raise FitRefused("degree has changed since the rows were summed. Fit them again.")

    def estimate(self, data: Training) -> Estimate:
        functions = self._first_functions(data)
        estimate = self._solve(data, functions)
        if data.reduction is None and data.sums(functions).second.nbytes <= _KEPT_BYTES:
            try:
                running, values = self._running_functions(data)
                if running == functions:
                    estimate.state = History.of(data, running, values)
            except FitRefused:  # partial_fit says why, if it is ever called
                pass
        return estimate

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those seen so far, by `fit` too. The result is one fit on them all.

        The arguments are those of `fit`, and X is read once. Labelled columns are taken by name.
        While the rows are too few for a fit they accumulate, and using the estimator says what
        they lack. A batch that is refused changes nothing.
        """
        with running(f"Fitting {self._name}"):
            self._check_streaming()
            earlier = self._history()
            like = earlier.features if earlier else None
            source = self._open_source(X, like, y=y, sample_weight=sample_weight)
            unmasked = earlier.columns if earlier and earlier.features.coding is None else None
            batch = Training(clean(source, self.nan_policy, unmasked, as_batch=True))
            self._check_terms(batch.rows.features, batch.n_rows)
            omitted = vars(self).get("_waiting", _Waiting(None, "")).n_omitted
            if batch.n_rows:
                history = History.of(batch, *self._running_functions(batch)).omitting(omitted)
                if (bulk := far_rows.screen(self, batch, self._prepare)) is not batch:
                    raise FitRefused(
                        f"fit would warn: {bulk.rows.notes[0]} A batch cannot be judged against "
                        "the other rows, so correct or drop those values."
                    )
                return self._settle(earlier.merge(history) if earlier else history)
            omitted += batch.survey.n_missing
            if earlier:
                return self._settle(earlier.omitting(omitted))
            self._waiting = _Waiting(None, "The nan_policy dropped them all.", omitted)
            return self

    def merge(self, other: Self) -> Self:
        """A new fit on the rows of both, with this one's parameters. Neither is changed."""
        if type(other) is not type(self):
            raise TypeError(
                f"A {self._name} merges only with another {self._name}, but other is a "
                f"{type(other).__name__}."
            )
        self._check_streaming()
        own, theirs = self._history(), other._history()
        if own is None or theirs is None:
            raise NotFittedError("Both estimators must be fitted. Call fit or partial_fit first.")
        with running(f"Merging {self._name}"):
            return clone(self)._settle(own.merge(theirs))

    def _adopt(self, result: Result) -> Self:
        if "_waiting" in vars(self):
            del self._waiting
        return super()._adopt(result)

    def save(self, path: Any) -> None:
        self._fitted_result()
        super().save(path)

    save.__doc__ = MomentMethod.save.__doc__

    if not TYPE_CHECKING:  # it would make every name valid to a type checker

        def __getattr__(self, name: str) -> Any:
            if is_fitted_name(name) and "_waiting" in vars(self):
                self._fitted_result()
            return object.__getattribute__(self, name)

    def _fitted_result(self) -> Result:
        if (waiting := vars(self).get("_waiting")) is not None:
            raise NotFittedError(
                f"This {self._name} is not ready: the rows so far give no fit. {waiting.reason} "
                "partial_fit can add more rows."
            )
        return super()._fitted_result()

    def _check_streaming(self) -> None:
        self.check_parameters()
        if self.regularization == "auto":
            raise FitRefused(
                'regularization="auto" needs all rows at once. Give a number to use partial_fit '
                "or merge."
            )

    def _check_terms(self, features: Features, n_rows: int) -> None:
        for column, levels in features.coding.levels.items() if features.coding else ():
            if len(levels) > _MOST_NAMES and is_identifier(len(levels), n_rows):
                raise FitRefused(too_many_names(features.columns.name(column)))
        if features.size > MAX_FEATURES:
            raise FitRefused(
                f"X has {features.size:,} features, but partial_fit takes at most "
                f"{MAX_FEATURES:,}. Use fit."
            )

    def _history(self) -> History | None:
        if "_waiting" in vars(self):
            return self._waiting.history
        if "result_" not in vars(self):
            return None
        if self.result_.state is None:
            raise FitRefused(
                f"This {self._name} kept no sums that more rows can join. Sliced methods need "
                "slice_edges or class labels for that, and a fit with groups, residuals, gaps in "
                "a grid, very many features or very few rows keeps none. Call partial_fit from "
                "the first batch."
            )
        return self.result_.state

    def _settle(self, history: History) -> Self:
        """Become the fit on these rows, or wait with them if one fit would refuse them."""
        self._check_merged(history)
        self._check_terms(history.features, history.tally.survey.n_rows)
        rows, tally = history.without_identifiers().rows_and_tally()
        data = Training(rows, float(self.regularization or 0))
        try:
            require_variation(rows, bool(self.regularization))
            functions: Any = self.response_functions(data)
            data.provide(functions, tally.against(functions).centred())
            estimate = self._solve(data, functions)
        except FitRefused as refusal:
            self._forget_fit()
            self._waiting = _Waiting(history, str(refusal))
            return self
        estimate.state = history
        return self._conclude(estimate, data)

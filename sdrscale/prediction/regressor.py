"""`SDRRegressor`: numbers from a few directions."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sdrscale.checks import check_number
from sdrscale.engine import Block, running
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.outputs import Output
from sdrscale.methods.base import estimator
from sdrscale.numerics.slicing import FEW_LEVELS
from sdrscale.prediction.numbers import Regression
from sdrscale.prediction.predictor import MAX_OUTPUTS, SAMPLE_ROWS, Predictor, RowFunction
from sdrscale.prediction.rows import as_numbers


@estimator
class SDRRegressor(RegressorMixin, Predictor):
    """Predicts a numeric y by a smooth function of a few directions of X.

    It predicts the conditional mean, and `predict_interval` gives the spread around it. The model's
    size does not grow with the rows. Beyond the training scores its linear part carries on, up to
    the width of y's range, but not across zero or past a heap of values at an end of that range.

    Parameters
    ----------
    reducer : estimator, optional
        See `Predictor` for this and the others.

    Notes
    -----
    After the reducer's passes, `fit` reads X once more, or several times if the scores do not fit
    in memory. `predict` is lazy on lazy X.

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
        """(n,), or (n, q) for several responses: an array, or xarray or lazy if X is."""
        predict = self._predictions()
        if len(self.response_names_) > 1:
            return self._map(predict, X, Output("response", self.response_names_))
        return self._map(lambda rows: predict(rows)[:, 0], X, Output("response", None))

    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """(n, 2): bounds between which a new y falls with this chance, or more if y is discrete.

        They follow the spread and the skew of y at each row's scores, and are calibrated on
        held-out rows.
        """
        check_is_fitted(self)
        check_number("level", level, below=1)
        to_scores, link = self._to_scores(), self.link_
        if not isinstance(link, Regression):
            raise ValueError("This fit was saved before there were intervals. Refit it for them.")
        if link.distribution is None:
            raise ValueError(
                "predict_interval needs one response that varies. Fit an SDRRegressor to each."
            )
        output = Output("bound", ["lower", "upper"])
        return self._map(lambda rows: link.interval(to_scores(rows), level), X, output)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the responses, in one pass. Labelled rows are aligned by label."""
        with running(f"Scoring {self._name}"):
            rows = self._encoded(self._scored(X, y, sample_weight, self._predictions()))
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

    def _fit_link(self, rows: Rows, held_out: Block | None) -> RowFunction:
        survey, sample = rows.survey, held_out or self._sample(rows)
        rest = rows.blocks if held_out is None and survey.n_rows > SAMPLE_ROWS else None
        unit = sample.weights.sum() / SAMPLE_ROWS * survey.n_rows / survey.weight
        is_discrete = len(np.unique(sample.y)) <= min(FEW_LEVELS, sample.n_rows / 2)
        return Regression.fit(sample, survey, rest, unit, is_discrete)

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

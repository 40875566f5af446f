"""`SDRRegressor`: numbers from a few directions."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from sdrscale.engine import running
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.outputs import Output
from sdrscale.methods.base import estimator
from sdrscale.prediction.predictor import MAX_OUTPUTS, Predictor, RowFunction
from sdrscale.prediction.rows import as_numbers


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

"""`SDRClassifier`: classes from a few directions."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning

from sdrscale.arrays import Array
from sdrscale.engine import Block, running
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.outputs import Output
from sdrscale.methods.base import estimator
from sdrscale.prediction.predictor import MAX_OUTPUTS, Predictor, RowFunction
from sdrscale.prediction.rows import as_classes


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
            rows = self._encoded(self._scored(X, y, sample_weight, self._probabilities()))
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

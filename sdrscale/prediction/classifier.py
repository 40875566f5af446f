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
from sdrscale.numerics.histogram import Ranks
from sdrscale.numerics.sampling import Boost
from sdrscale.prediction.classes import Classification
from sdrscale.prediction.predictor import MAX_OUTPUTS, SAMPLE_ROWS, Predictor, RowFunction
from sdrscale.prediction.rows import as_classes


@estimator
class SDRClassifier(ClassifierMixin, Predictor):
    """Predicts classes from a few directions of X, with calibrated probabilities.

    Whole numbers count as labels, also for the reducer. The probabilities are a softmax of smooth
    functions of the scores, and none is zero.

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
        """(n, classes), as an array, or as xarray or lazily if X is."""
        return self._map(self._predictions(), X, Output("class", self.classes_.tolist()))

    def predict(self, X: Any) -> Any:
        """The likeliest class. Under nan_policy="omit" an incomplete row gets NaN or None."""
        probabilities, labels = self._predictions(), self.classes_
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
            rows = self._encoded(self._scored(X, y, sample_weight, self._predictions()))
            assert rows.classes is not None
            known = {label: code for code, label in enumerate(self.classes_.tolist())}
            codes = np.array([known.get(label, -1) for label in rows.classes.tolist()])

            def hits(block: Block) -> float:
                return block.weights @ (codes[block.y[:, 0].astype(int)] == block.X.argmax(axis=1))

            return float(rows.blocks.reduce(hits) / rows.survey.weight)

    def _fit_link(self, rows: Rows, held_out: Block | None) -> RowFunction:
        assert rows.classes is not None
        n, odds, boost = rows.survey.n_rows, np.ones(len(rows.classes)), None
        if held_out is None and n > SAMPLE_ROWS:
            boost = Boost.of(Ranks(rows.responses), len(odds), 0.5, n / SAMPLE_ROWS)
        if boost is not None:
            odds[boost.values.astype(int)] = 1 / boost.factors
        return Classification.fit(held_out or self._sample(rows, boost), odds, n)

    def _encoded(self, rows: Rows) -> Rows:
        return as_classes(rows, MAX_OUTPUTS, self._name)

    def _describe_response(self, rows: Rows, y: Any) -> dict[str, Any]:
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return {"classes_": rows.classes, "n_rows_": rows.survey.n_rows}

"""The studies of chapter 6 of Dong (2009): the digits 0, 6 and 9, and leave-one-out prediction."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline

import sdrscale as sdr
from benchmarks.accuracy.css_tables import read_reference


def digits() -> Iterator[dict[str, Any]]:
    train, test = (read_reference(f"pendigits_069_{part}") for part in ("train", "test"))
    labels, test_labels = train.pop("digit"), test.pop("digit")
    for method in (sdr.SAVE(n_components=3), sdr.DR(n_components=3)):
        name = type(method).__name__
        for label, reducer in ((name, method), (f"CSS-{name}", sdr.CSS(method))):
            model = make_pipeline(reducer, LinearDiscriminantAnalysis()).fit(train, labels)
            yield {"three scores of": label, "test accuracy": model.score(test, test_labels)}


def athletes() -> Iterator[dict[str, Any]]:
    """A line through one score predicts lean body mass. Each fold refits the direction too."""
    X = read_reference("ais").drop(columns="Sex")
    y, pir = X.pop("LBM"), sdr.PIR(n_components=1, degree=2)
    reducers = {"PIR": pir, "CSS-PIR, degree 2": sdr.CSS(pir, degree=2), "CSS-PIR": sdr.CSS(pir)}
    for name, reducer in reducers.items():
        model = make_pipeline(reducer, LinearRegression())
        errors = y - cross_val_predict(model, X, y, cv=LeaveOneOut())
        yield {"one score of": name, "leave-one-out sum of squares": f"{errors @ errors:.1f}"}


def run(samples: int = 1) -> Iterator[dict[str, Any]]:
    """Nothing is simulated, so `samples` has no effect."""
    yield from digits()
    yield from athletes()

"""Cross-validated prediction on real data from two or three directions, under one smoother."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import RepeatedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sdrscale as sdr
from benchmarks.peers import reference_folder

DEFAULT = 2
TASKS = (
    ("concrete", "R²", sdr.SDRRegressor),
    ("ais", "R²", sdr.SDRRegressor),
    ("pendigits_069_train", "accuracy", sdr.SDRClassifier),
    ("digits", "accuracy", sdr.SDRClassifier),
)


def run(samples: int = DEFAULT) -> Iterator[dict[str, Any]]:
    """`samples` is the number of times that five-fold cross-validation is repeated."""
    folds = RepeatedKFold(n_splits=5, n_repeats=samples, random_state=0)
    for name, measure, predictor in TASKS:
        table = _read(name)
        X, y = table.iloc[:, :-1].drop(columns="Sex", errors="ignore"), table.iloc[:, -1]
        for d in (2, 3):
            row: dict[str, Any] = {"data": name, "measure": measure, "directions": d}
            for label, reducer in _reducers(d).items():
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", ConvergenceWarning)
                    model = predictor(reducer, n_jobs=1)
                    scores = cross_val_score(model, X, y, cv=folds, error_score="raise")
                row[label] = f"{scores.mean():.4f}"
            yield row


def _read(name: str) -> pd.DataFrame:
    if name != "digits":
        return pd.read_csv(reference_folder() / f"{name}.csv")
    table = load_digits(as_frame=True).frame
    return table.loc[:, (table != 0).sum() > 10]  # a rarer pixel is constant in some fold


def _reducers(d: int) -> dict[str, Any]:
    return {
        "AutoSDR": sdr.AutoSDR(d),
        "MAVE": sdr.MAVE(d),
        "DR": sdr.DR(d),
        "PLS": PLSRegression(d),
        "PCA": make_pipeline(StandardScaler(), PCA(d)),
    }

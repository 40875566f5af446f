"""For each format version, the files that it wrote and what they gave. Never rewrite one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import sdrscale as sdr
from tests.support import two_index_data

FOLDER = Path(__file__).parent
ROWS = pd.DataFrame([[0.5, -1, 0.25, 2], [-1.5, 0.75, 1, 0]], columns=list("abcd"))
_WRAPPERS = {"CSS", "AutoDimension", "SDRRegressor", "SDRClassifier"}


def rows(name, seed=0):
    """The training rows of a case."""
    X, y = two_index_data(150, seed=seed)
    X, y = pd.DataFrame(X, columns=list("abcd")), pd.Series(y, name="yield")
    if "Classifier" in name or "classes" in name:
        y = (y > 0).map({False: "low", True: "high"})
    if "responses" in name:
        y = pd.DataFrame({"one": y, "other": X.c})
    if "factor" in name:
        X = X.assign(a=X.a.mask(X.b > 1), d=X.d.round().clip(0, 2).astype("category"))
    return X, y


def cases():
    """Each public estimator, then the states that those would not show."""
    names = [name for name in sdr.__all__ if name[0].isupper()]
    return {name: getattr(sdr, name)(*[sdr.DR()] * (name in _WRAPPERS)) for name in names} | {
        "stream of slices": sdr.DR(slice_edges=[-1, 0, 1]),
        "stream of classes": sdr.SAVE(),
        "stream of powers": sdr.PIR(),
        "default SDRRegressor": sdr.SDRRegressor(),
        "default SDRClassifier": sdr.SDRClassifier(),
        "SDRRegressor of responses": sdr.SDRRegressor(sdr.SIR(nan_policy="omit")),
    }


def fitted(name, estimator):
    return clone(estimator).fit(*rows(name))


def output(fit):
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(fit, m))
    return np.asarray(getattr(fit, method)(ROWS))


def expected(version):
    path = FOLDER / str(version) / "expected.json"
    return json.loads(path.read_text()) if path.exists() else {}


def file(version, name):
    return FOLDER / str(version) / f"{name.replace(' ', '_')}.nc"

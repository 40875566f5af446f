"""A version-1 file of each estimator, and what each gave when it was written. Never rewrite one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import sdrscale as sdr

FOLDER = Path(__file__).parent
EXPECTED = FOLDER / "expected.json"
ROWS = pd.DataFrame([[0.5, -1, 0.25, 2], [-1.5, 0.75, 1, 0]], columns=list("abcd"))


def estimator_names():
    return [name for name in sdr.__all__ if name[0].isupper()]


def output(fit):
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(fit, m))
    return np.asarray(getattr(fit, method)(ROWS))


def expected():
    return json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}

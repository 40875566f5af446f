"""Load a fit that `fit.save` wrote."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from sdrscale.storage import files


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator that `fit.save(path)` wrote.

    It gives the same bits from `transform` and the same Dataset. Nothing in the file is run:
    it can name only sdrscale's public estimators, and holds only numbers, text and dates.

    Raises
    ------
    ValueError
        If the file is truncated or damaged, is not a saved fit, or has a newer format.

    Examples
    --------
    >>> import pathlib, tempfile, sdrscale as sdr
    >>> X, y, _ = sdr.datasets.make_dong()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sdr.DR(n_slices=4).fit(X, y).save(path := pathlib.Path(folder, "fit.nc"))
    ...     sdr.load(path)
    DR(n_slices=4)
    """
    fit = files.read(Path(path).expanduser())
    if not hasattr(fit, "get_params"):
        raise ValueError(f"{path} is not a saved fit: it holds no estimator.")
    return fit

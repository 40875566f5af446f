"""`compare`: several methods on the same rows."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import running
from sdrscale.inference.study import reader_of, require_reducer
from sdrscale.labels.cleaning import clean
from sdrscale.labels.result import Detail, Result, labelled
from sdrscale.methods.base import Reducer
from sdrscale.methods.fitting.estimate import to_result
from sdrscale.methods.fitting.parameters import parameters_as_json
from sdrscale.version import __version__

if TYPE_CHECKING:
    import xarray as xr


def compare(estimators: Mapping[str, Any], X: Any, y: Any, sample_weight: Any = None) -> xr.Dataset:
    """Fit several methods to the same data, and measure how well their subspaces agree.

    Parameters
    ----------
    estimators : dict of sdrscale estimators
        Its keys label the `method` dimension. The estimators are left unchanged.
    X, y, sample_weight
        As for `fit`.

    Returns
    -------
    xarray.Dataset
        Along `method`: `directions`, `loadings`, `patterns` and `eigenvalues`, padded with NaN;
        `n_components`, `converged`, `n_iter` and `notes`, the fit's warnings. Along `method` and
        `other_method`: `rho_squared`, the sum of squared canonical correlations between the two
        sets of scores, and `agreement`, that over the smaller dimension, which is 1 when one
        subspace lies within the other.

    Notes
    -----
    Select with `.loc` or `.sel({"method": name})`, since `sel` has a keyword of that name.

    The moment methods share one pass over X, and the others its whitening. An estimator with
    `regularization`, or with another `nan_policy` or `sample_dim`, reads the data on its own.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(2000, 4))
    >>> result = sdr.compare({"SAVE": sdr.SAVE(), "DR": sdr.DR()}, X, X[:, 0] + X[:, 1] ** 2)
    >>> round(float(result.agreement.loc["SAVE", "DR"]), 1)
    1.0
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise TypeError(
            f"estimators={estimators!r} is not valid: it must be a dict with at least one entry, "
            'such as {"SIR": SIR(), "DR": DR()}.'
        )
    methods = {
        name: require_reducer(each, f"estimators[{name!r}]") for name, each in estimators.items()
    }
    for method in methods.values():
        method.check_parameters()
    with running("Comparing methods"):
        found = _fit_all(methods, X, y, sample_weight)
    results = [found[name] for name in methods]
    for note in dict.fromkeys((type(w), str(w)) for _, notices in results for w in notices):
        warnings.warn(note[1], note[0], stacklevel=2)
    fits = [result for result, _ in results]
    names = np.fromiter(methods, dtype=object)
    variables = {name: Detail(names, (name,)) for name in ("method", "other_method")}
    parameters = {str(name): json.loads(parameters_as_json(each)) for name, each in methods.items()}
    attrs = {
        "function": "compare",
        "parameters": json.dumps(parameters),
        "n_samples": fits[0].details["n_samples"].value,
        "n_rows": fits[0].details["n_rows"].value,
        "sdrscale_version": __version__,
    }
    return labelled(variables | _side_by_side(fits) | _agreement(fits), fits[0].features, attrs)


def _fit_all(
    methods: dict[str, Reducer], X: Any, y: Any, sample_weight: Any
) -> dict[str, tuple[Result, list[Warning]]]:
    alike: dict[str, dict[str, Any]] = {}
    for name, method in methods.items():
        reader = reader_of(method)
        # A ridge is tuned, and columns are selected, for one method alone.
        is_own = reader.regularization or type(reader)._prepare is not Reducer._prepare
        reading = repr((str(reader.nan_policy), reader.sample_dim, [name] if is_own else None))
        alike.setdefault(reading, {})[name] = method
    results: dict[str, tuple[Result, list[Warning]]] = {}
    for group in alike.values():
        reader = reader_of(next(iter(group.values())))
        source = reader._open_source(X, None, y=y, sample_weight=sample_weight)
        data = reader._prepare(clean(source, reader.nan_policy))
        data.sum_together([reader_of(method)._first_functions(data) for method in group.values()])
        for name, method in group.items():
            own = reader_of(method)._screen(data)
            results[name] = to_result(method.estimate(own), own)
    return results


def _side_by_side(fits: list[Result]) -> dict[str, Detail]:
    by_fit = [fit.maps() for fit in fits]
    maps = {name: [own[name] for own in by_fit] for name in by_fit[0]}
    diagnostics = {
        "n_components": [len(fit.components) for fit in fits],
        "converged": [bool(fit.details.get("converged", Detail(True)).value) for fit in fits],
        "n_iter": [int(fit.details.get("n_iter", Detail(0)).value) for fit in fits],
        "notes": [" ".join(fit.notes) for fit in fits],
    }
    return {
        **{
            name: Detail(_padded(each), ("method", "component", "feature"))
            for name, each in maps.items()
        },
        "eigenvalues": Detail(_padded([fit.eigenvalues for fit in fits]), ("method", "order")),
        **{name: Detail(np.array(each), ("method",)) for name, each in diagnostics.items()},
    }


def _agreement(fits: list[Result]) -> dict[str, Detail]:
    """Scores are standardised, so directions times patterns are their correlations."""
    squares = np.array([[np.sum((a.components @ b.patterns.T) ** 2) for b in fits] for a in fits])
    counts = np.array([len(fit.components) or np.nan for fit in fits])
    squares, dims = (squares + squares.T) / 2, ("method", "other_method")
    agreement = np.minimum(squares / np.minimum.outer(counts, counts), 1)
    return {"agreement": Detail(agreement, dims), "rho_squared": Detail(squares, dims)}


def _padded(arrays: list[Array]) -> Array:
    stacked = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), np.nan)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return stacked

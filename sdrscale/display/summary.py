"""What goes into the summary of a fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from sdrscale.arrays import Array
from sdrscale.display.names import feature_name, label_text, leading, value_text
from sdrscale.display.report import Summary, Table
from sdrscale.labels.result import Result
from sdrscale.labels.wording import counted

if TYPE_CHECKING:
    import xarray as xr

_MOST_ROWS, _MOST_COMPONENTS = 10, 6
_TOLD_IN_WORDS = {"n_samples", "n_rows", "n_omitted", "n_iter", "converged", "stop_reason"}


def summarise(title: str, result: Result, check: xr.Dataset | None = None) -> Summary:
    """`check` is what `check_linearity` returned, if the predictors were at hand."""
    scalars = {name: value for name, (value, dims) in result.details.items() if not dims}
    facts = {
        "rows": _rows(scalars),
        "features": _features(result),
        "components": str(len(result.components) or "0: no direction was found to explain y"),
        "convergence": _convergence(scalars),
    }
    facts |= {name: value_text(scalars[name]) for name in scalars if name not in _TOLD_IN_WORDS}
    notes = list(map(label_text, result.notes))
    if check is not None:
        facts["linearity"] = (
            f"curvature {check.curvature:.3f} (p = {check.curvature_p_value:.2g}), spread "
            f"variation {check.spread_variation:.3f} (p = {check.spread_p_value:.2g})"
        )
        if check.at_risk:
            notes.append(check.advice)
        else:
            facts["linearity"] += f". {check.advice}"
    tables = [*_spectrum(result.eigenvalues), *_loadings(result), *_labelled_details(result)]
    return Summary(title, {name: text for name, text in facts.items() if text}, tables, notes)


def _rows(scalars: dict) -> str:
    n_rows, weight, omitted = scalars["n_rows"], scalars["n_samples"], scalars["n_omitted"]
    weighted = "" if np.isclose(weight, n_rows, rtol=1e-9) else f", of total weight {weight:,.0f}"
    dropped = f"; {omitted:,} omitted for missing values" if omitted else ""
    return f"{n_rows:,} used{weighted}{dropped}"


def _features(result: Result) -> str:
    features, masked = result.features, np.isnan(result.mean)
    text = f"{result.used.sum():,} used"
    if len(features.axes) > 1:
        grid = " × ".join(f"{axis.size} {label_text(axis.dim)}" for axis in features.axes)
        text += f" on a grid of {grid}"
    left_out = {"masked": masked.sum(), "set aside": (~result.used & ~masked).sum()}
    return "; ".join([text, *(f"{count:,} {why}" for why, count in left_out.items() if count)])


def _convergence(scalars: dict) -> str:
    words = []
    if "converged" in scalars:
        words.append("converged" if scalars["converged"] else "NOT converged")
    if "n_iter" in scalars:
        words.append(f"after {counted(int(scalars['n_iter']), 'iteration')}")
    if scalars.get("stop_reason", "converged") != "converged":
        words.append(f"({scalars['stop_reason']})")
    return " ".join(words)


def _spectrum(eigenvalues: Array) -> Iterator[Table]:
    if len(shown := eigenvalues[:_MOST_ROWS]):
        decimals = _decimals(shown)
        rows = [[str(order), f"{value:z.{decimals}}"] for order, value in enumerate(shown)]
        title = "Spectrum" + _part(len(shown), len(eigenvalues))
        yield Table(title, ["order", "eigenvalue"], rows, _bars(shown[:, None]))


def _loadings(result: Result) -> Iterator[Table]:
    if len(result.components):
        used = result.used.nonzero()[0]
        loadings = (result.components[:_MOST_COMPONENTS] * result.scale)[:, used]
        chosen = leading(loadings, _MOST_ROWS)
        shown = loadings[:, chosen].T
        decimals = _decimals(shown)
        rows = [
            [feature_name(result.features, column), *(f"{v:z.{decimals}}" for v in values)]
            for column, values in zip(used[chosen], shown, strict=True)
        ]
        header = ["feature", *(f"score {k}" for k in range(len(loadings)))]
        yield Table("Loadings" + _part(len(chosen), len(used)), header, rows, _bars(shown))


def _labelled_details(result: Result) -> Iterator[Table]:
    """A table for each dimension that a method labels with text, such as its candidates."""
    for dim, (labels, dims) in result.details.items():
        if dims == (dim,) and np.size(labels) and np.asarray(labels).dtype.kind in "OU":
            columns = {n: d.value for n, d in result.details.items() if d.dims == dims and n != dim}
            cells = zip(labels, *columns.values(), strict=True)
            rows = [list(map(value_text, row)) for row in cells]
            header = [dim, *(name.removeprefix(f"{dim}_") for name in columns)]
            yield Table(f"By {dim}", header, rows)


def _decimals(values: Array) -> str:
    """One format for a whole table, which gives its largest number three or four digits."""
    largest = np.abs(values).max()
    if not 1e-4 < largest < 1e6:
        return "2e"
    return f"{max(0, 2 - int(np.floor(np.log10(largest / 3))))}f"


def _bars(values: Array) -> Array:
    return np.nan_to_num(values) / np.maximum(np.abs(np.nan_to_num(values)).max(axis=0), 1e-300)


def _part(shown: int, total: int) -> str:
    return "" if shown == total else f" ({shown} largest of {total:,})"

"""Plots of the Datasets that the inference functions return."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.display.axes import BLUE, GREEN, GREY, ORANGE, panels, plain, whole_ticks

if TYPE_CHECKING:
    import xarray as xr

_SMALLEST_P = 1e-6


def ladle(result: xr.Dataset, *, ax: Any = None) -> Any:
    """The ladle and its two parts. Its lowest point is the estimated dimension."""
    _require(result, "ladle", "ladle")
    returned, (ax,) = panels(ax, 1)
    parts = {"eigenvalue_part": GREEN, "variability_part": GREY}
    for name, colour in parts.items():
        ax.plot(result.dimension, result[name], "--", color=colour, label=name.replace("_", " "))
    ax.plot(result.dimension, result.ladle, "o-", color=BLUE, label="ladle")
    ax.set_ylabel("ladle")
    _mark_estimate(ax, result, result.ladle)
    return returned


def dimension_test(result: xr.Dataset, *, ax: Any = None) -> Any:
    """The p-value of each dimension. The estimate is the first that is not rejected."""
    _require(result, "p_value", "dimension_test", "dimension")
    returned, (ax,) = panels(ax, 1)
    shown = result.p_value.clip(_SMALLEST_P)
    below = (result.p_value < _SMALLEST_P).to_numpy()
    ax.semilogy(result.dimension, shown, color=BLUE)
    ax.plot(result.dimension[~below], shown[~below], "o", color=BLUE)
    if below.any():
        ax.plot(result.dimension[below], shown[below], "v", color=BLUE, label="below $10^{-6}$")
    if (level := result.attrs.get("level")) is not None:
        ax.axhline(level, color=GREY, linestyle="--", label=f"level {level:g}")
    ax.set_ylabel("p-value")
    _mark_estimate(ax, result, shown)
    return returned


def compare(result: xr.Dataset, *, ax: Any = None) -> Any:
    """The agreement of each pair of methods: 1 for the same subspace, 0 for unrelated ones."""
    _require(result, "agreement", "compare")
    values = result.agreement.transpose("method", "other_method").to_numpy()
    side = 2.2 + 0.45 * len(values)
    returned, (ax,) = panels(ax, 1, (side + 0.9, side))
    image = ax.imshow(values, cmap="Blues", vmin=0, vmax=1)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > 0.6 else "black"
        text = "" if np.isnan(value) else f"{value:.2f}"
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")
    places, slanted = np.arange(len(values)), {"rotation": 35, "rotation_mode": "anchor"}
    ax.set_xticks(places, list(map(plain, result.other_method.to_numpy())), ha="right", **slanted)
    ax.set_yticks(places, list(map(plain, result.method.to_numpy())))
    ax.figure.colorbar(image, ax=ax, label="agreement", shrink=0.8)
    return returned


def _mark_estimate(ax: Any, result: xr.Dataset, heights: xr.DataArray) -> None:
    estimate = int(result.estimate)
    ring = {"markersize": 13, "fillstyle": "none", "color": ORANGE, "markeredgewidth": 1.5}
    # Where every dimension is rejected, the estimate lies beyond those that were tested.
    at = heights.reindex(dimension=[estimate])
    ax.plot([estimate], at, "o", label=f"estimate: {estimate}", **ring)
    ax.set_xlabel("dimension")
    ax.margins(0.08)
    whole_ticks(ax)
    ax.legend(fontsize="small")


def _require(result: Any, variable: str, function: str, *dims: str) -> None:
    variables = getattr(result, "data_vars", {})
    if variable not in variables or not set(dims) <= set(variables[variable].dims):
        raise ValueError(f"result must be the Dataset that sdrscale.{function} returns.")

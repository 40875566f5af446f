"""Plots of directions: bars for named columns, a curve along an axis, a map for a grid."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import check_choice
from sdrscale.display.axes import BLUE, GREY, ORANGE, panels, plain
from sdrscale.display.names import label_text, leading
from sdrscale.labels.features import Features

if TYPE_CHECKING:
    import xarray as xr

_HORIZONTAL = ("lon", "longitude", "x")
_MOST_TICKS, _MOST_PANELS = 12, 24


def with_intervals(dataset: xr.Dataset, kind: str, intervals: xr.Dataset | None) -> xr.Dataset:
    """What is drawn: `value`, and `lower` and `upper` in its units where they are given."""
    check_choice("kind", kind, "loadings", "directions", "patterns")
    values = dataset[kind].to_dataset(name="value")
    if intervals is None:
        return values
    if kind == "patterns":
        raise ValueError("intervals are for directions and loadings, not for kind='patterns'.")
    for end in ("lower", "upper"):
        bound = getattr(intervals, "data_vars", {}).get(end)
        if bound is None or not _same_layout(bound, values.value):
            raise ValueError(
                "intervals must hold lower and upper for this fit's components and features. "
                "Pass what bootstrap or asymptotic_covariance gives for the same estimator."
            )
        values[end] = bound.variable * (dataset.scale.variable if kind == "loadings" else 1)
    return values


def draw_loadings(values: xr.Dataset, features: Features, kind: str, most: int, ax: Any) -> Any:
    is_grid = len(features.axes) > 1
    if is_grid and features.axes[-2].labels is None:
        values = values.drop_vars(features.dims[-2], errors="ignore")
    titles, layers = _layers(values)
    first = layers[0].value
    if first.ndim == 2:
        returned, axes = panels(ax, len(layers), (5.0, 3.2))
        for each, layer in zip(axes, layers, strict=True):
            # The layers of one component share a colour scale, so that they can be compared.
            reach = float(abs(values.value.sel(component=int(layer.component))).max())
            _draw_map(each, layer, kind, reach or 1.0)
    elif first.ndim == 0:
        raise ValueError("select leaves a single feature. Leave a dimension to draw along.")
    elif is_grid or (first.size > most and _is_ordered(features, first)):
        returned, axes = panels(ax, len(layers))
        for each, layer in zip(axes, layers, strict=True):
            _draw_curve(each, layer, kind)
    else:
        columns = leading(values.value.to_numpy(), most)
        labelled = features.axes[0].labels is not None
        labels = first[first.dims[0]].to_numpy()[columns]
        names = [plain(label) if labelled else f"x{label}" for label in labels]
        size = (3.4 + 0.07 * max(map(len, names)), 1.3 + 0.22 * len(columns))
        returned, axes = panels(ax, len(layers), size)
        for each, layer in zip(axes, layers, strict=True):
            _draw_bars(each, layer.isel({first.dims[0]: columns}), kind, names)
    for each, title in zip(axes, titles, strict=True):
        each.set_title(title, fontsize="medium")
    return returned


def _same_layout(first: xr.DataArray, second: xr.DataArray) -> bool:
    same = (first[dim].variable.equals(second[dim].variable) for dim in first.dims)
    return first.dims == second.dims and all(same)


def _layers(values: xr.Dataset) -> tuple[list[str], list[xr.Dataset]]:
    """One panel for each component and each layer of a grid, with its title."""
    outer = ["component", *values.value.dims[1:-2]]
    places = list(itertools.product(*(range(values.sizes[dim]) for dim in outer)))
    if len(outer) > 1 and len(places) > _MOST_PANELS:
        raise ValueError(
            f"The grid would take {len(places)} panels. Pick layers along {outer[1:]} with select."
        )
    layers = [values.isel(dict(zip(outer, place, strict=True))) for place in places]
    names = [[f"{d}={label_text(layer[d].values[()])}" for d in outer[1:]] for layer in layers]
    titles = [
        ", ".join([f"score {int(layer.component)}", *map(plain, parts)])
        for layer, parts in zip(layers, names, strict=True)
    ]
    return titles, layers


def _is_ordered(features: Features, values: xr.DataArray) -> bool:
    """Whether the features lie along an axis, as wavelengths and lags do."""
    kind = values[values.dims[0]].dtype.kind
    return kind in "fM" or (kind in "iu" and features.dims != ("feature",))


def _draw_bars(ax: Any, panel: xr.Dataset, kind: str, names: list[str]) -> None:
    values, places = panel.value.to_numpy(), np.arange(len(names))
    ax.barh(places, values, 0.7, color=np.where(values > 0, ORANGE, BLUE), alpha=0.75)
    if "lower" in panel:
        ax.hlines(places, panel.lower, panel.upper, color="black", linewidth=1.2)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(places, names)
    ax.set(xlabel=kind, ylim=(len(names) - 0.4, -0.6))
    ax.use_sticky_edges = False


def _draw_curve(ax: Any, panel: xr.Dataset, kind: str) -> None:
    (dim,) = panel.value.dims
    panel, places = _along(ax.xaxis, panel, dim)
    ax.axhline(0, color=GREY, linewidth=0.8)
    if "lower" in panel:
        ax.fill_between(places, panel.lower, panel.upper, color=BLUE, alpha=0.25, linewidth=0)
    ax.plot(places, panel.value, color=BLUE)
    ax.set_ylabel(kind)


def _draw_map(ax: Any, panel: xr.Dataset, kind: str, reach: float) -> None:
    """Dots mark the cells whose interval excludes zero. Masked cells are grey."""
    down, across = panel.value.dims
    if str(down).lower() in _HORIZONTAL:
        down, across = across, down
    panel, x = _along(ax.xaxis, _unbroken(panel, across).transpose(down, across), across)
    panel, y = _along(ax.yaxis, panel, down)
    values = panel.value.to_numpy()
    limits = {"vmin": -reach, "vmax": reach}
    mesh = ax.pcolormesh(x, y, values, cmap="RdBu_r", shading="nearest", rasterized=True, **limits)
    ax.set_facecolor("#c8c8c8")
    ax.figure.colorbar(mesh, ax=ax, label=kind)
    if "lower" in panel:
        rows, columns = ((panel.lower > 0) | (panel.upper < 0)).to_numpy().nonzero()
        ax.scatter(
            x[columns],
            y[rows],
            min(16, 4000 / values.size),
            "black",
            edgecolors="white",
            linewidths=0.4,
        )
    if down not in panel.coords and not ax.yaxis_inverted():
        ax.invert_yaxis()  # an image, whose first row is at the top


def _unbroken(panel: xr.Dataset, dim: Any) -> xr.Dataset:
    """Longitudes of a region that crosses 0 or 180 degrees, renumbered to run on through it."""
    values = panel[dim]
    is_longitude = str(dim).lower() in _HORIZONTAL[:2] or "east" in str(values.attrs.get("units"))
    if not is_longitude or values.dtype.kind not in "iuf" or values.size < 3:
        return panel
    ordered = np.sort(values.to_numpy().astype(float))
    steps = np.diff(ordered, append=ordered[0] + 360)
    if steps[-1] < 0 or steps[:-1].max() < 2 * max(steps[-1], np.median(steps)):
        return panel
    west = ordered[steps.argmax() + 1]
    west -= 360 * (west > 180)
    return panel.assign_coords({dim: values.copy(data=(values.to_numpy() - west) % 360 + west)})


def _along(axis: Any, panel: xr.Dataset, dim: Any) -> tuple[xr.Dataset, Array]:
    """Label an axis, and give the panel in its order and the position of each entry."""
    units = panel[dim].attrs.get("units")
    axis.set_label_text(plain(f"{dim} ({units})" if units else dim))
    if panel[dim].dtype.kind in "iufM":
        panel = panel.sortby(dim) if dim in panel.coords else panel
        return panel, panel[dim].to_numpy()
    places = np.arange(panel.sizes[dim])
    ticks = places[:: -(-len(places) // _MOST_TICKS)]
    labels = list(map(plain, panel[dim].to_numpy()[ticks]))
    axis.set_ticks(ticks, labels, rotation=90 if axis.axis_name == "x" else 0)
    return panel, places

"""Plots of the response against the scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.display.axes import BLUE, ORANGE, colours, legend
from sdrscale.engine import Block
from sdrscale.numerics.bandwidth import choose_bandwidth
from sdrscale.numerics.extremes import Fences
from sdrscale.numerics.local_linear import Table

_SMOOTH_POINTS = 80
_MOST_IN_LEGEND = 20


def draw_response(ax: Any, block: Block, component: int, names: list[Any]) -> None:
    score, several = block.X[:, component], block.y.shape[1] > 1
    lines = []
    for y, colour in zip(block.y.T, colours(len(names)), strict=True):
        _scatter(ax, score, y, colour if several else BLUE, len(y))
        lines += ax.plot(*smooth(score, y, block.weights), color=colour if several else ORANGE)
    ax.set_xlabel(f"score {component}")
    if several:
        legend(ax, lines, names)


def draw_classes(ax: Any, block: Block, components: list[int], classes: Array) -> None:
    """Two scores against each other, or the distribution of one."""
    codes = np.unique(block.y[:, 0]).astype(int)
    scores, palette, handles = block.X[:, components], colours(len(classes)), []
    bins = np.histogram_bin_edges(scores[:, 0], 40)
    for code in codes:
        own, colour = block.y[:, 0] == code, palette[code]
        if len(components) == 2:
            handles.append(_scatter(ax, scores[own, 0], scores[own, 1], colour, len(own) // 4))
        else:
            heights, _ = np.histogram(
                scores[own, 0], bins, weights=block.weights[own], density=True
            )
            handles.append(ax.stairs(heights, bins, color=colour, fill=True, alpha=0.5))
    ax.set_xlabel(f"score {components[0]}")
    ax.set_ylabel(f"score {components[1]}" if len(components) == 2 else "density")
    if len(codes) <= _MOST_IN_LEGEND:
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        legend(ax, handles, classes[codes], markerscale=1.6, ncols=1 + len(codes) // 13, **beside)


def smooth(x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """A local-linear fit, across the bulk of x."""
    near = ~Fences.of(x[:, None]).exclude(x[:, None])[:, 0]
    x, y, weights = x[near], y[near], weights[near]
    low, high = np.quantile(x, [0.005, 0.995])
    grid, centre, scale = np.linspace(low, high, _SMOOTH_POINTS), x.mean(), x.std() or 1
    fit = choose_bandwidth(Table.of((x[:, None] - centre) / scale, y - y.mean(), weights))
    return grid, y.mean() + fit.predict((grid[None] - centre) / scale)[0]


def _scatter(ax: Any, x: Array, y: Array, colour: Any, crowd: int) -> Any:
    # Fainter in a crowd, so that darkness shows density.
    alpha = float(np.clip(15 / np.sqrt(max(crowd, 1)), 0.15, 0.7))
    return ax.scatter(x, y, 12, color=colour, alpha=alpha, linewidths=0, rasterized=crowd > 1000)

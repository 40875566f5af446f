"""Plots of the response against the scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.display.axes import BLUE, ORANGE, colours, legend
from sdrscale.engine import Block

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
    """A local linear fit, with a window that widens where rows are sparse."""
    low, high = np.quantile(x, [0.005, 0.995])
    grid = np.linspace(low, high, _SMOOTH_POINTS)
    gaps = x - grid[:, None]
    neighbours = min(len(x) - 1, 10 + len(x) // 50)
    reach = np.partition(np.abs(gaps), neighbours, axis=1)[:, neighbours]
    width = np.maximum(reach / 2, max(1.3 * x.std() * len(x) ** -0.2, 1e-12))
    window = weights * np.exp(-0.5 * np.minimum((gaps / width[:, None]) ** 2, 200))
    window /= window.sum(axis=1, keepdims=True)
    offset, level = (window * gaps).sum(axis=1), window @ y
    gaps -= offset[:, None]
    slope = (window * gaps) @ (y - y.mean()) / ((window * gaps**2).sum(axis=1) + 1e-4 * width**2)
    return grid, level - slope * offset


def _scatter(ax: Any, x: Array, y: Array, colour: Any, crowd: int) -> Any:
    # Fainter in a crowd, so that darkness shows density.
    alpha = float(np.clip(15 / np.sqrt(max(crowd, 1)), 0.15, 0.7))
    return ax.scatter(x, y, 12, color=colour, alpha=alpha, linewidths=0, rasterized=crowd > 1000)

"""Features and numbers as a reader sees them."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.labels.features import Features


def feature_name(features: Features, column: int) -> str:
    """A column's label, x3 if it has none, or the coordinates of a cell."""
    places = np.unravel_index(column, features.shape)
    labels = [
        None if axis.labels is None else axis.labels[place]
        for axis, place in zip(features.axes, places, strict=True)
    ]
    if len(labels) == 1:
        return f"x{column}" if features.axes[0].labels is None else label_text(labels[0])
    cell = zip(features.dims, labels, places, strict=True)
    return ", ".join(f"{dim}={label_text(at if name is None else name)}" for dim, name, at in cell)


def label_text(label: Any) -> str:
    """On one line, with nothing that a terminal would act on."""
    if isinstance(label, tuple):
        return f"({', '.join(map(label_text, label))})"
    text = f"{label:.7g}" if isinstance(label, float) else str(label)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def value_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    return f"{value:.4g}" if isinstance(value, float | np.floating) else label_text(value)


def leading(loadings: Array, most: int) -> Array:
    """The columns of (d, p) loadings that matter most to any component, the largest first."""
    sizes = np.nan_to_num(np.abs(loadings))
    sizes = sizes / np.maximum(sizes.max(axis=1, keepdims=True), np.finfo(float).tiny)
    return np.argsort(-sizes.max(axis=0), kind="stable")[:most]

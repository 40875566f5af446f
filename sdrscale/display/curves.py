"""The curves of an additive fit, a panel for each column."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdrscale.display.axes import panels, plain, say
from sdrscale.display.names import feature_name
from sdrscale.labels.result import Result

_BAND = 2.0  # in posterior deviations


def draw_curves(result: Result, components: list[int], most: int, ax: Any) -> Any:
    knots = result.details["knots"].value
    curves, errors = (result.details[name].value[components] for name in ("curves", "curve_errors"))
    # The knots are quantiles, so this is about the variance that a column gives the scores.
    strength = np.nan_to_num(curves.var(axis=2).sum(axis=0))
    shown = np.argsort(-strength, kind="stable")[: min(most, np.count_nonzero(strength))]
    if not len(shown):
        return say(ax, "No column has a curve.")
    returned, axes = panels(ax, len(shown), (3.2, 2.5))
    reach = np.nanmax(np.abs(curves[:, shown]) + _BAND * np.nan_to_num(errors[:, shown]))
    for each, column in zip(axes, shown, strict=True):
        x = knots[column]
        for k, y, error in zip(components, curves[:, column], errors[:, column], strict=True):
            (line,) = each.plot(x, y, marker=".", label=f"score {k}")
            low, high = y - _BAND * error, y + _BAND * error
            each.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        each.set(
            xlabel=plain(feature_name(result.features, column)), ylim=(-1.05 * reach, 1.05 * reach)
        )
        each.locator_params("x", nbins=4)
    axes[0].set_ylabel("part of the score")
    axes[0].legend(frameon=False, fontsize="small")
    return returned

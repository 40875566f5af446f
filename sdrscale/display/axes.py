"""What all plots share: where they draw, their colours, and labels that stay plain text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sdrscale.display.names import label_text

#: Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#8c8c8c"
_MOST_COLUMNS, _LONGEST_LABEL = 3, 40


def panels(ax: Any, count: int, size: tuple[float, float] = (4.0, 3.2)) -> tuple[Any, list[Any]]:
    """What a plot returns, and its axes as a list: those given, or those of a new figure."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise ValueError(
                f"ax holds {len(axes)} axes, but this plot has {count} panels. Pass that many, "
                "or choose what to draw."
            )
        return ax, axes
    import matplotlib.pyplot as plt

    columns = 2 if count == 4 else min(count, _MOST_COLUMNS)
    rows = -(-count // columns)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return axes[0] if count == 1 else np.array(axes), axes


def say(ax: Any, message: str) -> Any:
    """A plot with nothing to draw says why, so that a loop over many fits carries on."""
    returned, axes = panels(ax, 1 if ax is None else np.size(ax))
    for each in axes:
        each.text(0.5, 0.5, message, ha="center", va="center", transform=each.transAxes)
        each.set_axis_off()
    return returned


def plain(label: Any) -> str:
    """A user's label, short enough to leave room for the plot. $ would start mathtext."""
    text = label_text(label)
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[1 - _LONGEST_LABEL // 2 :]}"
    return text.replace("$", r"\$")


def legend(ax: Any, handles: Sequence[Any], labels: Iterable[Any], **options: Any) -> None:
    # The labels go in afterwards, since matplotlib drops any that starts with an underscore.
    box = ax.legend(handles, ["label"] * len(handles), fontsize="small", **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(plain(label))
    for handle in box.legend_handles:
        handle.set_alpha(1)


def colours(count: int) -> list[Any]:
    from matplotlib import colormaps

    if count <= 3:
        return [BLUE, ORANGE, GREEN][:count]
    if count <= 20:
        return list(map(colormaps["tab10" if count <= 10 else "tab20"], range(count)))
    return list(colormaps["turbo"](np.linspace(0, 1, count)))


def whole_ticks(ax: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))

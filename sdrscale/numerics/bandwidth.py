"""How well a local-linear fit on given scores predicts rows that it has not seen.

Scores should be centred, of about unit variance, and uncorrelated.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.numerics.local_linear import Planes, Table, Windows, reference_bandwidth

_LADDER_STEP = 2**0.5
_MOST_RUNGS = 6
#: No row's squared error exceeds that of the mean by more than this many variances.
_WORST_ERROR = 25.0


class Validation(NamedTuple):
    """A fit, with the error that it makes on each row when that row is left out."""

    windows: Windows
    planes: Planes
    residuals: Array  # (q, n)
    loss: float  # their weighted mean square, summed over the responses

    @property
    def bandwidth(self) -> float:
        return self.windows.bandwidth

    def predict(self, points: Array) -> Array:
        """(q, n) at other points (d, n)."""
        return self.planes.blend(points, self.windows.at(points, relative=True))


def most_anchors(d: int) -> int:
    """For rows in memory. More would make no difference beside their sampling error."""
    return 64 if d <= 1 else 32 * (min(d, 4) + 2)


def validate(table: Table, bandwidth: float, most: int | None = None) -> Validation:
    """Fit y on the d variables of table.x at one bandwidth. Costs O(n · anchors)."""
    windows = Windows.covering(table, table.x, bandwidth, most or most_anchors(len(table.x)))
    heights = windows.at(table.x)
    planes = Planes.fit(table, heights, windows)
    # A lone row is predicted by extrapolation, and one wild guess should not decide the loss.
    squares = (table.y - (table.y @ table.weight / table.size)[:, None]) ** 2
    limits = np.sqrt(squares + _WORST_ERROR * (squares @ table.weight / table.size)[:, None])
    residuals = planes.left_out_residuals(table, heights).clip(-limits, limits)
    loss = np.einsum("qn,qn,n->", residuals, residuals, table.weight) / table.size
    return Validation(windows, planes, residuals, float(loss))


def choose_bandwidth(
    table: Table, start: float | None = None, most: int | None = None, widen: bool = True
) -> Validation:
    """The fit of least loss, found by walking from `start` in steps of √2."""
    start = start or _LADDER_STEP * reference_bandwidth(table.size, len(table.x))
    best = first = validate(table, start, most)
    for step in (1 / _LADDER_STEP, _LADDER_STEP)[: 1 + widen]:
        for _ in range(_MOST_RUNGS):
            trial = validate(table, best.bandwidth * step, most)
            if not trial.loss < best.loss * (1 - 1e-4):
                break
            best = trial
        if best is not first:
            break
    return best


def narrowed(bandwidth: float, sample: Table, n_rows: float) -> float:
    """A sample's bandwidth, for all rows. Blending cuts the bias, so it need not fall fast."""
    return float(bandwidth * (sample.size / n_rows) ** (1 / (len(sample.x) + 6)))

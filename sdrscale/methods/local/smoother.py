"""A fitted local-linear curve or surface of bounded size, for predicting at new scores."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.local.bulk import Frame
from sdrscale.methods.local.responses import Standardised
from sdrscale.methods.local.stream import Stream
from sdrscale.numerics.bandwidth import choose_bandwidth, narrowed, validate
from sdrscale.numerics.local_linear import Planes, Table, Windows, blend, plane_sums
from sdrscale.numerics.sampling import take_with_rare_values

MOST_ANCHORS = 512
SAMPLE_ROWS = 2**13

_TILE_ROWS = 512
#: Scores that recur this often are discrete, and new rows will fall on them again.
_RECURRING = 8


class Surface(NamedTuple):
    """Planes around at most 512 anchors, blended. Beyond the training scores it stays level."""

    low: Array  # (d,): the range of the scores
    high: Array
    centre: Array  # u = (scores - centre) @ matrix is white
    matrix: Array
    anchors: Array  # (d, m)
    shares: Array  # (m,)
    coefficients: Array  # (m, 1 + d, q)
    bandwidth: float

    @classmethod
    def fit(
        cls,
        blocks: Blocks,
        responses: Blocks,
        encode: Callable[[Array], Array],
        bandwidth: float | None = None,
        seed: int = 0,
    ) -> Surface:
        """Of encode(y) on the scores in block.X: one pass, and a second above 8,192 rows."""
        sample = take_with_rare_values(blocks, responses, SAMPLE_ROWS, seed)
        frame = _robust_frame(sample)
        sample = sample.rows(frame.is_near(frame.apply(sample.X)))
        units = Standardised.of(encode(sample.y), sample.weights)
        if sample.y.shape[1] == 1:  # indicators share a scale, or a rare one picks the bandwidth
            units = Standardised(units.mean, np.ones_like(units.scale) * units.scale.max())
        rows = frame.apply(sample.X), units(encode(sample.y)), sample.weight
        table = Table.of(*rows)
        if _RECURRING * len(table.weight) <= sample.n_rows:
            table = Table.of(*rows, merge=False)
        if bandwidth is None:
            windows, planes, *_ = choose_bandwidth(table, most=MOST_ANCHORS)
        else:
            windows, planes, *_ = validate(table, bandwidth, MOST_ANCHORS)
        if blocks.n_rows > SAMPLE_ROWS:
            bandwidth = bandwidth or narrowed(windows.bandwidth, table, blocks.n_rows)
            windows = Windows.covering(table, table.x, bandwidth, MOST_ANCHORS)
            planes = _fit_all_rows(Stream(blocks, frame, lambda y: units(encode(y))), windows)
        coefficients = planes.coefficients * units.scale
        coefficients[:, 0] += units.mean
        layout = sample.X.min(axis=0), sample.X.max(axis=0), frame.centre, frame.matrix
        return cls(*layout, windows.anchors, planes.shares, coefficients, windows.bandwidth)

    def __call__(self, scores: Array) -> Array:
        """(n, d) to (n, q). A row with a NaN score gets NaN."""
        values = np.full((len(scores), self.coefficients.shape[2]), np.nan)
        windows = Windows(self.anchors, self.shares, self.bandwidth)
        known = np.flatnonzero(~np.isnan(scores).any(axis=1))
        for start in range(0, len(known), _TILE_ROWS):
            rows = known[start : start + _TILE_ROWS]
            points = self.matrix.T @ (scores[rows].clip(self.low, self.high) - self.centre).T
            heights = windows.at(points, relative=True)
            values[rows] = blend(self.coefficients, self.shares, points, heights).T
        return values


def _robust_frame(sample: Block) -> Frame:
    """A transformer from elsewhere may give its scores any units."""
    if not sample.X.shape[1]:
        return Frame.identity(0)
    units = Standardised.of(sample.X, sample.weights)
    frame = Frame.of(units(sample.X), sample.weights)
    centre, matrix = units.mean + frame.centre * units.scale, frame.matrix / units.scale[:, None]
    return frame._replace(centre=centre, matrix=matrix)


def _fit_all_rows(stream: Stream, windows: Windows) -> Planes:
    axes, count = np.eye(len(windows.anchors)), len(windows.masses)
    sums = stream.reduce(lambda tile: plane_sums(tile, windows.at(tile.x)), axes, count)
    return Planes.solve(sums, windows)

"""From a reducer's scores to predictions: the forward model's link, fitted alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.methods.forward.families import Family
from sdrscale.methods.forward.link import Link, LinkFit, each_times, weighted_grams
from sdrscale.methods.forward.model import bend_of, count_knots, stretch_for
from sdrscale.methods.forward.ridge import to_grid
from sdrscale.methods.forward.spline import Spline
from sdrscale.numerics.whitening import whiten_rows

_TILE_ROWS = 2**11
_MOST_KNOTS, _ROWS_PER_KNOT = 400, 5
_LEAST_GAIN = 2.0
#: The multiplications in one step's Gram matrices, which limit the knots.
_MOST_WORK = 2e9
#: Scores count as at most this many deviations out, so that no sum overflows.
_FARTHEST = 1e6


@dataclass(frozen=True, eq=False)
class Surface:
    """A link on scores in any units."""

    centre: Array  # (d,)
    matrix: Array  # (d, r): whitens them
    link: Link

    def __call__(self, scores: Array) -> Array:
        """(K, n) from (n, d). A row with a NaN score gets NaN."""
        tiles = np.array_split(scores, len(scores) // _TILE_ROWS + 1)
        outputs = np.hstack([self.link(self.whiten(tile)) for tile in tiles])
        return np.where(np.isnan(scores).any(axis=1), np.nan, outputs)

    def whiten(self, scores: Array) -> Array:
        """(r, n)."""
        white = self.matrix.T @ (scores.clip(-1e150, 1e150) - self.centre).T
        return white / np.maximum(np.abs(white).max(axis=0, initial=0) / _FARTHEST, 1)


class Smoother(NamedTuple):
    """Fits links to the scores of rows in memory."""

    centre: Array
    matrix: Array
    scores: Array  # (r, n), white
    weight: Array  # each row's evidence

    @classmethod
    def of(cls, scores: Array, weight: Array) -> Smoother:
        """From scores (n, d)."""
        centre, matrix = np.zeros(0), np.zeros((0, 0))
        if scores.shape[1]:
            whitening = whiten_rows(scores, weight)
            centre, matrix = whitening.mean, whitening.matrix
        return cls(centre, matrix, to_grid(matrix.T @ (scores - centre).T), weight)

    def surface(self, link: Link) -> Surface:
        return Surface(self.centre, self.matrix, link.compact())

    def plane(self, family: Family, target: Array) -> LinkFit:
        cover = Spline.through(self.scores, self.weight, np.eye(len(self.scores)), 0)
        start = LinkFit.start(family, target, self.weight)
        return start.refitted(cover, target, self.weight, 8).refitted(cover, target, self.weight, 8)

    def curved(self, plane: LinkFit, target: Array, most_knots: int = _MOST_KNOTS) -> LinkFit:
        """The spline, whose knots are doubled while that helps on held-out rows."""
        (d, n), weight, n_outputs = self.scores.shape, self.weight, len(plane.outputs)
        if not d:
            return plane
        most = int(min(most_knots, n / _ROWS_PER_KNOT, np.sqrt(_MOST_WORK / (n * n_outputs))))
        fit, stretch, n_knots = plane, np.eye(d), count_knots(d, n)
        best, top = plane, -np.inf
        while True:
            cover = Spline.through(self.scores, weight, stretch, n_knots, n_outputs)
            fit = replace(fit, smoothness=fit.smoothness.woken()).refitted(cover, target, weight, 6)
            score = fit.held_out_likelihood(target, weight)
            is_smooth = fit.freedom < n_knots * n_outputs / 8
            if score < top + _LEAST_GAIN or n_knots >= most or is_smooth:
                return fit if score > top else best
            best, top = fit, score
            link = fit.link
            slopes = link.spline.slopes(link.coefficients, link.spline.at(self.scores))
            information = fit.family.derivatives(target, fit.outputs, weight).diagonal
            stretch, n_knots = stretch_for(bend_of(slopes, information)), min(2 * n_knots, most)

    def on_all_rows(
        self, fit: LinkFit, blocks: Blocks, encode: Callable[[Array], Array], unit: float
    ) -> Link:
        """After one of Newton's steps on all rows, each with `unit` times its weight as evidence.

        It is exact for least squares. The outputs must not be coupled.
        """
        surface, family, link = self.surface(fit.link), fit.family, fit.link

        def sums(block: Block) -> tuple[Array, Array]:
            terms = link.spline.terms(link.spline.at(surface.whiten(block.X)))
            outputs = link.coefficients @ terms
            local = family.derivatives(encode(block.y), outputs, unit * block.weights)
            return weighted_grams(terms, local.diagonal), local.score @ terms.T

        grams, gradient = blocks.reduce_tiles(sums, _TILE_ROWS)
        gradient = gradient - each_times(fit.penalty, link.coefficients)
        step = np.linalg.solve(grams + fit.penalty, gradient[..., None])[..., 0]
        return Link(link.spline, link.coefficients + step)

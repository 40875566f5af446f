"""The loss of `CSS` for a moment method, on rows in memory or on all rows.

Bases are for the whitened z of the training data. For example, to go on from a basis (r, d)::

    loss = loss_on_rows(method, functions, rows, data, d, degree, "studentized")
    found = descend(loss.objective, basis[None])
    residuals, jacobian = loss.residuals(frames_of(found.bases))
"""

from __future__ import annotations

from functools import partial, reduce
from itertools import starmap

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.methods.css.power_sums import PowerSums, SortedRows
from sdrscale.methods.css.solution_space import SolutionSpaceLoss
from sdrscale.methods.css.subspace_search import pieces, sum_pieces
from sdrscale.methods.fitting.training import ResponseFunctions, Training
from sdrscale.methods.moment.base import MomentMethod
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.sums import Sums
from sdrscale.numerics.whitening import Whitening


def loss_on_rows(
    method: MomentMethod,
    functions: ResponseFunctions,
    rows: Block,
    data: Training,
    d: int,
    degree: int,
    kind: str = "published",
) -> SolutionSpaceLoss:
    """On weighted rows of X in memory, which are centred on their own mean. d may be 0."""
    whitening = data.whitening
    parts = [(p._replace(X=whitening.apply(p.X)), functions(p)) for p in pieces(rows)]
    sums = reduce(Sums.merge, starmap(Sums.of, parts)).centred()
    columns = [SortedRows(z.X - sums.origin, z.weights / sums.totals[0], b) for z, b in parts]

    def read(bases: Array, degree: int, with_zz: bool) -> PowerSums:
        return reduce(PowerSums.merge, (part.sum(bases, degree, with_zz) for part in columns))

    contrasts = partial(method.contrasts, functions=functions)
    moments = Moments.of(sums).muted(data.idle_rare_axes(functions))
    return SolutionSpaceLoss(read, moments, contrasts, _metric(whitening, kind), d, degree)


def loss_on_all(
    method: MomentMethod,
    functions: ResponseFunctions,
    data: Training,
    d: int,
    degree: int,
    kind: str = "published",
) -> SolutionSpaceLoss:
    """On all rows. Each evaluation takes one pass over X, for any number of frames."""
    moments, whitening, n = data.moments(functions), data.whitening, data.survey.weight

    def read(bases: Array, degree: int, with_zz: bool) -> PowerSums:
        def of_piece(piece: Block) -> PowerSums:
            columns = SortedRows(whitening.apply(piece.X), piece.weights / n, functions(piece))
            return columns.sum(bases, degree, with_zz)

        return sum_pieces(data, of_piece)

    contrasts = partial(method.contrasts, functions=functions)
    return SolutionSpaceLoss(read, moments, contrasts, _metric(whitening, kind), d, degree)


def _metric(whitening: Whitening, kind: str) -> Array | None:
    """From z to the standardised columns in use."""
    if kind == "studentized":
        return None
    kept = whitening.kept
    return np.linalg.inv(whitening.matrix[kept] * whitening.scale[kept, None])

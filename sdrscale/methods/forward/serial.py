"""What a held-out score overstates where a row that is left out still has its neighbours in."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sdrscale.arrays import Array
from sdrscale.methods.forward.model import Model, Observations
from sdrscale.methods.forward.starts import residuals

_LONGEST_BLOCK = 64


def serial_cost(
    model: Model, simpler: Model, rows: Observations, block_length: int, cost: float
) -> float:
    """What serial noise lets a model earn over a simpler one, if independent noise gives `cost`.

    The link leaves out whole blocks. Each degree of freedom of the directions gains half the
    factor from noise, of which leaving out a row takes back 1.
    """
    losses, factor = [], 1.0
    for each in (model, simpler) if simpler.d else (model,):
        fit = replace(each.fit, held_out=_without_neighbours(each, rows, block_length))
        kept, left = (one.held_out_likelihood(rows.target, rows.weight) for one in (each.fit, fit))
        losses.append(kept - left)
        # A model that follows slow noise hides it, so the simpler one's residuals count too.
        found = _factor(each.held_out, residuals(replace(each, fit=fit), rows), block_length)
        factor = max(factor, found)
    overfit = max(factor / 2 - 1, 0) * (model.freedom - simpler.freedom)
    return cost + max((factor - 1) * cost + overfit + losses[0] - sum(losses[1:]), 0)


def _factor(scores: Array, residuals: Array, block_length: int) -> float:
    """How many successive rows tell as much as one, about these scores (d, n).

    It compares the variance of the likelihood's gradient over blocks with that over single rows.
    """
    centred = (scores - scores.mean(axis=1, keepdims=True)).clip(-3, 3)
    starts = np.arange(0, scores.shape[1], block_length)
    of_blocks = sum((np.add.reduceat(residuals * u, starts, axis=1) ** 2).sum() for u in centred)
    of_rows = (centred**2).sum(axis=0) @ (residuals**2).sum(axis=0) + 1e-300
    return float(max(of_blocks / of_rows, 1))


def _without_neighbours(model: Model, rows: Observations, block_length: int) -> Array:
    """(K, n): each row's outputs, had the link seen no row of its block."""
    fit, n, length = model.fit, len(rows.weight), min(block_length, _LONGEST_BLOCK)
    terms = fit.link.spline.terms(fit.link.spline.at(model.scores))
    local = fit.family.derivatives(fit.target, fit.outputs, rows.weight)

    def in_blocks(values: Array) -> Array:
        """(blocks, length, k) from (k, n)."""
        return np.pad(values.T, [(0, -n % length), (0, 0)]).reshape(-1, length, len(values))

    held_out = fit.held_out.copy()
    for k, root in enumerate(fit.roots):
        whitened, information = root.T @ terms, 0.999 * local.diagonal[k : k + 1]
        covariance = (blocks := in_blocks(whitened)) @ blocks.mT
        system = np.eye(length) - covariance * in_blocks(information).mT
        of_block = np.linalg.solve(system, covariance @ in_blocks(local.score[k : k + 1]))
        spread = (whitened**2).sum(axis=0)
        of_row = spread * local.score[k] / np.maximum(1 - spread * information[0], 0.1)
        held_out[k] -= of_block.ravel()[:n] - of_row
    return held_out

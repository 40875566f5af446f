"""Fits for p near or above n: a ridge, or leading principal components, and how much of it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.labels.result import Detail
from sdrscale.methods.fitting.estimate import Estimate
from sdrscale.methods.fitting.reduction import Reduction, standing_in
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics import principal
from sdrscale.numerics.explanation import Targets, explanation
from sdrscale.numerics.spread import Spread
from sdrscale.numerics.whitening import whiten_rows

#: With this many rows for each column, "auto" adds no ridge.
_AMPLE_ROWS = 20
#: The choices of "auto", as effective dimensions for each row.
_SHARES = (0.01, 0.025, 0.06, 0.15, 0.35, 0.7)
_UNVALIDATED_SHARE = 0.1
_FOLDS = 4
_LEAST_VALIDATED_ROWS = 40
#: With more rows than this, one fold is enough.
_MOST_ROTATED_ROWS = 2000
#: From this many rows for each column, no ridge is a choice, and must be beaten by these margins.
_ROWS_TO_GO_WITHOUT, _LEAST_GAIN, _LEAST_SHARE = 2, 3.0, 0.02
_MAX_VALIDATED_COMPONENTS = 1000
#: A method that takes no ridge gets at least this many components, and this many at most.
_LEADING_COMPONENTS = (4, 50)


def regularize(
    plain: Training, setting: float | str, estimate: Callable[[Training], Estimate], ridged: bool
) -> Training:
    """With `ridged`, whitening adds the ridge to the correlation matrix.

    A ridge does not restrain a search over directions, so a method that searches gets as many
    leading components as the ridge leaves effective dimensions.
    """
    n, p, rows = plain.n_rows, plain.n_features, plain.rows
    plain.details = {"regularization": Detail(0.0), "n_principal_components": Detail(p)}
    if setting == "auto" and n >= _AMPLE_ROWS * p:
        return plain
    if ridged and p <= n and not isinstance(setting, str):
        return Training(rows, float(setting))
    if p > n:
        spread = plain.spread()
        if rows.design is not None and (sparse := rows.sparse) is not None:
            components = principal.from_sparse_rows(sparse, spread, rows.design.origin)
        else:
            components = principal.from_row_products(plain.blocks, spread)
    else:
        whitening = plain.whitening
        spread = Spread(plain.survey.weight, whitening.mean, whitening.scale**2)
        components = principal.from_covariance(plain.blocks, spread, whitening.covariance)
    variances = components.variances

    def lift(directions: Array) -> tuple[Array, Array]:
        both = np.hstack([directions, variances[: len(directions), None] * directions])
        directions, patterns = np.hsplit(components.expand(both), 2)
        return directions * spread.inverse_scale[:, None], patterns * spread.scale[:, None]

    def training(ridge: float) -> Training:
        width = len(variances) if ridged else _leading(variances, ridge, n)
        if width == p and not ridged:
            return plain
        scores = components.scores.map(lambda block: block._replace(X=block.X[:, :width]))
        details = {"regularization": Detail(ridge), "n_principal_components": Detail(width)}
        reduction = Reduction(rows.columns, spread, lift, details, plain)
        ridges = ridge / variances if ridged else 0.0
        return Training(standing_in(rows, scores, width), ridges, reduction)

    if not isinstance(setting, str):
        return training(float(setting))
    can_go_without = n >= _ROWS_TO_GO_WITHOUT * p
    if n < _LEAST_VALIDATED_ROWS or len(variances) > _MAX_VALIDATED_COMPONENTS:
        return plain if can_go_without else training(_ridge_for(variances, _UNVALIDATED_SHARE * n))
    choices = [training(_ridge_for(variances, share * n)) for share in _SHARES]
    distinct = {(each.n_features, np.max(each.ridge)): each for each in choices}
    losses = {each: _validation_loss(each, estimate) for each in distinct.values()}
    best = min(losses, key=losses.__getitem__)
    if can_go_without and best is not plain:
        # A fold has fewer rows than the fit, which flatters any restraint.
        margin = _LEAST_GAIN + _LEAST_SHARE * abs(losses[best])
        return best if losses[best] + margin < _validation_loss(plain, estimate) else plain
    return best


def _effective_dimensions(variances: Array, ridge: float) -> float:
    return float((variances / (variances + ridge)).sum())


def _ridge_for(variances: Array, dimensions: float) -> float:
    """The ridge that leaves about that many effective dimensions."""
    ridges = np.geomspace(variances[-1] / 100, variances.sum(), 200)
    enough = (r for r in ridges if _effective_dimensions(variances, r) <= max(dimensions, 2))
    return float(next(enough))


def _leading(variances: Array, ridge: float, n: int) -> int:
    least, most = _LEADING_COMPONENTS
    count = max(round(_effective_dimensions(variances, ridge)), least)
    return max(min(count, max(most, n // _AMPLE_ROWS), n // 4, len(variances)), 1)


def _validation_loss(data: Training, estimate: Callable[[Training], Estimate]) -> float:
    """How badly the scores explain y on rows that the directions have not seen."""
    rows = data.blocks.take(data.n_rows, seed=0)
    # Dealt out in the order of y, so that each fold has every class, row order is moot, and a
    # row leaves together with its copies.
    keys = np.column_stack([rows.y, (rows.X**2).sum(axis=1).astype(np.float32)])
    folds = np.unique(keys, axis=0, return_inverse=True)[1].ravel() % _FOLDS
    targets = Targets.of(rows, data.n_classes)(rows.y)
    loss = 0.0
    for fold in range(_FOLDS if data.n_rows <= _MOST_ROTATED_ROWS else 1):
        seen, unseen = data.subset(rows.rows(folds != fold)), rows.rows(folds == fold)
        try:
            basis = estimate(seen).basis
        except FitRefused:  # too many components for this method on the rows of a fold
            return np.inf
        if not basis.size:
            continue
        scores = unseen.X @ (seen.whitening.matrix @ basis)
        scores = whiten_rows(scores, unseen.weights).apply(scores)
        whole = np.eye(scores.shape[1])[None]
        weight = unseen.weights / unseen.weights.mean()
        loss -= explanation(scores, targets[folds == fold], weight, whole, held_out=True)[0]
    return loss

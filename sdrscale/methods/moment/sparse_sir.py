"""Sliced inverse regression on the few predictors that matter."""

from __future__ import annotations

from functools import cache

import numpy as np
from sklearn.utils.metaestimators import available_if

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_choice, check_integer
from sdrscale.engine import Block
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import DEFAULT_COMPONENTS
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.preparation import require_variation
from sdrscale.methods.fitting.reduction import Reduction, standing_in
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.sir import SIR
from sdrscale.methods.moment.stepwise import select_columns

_MOST_SELECTED, _MOST_SLICES = 100, 128
#: Up to this width one pass finds all correlations; above it, each step takes a pass.
_NARROW = 1000


@estimator
class SparseSIR(SIR):
    """SIR whose directions are zero on all but a few predictors, for any p.

    Predictors enter one at a time, each the one that most raises the leading canonical
    correlations between X and the slices. The extended BIC says when to stop and which to take
    out again, and SIR is fitted to those that remain. Like SIR, it misses a predictor whose
    effect is symmetric. Of two predictors that are nearly equal it keeps one.

    Parameters
    ----------
    n_components : int, optional
        By default 2, or fewer where fewer can be identified or are selected. A number selects at
        least that many predictors.
    n_selected : int, optional
        How many predictors to keep. By default the criterion decides, up to 100 and to a
        quarter of the rows.

    Attributes
    ----------
    selected_ : ndarray of bool, shape (p,)

    Notes
    -----
    Reads X four times for p up to 1,000, and above that once more for each step. Tests and
    intervals do not allow for the selection, so they refuse this estimator.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(300, 2000))
    >>> fit = sdr.SparseSIR(n_components=1).fit(X, np.exp(X[:, 7] - X[:, 42]))
    >>> fit.selected_.nonzero()[0]
    array([ 7, 42])
    """

    n_selected: int | None = None

    # The selection needs all rows at once.
    partial_fit = merge = available_if(lambda _: False)(SIR.partial_fit)

    _theory = "sdrscale.methods.moment.theory:SelectionTheory"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("n_selected", self.n_selected, self.n_components or 1, None)
        check_choice("regularization", self.regularization, None)

    def invariances(self) -> dict[Invariance, Holds]:
        held = super().invariances()
        del held[Invariance.LINEAR_MAPS_OF_X]
        return held

    def assumptions(self) -> Assumptions:
        return Assumptions(linearity=True)

    def _prepare(self, rows: Rows) -> Training:
        require_variation(rows, regularized=True)
        if rows.group_labels is not None:
            raise FitRefused("SparseSIR takes no groups. Use SIR(regularization=...) with them.")
        data = Training(rows)
        n, p, spread = data.survey.weight, data.n_features, data.spread()
        if self.n_selected and self.n_selected > min(p, data.n_rows // 2):
            raise FitRefused(
                f"n_selected={self.n_selected} is too large for {data.n_rows} rows and {p} "
                "features. Keep at most the features, and half the rows."
            )
        slices = self.response_functions(data)
        if slices.size > _MOST_SLICES:
            raise FitRefused(
                f"SparseSIR takes at most {_MOST_SLICES} slices, but y gives {slices.size:,}. "
                "Lower n_slices or join classes, or use SIR with a regularization."
            )
        d = min(self.n_components or DEFAULT_COMPONENTS, slices.size - 1)

        def against(block: Block, weighted: Array) -> Array:
            """Σ w v xᵀ, given the rows of w v as columns, for standardised x."""
            return weighted @ (block.X - spread.mean) * spread.inverse_scale / n

        def by_slice(block: Block) -> tuple[Array, Array]:
            indicators = (slices.codes(block) == np.arange(slices.size)[:, None]) * block.weights
            return against(block, indicators), indicators.sum(axis=1) / n

        @cache
        def rows_of_correlation(start: int, stop: int) -> Array:
            mean, inverse = spread.mean[start:stop], spread.inverse_scale[start:stop]
            return data.blocks.reduce(
                lambda b: against(b, ((b.X[:, start:stop] - mean) * inverse).T * b.weights)
            )

        def correlations(column: int) -> Array:
            if p <= _NARROW:
                return rows_of_correlation(0, p)[column]
            return rows_of_correlation(column, column + 1)[0]

        first, shares = data.blocks.reduce(by_slice)
        means = first[shares > 0].T / np.sqrt(shares[shares > 0])
        least = self.n_selected or self.n_components or 1
        most = self.n_selected or max(min(_MOST_SELECTED, data.n_rows // 4), least)
        chosen = select_columns(
            means, spread.variance > 0, correlations, n, d, range(least, most + 1)
        )
        selected = np.isin(np.arange(p), chosen)

        def lift(directions: Array) -> tuple[Array, Array]:
            full = np.zeros((p, directions.shape[1]))
            full[chosen] = directions
            correlation = np.column_stack([correlations(column) for column in chosen])
            patterns = correlation @ (directions * spread.scale[chosen, None])
            return full, patterns * spread.scale[:, None]

        details = {"selected": Detail(selected, ("feature",))}
        blocks = data.blocks.map(lambda block: block._replace(X=block.X.take(chosen, axis=1)))
        reduction = Reduction(rows.columns, spread, lift, details, data)
        return Training(standing_in(rows, blocks, len(chosen)), 0.0, reduction)

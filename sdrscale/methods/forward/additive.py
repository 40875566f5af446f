"""`AdditiveSDR`: `AutoSDR` on more terms, which let each column act through a curve."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.labels.result import Detail
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.estimate import Estimate
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.forward.auto_sdr import AutoSDR, Found
from sdrscale.methods.forward.model import Linearised
from sdrscale.numerics.extremes import Extremes
from sdrscale.numerics.spectra import inverse_root
from sdrscale.numerics.spread import Spread

__all__ = ["AdditiveSDR"]

_RAMPS, _ROWS_PER_RAMP, _TAIL_SHARE = 12, 40, 0.002
_MOST_CURVES, _ROWS_PER_CURVE = 40, 12
#: In log-likelihood. A second search is a second chance to fit noise.
_MARGIN = 4.0
_KNOT_ROWS = 2**13
#: Sparse rows with more terms than this stay linear, since ramps would make them dense.
_MOST_SPARSE_TERMS = 1000


@estimator
class AdditiveSDR(AutoSDR):
    """`AutoSDR` whose scores are sums of curves of single columns.

    Real columns act through curves: skewed counts, hours of the day, thresholds. Up to 40 numeric
    columns get one, which is linear between their quantiles. All stay straight unless the curves
    predict held-out rows better. Beyond the data only a column's linear part carries on.

    Parameters
    ----------
    n_components, max_components, random_state, weight_type
        As for `AutoSDR`.

    Attributes
    ----------
    curved_ : ndarray of bool, shape (p,)
    knots_ : ndarray of shape (p, k)
        Quantiles from 0.2% to 99.8%. NaN for a term that could not have a curve.
    curves_, curve_errors_ : ndarray of shape (d, p, k)
        What a column adds to each score at its knots, and the posterior deviation of that for a
        known link. `plot.curves()` draws them.
    components_ : ndarray of shape (d, p)
        The linear part alone, so read the curves instead.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(800, 4))
    >>> index = np.abs(X[:, 0]) + np.sin(2 * X[:, 1]) + X[:, 2]
    >>> fit = sdr.AdditiveSDR(1).fit(X, np.exp(index / 2) + 0.1 * rng.normal(size=800))
    >>> round(float(np.corrcoef(fit.transform(X)[:, 0], index)[0, 1]), 1)
    1.0
    """

    _theory = "sdrscale.methods.forward.theory:AdditiveTheory"

    def estimate(self, data: Training) -> Estimate:
        owners = data.rows.owners
        found = self._find(data, owners)
        ramps = _Ramps.of(data, _promise(found, data), self.random_state)
        is_curved = False
        if len(ramps.columns):
            more = np.append(owners, owners.max() + 1 + ramps.owners)
            curved = self._find(ramps.added_to(data), more)
            if is_curved := curved.profit > found.profit + _MARGIN and curved.model.d > 0:
                found = curved
        return _with_curves(found, ramps, is_curved, data)


@dataclass(frozen=True, eq=False)
class _Ramps:
    """Terms that rise from 0 to 1 between two neighbouring knots of a column."""

    columns: Array  # (c,)
    knots: Array  # (c, k); tied ones have no ramp between them

    @classmethod
    def of(cls, data: Training, promise: Array, seed: int) -> _Ramps:
        """For the most promising of the columns that have more than two values."""
        design, spread, (low, high) = data.rows.design, data.spread(), data.extremes[:2]
        count = int(np.clip(data.n_rows // _ROWS_PER_RAMP, 3, _RAMPS))
        most = min(_MOST_CURVES, data.n_rows // _ROWS_PER_CURVE)
        bound = (high - spread.mean) * (spread.mean - low)
        is_open = (spread.variance > 0) & (np.abs(spread.variance - bound) > 1e-6 * bound)
        if design is not None and design.is_sparse and data.n_features > _MOST_SPARSE_TERMS:
            is_open[:] = False
        order = np.argsort(-promise, kind="stable")
        columns = np.sort(order[is_open[order]][:most])
        if not len(columns):
            return cls(columns, np.empty((0, count + 1)))
        rows = data.blocks.map(lambda b: b._replace(X=b.X[:, columns])).take(_KNOT_ROWS, seed)
        # Denser in the tails, where equal shares would span most of a column's range.
        shares = (1 - np.cos(np.linspace(0, np.pi, count + 1))) / 2
        shares = shares.clip(_TAIL_SHARE, 1 - _TAIL_SHARE)
        knots = np.quantile(rows.X, shares, axis=0, method="inverted_cdf", weights=rows.weights).T
        varies = knots[:, 0] < knots[:, -1]
        return cls(columns[varies], knots[varies].astype(float))

    @property
    def owners(self) -> Array:
        """For each ramp, its place in `columns`."""
        return np.diff(self.knots).nonzero()[0]

    def __call__(self, values: Array) -> Array:
        """(n, ramps), from values (n, c) of its columns."""
        owners, places = np.diff(self.knots).nonzero()
        low, high = self.knots[owners, places], self.knots[owners, places + 1]
        return ((values[:, owners] - low) / (high - low)).clip(0, 1)

    def added_to(self, data: Training) -> Training:
        def widened(block: Block) -> Block:
            return block._replace(X=np.hstack([block.X, self(block.X[:, self.columns])]))

        count, spread, extremes = len(self.owners), data.spread(), data.extremes
        width = data.n_features + count
        blocks = data.blocks.map(widened, width)
        own = data.blocks.map(lambda b: b._replace(X=self(b.X[:, self.columns])), count).reduce(
            lambda block: Spread.of(block.X, block.weights)
        )
        wider = Training(data.rows.with_blocks(blocks, columns=np.arange(width)))
        moments = (np.append(*pair) for pair in zip(spread[1:], own[1:], strict=True))
        low, high, has_gap = (
            np.append(each, np.full(count, k))
            for each, k in zip(extremes[:3], (0, 1, 0), strict=True)
        )
        wider.know(Spread(spread.weight, *moments), Extremes(low, high, has_gap))
        return wider


def _promise(linear: Found, data: Training) -> Array:
    """Each term's squared loadings and correlations with the linear scores."""
    estimate, spread = linear.estimate, data.spread()
    assert estimate.patterns is not None
    loadings = estimate.basis * spread.scale[:, None]
    correlations = estimate.patterns * spread.inverse_scale[:, None]
    return (loadings**2 + np.abs(loadings * correlations)).sum(axis=1)


def _with_curves(found: Found, ramps: _Ramps, is_curved: bool, data: Training) -> Estimate:
    """In terms of X's own columns, with white scores that rise with their strongest column."""
    estimate, p, spread = found.estimate, data.n_features, data.spread()
    assert estimate.patterns is not None
    turn = inverse_root(estimate.basis.T @ estimate.patterns)
    correlations = estimate.patterns[:p] @ turn * spread.inverse_scale[:, None]
    strongest = correlations[np.abs(correlations).argmax(axis=0), np.arange(len(turn))]
    turn = turn * np.where(strongest < 0, -1, 1)
    basis, (c, k) = estimate.basis @ turn, ramps.knots.shape

    # Each column's centred terms at each of its knots.
    terms = np.zeros((c, k, len(basis)))
    terms[np.arange(c), :, ramps.columns] = ramps.knots - spread.mean[ramps.columns, None]
    if is_curved:
        places = p + np.arange(len(ramps.owners))
        terms[ramps.owners, :, places] = (ramps(ramps.knots.T) - found.scaling.mean[p:]).T
    knots, curves, errors = np.full((p, k), np.nan), *np.full((2, len(turn), p, k), np.nan)
    knots[ramps.columns] = ramps.knots
    curves[:, ramps.columns] = (terms @ basis).transpose(2, 0, 1)
    errors[:, ramps.columns] = _deviations(found, terms, data.n_rows)

    selected = estimate.details["selected"].value
    curved = np.isin(np.arange(p), ramps.columns) & is_curved
    chosen = np.isin(np.arange(p), ramps.columns[ramps.owners[selected[p:]]] if is_curved else [])
    details = estimate.details | {
        "selected": Detail(selected[:p] | chosen, ("feature",)),
        "curved": Detail(curved, ("feature",)),
        "knots": Detail(knots, ("feature", "knot")),
        "curves": Detail(curves, ("component", "feature", "knot")),
        "curve_errors": Detail(errors, ("component", "feature", "knot")),
    }
    held_out = estimate.held_out and estimate.held_out._replace(X=estimate.held_out.X @ turn)
    patterns = estimate.patterns[:p] @ turn
    return replace(
        estimate,
        basis=basis[:p],
        patterns=patterns,
        details=details,
        held_out=held_out,
        is_standard=True,
    )


def _deviations(found: Found, terms: Array, n_rows: int) -> Array:
    """(d, c, k). NaN for a direction that was added after the link was fitted."""
    model, deviations = found.model, np.full((found.model.d, *terms.shape[:2]), np.nan)
    d = len(model.fit.link.spline.centre)
    if not (d and terms.size):
        return deviations
    uncertainty = type(model.uncertainty)(*(each[:d] for each in model.uncertainty))
    linked = replace(
        model, directions=model.directions[:d], scores=model.scores[:d], uncertainty=uncertainty
    )
    repeats = 1.0 if found.estimate.held_out else n_rows / found.rows.size
    z = np.pad(terms * found.scaling.factor, [(0, 0), (0, 0), (0, 1)])
    for own, posterior in zip(
        deviations, Linearised(linked, found.rows, repeats).posteriors, strict=False
    ):
        own[:] = [[np.sqrt(max(v @ posterior.times(v), 0)) for v in column] for column in z]
    return deviations

"""`AutoSDR`: the method and the dimension, chosen from the data."""

from __future__ import annotations

from dataclasses import KW_ONLY

import numpy as np
from sklearn.base import clone

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_integer
from sdrscale.inference.serial import choose_block_length
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.css.css import CSS
from sdrscale.methods.css.polynomial_index import PolynomialIndex
from sdrscale.methods.fitting.estimate import Estimate, choose_n_components
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.parameters import IMPUTE_BY_DEFAULT
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.forward.judging import Judge
from sdrscale.methods.forward.panel import Panel
from sdrscale.methods.local.mave import MAVE
from sdrscale.methods.moment.dr import DR
from sdrscale.methods.moment.sir import SIR
from sdrscale.numerics.sampling import take_with_rare_values
from sdrscale.numerics.spectra import descending_eigh

__all__ = ["AutoSDR"]

_SEARCH_ROWS, _MOST_SEARCH_ROWS, _ROWS_PER_COLUMN = 4000, 20_000, 40
_ROWS_PER_DIRECTION = 25
#: Above this many columns, the search of CSS costs more than it adds.
_MOST_CSS_COLUMNS = 16


@estimator
class AutoSDR(Reducer):
    """Several complementary methods, combined by how well each explains y.

    The candidates are MAVE for the mean and for the whole distribution, `PolynomialIndex` and
    CSS-DR, with SIR and DR for classes. Each is scored by the leave-one-out log-likelihood of y
    given its scores: for a numeric y, in a model with a smooth mean, a smooth spread and heavy
    tails, which also polishes the candidates into further ones. The result is the weighted mean
    of their subspaces. Of two that score alike, the one with smaller loadings weighs more.

    It makes no assumption about X. With few rows for each column it misses weak directions, and
    it does not look for more than `max_components`.

    Parameters
    ----------
    n_components : int, optional
        By default, directions are added while each raises the best score by more than a search
        among noise would. `n_components_` may then be 0, which a pipeline cannot pass on.
    max_components : int
    random_state : int
        Seeds the candidates' starts, and the sample that is searched when n is above 4,000.

    Attributes
    ----------
    candidate_, candidate_score_, candidate_weight_ : ndarray
        The name, score and weight of each candidate at the chosen dimension.
    dimension_score_, dimension_evidence_ : ndarray
        The best score at 0, 1, ... directions, and its gain in units of what a search among
        noise can earn. A direction is kept if that is above 1.
    n_searched_, n_passes_ : int
        The rows on which the candidates were fitted, and the passes over all rows after that.

    Notes
    -----
    Reads X twice, and for large n up to 4 times more (10 for classes or several responses).
    Weights count by their effective number of rows, so their scale adds no direction. Where
    successive rows are dependent, as in a time series, a direction needs more evidence.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 5))
    >>> fit = sdr.AutoSDR().fit(X, X[:, 0] + np.exp(X[:, 3]) * rng.normal(size=600) / 4)
    >>> fit.n_components_, np.linalg.norm(fit.components_, axis=0).round()
    (2, array([1., 0., 0., 1., 0.]))
    """

    n_components: int | None = None
    max_components: int = 6
    random_state: int = 0
    _: KW_ONLY
    nan_policy: str = IMPUTE_BY_DEFAULT

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("max_components", self.max_components, 1)
        check_integer("random_state", self.random_state, 0)

    def invariances(self) -> dict[Invariance, Holds]:
        return dict.fromkeys(super().invariances(), Holds.NEARLY) | {
            Invariance.CHUNKING: Holds.EXACTLY
        }

    def _prepare(self, rows: Rows) -> Training:
        if self.regularization is None and rows.survey.n_rows < 3 * rows.n_free:
            return clone(self).set_params(regularization="auto")._prepare(rows)
        return super()._prepare(rows)

    def estimate(self, data: Training) -> Estimate:
        rank = data.whitening.rank
        size = min(max(_SEARCH_ROWS, _ROWS_PER_COLUMN * rank), _MOST_SEARCH_ROWS)
        sample = take_with_rare_values(data.blocks, data.responses, size, self.random_state)
        searched = data.subset(sample)
        judge = Judge(data, sample, choose_block_length(searched))
        if self.n_components is None:
            panel, details = self._choose_dimension(searched, judge)
        else:
            d = choose_n_components(self.n_components, data)
            panel, details = self._convene(d, searched, judge), {}
        d = panel.d
        if d and rank <= _MOST_CSS_COLUMNS:
            curved = CSS(DR(), d, degree=2, random_state=self.random_state)
            panel = panel.joined_by({"CSS-DR": curved}, searched, judge)
        if d and not panel.found:
            raise FitRefused(
                f"No method of AutoSDR can find n_components={d} directions in {data.n_rows:,} "
                f"rows and {rank:,} columns. Lower n_components."
            )

        basis, eigenvalues, passes = np.empty((rank, 0)), np.empty(0), 0
        if d:
            basis = panel.combined()
            if sample.n_rows < data.n_rows and d < rank:
                basis, passes = self._finish(basis, data, judge)
            eigenvalues, axes = descending_eigh(judge.importance(basis))
            basis = basis @ axes
        details |= {
            "n_searched": Detail(sample.n_rows),
            "n_passes": Detail(passes),
            "candidate": Detail(np.array(panel.names, dtype=str), ("candidate",)),
            "candidate_score": Detail(panel.scores, ("candidate",)),
            "candidate_weight": Detail(panel.weights, ("candidate",)),
        }
        return Estimate(judge.to_z(basis), eigenvalues, details)

    def _convene(self, d: int, data: Training, judge: Judge) -> Panel:
        seed = self.random_state
        methods: dict[str, Reducer] = {
            "MAVE (central)": MAVE(d, "central", random_state=seed),
            "PolynomialIndex": PolynomialIndex(d, random_state=seed),
        }
        if judge.is_local:
            methods |= {"SIR": SIR(d), "DR": DR(d)}
        if judge.numeric or judge.rows.y.shape[1] > 1:
            methods["MAVE (mean)"] = MAVE(d, random_state=seed)
        return Panel(d).joined_by(methods, data, judge)

    def _choose_dimension(self, data: Training, judge: Judge) -> tuple[Panel, dict[str, Detail]]:
        """Stop at the first direction that does not pay; but a pair may show where one does not."""
        by_rows = max(int(judge.size / _ROWS_PER_DIRECTION), 1)
        chosen, scores, evidence = Panel(0), [0.0], [np.nan]
        for d in range(1, min(self.max_components, judge.rows.X.shape[1], by_rows) + 1):
            panel = self._convene(d, data, judge)
            if not panel.found:
                break
            scores.append(panel.best)
            evidence.append(panel.evidence(chosen, judge.size, judge.inflation(panel.leader)))
            if evidence[-1] > 1:
                chosen = panel
            elif d > 1:
                break
        return chosen, {
            "dimension_score": Detail(np.array(scores), ("dimension",)),
            "dimension_evidence": Detail(np.array(evidence), ("dimension",)),
        }

    def _finish(self, basis: Array, data: Training, judge: Judge) -> tuple[Array, int]:
        """Let every row count."""
        if judge.numeric and judge.assess(basis).score > judge.local_score(basis):
            return judge.polished_on_all(basis, data)
        method = MAVE(target="central", random_state=self.random_state)
        estimate = method.estimate(data, start=np.linalg.qr(judge.to_z(basis))[0])
        directions = data.whitening.matrix @ estimate.basis
        return judge.from_x(directions), estimate.details["n_passes"].value

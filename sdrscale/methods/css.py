"""The central solution space: moment methods without the linearity assumption."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.labels.result import Detail
from sdrscale.methods import subspace_search as shared
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.css_loss import loss_on_all, loss_on_rows
from sdrscale.methods.estimate import Estimate, choose_n_components
from sdrscale.methods.invariance import Holds, Invariance
from sdrscale.methods.moment import MomentMethod
from sdrscale.methods.parameters import check_choice, check_integer
from sdrscale.methods.sir import SIR
from sdrscale.methods.training import Training
from sdrscale.numerics.candidates import MARGIN, Evidence, choose, overlaps
from sdrscale.numerics.forward import vary_last
from sdrscale.numerics.grassmann import Descent, descend, frames_of
from sdrscale.numerics.monomials import highest_degree
from sdrscale.numerics.solution_space import SolutionSpaceLoss
from sdrscale.numerics.spectra import descending_eigh

_DEFAULT_STARTS = 14
#: The classical and forward starts may end high and still win, so they are never given up.
_PROTECTED_STARTS = 4
_SEARCH_DEGREE, _HIGHEST_DEGREE, _MOST_TERMS = 4, 6, 60


@estimator
class CSS(Reducer):
    """The central solution space: a moment method that allows curved predictors.

    With u the least-squares fit of the standardised x on the monomials of ηᵀx, it minimises

        L(η) = Σ w_k ‖A_k(x) - A_k(u)‖²

    over the span of η, where A_k are the inner method's contrasts. That replaces the assumption
    that E[x | βᵀx] is linear by the weaker one that a polynomial comes close to it. SAVE, SIRII,
    PHD, DR and SCR still need Var(x | βᵀx) to be constant, and the first-order methods can still
    miss a symmetric effect.

    The loss has many local minima, and it favours spans that explain x whether or not they
    explain y. So the answer is the lowest minimum among those that explain y nearly as well as
    any candidate, or the classical estimate if that explains y far better. Of minima whose
    losses chance cannot tell apart, the one nearest a polynomial fit of y wins.

    Parameters
    ----------
    estimator : OLS, SIR, KIR, PIR, CANCOR, KthMoment, SAVE, SIRII, PHD, DR or SCR instance
        By default `SIR()`. Its own `regularization`, `nan_policy`, `n_jobs` and `sample_dim`
        are not used.
    n_components : int, optional
        By default, the inner estimator's.
    degree : int or "auto"
        Of the monomials. For two components, "auto" is 2 below 500 rows and rises to 6 at 14,000.
    loss : {"published", "studentized"}
        "studentized" takes the contrasts of ηᵀx and of the whitened residual x - u. It does not
        favour spans that explain x, and is the less accurate where those also explain y.
    n_init : int or "auto"
        The number of starts: the classical estimate, polynomial fits of y, and random spans.
        "auto" is 14.
    random_state : int
        Seeds the starts, and the sample of rows on which they run.
    max_iter : int
        The most steps of the final descent.

    Attributes
    ----------
    candidate_ : {"minimum", "classical"}
        Which kind of candidate the answer is.
    degree_ : int
    eigenvalues_ : ndarray of shape (d,)
        Of the inner method's candidate matrix on the scores.
    loss_, n_iter_, converged_, stop_reason_
        Of the start that won. `to_dataset` has them for every start, with its score on y.

    Notes
    -----
    Reads X twice for up to 20,000 rows. With more, it searches on a sample and then takes up to
    six more passes, whatever the number of starts. Memory is that of the sample.

    References
    ----------
    Dong, Y. (2009). Dimension reduction for non-elliptically distributed predictors. PhD thesis,
    Pennsylvania State University.

    Examples
    --------
    >>> import sdrscale as sdr
    >>> X, y, truth = sdr.datasets.make_dong(8, n_samples=1000)
    >>> fits = sdr.DR().fit(X, y), sdr.CSS(sdr.DR()).fit(X, y)
    >>> [round(sdr.metrics.rho_squared(fit, truth, X)) for fit in fits]
    [1, 2]
    """

    estimator: Any = None
    n_components: int | None = None
    degree: int | str = "auto"
    loss: str = "published"
    n_init: int | str = "auto"
    random_state: int = 0
    max_iter: int = 200

    @property
    def method(self) -> MomentMethod:
        """The inner estimator."""
        return SIR() if self.estimator is None else self.estimator

    def check_parameters(self) -> None:
        super().check_parameters()
        contrasts = getattr(type(self.method), "contrasts", MomentMethod.contrasts)
        if not isinstance(self.method, MomentMethod) or contrasts is MomentMethod.contrasts:
            raise TypeError(
                f"estimator={self.estimator!r} is not valid: CSS needs a method that has "
                "contrasts. Pass an instance of OLS, SIR, KIR, PIR, CANCOR, KthMoment, SAVE, "
                "SIRII, PHD, DR or SCR."
            )
        self.method.check_parameters()
        check_integer("degree", self.degree, 1, "auto")
        check_choice("loss", self.loss, "published", "studentized")
        check_integer("n_init", self.n_init, 1, "auto")
        check_integer("random_state", self.random_state, 0)
        check_integer("max_iter", self.max_iter, 1)

    def invariances(self) -> dict[Invariance, Holds]:
        held = self.method.invariances()
        held.pop(Invariance.LINEAR_MAPS_OF_X, None)
        if self.loss == "studentized" and not self.regularization:
            held[Invariance.LINEAR_MAPS_OF_X] = Holds.NEARLY
        return held

    def estimate(self, data: Training) -> Estimate:
        method = self.method
        asked = method.n_components if self.n_components is None else self.n_components
        shared.check_size("CSS", data, asked or 1, self.degree)
        functions = method.response_functions(data)
        moments = data.moments(functions)
        d = choose_n_components(asked, data, *method.limits(moments, functions))
        shared.check_size("CSS", data, d, self.degree)
        classical = descending_eigh(method.candidate_matrix(moments, functions))[1][:, :d]
        basis, details, warnings = self._solve(data, functions, classical)
        within = method.candidate_matrix(moments.mapped(basis), functions)
        importance, axes = descending_eigh(within)
        return Estimate(basis @ axes, importance, details, warnings=warnings)

    def choose_degree(self, data: Training, d: int) -> int:
        """About n^(1/3) monomials for two indices or more, and a like resolution for one."""
        if not isinstance(self.degree, str):
            return int(self.degree)
        terms = min(1 + 1.14 * data.survey.weight ** (1 / 3), data.n_rows / 10, _MOST_TERMS)
        degree = max(highest_degree(max(d, 2), terms, _HIGHEST_DEGREE), 2)
        return highest_degree(d, shared.most_terms(data), degree + 2 * (d == 1))

    def _solve(
        self, data: Training, functions: Any, classical: Array
    ) -> tuple[Array, dict[str, Detail], tuple[Warning, ...]]:
        """Every start on a small sample, the best few on a large one, and the winner on all."""
        d = classical.shape[1]
        degree, steps = self.choose_degree(data, d), min(self.max_iter, shared.SEARCH_STEPS)

        def prepare(rows: Block) -> tuple[SolutionSpaceLoss, Evidence]:
            loss = loss_on_rows(self.method, functions, rows, data.whitening, d, degree, self.loss)
            n_classes = 0 if data.classes is None else len(data.classes)
            return loss, Evidence.of(rows._replace(X=data.whitening.apply(rows.X)), n_classes)

        small, large = shared.Samples.of(data, self.random_state)
        loss, evidence = prepare(small)
        starts, kinds, pilot = self._starts(evidence, classical)
        quick = replace(loss, degree=min(degree, _SEARCH_DEGREE + 2 * (d == 1)), rough=True)
        search = descend(quick.objective, starts, shared.ROUGH, steps, _PROTECTED_STARTS)
        finalists = search.finishers
        if small is not large or quick.degree < degree:
            finalists = _shortlist(search, evidence, pilot)
            loss, evidence = (loss, evidence) if small is large else prepare(large)
            more = descend(loss.objective, search.bases[finalists], shared.ROUGH, steps)
            search, finalists = search.continued(finalists, more), finalists[more.finishers]

        scores = np.full(len(starts), np.nan)
        scores[finalists] = evidence.score(search.bases[finalists])
        (rival,), noise = evidence.score(classical[None]), loss.scale / evidence.weight.sum() / 4
        minima = search.bases[finalists], search.loss[finalists], scores[finalists]
        chosen = finalists[choose(*minima, rival, pilot, noise)]
        last = self._finish(search.bases[chosen], loss, functions, data)
        (scores[chosen],) = evidence.score(last.bases)

        details, warnings = shared.report("CSS", search.continued([chosen], last), kinds, chosen)
        details |= {"degree": Detail(degree), "candidate": Detail("minimum")}
        details |= {"start_score": Detail(scores, ("start",)), "classical_score": Detail(rival)}
        if rival <= scores[chosen] + MARGIN:
            return last.bases[0], details, warnings
        return classical, details | _classical_details(loss, classical), ()

    def _starts(self, evidence: Evidence, classical: Array) -> tuple[Array, list[str], Array]:
        """The starts, the kind of each, and the forward fit."""
        count = _DEFAULT_STARTS if isinstance(self.n_init, str) else self.n_init
        if count == 1:
            return classical[None], ["classical"], classical
        rng = np.random.default_rng(self.random_state)
        forward = evidence.forward_fits(classical.shape[1], rng)
        spare = max(count - 1 - len(forward), 0)
        groups = {
            "classical": classical[None],
            "forward": forward[: count - 1],
            "forward, varied": vary_last(forward[0], 1 + spare // 2, rng)[1:],
            "random": rng.standard_normal((spare - spare // 2, *classical.shape)),
        }
        kinds = [kind for kind, group in groups.items() for _ in group]
        return np.concatenate(list(groups.values())), kinds, np.linalg.qr(forward[0])[0]

    def _finish(
        self, basis: Array, loss: SolutionSpaceLoss, functions: Any, data: Training
    ) -> Descent:
        """Carry one start to convergence, on all rows."""
        if not shared.is_sampled(data):
            return descend(loss.objective, basis[None], shared.FINE, self.max_iter)
        whole = loss_on_all(self.method, functions, data, loss.d, loss.degree, self.loss)
        return shared.polish(whole.objective, basis, data, self.max_iter)


def _shortlist(search: Descent, evidence: Evidence, pilot: Array) -> Array:
    """The lowest minimum, the nearest to the forward fit, and the two that explain y best."""
    finishers = search.finishers
    bases = search.bases[finishers]
    best = evidence.score(bases).argsort()[-2:]
    return np.unique(finishers[[0, overlaps(bases, pilot).argmax(), *best]])


def _classical_details(loss: SolutionSpaceLoss, classical: Array) -> dict[str, Detail]:
    """The answer is where the first start began."""
    return {
        "candidate": Detail("classical"),
        "chosen_start": Detail(0),
        "loss": Detail(float(loss.quadratic(frames_of(classical[None])).loss[0])),
        "n_iter": Detail(1),
        "converged": Detail(True),
        "stop_reason": Detail("the classical estimate explains y better"),
    }

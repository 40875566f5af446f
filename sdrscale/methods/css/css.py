"""The central solution space: moment methods without the linearity assumption."""

from __future__ import annotations

from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused, check_choice, check_integer
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.css import subspace_search as shared
from sdrscale.methods.css.loss import loss_on_all, loss_on_rows
from sdrscale.methods.css.polynomial_index import PolynomialIndex
from sdrscale.methods.css.search import Outcome, Search
from sdrscale.methods.css.solution_space import SolutionSpaceLoss
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import Estimate, choose_n_components
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.training import ResponseFunctions, Training
from sdrscale.methods.moment.base import MomentMethod
from sdrscale.methods.moment.sir import SIR
from sdrscale.numerics.grassmann import Descent, descend, frames_of
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.monomials import count_monomials, highest_degree
from sdrscale.numerics.spectra import descending_eigh

_DEFAULT_STARTS = 14
_HIGHEST_DEGREE, _MOST_TERMS = 8, 60
_MOST_JACOBIAN_VALUES = 50_000_000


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
        Of the monomials. "auto" is 2 where that serves. Elsewhere it grows with n: for two
        components, to 3 at 500 rows and 8 at 60,000.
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
    start_score_, classical_score_, forward_score_
        How well each minimum, the classical estimate and the polynomial fit explain y.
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

    _theory = "sdrscale.methods.css.theory:SolutionSpaceTheory"

    @property
    def _method(self) -> MomentMethod:
        """The inner estimator."""
        return SIR() if self.estimator is None else self.estimator

    def check_parameters(self) -> None:
        super().check_parameters()
        contrasts = getattr(type(self._method), "contrasts", MomentMethod.contrasts)
        if not isinstance(self._method, MomentMethod) or contrasts is MomentMethod.contrasts:
            raise TypeError(
                f"estimator={self.estimator!r} is not valid: CSS needs a method that has "
                "contrasts. Pass an instance of OLS, SIR, KIR, PIR, CANCOR, KthMoment, SAVE, "
                "SIRII, PHD, DR or SCR."
            )
        self._method.check_parameters()
        check_integer("degree", self.degree, 1, "auto")
        check_choice("loss", self.loss, "published", "studentized")
        check_integer("n_init", self.n_init, 1, "auto")
        check_integer("random_state", self.random_state, 0)
        check_integer("max_iter", self.max_iter, 1)

    def invariances(self) -> dict[Invariance, Holds]:
        held = self._method.invariances()
        held.pop(Invariance.LINEAR_MAPS_OF_X, None)
        if self.loss == "studentized" and not self.regularization:
            held[Invariance.LINEAR_MAPS_OF_X] = Holds.NEARLY
        return held

    def assumptions(self) -> Assumptions:
        return Assumptions(constant_variance=self._method.assumptions().constant_variance)

    def _first_functions(self, data: Training) -> ResponseFunctions:
        shared.check_size(
            "CSS", data, self.n_components or self._method.n_components or 1, self.degree
        )
        return self._method._first_functions(data)

    def estimate(self, data: Training) -> Estimate:
        method = self._method
        asked = method.n_components if self.n_components is None else self.n_components
        functions = method.response_functions(data)
        moments = data.moments(functions)
        d = choose_n_components(asked, data, *method.limits(moments, functions))
        shared.check_size("CSS", data, d, self.degree)
        self._check_contrasts(moments, functions, d, self._choose_degree(data, d))
        classical = descending_eigh(method.candidate_matrix(moments, functions))[1][:, :d]
        basis, details, warnings = self._search(data, functions, classical)
        within = method.candidate_matrix(moments.mapped(basis), functions)
        importance, axes = descending_eigh(within)
        return Estimate(basis @ axes, importance, details, warnings=warnings)

    def _choose_degree(self, data: Training, d: int) -> int:
        """The degree, or the highest that "auto" may take: about n^(1/3) monomials."""
        if not isinstance(self.degree, str):
            return int(self.degree)
        terms = min(1 + 1.14 * data.survey.weight ** (1 / 3), data.n_rows / 10, _MOST_TERMS)
        degree = max(highest_degree(max(d, 2), terms, _HIGHEST_DEGREE), 2) + 2 * (d == 1)
        return highest_degree(d, shared.most_terms(data), min(degree, _HIGHEST_DEGREE))

    def _check_contrasts(self, moments: Moments, functions: Any, d: int, degree: int) -> None:
        """Refuse a Jacobian that would not fit in memory."""
        r = len(moments.covariance)
        count = len(self._method.contrasts(moments.mapped(np.eye(r, 1)), functions))
        width = r if self.loss == "studentized" else min(r, count_monomials(d, degree))
        values = count * (r * r + d * (r - d) * width**2)
        if self._method.second_order and values > _MOST_JACOBIAN_VALUES:
            raise FitRefused(
                f"CSS would hold {values:,} numbers for the {count:,} contrasts of {r} features, "
                f"above the limit of {_MOST_JACOBIAN_VALUES:,}. Use fewer slices or classes, a "
                'lower degree, loss="published", or a first-order estimator such as SIR.'
            )

    def _search(
        self, data: Training, functions: Any, classical: Array
    ) -> tuple[Array, dict[str, Detail], tuple[Warning, ...]]:
        """The basis, the details and the warnings."""
        d = classical.shape[1]
        n_starts = _DEFAULT_STARTS if isinstance(self.n_init, str) else self.n_init
        search = Search(data, classical, self._fit_of_values(data, d), n_starts, self.random_state)
        loss, found, scores, chosen = self._run(search, data, functions)
        last = self._finish(found.bases[chosen], loss, functions, data)
        final = search.standing(last.bases)
        (scores[chosen],) = final.score
        found = found.continued([chosen], last)
        details, warnings = shared.report("CSS", found, search.kinds, chosen, data)
        details |= {
            "degree": Detail(loss.degree),
            "candidate": Detail("minimum"),
            "start_score": Detail(scores, ("start",)),
            "forward_score": Detail(float(search.evidence.score(search.pilot[None])[0])),
            "classical_score": Detail(float(search.classical.score[0])),
        }
        if not final.outdone_by(search.classical)[0]:
            return last.bases[0], details, warnings
        return classical, details | _classical_details(loss, classical), ()

    def _fit_of_values(self, data: Training, d: int) -> Array | None:
        """A fit of y itself is a better guide than one of its ranks, where rows are few.

        A method that sees only ranks goes without, so that it keeps that invariance.
        """
        by_rank = Invariance.INCREASING_MAPS_OF_Y in self._method.invariances()
        if by_rank or data.classes is not None or shared.is_sampled(data):
            return None
        fit = PolynomialIndex(d, random_state=self.random_state, max_iter=5).estimate(data)
        return np.linalg.qr(fit.basis)[0]

    def _run(self, search: Search, data: Training, functions: Any) -> Outcome:
        """At the degree that was given, or at the one that serves best."""
        d = search.pilot.shape[1]
        most = self._choose_degree(data, d)

        def at(*degrees: int) -> Outcome:
            options = data, d, degrees[0], self.loss
            return search.run(
                lambda rows: loss_on_rows(self._method, functions, rows, *options), degrees
            )

        if self.degree != "auto" or most <= 2:
            return at(most)
        if not search.evidence.beyond_quadratics(search.pilot, most):
            return at(2)
        if not shared.is_sampled(data):
            return at(2, most)
        # The pilot's own error can pass for a higher degree, so a minimum gets the last word. A
        # sample cannot see a bias that is small for it, so any other degree is the highest.
        quadratic = at(2)
        return quadratic if search.confirms(quadratic, most) else at(most)

    def _finish(
        self, basis: Array, loss: SolutionSpaceLoss, functions: Any, data: Training
    ) -> Descent:
        """Carry one start to convergence, on all rows."""
        if not shared.is_sampled(data):
            return descend(loss.objective, basis[None], shared.FINE, self.max_iter)
        whole = loss_on_all(self._method, functions, data, loss.d, loss.degree, self.loss)
        return shared.polish(whole.objective, basis, data, self.max_iter, whole.scale / data.n_rows)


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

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
from sdrscale.numerics.explanation import Targets, explanation
from sdrscale.numerics.forward import ForwardRows, vary_last
from sdrscale.numerics.grassmann import Descent, descend
from sdrscale.numerics.monomials import highest_degree
from sdrscale.numerics.solution_space import SolutionSpaceLoss
from sdrscale.numerics.spectra import descending_eigh

#: A candidate whose `explanation` of y is this far below the best is passed over.
_MARGIN = 30
#: Losses that differ by less than this share of the loss at d = 0 are equal.
_TIE = 1e-5
_DEFAULT_STARTS = 16
_HIGHEST_SEARCH_DEGREE, _HIGHEST_DEGREE = 3, 6
_FINALISTS = 4


@estimator
class CSS(Reducer):
    """The central solution space of a moment method."""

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
        if held.pop(Invariance.LINEAR_MAPS_OF_X, None) and self.loss == "studentized":
            held |= {} if self.regularization else {Invariance.LINEAR_MAPS_OF_X: Holds.NEARLY}
        return held

    def estimate(self, data: Training) -> Estimate:
        method = self.method
        asked = method.n_components if self.n_components is None else self.n_components
        if asked is not None:
            shared.check_size("CSS", data, asked, self.degree)
        functions = method.response_functions(data)
        moments = data.moments(functions)
        d = choose_n_components(asked, data, *method.limits(moments, functions))
        shared.check_size("CSS", data, d, self.degree)
        degree = self.choose_degree(data, d)
        candidate_matrix = method.candidate_matrix(moments, functions)
        axes = descending_eigh(candidate_matrix)[1]

        def loss_on(rows: Block) -> SolutionSpaceLoss:
            return loss_on_rows(method, functions, rows, data.whitening, d, degree, self.loss)

        small, large = shared.Samples.of(data, self.random_state)
        forward, loss = _forward_rows(data, small), loss_on(small)
        starts, kinds = self._starts(forward, axes, d)
        first = replace(loss, degree=self.choose_degree(data, d, small))
        steps = min(self.max_iter, shared.SEARCH_STEPS)
        search = descend(first.objective, starts, shared.ROUGH, steps, n_protected=2)
        finalists = search.finishers
        if small is not large or first.degree != degree:
            finalists = _shortlist(search, forward)
            if small is not large:
                forward, loss = _forward_rows(data, large), loss_on(large)
            more = descend(loss.objective, search.bases[finalists], shared.ROUGH, steps)
            search, finalists = search.continued(finalists, more), finalists[more.finishers]

        scores = _explanation(forward, np.concatenate([search.bases[finalists], starts[:1]]))
        best = _choose(search.loss[finalists], scores, loss.objective.scale)
        chosen = 0 if best is None else finalists[best]
        if best is not None:
            search = self._finish(search, chosen, loss, functions, data)
        basis = starts[0] if best is None else search.bases[chosen]
        basis = np.linalg.qr(basis)[0]
        importance, turn = descending_eigh(basis.T @ candidate_matrix @ basis)
        details, warnings = shared.report("CSS", search, kinds, chosen)
        details["degree"] = Detail(degree)
        details["candidate"] = Detail("classical" if best is None else "minimum")
        return Estimate(basis @ turn, importance, details, warnings=warnings)

    def choose_degree(self, data: Training, d: int, sample: Block | None = None) -> int:
        """The degree of the monomials; with a sample, that of the search from many starts."""
        if not isinstance(self.degree, str):
            return int(self.degree)
        allowed = min(1 + 1.14 * data.survey.weight ** (1 / 3), data.n_rows / 10, 60)
        most = _HIGHEST_DEGREE if sample is None else _HIGHEST_SEARCH_DEGREE
        return max(highest_degree(d, allowed, most), highest_degree(d, shared.most_terms(data), 2))

    def _starts(self, forward: ForwardRows, axes: Array, d: int) -> tuple[Array, list[str]]:
        """The classical estimate, the forward fit, variations on those, and random spans."""
        rng = np.random.default_rng(self.random_state)
        count = _DEFAULT_STARTS if isinstance(self.n_init, str) else self.n_init
        groups = {"classical": axes[None, :, :d]}
        if count > 1:
            degree = highest_degree(d, len(forward.weight) / 4, 2)
            starts = [groups["classical"], forward.moment_starts(d)]
            starts.append(rng.standard_normal((2, len(axes), d)))
            fits = descend(forward.objective(d, degree), np.concatenate(starts), 0.03, 10, 0)
            fitted = forward.principal_axes(fits.bases[fits.loss.argmin()], degree)[1]
            groups["forward"] = fitted[None]
            groups["forward, varied"] = vary_last(fitted, (count - 2) // 2, rng)
            groups["random"] = rng.standard_normal(((count - 1) // 2, len(axes), d))
        kinds = [kind for kind, group in groups.items() for _ in group]
        return np.concatenate(list(groups.values())), kinds

    def _finish(
        self, search: Descent, chosen: int, loss: SolutionSpaceLoss, functions: Any, data: Training
    ) -> Descent:
        """Carry the chosen start to convergence, on all rows."""
        if not shared.is_sampled(data):
            last = descend(loss.objective, search.bases[[chosen]], shared.FINE, self.max_iter)
            return search.continued([chosen], last)
        whole = loss_on_all(self.method, functions, data, loss.d, loss.degree, self.loss)
        steps = min(self.max_iter, shared.MAX_FULL_PASSES - 1)
        tolerance = shared.full_pass_tolerance(data)
        last = descend(whole.objective, search.bases[[chosen]], tolerance, steps)
        return search.continued([chosen], last)


def _forward_rows(data: Training, rows: Block) -> ForwardRows:
    rows = rows._replace(X=data.whitening.apply(rows.X))
    targets = Targets.of(rows, 0 if data.classes is None else len(data.classes))
    return ForwardRows(rows.X, targets(rows.y), rows.weights)


def _explanation(rows: ForwardRows, bases: Array) -> Array:
    return explanation(rows.z.T, rows.targets.T, rows.weight, bases)


def _shortlist(search: Descent, rows: ForwardRows) -> Array:
    """The lowest minimum, and the few that explain y best."""
    finishers = search.finishers
    scores = _explanation(rows, search.bases[finishers])
    return np.union1d(finishers[:1], finishers[(-scores).argsort()[: _FINALISTS - 1]])


def _choose(losses: Array, scores: Array, scale: float) -> int | None:
    """The lowest minimum of those that explain y nearly as well as any candidate.

    The last score is that of the classical estimate, for which None stands.
    """
    plausible = scores[:-1] > scores.max() - _MARGIN
    if not plausible.any():
        return None
    lowest = plausible & (losses <= losses[plausible].min() + _TIE * scale)
    return int(np.where(lowest, scores[:-1], -np.inf).argmax())

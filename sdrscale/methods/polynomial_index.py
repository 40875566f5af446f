"""The forward fit of y on polynomials of a few indices."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import Block
from sdrscale.labels.result import Detail
from sdrscale.methods import subspace_search as shared
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.estimate import Estimate, choose_n_components
from sdrscale.methods.invariance import Holds, Invariance
from sdrscale.methods.parameters import check_choice, check_integer
from sdrscale.methods.training import Training
from sdrscale.numerics.explanation import Targets
from sdrscale.numerics.forward import ForwardRows, ForwardSums, objective_over_passes, vary_last
from sdrscale.numerics.grassmann import Descent, descend
from sdrscale.numerics.monomials import count_monomials, highest_degree
from sdrscale.numerics.resistance import Resistance

_DEFAULT_STARTS = 10
_ROWS_PER_TERM, _MOST_AUTOMATIC_TERMS, _HIGHEST_DEGREE = 8, 90, 8
#: What a coefficient must earn in n log(loss): between AIC's 2 and BIC's log n.
_PRICE = 3
_RANK_POWERS = 3
_REWEIGHTINGS = 2


@estimator
class PolynomialIndex(Reducer):
    """Least squares of y on polynomials of the indices."""

    n_components: int | None = None
    degree: int | str = "auto"
    target: str = "mean"
    n_init: int | str = "auto"
    random_state: int = 0
    max_iter: int = 200

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("degree", self.degree, 2, "auto")
        check_choice("target", self.target, "mean", "central")
        check_integer("n_init", self.n_init, 1, "auto")
        check_integer("random_state", self.random_state, 0)
        check_integer("max_iter", self.max_iter, 1)

    def invariances(self) -> dict[Invariance, Holds]:
        held = super().invariances()
        if Invariance.LINEAR_MAPS_OF_X in held:
            held[Invariance.LINEAR_MAPS_OF_X] = Holds.NEARLY
        return held

    def estimate(self, data: Training) -> Estimate:
        if self.n_components is not None:
            shared.check_size("PolynomialIndex", data, self.n_components, self.degree)
        d = choose_n_components(self.n_components, data)
        shared.check_size("PolynomialIndex", data, d, self.degree)
        small, large = shared.Samples.of(data, self.random_state)
        resistance = self._resistance(data, large)
        rows = resistance.rows(small)
        search, kinds, degree = self._search(rows, d, self._degrees(data, d))
        chosen = int(search.loss.argmin())
        basis = search.bases[chosen]
        rows = rows if small is large else resistance.rows(large)
        basis, degree = self._select_degree(rows, basis, degree, self._degrees(data, d))
        for _ in range(_REWEIGHTINGS):
            resistance = resistance.after(rows.fit(basis, degree), rows)
            rows = resistance.rows(large)
            basis = descend(rows.objective(d, degree), basis[None], shared.ROUGH, 10).bases[0]
        last = self._finish(data, resistance, rows, basis, degree)
        importance, basis = rows.principal_axes(last.bases[0], degree)
        details, warnings = shared.report(
            "PolynomialIndex", search.continued([chosen], last), kinds, chosen
        )
        details["degree"] = Detail(degree)
        return Estimate(resistance.to_z(basis), importance, details, warnings=warnings)

    def _resistance(self, data: Training, sample: Block) -> Resistance:
        def learn() -> Resistance:
            rows = sample._replace(X=data.whitening.apply(sample.X))
            n_classes = 0 if data.classes is None else len(data.classes)
            powers = _RANK_POWERS if self.target == "central" else 0
            targets = Targets.of(rows, n_classes, values=True, n_powers=powers)
            return Resistance.of(rows, data.whitening, targets)

        return data.remember(("resistance", self.target, self.random_state), learn)

    def _degrees(self, data: Training, d: int) -> range:
        if not isinstance(self.degree, str):
            return range(self.degree, self.degree + 1)
        lowest = highest_degree(d, shared.most_terms(data), 2)
        terms = min(data.survey.weight / _ROWS_PER_TERM, data.n_rows / 3, _MOST_AUTOMATIC_TERMS)
        return range(lowest, max(highest_degree(d, terms, _HIGHEST_DEGREE), lowest) + 1)

    def _search(self, rows: ForwardRows, d: int, degrees: range) -> tuple[Descent, list[str], int]:
        """Quadratics from many starts; then cubics from the best, with its last index varied."""
        rng = np.random.default_rng(self.random_state)
        count = _DEFAULT_STARTS if isinstance(self.n_init, str) else self.n_init
        r, steps = len(rows.z), min(self.max_iter, 15)
        moments, low = rows.moment_starts(d), min(degrees[0], 2)
        starts = np.concatenate([moments, rng.standard_normal((count // 3, r, d))])[:count]
        first = descend(rows.objective(d, low), starts, 3 * shared.ROUGH, steps, 0)
        fitted = rows.principal_axes(first.bases[first.loss.argmin()], low)[1]
        groups = {
            "quadratic": fitted[None],
            "moments": moments[: min(count - 1, 1)],
            "quadratic, varied": vary_last(fitted, max(count - 2, 0), rng),
        }
        degree = min(degrees[-1], 3)
        starts = np.concatenate(list(groups.values()))
        search = descend(rows.objective(d, degree), starts, shared.ROUGH, steps, 0)
        return search, [kind for kind, group in groups.items() for _ in group], degree

    def _select_degree(
        self, rows: ForwardRows, basis: Array, degree: int, degrees: range
    ) -> tuple[Array, int]:
        """Raise the degree until two in a row have not paid for their coefficients."""
        d, n, n_targets = basis.shape[1], rows.weight.sum(), len(rows.targets)
        best, chosen = np.inf, (basis, degree)
        for trial in degrees:
            if trial > max(chosen[1] + 2 if best < np.inf else trial, degree):
                break
            start = basis if trial <= degree else chosen[0]
            found = descend(rows.objective(d, trial), start[None], shared.ROUGH, 10)
            unexplained = max(found.loss[0] / rows.total, 1e-10)
            cost = n * np.log(unexplained) + _PRICE * count_monomials(d, trial)
            if cost < best:
                best, chosen = cost, (found.bases[0], trial)
        return chosen

    def _finish(
        self, data: Training, resistance: Resistance, rows: ForwardRows, basis: Array, degree: int
    ) -> Descent:
        """Converge, on all rows."""
        if not shared.is_sampled(data):
            objective = rows.objective(basis.shape[1], degree)
            return descend(objective, basis[None], shared.FINE, self.max_iter)

        def reduce(statistic: Callable[[ForwardRows], ForwardSums]) -> ForwardSums:
            def of_block(block: Block) -> ForwardSums:
                pieces = map(resistance.rows, block.pieces(shared.PIECE_ROWS))
                return functools.reduce(ForwardSums.merge, map(statistic, pieces))

            return data.blocks.reduce(of_block)

        scale = rows.total * data.survey.weight / rows.weight.sum()
        objective = objective_over_passes(reduce, rows.fit(basis, degree), scale)
        steps = min(self.max_iter, shared.MAX_FULL_PASSES - 1)
        return descend(objective, basis[None], shared.full_pass_tolerance(data), steps)

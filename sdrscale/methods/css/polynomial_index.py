"""The forward fit of y on polynomials of a few indices."""

from __future__ import annotations

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import check_choice, check_integer
from sdrscale.engine import Block
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.css import subspace_search as shared
from sdrscale.methods.css.resistance import Resistance
from sdrscale.methods.fitting.estimate import Estimate, choose_n_components
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.training import ResponseFunctions, Training
from sdrscale.numerics.explanation import Targets
from sdrscale.numerics.grassmann import Descent, descend
from sdrscale.numerics.monomials import count_monomials, highest_degree
from sdrscale.numerics.polynomial_fit import (
    ForwardRows,
    ForwardSums,
    Polynomial,
    objective_over_passes,
    vary_last,
)
from sdrscale.numerics.slicing import FEW_LEVELS

_DEFAULT_STARTS = 10
_ROWS_PER_TERM, _MOST_AUTOMATIC_TERMS, _HIGHEST_DEGREE = 8, 90, 8
#: What a coefficient must earn in n log(loss): between AIC's 2 and BIC's log n.
_PRICE = 3
_REWEIGHTINGS = 2


@estimator
class PolynomialIndex(Reducer):
    """The directions on which a polynomial fits y best.

    It minimises Σ w_i (y_i - f(ηᵀx_i))² over the span of η and over polynomials f, from several
    starts. It assumes nothing about the distribution of x. A link with a kink, a pole or many
    waves needs a high degree, and there `MAVE` can be the more accurate.

    Heavy tails are resisted in three ways. A row far from the bulk of X loses weight, the far
    tails of y are drawn in, and large residuals get Huber's weights. So under skewed noise whose
    spread varies, f is a robust centre of y and not exactly its mean.

    Parameters
    ----------
    n_components : int, optional
        By default 2.
    degree : int or "auto"
        "auto" raises the degree from 2, up to 8, while the fit pays for its coefficients.
    target : {"mean", "central"}
        "central" fits the normal scores of y and the square of its centred rank, and so finds
        directions that act on y's spread too. Class labels are always fitted by their indicators.
    n_init : int or "auto"
        The number of starts; "auto" is 10.
    random_state : int
        Seeds the starts, and the sample of rows on which they run.
    max_iter : int
        The most steps of the final descent.

    Attributes
    ----------
    degree_ : int
    eigenvalues_ : ndarray of shape (d,)
        The mean squared slope of the fit along each component.
    loss_, n_iter_, converged_, stop_reason_
        Of the start that won. `to_dataset` has them for every start.

    Notes
    -----
    Reads X twice for up to 20,000 rows. With more, it searches on a sample and then takes up to
    six more passes. Memory is that of the sample.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).standard_t(3, size=(500, 4))
    >>> fit = sdr.PolynomialIndex(n_components=2).fit(X, X[:, 0] * X[:, 1])
    >>> (np.linalg.norm(fit.components_, axis=0) > 0.05).tolist()
    [True, True, False, False]
    """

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
        if self.target == "central":
            held[Invariance.INCREASING_MAPS_OF_Y] = Holds.EXACTLY
        return held

    def _first_functions(self, data: Training) -> ResponseFunctions:
        if self.n_components is not None:
            shared.check_size("PolynomialIndex", data, self.n_components, self.degree)
        return super()._first_functions(data)

    def estimate(self, data: Training) -> Estimate:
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
            "PolynomialIndex", search.continued([chosen], last), kinds, chosen, data
        )
        details["degree"] = Detail(degree)
        return Estimate(resistance.to_z(basis), importance, details, warnings=warnings)

    def _resistance(self, data: Training, sample: Block) -> Resistance:
        def learn() -> Resistance:
            rows = sample._replace(X=data.whitening.apply(sample.X))
            central = self.target == "central"
            levels = data.levels(0) if central and not data.n_classes else None
            if levels is not None and len(levels) > FEW_LEVELS:
                targets = Targets.of_levels(rows, levels)
            else:
                targets = Targets.of(rows, data.n_classes, values=not central, spread=central)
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
        moments, random = rows.moment_starts(d), rng.standard_normal((count // 3, len(rows.z), d))
        _, quadratic = rows.search(np.concatenate([moments, random])[:count], min(degrees[0], 2))
        varied, degree = vary_last(quadratic, max(count - 1, 1), rng), min(degrees[-1], 3)
        search, _ = rows.search(np.concatenate([varied, moments[:1]])[:count], degree)
        kinds = ["quadratic", *["quadratic, varied"] * (len(varied) - 1), "linear"]
        return search, kinds[:count], degree

    def _select_degree(
        self, rows: ForwardRows, basis: Array, degree: int, degrees: range
    ) -> tuple[Array, int]:
        """Raise the degree until two in a row have not paid for their coefficients."""
        d, n = basis.shape[1], rows.weight.sum()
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

        def read(frames: Array, guess: Polynomial) -> ForwardSums:
            rows_of, coefficients = resistance.following(guess).rows, guess.coefficients[None]
            return shared.sum_pieces(
                data, lambda piece: rows_of(piece).sum(frames, basis.shape[1], degree, coefficients)
            )

        scale = rows.total * data.survey.weight / rows.weight.sum()
        fit = rows.fit(basis, degree)
        unexplained = ((rows.rooted - fit(rows.z) * rows.root) ** 2).sum() / rows.total
        noise = basis.size * unexplained * scale / data.n_rows
        objective = objective_over_passes(read, fit, scale)
        return shared.polish(objective, basis, data, self.max_iter, noise)

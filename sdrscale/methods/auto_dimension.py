"""`AutoDimension`: any method, with its number of directions chosen from the data."""

from __future__ import annotations

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np

from sdrscale.checks import check_choice, check_integer, check_number
from sdrscale.engine import running
from sdrscale.inference.cross_validation import cross_validate
from sdrscale.inference.dimension import choose_test, run_in_turn
from sdrscale.inference.ladle import ladle_curves, require_spectrum
from sdrscale.inference.study import Study, refuse_groups, with_components
from sdrscale.inference.theory import theory_of
from sdrscale.labels.projection import Projection
from sdrscale.labels.result import Detail
from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.fitting.assumptions import Assumptions
from sdrscale.methods.fitting.estimate import Estimate
from sdrscale.methods.fitting.invariance import Holds, Invariance
from sdrscale.methods.fitting.parameters import WEIGHT_TYPES, is_default
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.sir import SIR

_SHARED = ("regularization", "nan_policy", "n_jobs", "sample_dim")
_LADLE_REPLICATES = 50


@estimator
class AutoDimension(Reducer):
    """A method whose `n_components_` is chosen from the data, and is 0 if y shows no direction.

    With 0 directions `transform` gives no columns, on which later steps of a pipeline fail. Fix
    `n_components` there.

    Parameters
    ----------
    estimator : sdrscale estimator, optional
        By default SIR(). Its `n_components` is ignored.
    criterion : {"auto", "test", "ladle", "cross-validation"}
        "auto" takes `dimension_test` for the moment methods, IRE and CSS; the `ladle` for Fourier,
        IHT, GCR and an X too wide for the test; and five-fold cross-validation for MAVE, OPG
        and the rest.
    level : float
        Of each test. It is the chance of choosing too many directions.
    max_dimension : int, optional
    block_length : int or "auto"
        See `dimension_test`. Under "auto" the choice may depend on the order of the rows.
    random_state : int
    weight_type : {"sampling", "frequency"}
        See `dimension_test`.

    Attributes
    ----------
    criterion_ : str
    criterion_values_ : ndarray
        For dimension 0, 1, ...: the p-value, the ladle or the held-out error.
    block_length_ : int

    Notes
    -----
    It also has the attributes of the method's own fit, and makes the passes of the criterion.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> sdr.AutoDimension(sdr.DR()).fit(X[:, :4], X[:, 0] + X[:, 1] ** 2).n_components_
    2
    >>> sdr.AutoDimension(sdr.DR()).fit(X[:, :4], X[:, 4]).n_components_
    0
    """

    estimator: Any = None
    criterion: str = "auto"
    level: float = 0.01
    max_dimension: int | None = None
    block_length: int | str = "auto"
    random_state: int = 0
    _: KW_ONLY
    weight_type: str = "sampling"

    @property
    def _method(self) -> Reducer:
        """The inner estimator."""
        return SIR() if self.estimator is None else self.estimator

    def check_parameters(self) -> None:
        super().check_parameters()
        with_components(self._method, None).check_parameters()
        theory_of(self._method).check()
        check_choice("criterion", self.criterion, "auto", "test", "ladle", "cross-validation")
        check_number("level", self.level, below=1)
        check_integer("max_dimension", self.max_dimension, 1, None)
        check_integer("block_length", self.block_length, 1, "auto")
        check_choice("weight_type", self.weight_type, *WEIGHT_TYPES)
        check_integer("random_state", self.random_state, 0)
        if self.criterion == "ladle":
            require_spectrum(self._method)

    def invariances(self) -> dict[Invariance, Holds]:
        held = self._method.invariances()
        if self.regularization:
            held.pop(Invariance.LINEAR_MAPS_OF_X, None)
        if self.block_length != 1:
            held.pop(Invariance.ROW_ORDER, None)
        if self.block_length != 1 or self.weight_type == "sampling":
            held.pop(Invariance.WEIGHTS_AS_REPEATS, None)
        return held

    def assumptions(self) -> Assumptions:
        return self._method.assumptions()

    @property
    def _reader(self) -> Reducer:
        """The inner estimator, with each shared option that is set here in place of its own."""
        options = {name: getattr(self, name) for name in _SHARED}
        given = {name: value for name, value in options.items() if not is_default(value)}
        return with_components(self._method, None).set_params(**given)

    def _read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Training:
        self.check_parameters()
        return self._reader._read(X, y, sample_weight, groups)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        clusters: Any = None,
        groups: None = None,
    ) -> Self:
        """Choose the dimension and fit. See `dimension_test` for clusters and groups."""
        refuse_groups(groups)
        if clusters is None:
            return super().fit(X, y, sample_weight)
        self.check_parameters()
        with running(f"Fitting {self._name}"):
            options = self.block_length, clusters, self.random_state, self.weight_type
            study = Study.open(self._reader, X, y, sample_weight, *options)
            return self._conclude(self._estimate(study), study.data)

    def _projection(self) -> Projection:
        return self._reader._adopt(self._fitted_result())._projection()

    def estimate(self, data: Training) -> Estimate:
        options = self.block_length, self.random_state, self.weight_type
        return self._estimate(Study.of(self._reader, data, *options))

    def _estimate(self, study: Study) -> Estimate:
        method, data = self._reader, study.data
        theory = theory_of(method)
        study = replace(study, estimator=theory.for_rank())
        criterion = theory.criterion(study) if self.criterion == "auto" else self.criterion
        values, d = self._choose(study, criterion)
        found = with_components(method, max(d, 1)).estimate(data)
        if not d:
            patterns = None if found.patterns is None else found.patterns[:, :0]
            found = Estimate(found.basis[:, :0], found.eigenvalues, patterns=patterns)
        details = {
            "criterion": Detail(criterion),
            "criterion_values": Detail(np.asarray(values), ("dimension",)),
            "block_length": Detail(study.units.block_length),
        }
        return replace(found, details=found.details | details, state=None)

    def _choose(self, study: Study, criterion: str) -> tuple[Any, int]:
        if criterion == "cross-validation":
            return cross_validate(study, self.max_dimension)
        if criterion == "ladle":
            curve = ladle_curves(study, _LADLE_REPLICATES, self.max_dimension)[0]["ladle"].value
            return curve, int(curve.argmin())
        last = None if self.max_dimension is None else self.max_dimension - 1
        test = "permutation" if study.is_wide else choose_test(study.estimator, "auto")
        outcomes, d = run_in_turn(study, test, self.level, int(1 / self.level), 0, last)
        return [outcome.p_value for outcome in outcomes], d

"""An estimator, its rows and their independent units: where all inference starts."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.base import clone

from sdrscale.arrays import Array
from sdrscale.checks import check_choice, check_integer
from sdrscale.engine import Block
from sdrscale.inference.serial import choose_block_length
from sdrscale.inference.units import Units, lottery, positions, within_label_limit
from sdrscale.labels.cleaning import clean
from sdrscale.labels.result import Detail, labelled
from sdrscale.methods.base import Reducer
from sdrscale.methods.fitting.parameters import WEIGHT_TYPES, parameters_as_json
from sdrscale.methods.fitting.training import Training
from sdrscale.version import __version__

if TYPE_CHECKING:
    import xarray as xr

#: The most rows on which an estimator is refitted many times.
REFIT_ROWS = 5_000
_LEAST_UNITS = 5
_LEAST_SAMPLED_UNITS = 200


class Sample(NamedTuple):
    """Rows in memory, in their order."""

    block: Block
    units: Array  # (n,): numbered from 0 without gaps
    #: What turns a standard error of the sample into one of all rows.
    shrinkage: float

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    def units_like(self, units: Units) -> Units:
        """Its own units, for its rows with `units` as their groups."""
        n = self.block.n_rows
        return replace(units, n_rows=n, n_clusters=0 if units.are_rows else self.n_units)


@dataclass(frozen=True, eq=False)
class Study:
    """The blocks of `data` hold the clusters, if any, as their groups."""

    estimator: Reducer
    data: Training
    units: Units
    seed: int

    @classmethod
    def open(
        cls,
        estimator: Reducer,
        X: Any,
        y: Any,
        sample_weight: Any,
        block_length: int | str,
        clusters: Any,
        random_state: int,
        weight_type: str,
    ) -> Study:
        check_choice("weight_type", weight_type, *WEIGHT_TYPES)
        if "weight_type" in estimator.get_params(deep=False) and weight_type == "frequency":
            estimator = clone(estimator).set_params(weight_type=weight_type)
        check_integer("block_length", block_length, 1, "auto")
        check_integer("random_state", random_state, 0)
        if clusters is not None and block_length not in (1, "auto"):
            raise ValueError(
                f"block_length={block_length} cannot be combined with clusters, which already "
                "allow any dependence within them. Pass one of the two."
            )
        if clusters is None:
            data = estimator._read(X, y, sample_weight)
            return cls.of(estimator, data, block_length, random_state, weight_type)
        reader = reader_of(estimator)
        clusters = within_label_limit(clusters)
        source = reader._open_source(X, None, y=y, sample_weight=sample_weight, clusters=clusters)
        rows = clean(source, reader.nan_policy)
        assert rows.group_labels is not None
        units = _require_enough(Units(rows.survey.n_rows, n_clusters=len(rows.group_labels)))
        # Without their labels, so that no method reads the clusters as a covariate.
        data = reader._screen(reader._prepare(replace(rows, group_labels=None)))
        return cls(estimator, data, replace(units, n_rows=data.n_rows), random_state)

    @classmethod
    def of(
        cls,
        estimator: Reducer,
        data: Training,
        block_length: int | str,
        seed: int,
        weight_type: str,
    ) -> Study:
        length = choose_block_length(data) if isinstance(block_length, str) else int(block_length)
        units = Units(data.n_rows, length, has_frequencies=weight_type == "frequency")
        return cls(estimator, data, _require_enough(units), seed)

    @property
    def size(self) -> float:
        """The n of a statistic: the sum of frequencies, or else the effective number of rows."""
        data, total = self.data, self.data.survey.weight
        if self.units.has_frequencies:
            return total
        squares = data.remember(
            "squared weights", lambda: data.responses.reduce(lambda b: b.weights @ b.weights)
        )
        return float(total / squares * total)

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def is_wide(self) -> bool:
        """Whether principal components stand in for X, where no asymptotic theory here holds."""
        return self.data.reduction is not None or self.data.n_rows <= self.data.n_features

    def require_narrow(self, instead: str) -> None:
        if self.is_wide:
            raise ValueError(
                f"With regularization={self.estimator.regularization!r}, X has too few rows "
                f"({self.data.n_rows}) for its features for asymptotic theory. Use {instead}."
            )

    def as_independent(self) -> Study:
        """For a textbook test, with a warning if the rows plainly are not."""
        if self.units.serial:
            message = (
                'The rows are serially dependent, so test="chi-squared" rejects too often. Use '
                'test="general", or pass block_length=1 to declare them independent.'
            )
            warnings.warn(message, stacklevel=3)
        return replace(self, units=replace(self.units, block_length=1, n_clusters=0))

    def on_columns(self, columns: Array) -> Study:
        def narrow(block: Block) -> Block:
            return block._replace(X=block.X[:, columns])

        rows = self.data.rows
        rows = rows.with_blocks(rows.blocks.map(narrow), columns=rows.columns[columns])
        return replace(self, data=Training(rows, self.data.ridge))

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def to_z(self, directions: Array) -> Array:
        """Directions (p, d) in the predictors' units as a basis for the whitened z."""
        whitening = self.data.whitening
        return np.linalg.solve(whitening.matrix[whitening.kept], directions[whitening.kept])

    def sample(self, size: int = REFIT_ROWS) -> Sample:
        """One pass: all rows, or about `size` of them in whole units.

        Where that would leave few units, more are kept and their rows are thinned. The shrinkage
        ignores the thinning, so standard errors then err on the large side.
        """
        return self.data.remember(("inference sample", size), lambda: self._draw(size))

    def sampled_rows(self, size: int = REFIT_ROWS) -> dict[str, int]:
        """The attribute that records a sample's size."""
        return {"n_rows_sampled": self.sample(size).block.n_rows}

    def report(
        self,
        function: str,
        variables: Mapping[str, Detail],
        by_column: bool = False,
        /,
        **attrs: Any,
    ) -> xr.Dataset:
        """The dimension "feature" lists the terms, or else the user's columns."""
        features = self.data.rows.features
        common = {
            "function": function,
            "method": self.name,
            "parameters": parameters_as_json(self.estimator),
            "n_samples": self.data.survey.weight,
            "n_rows": self.data.n_rows,
            "block_length": self.units.block_length,
            "n_units": self.units.count,
            "random_state": self.seed,
            "sdrscale_version": __version__,
        }
        return labelled(variables, features.columns if by_column else features, common | attrs)

    def _draw(self, size: int) -> Sample:
        units, seed = self.units, self.seed
        share = min(size / units.n_rows, 1.0)
        unit_share = min(max(share, _LEAST_SAMPLED_UNITS / units.count), 1.0)

        def pick(block: Block) -> Block:
            labels = units.of(block)
            kept = lottery(labels, seed + 1) < unit_share
            kept &= lottery(positions(block), seed + 2) < share / unit_share
            return block._replace(groups=labels).rows(kept)

        block = self.data.blocks.gather(pick)
        assert block.groups is not None
        labels = np.unique(block.groups, return_inverse=True)[1]
        return Sample(block._replace(groups=None, start=0), labels, math.sqrt(unit_share))


def require_reducer(estimator: Any, argument: str = "estimator") -> Reducer:
    """An unfitted copy, so that the caller's estimator never changes."""
    if not isinstance(estimator, Reducer):
        raise TypeError(
            f"{argument}={estimator!r} is not valid: it must be an sdrscale estimator, such as "
            "SIR() with its parentheses."
        )
    if hasattr(estimator, "groups_"):
        raise ValueError(
            f"{argument} is a partial fit within groups, and would be refitted here without them. "
            "Call this on the rows of each group, or pass an unfitted estimator to ignore them."
        )
    return clone(estimator)


def refuse_groups(groups: Any) -> None:
    if groups is not None:
        raise ValueError(
            "groups= means the covariate of a partial fit, for which there is no inference. Pass "
            "independent clusters of rows as clusters=."
        )


def reader_of(estimator: Any) -> Reducer:
    """The estimator whose options settle how the rows are read: a wrapper defers to its method."""
    return getattr(estimator, "_reader", estimator)


def with_components(estimator: Any, count: int | None) -> Reducer:
    """A copy that fits that many directions."""
    copy = require_reducer(estimator)
    if "n_components" not in copy.get_params(deep=False):
        raise ValueError(
            f"{type(copy).__name__} has no n_components to vary. Pass the method itself, such as "
            "SIR()."
        )
    return copy.set_params(n_components=count)


def at_fitted_size(estimator: Any, d: int) -> Reducer:
    """The method with d directions, in place of a wrapper that would choose their number again."""
    has_size = "n_components" in estimator.get_params(deep=False)
    return with_components(estimator if has_size else estimator._method, d)


def require_independence(block_length: int | str, clusters: Any) -> None:
    if clusters is not None or block_length not in (1, "auto"):
        raise ValueError(
            'test="chi-squared" assumes independent rows, so it takes neither block_length nor '
            'clusters. Use test="general".'
        )


def _require_enough(units: Units) -> Units:
    if units.are_rows or units.count >= _LEAST_UNITS:
        return units
    if units.serial:
        raise ValueError(
            f"block_length={units.block_length} is too large: {units.n_rows} rows make fewer "
            f'than {_LEAST_UNITS} such blocks. Lower it, or pass block_length="auto".'
        )
    raise ValueError(
        f"clusters has only {units.count} distinct values, and inference needs at least "
        f"{_LEAST_UNITS} independent clusters. Use smaller clusters, or leave clusters out."
    )

"""A fit on all rows, and the intervals around its directions."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from sdrscale.arrays import Array
from sdrscale.inference.study import Study
from sdrscale.labels.result import BY_COMPONENT, Detail, Result
from sdrscale.methods.fitting.estimate import Estimate, centre_levels, to_result
from sdrscale.methods.fitting.training import Training


@dataclass(frozen=True, eq=False)
class Fit:
    """Arrays (p, d) have a row for each column of the training data."""

    estimate: Estimate
    result: Result
    data: Training

    @classmethod
    def of(cls, study: Study, warn: bool = True) -> Fit:
        estimate = study.estimator.estimate(study.data)
        result, notices = to_result(estimate, study.data)
        for notice in notices if warn else ():
            warnings.warn(notice, stacklevel=3)
        if not len(result.components):
            raise ValueError(
                f"{study.name} found no direction, so there is none to give an error for. Pass a "
                "method with a fixed n_components."
            )
        return cls(estimate, result, study.data)

    @property
    def d(self) -> int:
        return len(self.result.components)

    @cached_property
    def directions(self) -> Array:
        """Those of the result, with its scale and signs."""
        directions = self.estimate.directions(self.data)
        correlations = np.nan_to_num(self.labelled(directions)) @ self.result.patterns.T
        return directions @ np.linalg.inv(correlations).T

    @property
    def patterns(self) -> Array:
        return self.data.whitening.covariance @ self.directions

    def labelled(self, values: Array) -> Array:
        """From (..., p, d) to (..., d, features), with NaN for the masked cells."""
        values, columns = values.swapaxes(-1, -2), self.data.rows.columns
        full = np.full((*values.shape[:-1], self.result.features.size), np.nan)
        if (reduction := self.data.reduction) is not None:
            lifted = reduction.lift(values.reshape(-1, values.shape[-1]).T)[0]
            values, columns = lifted.T.reshape(*values.shape[:-1], -1), reduction.columns
        mean, features = self.result.mean[columns], self.result.features
        full[..., columns] = centre_levels(
            values.swapaxes(-1, -2), mean, features, columns
        ).swapaxes(-1, -2)
        return full

    def intervals(self, errors: Errors, level: float) -> dict[str, Detail]:
        directions = self.result.maps()["directions"]
        standard_error = np.linalg.norm(self.labelled(errors.terms), axis=0)
        margin = special.stdtrit(errors.df, (1 + level) / 2) * standard_error
        centre = directions if errors.bias is None else directions - self.labelled(errors.bias)
        variables = {
            "directions": directions,
            "standard_error": standard_error,
            "lower": centre - margin,
            "upper": centre + margin,
        }
        return {name: Detail(values, BY_COMPONENT) for name, values in variables.items()}


class Errors(NamedTuple):
    """The covariance of the directions is the sum of the products of these terms (G, p, d)."""

    terms: Array
    df: float
    attrs: dict[str, int]
    #: (p, d): what a penalty added to the directions, which intervals take off again.
    bias: Array | None = None

    def unbiased(self, directions: Array) -> Array:
        return directions if self.bias is None else directions - self.bias

    @classmethod
    def of_bundles(cls, study: Study, terms: Array, d: int, **attrs: int) -> Errors:
        """From each independent bundle's part (G, r d) in the error of a basis for z."""
        size = len(terms)
        terms = study.data.whitening.matrix @ terms.reshape(size, -1, d)
        return cls(terms * math.sqrt(size / (size - 1)), size - 1, {"n_bundles": size, **attrs})

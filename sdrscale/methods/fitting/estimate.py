"""What a method hands back, and how that becomes a result in the user's own units."""

from __future__ import annotations

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Block
from sdrscale.kernels.signs import turn_to_positive
from sdrscale.labels.coding import GAP, VALUE
from sdrscale.labels.features import Features
from sdrscale.labels.result import Detail, Result
from sdrscale.labels.wording import counted
from sdrscale.methods.fitting.training import Training
from sdrscale.numerics.spectra import inverse_root

DEFAULT_COMPONENTS = 2


class Limit(NamedTuple):
    """How many directions can be identified, who says so, and what else would raise it."""

    most: int
    cause: str  # such as "SIR with 4 slices"
    remedy: str = ""  # such as "raise n_slices"


@dataclass(eq=False, slots=True)
class Estimate:
    """Directions for the whitened predictors z of `Training.whitening`."""

    basis: Array  # (r, d), the most important first
    eigenvalues: Array
    #: Each also becomes an attribute of the estimator, with a trailing underscore.
    details: dict[str, Detail] = field(default_factory=dict)
    #: Points (..., r) of z-space, such as slice means, to be reported by their scores.
    points: dict[str, Detail] = field(default_factory=dict)
    warnings: tuple[Warning, ...] = ()
    state: Any = None
    #: From a method that never whitens: the covariance (p, d) of X with its scores. `basis` is
    #: then (p, d) too, in the predictors' own units.
    patterns: Array | None = None
    #: The rows that it was fitted to, each with the centred scores of a fit that had not seen it.
    held_out: Block | None = None
    #: Whether its scores are white and signed already, as those with curves must be.
    is_standard: bool = False

    def directions(self, data: Training) -> Array:
        """(p, d), in the predictors' own units."""
        return data.whitening.matrix.dot(self.basis) if self.patterns is None else self.basis

    def whitened_basis(self, data: Training) -> Array:
        return self.basis if self.patterns is None else data.whitening.matrix.T @ self.patterns


def choose_n_components(asked: int | None, data: Training, *limits: Limit) -> int:
    """The number asked for, if the method's limits and the usable columns allow it."""
    rank = data.whitening.rank
    return within_limits(asked, *limits, Limit(rank, f"X, with {counted(rank, 'usable column')},"))


def within_limits(asked: int | None, *limits: Limit) -> int:
    count, cause, remedy = min(limits, key=attrgetter("most"))
    if asked is None and count > 0:
        return min(DEFAULT_COMPONENTS, count)
    if asked is None or asked > count:
        ways = " or ".join(filter(None, ["lower n_components" if count else "", remedy]))
        raise FitRefused(
            f"n_components={asked} is too large: {cause} gives at most "
            f"{counted(count, 'direction')}. {ways[:1].upper()}{ways[1:]}."
        )
    return int(asked)


def to_result(estimate: Estimate, data: Training) -> tuple[Result, list[Warning]]:
    """Scores get unit variance and no correlation, and each largest loading a positive sign."""
    features, reduction = data.rows.features, data.reduction
    directions, patterns = estimate.directions(data), estimate.patterns
    if patterns is None:
        patterns = data.whitening.covariance.dot(directions)
    # Gram-Schmidt in the covariance, which keeps the span of the first k directions for each k.
    covariance = directions.T.dot(patterns)
    rotation = np.eye(len(covariance)) if estimate.is_standard else inverse_root(covariance).T
    details = {
        "n_samples": Detail(data.survey.weight),
        "n_rows": Detail(data.n_rows),
        "n_omitted": Detail(data.survey.n_missing),
    } | data.details
    if estimate.patterns is not None:
        columns, mean, scale = data.rows.columns, data.spread().mean, data.spread().scale
        used = scale > 0
        details |= estimate.details
    elif reduction is None:
        whitening = data.whitening
        columns, mean, scale = data.rows.columns, whitening.mean, whitening.scale
        used = np.zeros(data.n_features, dtype=bool)
        used[whitening.kept] = True
        details |= estimate.details
    else:
        columns, mean, scale = reduction.columns, reduction.spread.mean, reduction.spread.scale
        used = scale > 0
        directions, patterns = reduction.lift(directions)
        # What a method says of each stand-in column would be mistaken for the features of X.
        details |= {k: v for k, v in estimate.details.items() if "feature" not in v.dims}
        details |= reduction.details
    notes = [*_set_aside(columns, used, scale, features), *data.rows.notes]
    if features.coding is not None:
        directions = centre_levels(directions, mean, features, columns)
        for own in features.coding.factors if len(columns) == features.size else ():
            used[own] = used[own].any()
    if (design := (reduction.whole if reduction else data).rows.design) and design.n_imputed.any():
        details["n_imputed"] = Detail(design.n_imputed, ("feature",))
    if not estimate.is_standard:
        turn_to_positive(rotation.dot(directions.T), scale, rotation)

    for name, (points, dims) in estimate.points.items():
        details[name] = Detail(points.dot(estimate.basis).dot(rotation.T), (*dims, "component"))
    notices = [*map(UserWarning, notes), *estimate.warnings]
    result = Result(
        features,
        rotation.dot(directions.T),
        rotation.dot(patterns.T),
        mean,
        scale,
        used,
        estimate.eigenvalues.copy(),
        details,
        tuple(map(str, notices)),
        estimate.state,
    )
    return result if len(columns) == features.size else _with_masked(result, columns), notices


def centre_levels(directions: Array, mean: Array, features: Features, columns: Array) -> Array:
    """Directions (..., p, d) with the same scores, in which each factor's levels average to zero.

    No level is then special, and a row that is in none counts as the average.
    """
    if features.coding is None or len(columns) < features.size:
        return directions
    directions = directions.copy()
    for own in features.coding.factors:
        directions[..., own, :] -= (mean[own] @ directions[..., own, :])[..., None, :]
    return directions


def _with_masked(result: Result, columns: Array) -> Result:
    """Over all the features, from a result for these alone."""
    size = result.features.size

    def widen(values: Array, fill: float = 0, axis: int = -1) -> Array:
        if values.shape[axis] == size:
            return values
        values = np.moveaxis(values, axis, -1)
        full = np.full((*values.shape[:-1], size), fill, values.dtype)
        full[..., columns] = values
        return np.moveaxis(full, -1, axis)

    details = result.details | {
        name: Detail(widen(v, np.nan if v.dtype.kind == "f" else 0, dims.index("feature")), dims)
        for name, (v, dims) in result.details.items()
        if "feature" in dims
    }
    return result._replace(
        components=widen(result.components),
        patterns=widen(result.patterns),
        mean=widen(result.mean, np.nan),
        scale=widen(result.scale),
        used=widen(result.used),
        details=details,
    )


def _set_aside(columns: Array, used: Array, scale: Array, features: Features) -> list[str]:
    """A note for each reason that left one of the user's columns without a loading."""
    if all(used.tolist()):
        return []
    coding, owners = features.coding, features.owners[columns]
    identifiers = np.zeros(len(owners), dtype=bool)
    if coding is not None:
        has_levels = np.isin(owners, list(coding.levels))
        identifiers = has_levels & (coding.roles[columns] == VALUE)
        scale = np.where(has_levels, np.bincount(owners, scale)[owners], scale)
        used = np.where(
            has_levels, np.isin(owners, owners[used]), used | (coding.roles[columns] == GAP)
        )
    reasons = {
        "names or identifiers, nearly all different": identifiers,
        "constant": (scale == 0) & ~used & ~identifiers,
        "collinear with earlier columns": (scale > 0) & ~used,
    }
    return [
        f"Set aside with a zero loading, being {why}: "
        f"{features.columns.names(np.unique(owners[which]))}."
        for why, which in reasons.items()
        if which.any()
    ]

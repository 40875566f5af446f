"""`coordinate_test` and `backward_selection`: which predictors matter."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from sdrscale.arrays import Array
from sdrscale.checks import check_choice, check_integer, check_number
from sdrscale.engine import running
from sdrscale.inference.exclusion import choose_coordinate_test, exclusion_of
from sdrscale.inference.quadratic import Outcome
from sdrscale.inference.study import Study, refuse_groups, require_independence, require_reducer
from sdrscale.inference.theory import theory_of
from sdrscale.labels.features import Features, index_along
from sdrscale.labels.result import Detail

if TYPE_CHECKING:
    import xarray as xr

_UNTESTED = Outcome(math.nan, math.nan, math.nan)


def coordinate_test(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    sets: Mapping[str, Any] | None = None,
    test: str = "auto",
    n_replicates: int = 200,
    block_length: int | str = "auto",
    clusters: Any = None,
    weight_type: str = "sampling",
    random_state: int = 0,
    groups: None = None,
) -> xr.Dataset:
    """Test, for each predictor or set of predictors, that it adds nothing to the others.

    Two nearly equal predictors can each be accepted although one of them is needed. Test them as
    a set, or use `backward_selection`.

    Parameters
    ----------
    estimator : sdrscale estimator
    X, y, sample_weight
        As for `fit`.
    sets : dict, optional
        From a name to the features that are tested together: a list of column labels, which for
        an array are positions, or a boolean mask in the shape of the features.
    test : {"auto", "general", "chi-squared", "wald"}
        "general" serves AutoSDR, IRE and the moment methods, and needs no normality.
        "chi-squared" is SAVE's and SIR-II's test for normal, independent rows. "wald" tests the
        coefficients of any estimator's `n_components` directions, with the errors of
        `asymptotic_covariance` or else `bootstrap`. "auto" is "general" where it exists.
    n_replicates : int
        For a Wald test that needs the bootstrap.
    block_length, clusters, weight_type, random_state
        As for `dimension_test`.

    Returns
    -------
    xarray.Dataset
        `statistic`, `df` and `p_value` along `feature`, or along `set`. They are NaN for a column
        that is masked, constant or collinear with earlier ones. To call those with a `q_value`
        below q significant holds the false discovery rate at q (Benjamini and Hochberg 1995).

    Notes
    -----
    The general test reads X twice, and once more if y is autocorrelated.

    References
    ----------
    Cook, R. D. (2004). Testing predictor contributions in sufficient dimension reduction. Annals
    of Statistics 32, 1062-1092.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> result = sdr.coordinate_test(sdr.SIR(), X[:, :4], X[:, 0] + X[:, 2] + X[:, 4])
    >>> (result.p_value < 0.001).values
    array([ True, False,  True, False])
    """
    refuse_groups(groups)
    estimator, test = _checked(estimator, test, n_replicates, block_length, clusters)
    if sets is not None and not (isinstance(sets, Mapping) and sets):
        raise TypeError(
            f"sets={sets!r} is not valid: it must be a dict from names to lists of columns."
        )
    with running("Testing the coordinates"):
        study = Study.open(
            estimator, X, y, sample_weight, block_length, clusters, random_state, weight_type
        )
        study = study.as_independent() if test == "chi-squared" else study
        features, owners = study.data.rows.features.columns, study.data.rows.owners
        if sets is None:
            dim, labels, members = "feature", {}, list(np.arange(features.size)[:, None])
        else:
            dim, labels = "set", {"set": Detail(np.fromiter(sets, dtype=object), ("set",))}
            members = [_positions(features, name, each) for name, each in sets.items()]
        exclusion, kept = exclusion_of(study, test, n_replicates), study.data.whitening.kept
        chosen = (kept[np.isin(owners[kept], each)] for each in members)
        outcomes = [exclusion.test(each) if len(each) else _UNTESTED for each in chosen]
        variables = labels | _as_variables(outcomes, dim)
        variables["q_value"] = Detail(_q_values(variables["p_value"].value), (dim,))
        return study.report("coordinate_test", variables, True, test=test, **exclusion.attrs)


def backward_selection(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    level: float = 0.05,
    test: str = "auto",
    n_replicates: int = 200,
    block_length: int | str = "auto",
    clusters: Any = None,
    weight_type: str = "sampling",
    random_state: int = 0,
    groups: None = None,
) -> xr.Dataset:
    """Drop predictors one at a time, until `coordinate_test` rejects each one that is left.

    Each step drops the predictor with the smallest statistic of those whose p-value is above
    `level`. About that share of the irrelevant predictors stays, and the p-values that are left
    are too small, as after any selection. The other parameters are those of `coordinate_test`.

    Returns
    -------
    xarray.Dataset
        Along `feature`: `selected`; `step`, which counts from 1 and is 0 for a column that was
        not dropped by a test; and the `statistic`, `df` and `p_value` of its last test.

    Notes
    -----
    With the general test, all steps share the passes of one `coordinate_test`. A Wald test refits
    at each step, and keeps at least `n_components` predictors.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> y = X[:, 0] + X[:, 2] + X[:, 4]
    >>> sdr.backward_selection(sdr.SIR(), X[:, :4], y, level=0.001).selected.values
    array([ True, False,  True, False])
    """
    refuse_groups(groups)
    estimator, test = _checked(estimator, test, n_replicates, block_length, clusters)
    check_number("level", level, below=1)
    with running("Selecting predictors"):
        study = Study.open(
            estimator, X, y, sample_weight, block_length, clusters, random_state, weight_type
        )
        study = study.as_independent() if test == "chi-squared" else study
        exclusion, owners = exclusion_of(study, test, n_replicates), study.data.rows.owners
        size = study.data.rows.features.columns.size
        outcomes, step = [_UNTESTED] * size, np.zeros(size, dtype=int)
        left = study.data.whitening.kept
        while len(left):
            terms = {feature: left[owners[left] == feature] for feature in np.unique(owners[left])}
            strengths = {k: exclusion.strength(own) / len(own) for k, own in terms.items()}
            for feature in sorted(terms, key=strengths.__getitem__):
                outcomes[feature] = exclusion.test(terms[feature])
                if outcomes[feature].p_value > level:
                    break
            else:
                break
            step[feature], left = step.max() + 1, left[owners[left] != feature]
            exclusion = exclusion.restricted(left) if len(left) else exclusion
        selected = np.isin(np.arange(size), owners[left])
        variables = {"selected": Detail(selected, ("feature",)), "step": Detail(step, ("feature",))}
        variables |= _as_variables(outcomes, "feature")
        attrs = {"test": test, "level": level, **exclusion.attrs}
        return study.report("backward_selection", variables, True, **attrs)


def _q_values(p_values: Array) -> Array:
    found, tested = p_values.copy(), ~np.isnan(p_values)
    found[tested] = stats.false_discovery_control(p_values[tested].clip(0, 1))
    return found


def _checked(
    estimator: Any, test: str, n_replicates: int, block_length: int | str, clusters: Any
) -> tuple[Any, str]:
    estimator = require_reducer(estimator)
    theory_of(estimator).check()
    check_choice("test", test, "auto", "general", "chi-squared", "wald")
    check_integer("n_replicates", n_replicates, 2)
    test = choose_coordinate_test(estimator, test)
    if test == "chi-squared":
        require_independence(block_length, clusters)
    return estimator, test


def _positions(features: Features, name: str, members: Any) -> Array:
    if getattr(members, "dims", None) and set(members.dims) == set(features.dims):
        members = members.transpose(*features.dims)
        for axis in features.axes:
            order = axis.find(index_along(members, axis.dim))
            members = members if order is None else members.isel({axis.dim: order})
    members = [members] if np.isscalar(members) else members
    if (mask := np.asarray(members, dtype=object)).size and all(
        isinstance(cell, bool | np.bool_) for cell in mask.flat
    ):
        if mask.shape == features.shape:
            return np.flatnonzero(mask)
    elif len(features.axes) == 1 and len(members):
        labels = features.axes[0].labels
        known = range(features.size) if labels is None else labels
        places = {label: place for place, label in enumerate(known)}
        if absent := [label for label in members if label not in places]:
            raise ValueError(f"sets[{name!r}] names {absent}, which X lacks. Use its own labels.")
        return np.array([places[label] for label in members])
    raise ValueError(
        f"sets[{name!r}] is not valid: it must be a list of a table's column labels, or a boolean "
        f"mask of shape {features.shape}."
    )


def _as_variables(outcomes: list[Outcome], dim: str) -> dict[str, Detail]:
    columns = np.array(outcomes, dtype=float).T
    return {name: Detail(each, (dim,)) for name, each in zip(Outcome._fields, columns, strict=True)}

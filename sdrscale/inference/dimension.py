"""`dimension_test`: sequential tests of the number of directions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.checks import check_choice, check_integer, check_number
from sdrscale.engine import running
from sdrscale.inference.permutation import permutation_test
from sdrscale.inference.quadratic import Outcome
from sdrscale.inference.study import Study, refuse_groups, require_independence, with_components
from sdrscale.inference.theory import theory_of
from sdrscale.labels.result import Detail

if TYPE_CHECKING:
    import xarray as xr

#: The dimensions that are tested by default even after one has been accepted.
_CHEAP_DIMENSIONS, _COSTLY_DIMENSIONS = 10, 3


def dimension_test(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    test: str = "auto",
    level: float = 0.05,
    max_dimension: int | None = None,
    n_permutations: int = 199,
    block_length: int | str = "auto",
    clusters: Any = None,
    weight_type: str = "sampling",
    random_state: int = 0,
    groups: None = None,
) -> xr.Dataset:
    """Test, for d = 0, 1, ..., that d directions are enough against the need for more.

    The hypothesis is about the rank of the method's own matrix. SIR accepts d = 0 for y = x₁²,
    and curved predictors can add a spurious dimension to any method that assumes linearity.

    Parameters
    ----------
    estimator : sdrscale estimator
        Its `n_components` is ignored, and it is left unchanged.
    X, y, sample_weight
        As for `fit`.
    test : {"auto", "general", "chi-squared", "permutation"}
        "general" estimates the null distribution from the data and needs no normality; it serves
        the moment methods, IRE and CSS. "chi-squared" is the textbook test for normal,
        independent rows. "permutation" serves any estimator. "auto" is "general" where it exists.
    level : float
        `estimate` is the first dimension that is not rejected at this level.
    max_dimension : int, optional
        The last dimension to test. By default the first 10, or 3 where each needs refits, and
        then more for as long as they are rejected.
    n_permutations : int
        No p-value is below 1 / (1 + n_permutations).
    block_length : int or "auto"
        Rows this far apart count as independent. "auto" looks for serial dependence, and 1
        declares that there is none. The attribute `block_length` records the choice.
    clusters : array of shape (n,), optional
        Labels of independent clusters, within which rows may depend on each other.
    weight_type : {"sampling", "frequency"}
        Whether a weighted row is one observation, so that the weights' scale does not matter, or
        as many as its weight.
    random_state : int
    groups : None
        Refused, since the word means the covariate of a partial fit, which has no inference.

    Returns
    -------
    xarray.Dataset
        `statistic`, `df` and `p_value` along `dimension`, and `estimate`. `df` is the textbook
        count where there is one, and else `effective_df`, that of the chi-squared distribution
        which the general test fits to its null distribution.

    Notes
    -----
    The general test reads X twice, and once more if y is autocorrelated. Permutations use at most
    about 5,000 rows and the test for CSS 20,000, which `n_rows_sampled` records.

    References
    ----------
    Li (1991); Shao, Cook and Weisberg (2007); Cook and Ni (2005); Cook and Yin (2001).

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> int(sdr.dimension_test(sdr.DR(), X, X[:, 0] + X[:, 1] ** 2).estimate)
    2
    """
    refuse_groups(groups)
    estimator = with_components(estimator, None)
    asked, test, theory = test, choose_test(estimator, test), theory_of(estimator)
    theory_of(estimator).check()
    check_number("level", level, below=1)
    check_integer("max_dimension", max_dimension, 0, None)
    check_integer("n_permutations", n_permutations, 1)
    if test == "permutation" and level < 1 / (1 + n_permutations):
        raise ValueError(
            f"n_permutations={n_permutations} is too few: no p-value could reach level={level}. "
            "Raise either."
        )
    if test == "chi-squared":
        require_independence(block_length, clusters)
    with running("Testing the dimension"):
        study = Study.open(
            estimator, X, y, sample_weight, block_length, clusters, random_state, weight_type
        )
        study = study.as_independent() if test == "chi-squared" else study
        test = "permutation" if asked == "auto" and study.is_wide else test
        refits = test == "permutation" or theory.refits
        least = _COSTLY_DIMENSIONS if refits else _CHEAP_DIMENSIONS
        if max_dimension is not None:
            least = max_dimension + 1
        outcomes, estimate = run_in_turn(study, test, level, n_permutations, least, max_dimension)
        variables = _variables(study, test, outcomes) | {"estimate": Detail(estimate)}
        attrs: dict[str, Any] = {"test": test, "level": level}
        if test == "permutation":
            attrs |= {"n_permutations": n_permutations, **study.sampled_rows()}
        else:
            attrs |= theory.sampled_rows(study)
        return study.report("dimension_test", variables, **attrs)


def choose_test(estimator: Any, test: str) -> str:
    check_choice("test", test, "auto", "general", "chi-squared", "permutation")
    tests = (*theory_of(estimator).rank_tests, "permutation")
    if test not in ("auto", *tests):
        raise ValueError(
            f"test={test!r} does not exist for {type(estimator).__name__}. Use test={tests[0]!r}."
        )
    return tests[0] if test == "auto" else test


def run_in_turn(
    study: Study, test: str, level: float, n_permutations: int, least: int, last: int | None
) -> tuple[list[Outcome], int]:
    """At least `least` tests and none beyond `last`, and the first dimension to be accepted."""
    count = theory_of(study.estimator).most_directions(study.data)
    count = count if last is None else min(count, last + 1)
    run = _tester(study, test, n_permutations)
    outcomes: list[Outcome] = []
    estimate = count
    for d in range(count):
        if d >= least and estimate < count:
            break
        outcomes.append(run(d))
        if outcomes[-1].p_value > level:
            estimate = min(estimate, d)
    return outcomes, estimate


def _tester(study: Study, test: str, n_permutations: int) -> Callable[[int], Outcome]:
    if test == "permutation":
        return partial(permutation_test, study, n_permutations=n_permutations)
    study.require_narrow('dimension_test(test="permutation")')
    return theory_of(study.estimator).rank_test(study, test)


def _variables(study: Study, test: str, outcomes: list[Outcome]) -> dict[str, Detail]:
    statistic, df, p_value = np.array(outcomes, dtype=float).T
    columns = {"statistic": statistic, "df": df, "p_value": p_value}
    if test == "general":
        columns |= {"effective_df": df} | theory_of(study.estimator).textbook(study.data, statistic)
    return {name: Detail(values, ("dimension",)) for name, values in columns.items()}

"""`ladle`: the dimension where eigenvalues are small and eigenvectors are still stable."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import check_integer
from sdrscale.engine import running
from sdrscale.inference.alignment import cosines
from sdrscale.inference.permutation import shuffle
from sdrscale.inference.replicates import replicate
from sdrscale.inference.study import Study, refuse_groups, with_components
from sdrscale.inference.theory import theory_of
from sdrscale.labels.result import Detail

if TYPE_CHECKING:
    import xarray as xr

_SHUFFLES = 5
#: On pure noise, the trace of SIR's matrix with ten slices is this times p / n.
_SIR_NOISE = 9


def ladle(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    n_replicates: int = 100,
    max_dimension: int | None = None,
    block_length: int | str = "auto",
    clusters: Any = None,
    weight_type: str = "sampling",
    random_state: int = 0,
    groups: None = None,
) -> xr.Dataset:
    """Choose the dimension from the eigenvalues and the bootstrap variability of the eigenvectors.

    At dimension k the ladle is φ(k) + f(k). φ is eigenvalue k + 1 over one plus the sum of those
    considered. f is the mean of 1 - |det BᵀB*| between the first k eigenvectors of the fit and of
    a replicate, over one plus its own sum. The minimum is the estimate, which is always below p.

    Parameters
    ----------
    estimator : a moment method, IHT, GCR, Fourier or OPG(refine=False)
    X, y, sample_weight
        As for `fit`.
    n_replicates : int
    max_dimension : int, optional
        By default p - 1 up to p = 10, and p / log p above.
    block_length, clusters, weight_type, random_state
        As for `dimension_test`.

    Returns
    -------
    xarray.Dataset
        `ladle`, `eigenvalue_part` and `variability_part` along `dimension`, and `estimate`.

    Notes
    -----
    Passes and samples are as for `bootstrap`. φ depends on the scale of the matrix, which for
    the methods without contrasts is arbitrary. Theirs is rescaled to have the trace of SIR's when
    y is shuffled.

    References
    ----------
    Luo, W. and Li, B. (2016). Combining eigenvalues and variation of eigenvectors for order
    determination. Biometrika 103, 875-887.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> int(sdr.ladle(sdr.DR(), X, X[:, 0] + X[:, 1] ** 2).estimate)
    2
    """
    refuse_groups(groups)
    estimator = with_components(estimator, None)
    theory_of(estimator).check()
    require_spectrum(estimator)
    check_integer("n_replicates", n_replicates, 2)
    check_integer("max_dimension", max_dimension, 1, None)
    with running("Computing the ladle"):
        study = Study.open(
            estimator, X, y, sample_weight, block_length, clusters, random_state, weight_type
        )
        curves, attrs = ladle_curves(study, n_replicates, max_dimension)
        variables = curves | {"estimate": Detail(int(curves["ladle"].value.argmin()))}
        return study.report("ladle", variables, n_replicates=n_replicates, **attrs)


def require_spectrum(estimator: Any) -> None:
    if not theory_of(estimator).is_spectral:
        raise ValueError(
            f"The ladle needs one matrix whose eigenvectors are the directions, and {estimator!r} "
            "has none. Use dimension_test, or AutoDimension with its default criterion."
        )


def ladle_curves(
    study: Study, n_replicates: int, max_dimension: int | None
) -> tuple[dict[str, Detail], dict[str, int]]:
    identifiable = theory_of(study.estimator).most_directions(study.data)
    p = study.data.whitening.rank
    if p < 2:
        raise ValueError("The ladle needs at least 2 usable columns in X. Use dimension_test.")
    most = max_dimension or (p if p <= 10 else int(p / math.log(p)))
    most = min(most, p - 1, identifiable)
    values = _eigenvalues(study)[: most + 1]
    found, covariance = replicate(study, most, n_replicates), study.data.whitening.covariance
    variability = np.zeros(most + 1)
    for k in range(1, most + 1):
        fitted = found.centre.directions[:, :k]
        volumes = cosines(found.draws.directions[..., :k], fitted, covariance).prod(axis=1)
        variability[k] = 1 - volumes.mean()
    parts = values / (1 + values.sum()), variability / (1 + variability.sum())
    curves = {"ladle": sum(parts), "eigenvalue_part": parts[0], "variability_part": parts[1]}
    return {name: Detail(curve, ("dimension",)) for name, curve in curves.items()}, found.attrs


def _eigenvalues(study: Study) -> Array:
    estimator = with_components(study.estimator, 1)
    theory = theory_of(estimator)
    if theory.rank_tests:  # its matrix then has a scale that is known
        return theory.strengths(estimator.estimate(study.data).eigenvalues)
    (rows, units, _), rng = study.sample(), study.rng()

    def spectrum(y: Array) -> Array:
        data = study.data.subset(rows._replace(y=y))
        return theory.strengths(estimator.estimate(data).eigenvalues)

    noise = np.mean([spectrum(rows.y[shuffle(study, units, rng)]).sum() for _ in range(_SHUFFLES)])
    values = spectrum(rows.y)
    return values * (_SIR_NOISE * len(values) / rows.n_rows / max(noise, 1e-300))

"""`asymptotic_covariance`: standard errors from the influence function of the directions."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import check_number
from sdrscale.engine import Block, running
from sdrscale.inference import solution_space
from sdrscale.inference.alignment import align, standardise
from sdrscale.inference.bundles import sum_influence
from sdrscale.inference.intervals import Errors, Fit
from sdrscale.inference.moment_model import MomentModel, is_moment_method
from sdrscale.inference.study import Study, at_fitted_size, refuse_groups, require_reducer
from sdrscale.labels.result import BY_COMPONENT, Detail
from sdrscale.methods.css import CSS
from sdrscale.methods.fourier import Fourier
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.spectra import descending_eigh

if TYPE_CHECKING:
    import xarray as xr

#: The most coefficients whose whole covariance matrix is returned; it then takes 32 MB.
_MOST_COEFFICIENTS = 2_000
_TILE_VALUES = 2**20


def asymptotic_covariance(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    level: float = 0.95,
    block_length: int | str = "auto",
    clusters: Any = None,
    random_state: int = 0,
    groups: None = None,
) -> xr.Dataset:
    """Sandwich standard errors for the moment methods, CSS and Fourier.

    The influence function includes the mean, the whitening, and the fitted monomials or score.
    As in `bootstrap`, rotations within the span do not count as errors. The theory needs a gap
    after the last eigenvalue in use, and for CSS a basis that is rich enough for the loss to
    reach zero.

    Parameters
    ----------
    estimator : a moment method, CSS or Fourier
    X, y, sample_weight
        As for `fit`.
    level : float
        The coverage of each interval.
    block_length, clusters, random_state
        As for `dimension_test`.

    Returns
    -------
    xarray.Dataset
        `directions`, `standard_error`, `lower` and `upper` along `component` and `feature`. For
        a table with at most 2,000 coefficients, also their `covariance`, along those two
        dimensions and `other_component` and `other_feature`.

    Notes
    -----
    Reads X once more than a fit does, but about ten times in all for Fourier. CSS estimates
    the sandwich on at most about 20,000 rows, which `n_rows_sampled` records.

    References
    ----------
    Dong, Y. (2009). Dimension reduction for non-elliptically distributed predictors, chapter 4.

    Examples
    --------
    >>> import numpy as np, sdrscale as sdr
    >>> X, y, _ = sdr.datasets.make_dong(1, n_samples=500)
    >>> sdr.asymptotic_covariance(sdr.CSS(sdr.DR(), degree=2), X, y).standard_error.shape
    (2, 6)
    """
    refuse_groups(groups)
    estimator = require_reducer(estimator)
    check_number("level", level, below=1)
    if not has_sandwich(at_fitted_size(estimator, 1)):
        raise ValueError(
            f"asymptotic_covariance has no formula for {estimator!r}. Use bootstrap, which works "
            "for any estimator."
        )
    with running("Estimating the covariance"):
        study = Study.open(estimator, X, y, sample_weight, block_length, clusters, random_state)
        fit = Fit.of(study)
        errors = sandwich_errors(study, fit)
        variables = fit.intervals(errors, level) | _whole_matrix(fit, errors)
        return study.report("asymptotic_covariance", variables, level=level, **errors.attrs)


def has_sandwich(estimator: Any) -> bool:
    if isinstance(estimator, Fourier) and estimator.density not in ("normal", "score-matching"):
        return False
    return is_moment_method(estimator) or (
        isinstance(estimator, CSS | Fourier) and not estimator.regularization
    )


def sandwich_errors(study: Study, fit: Fit) -> Errors:
    study = replace(study, estimator=at_fitted_size(study.estimator, fit.d))
    study.require_narrow("bootstrap")
    basis, attrs = study.to_z(fit.directions), {}
    if isinstance(study.estimator, CSS):
        terms = solution_space.basis_influence(study, basis, fit.estimate.details["degree"].value)
        attrs = study.sampled_rows(solution_space.SAMPLE_ROWS)
    elif isinstance(study.estimator, Fourier):
        terms = _fourier_influence(study, study.estimator, basis)
    else:
        terms = _moment_influence(study, basis)
    size = len(terms)
    terms = study.data.whitening.matrix @ terms.reshape(size, *basis.shape)
    return Errors(terms * math.sqrt(size / (size - 1)), size - 1, {"n_bundles": size, **attrs})


def _moment_influence(study: Study, basis: Array) -> Array:
    """The derivative of the whole solution, so no method needs a formula of its own."""
    model = MomentModel.of(study, study.estimator)  # type: ignore[arg-type]
    centre, identity = model.bundles.moments, np.eye(len(basis))
    _, inside, outside, gaps = _split_spectrum(model.matrix(centre), basis.shape[1])
    patterns = centre.covariance @ basis

    def solved(moments: Moments) -> Array:
        """To first order, which needs no decomposition."""
        whitening = identity - (moments.covariance - centre.covariance) / 2
        turn = outside.T @ (model.matrix(moments.mapped(whitening)) @ inside) / gaps
        leading = whitening @ (inside + outside @ turn)
        return align(standardise(leading, moments.covariance), patterns)

    return model.bundles.influence(solved)


def _split_spectrum(matrix: Array, d: int) -> tuple[Array, Array, Array, Array]:
    """The eigenvalues, the first d eigenvectors, the others, and the gaps (r - d, d) between."""
    values, vectors = descending_eigh(matrix)
    gaps = np.maximum(values[:d] - values[d:, None], 1e-14 * abs(values[0]) + 1e-300)
    return values, vectors[:, :d].copy(), vectors[:, d:].copy(), gaps


def _fourier_influence(study: Study, estimator: Fourier, basis: Array) -> Array:
    """As M Σ v = λ v, direction v_k moves along v_j by (δM + λ_j δΣ)_jk / (λ_k - λ_j)."""
    influence, whitening, d = estimator.influence(study.data), study.data.whitening, basis.shape[1]
    values, inside, outside, gaps = _split_spectrum(influence.matrix, d)
    rotation = inside.T @ basis

    def of_rows(block: Block) -> Array:
        z = whitening.apply(block.X)
        scores = z @ inside
        mixed = (z @ outside * values[d:])[:, :, None] * scores[:, None]
        turn = (influence(block, outside, inside) + mixed) / gaps
        stretch = scores[:, :, None] * scores[:, None] - np.eye(d)
        return (outside @ turn - inside @ stretch / 2) @ rotation

    tile_rows = max(_TILE_VALUES // len(basis) ** 2, 1)
    return sum_influence(study.data.blocks, of_rows, basis.size, study.units, study.seed, tile_rows)


def _whole_matrix(fit: Fit, errors: Errors) -> dict[str, Detail]:
    features = fit.result.features
    if len(features.axes) > 1 or fit.d * features.size > _MOST_COEFFICIENTS:
        return {}
    terms, labels = fit.labelled(errors.terms), features.axes[0].labels
    dims = (*BY_COMPONENT, "other_component", "other_feature")
    variables = {"covariance": Detail(np.tensordot(terms, terms, (0, 0)), dims)}
    return variables if labels is None else variables | {dims[-1]: Detail(labels, dims[-1:])}

"""The error of a central-solution-space fit, and the test of its dimension.

At a fixed span, the residuals of the loss are a function of the moments of the monomials and z.
Bundles of those give the residuals' influence, and the loss itself gives their Jacobian.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.engine import Blocks
from sdrscale.inference.bundles import MAX_WIDTH, Bundles
from sdrscale.inference.layout import Layout
from sdrscale.inference.quadratic import Outcome, refer_to_terms
from sdrscale.inference.study import Sample, Study, with_components
from sdrscale.methods.css.loss import loss_on_rows
from sdrscale.methods.css.solution_space import SolutionSpaceLoss
from sdrscale.methods.moment.bundled import MomentModel, with_fitted_slopes
from sdrscale.numerics.grassmann import descend, frames_of
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.monomials import expand
from sdrscale.numerics.spectra import symmetric_inverse_root
from sdrscale.numerics.sums import Sums
from sdrscale.numerics.whitening import whiten

SAMPLE_ROWS = 20_000
_TOLERANCE, _MOST_STEPS = 1e-6, 100


def loss_test(study: Study, d: int) -> Outcome:
    """That the studentized loss reaches zero in d dimensions."""
    sample = study.sample(SAMPLE_ROWS)
    basis, degree = np.empty((study.data.whitening.rank, 0)), 1
    if d:
        css = with_components(study.estimator, d).set_params(loss="studentized")
        data = study.data.subset(sample.block)
        estimate = css.estimate(data)
        basis = study.to_z(data.whitening.matrix @ estimate.basis)
        degree = estimate.details["degree"].value
    loss = _loss(study, sample, d, degree, "studentized")
    if d:
        basis = descend(loss.objective, basis[None], _TOLERANCE, _MOST_STEPS).bases[0]
    fit = _Fit.of(study, sample, loss, basis)
    bundles = fit.model.bundles
    null = fit.model.without_signal(np.eye(bundles.layout.p)[:, : fit.n_monomials])
    terms = bundles.influence(fit.residuals, null, batched=True)
    if d:
        absorbed = scipy.linalg.orth(fit.jacobian.T, 1e-8)
        terms = terms - terms @ absorbed @ absorbed.T
    square = float(np.sum(fit.residuals(bundles.moments) ** 2))
    outcome = refer_to_terms(square, terms, bundles.copies, bundles.units.serial)
    return outcome._replace(statistic=square * sample.block.weights.sum())


def basis_influence(study: Study, basis: Array, degree: int) -> Array:
    """(G, r, d): each bundle's part in the error of an orthonormal basis that minimises the loss.

    With residuals r and their Jacobian J on the tangent space, it is -(JᵀJ)⁺ Jᵀ δr. The sum of its
    squares is the sandwich W⁺ Var(g) W⁺, since the Hessian W is 2 JᵀJ where the loss is zero.
    """
    sample, d = study.sample(SAMPLE_ROWS), basis.shape[1]
    fit = _Fit.of(study, sample, _loss(study, sample, d, degree, study.estimator.loss), basis)
    steps = -np.linalg.pinv(fit.jacobian, 1e-10)
    scores = fit.to_z @ basis

    def moved(moments: Moments) -> Array:
        batch = moments.covariance.shape[:-2]
        turn = fit.residuals(moments).reshape(*batch, -1) @ steps
        turn = turn.reshape(*batch, len(basis) - d, d)
        turn = fit.frame[:, d:] @ turn @ (fit.frame[:, :d].T @ basis)
        return turn - basis @ (scores.T @ moments.covariance @ scores) / 2

    return sample.shrinkage * fit.model.bundles.influence(moved, batched=True)


def _loss(study: Study, sample: Sample, d: int, degree: int, kind: str) -> SolutionSpaceLoss:
    data, method = study.data, study.estimator._method
    functions = method.response_functions(data)
    return loss_on_rows(method, functions, sample.block, data, d, degree, kind)


@dataclass(frozen=True, eq=False)
class _Fit:
    """The model's variable v is the whitened monomials, then the whitened residual of z on them."""

    model: MomentModel
    frame: Array  # (r, r): the span, then its complement
    jacobian: Array  # (tangents, residuals)
    n_monomials: int
    to_z: Array  # z = v @ to_z
    metric: Array | None  # from z to the columns of the published loss

    @classmethod
    def of(cls, study: Study, sample: Sample, loss: SolutionSpaceLoss, basis: Array) -> _Fit:
        rows, data, d = sample.block, study.data, basis.shape[1]
        frame = frames_of(basis[None])[0] if d else np.eye(len(basis))
        shares = rows.weights / rows.weights.sum()
        z = data.whitening.apply(rows.X)
        z = z - shares @ z
        v, n_monomials = _monomials_and_residuals(z @ frame, shares, d, loss.degree)
        method = with_fitted_slopes(study.estimator._method, data)
        functions = method.response_functions(data)
        terms = functions(rows)
        moments = Moments.of(Sums.of(rows._replace(X=v), terms).centred())
        if Layout.of(moments).width > MAX_WIDTH:
            raise FitRefused(
                f"{data.n_features:,} features are too many for the asymptotic theory of CSS, "
                f"which keeps at most {MAX_WIDTH:,} moments. Use bootstrap, or reduce the features."
            )
        # The functions may read X in its own units, so v travels beside it.
        both = rows._replace(X=np.hstack([rows.X, v]), groups=sample.units)
        p = rows.X.shape[1]
        bundles = Bundles.of(
            Blocks.of(both, data.blocks.items.n_jobs),
            lambda block: functions(block._replace(X=block.X[:, :p])),
            moments,
            lambda X: X[:, p:],
            sample.units_like(study.units),
            study.seed,
            loss.observed.size,
        )
        jacobian = loss.residuals(frame[None]).change[0] if 0 < d < len(frame) else np.empty((0, 0))
        jacobian = jacobian.reshape(d * (len(frame) - d), loss.observed.size)
        model = MomentModel(method, functions, bundles)
        return cls(model, frame, jacobian, n_monomials, (v.T * shares) @ z, loss.metric)

    def residuals(self, moments: Moments) -> Array:
        """Those of the loss, with z regressed on the monomials afresh for each set of moments."""
        m, covariance = self.n_monomials, moments.covariance
        fitted = np.zeros(covariance.shape)
        fitted[..., :m, :] = np.linalg.solve(covariance[..., :m, :m], covariance[..., :m, :])
        if self.metric is not None:
            columns = self.to_z @ self.metric
            return self._contrasts(moments, columns) - self._contrasts(moments, fitted @ columns)
        size = len(self.to_z)
        d = len(self.frame) - (size - m)
        matrix = np.eye(size) - fitted
        matrix[..., :d] = np.eye(size)[:, :d]
        contrasts = self._contrasts(moments, matrix[..., np.r_[:d, m:size]])
        contrasts[..., :d, :d] = 0
        return contrasts

    def _contrasts(self, moments: Moments, matrix: Array) -> Array:
        back = matrix.swapaxes(-1, -2)
        mapped = moments._replace(
            first=moments.first @ matrix,
            second=back[..., None, :, :] @ moments.second @ matrix[..., None, :, :],
            covariance=back @ moments.covariance @ matrix,
        )
        return self.model.contrasts(mapped)


def _monomials_and_residuals(
    turned: Array, shares: Array, d: int, degree: int
) -> tuple[Array, int]:
    """From centred z in the axes of a frame. The first d monomials are the span's own scores."""
    monomials = turned[:, :0]
    if d:
        monomials = expand(np.ascontiguousarray(turned[:, :d].T), degree)[1:].T
        monomials = monomials - shares @ monomials
        covariance = (monomials.T * shares) @ monomials
        monomials = whiten(np.zeros(len(covariance)), covariance).apply(monomials)
    residuals = turned[:, d:] - monomials @ ((monomials.T * shares) @ turned[:, d:])
    spread = (residuals.T * shares) @ residuals + 1e-8 * np.eye(residuals.shape[1])
    return np.hstack([monomials, residuals @ symmetric_inverse_root(spread)]), monomials.shape[1]

"""The Fourier methods of Zhu and Zeng."""

from __future__ import annotations

import numpy as np

from sdrscale.methods.base import Reducer, estimator
from sdrscale.methods.estimate import Estimate, choose_n_components
from sdrscale.methods.parameters import check_choice, check_number
from sdrscale.methods.training import Training
from sdrscale.numerics.fourier_pairs import pair_matrix
from sdrscale.numerics.kernel_score import default_bandwidth, with_kernel_score
from sdrscale.numerics.spectra import descending_eigh


@estimator
class Fourier(Reducer):
    """The directions spanned by the Fourier transform of the regression's gradient."""

    n_components: int | None = None
    target: str = "central"
    density: str = "normal"
    n_frequencies: int | str | None = None
    x_variance: float = 0.1
    y_variance: float = 1.0
    bandwidth: float | None = None
    trim: float = 0.0

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("target", self.target, "central", "mean")
        check_choice("density", self.density, "normal", "kde")
        check_choice("n_frequencies", self.n_frequencies, None)
        check_number("x_variance", self.x_variance)
        check_number("y_variance", self.y_variance)
        check_number("bandwidth", self.bandwidth, None)
        check_number("trim", self.trim, 0, below=1)

    def estimate(self, data: Training) -> Estimate:
        if self.target == "mean":
            data.require_numeric_response('Fourier(target="mean")', several=True)
        d, whitening = choose_n_components(self.n_components, data), data.whitening
        classes = data.classes is not None and self.target == "central"
        survey = data.survey
        grid = data.blocks.map(
            lambda b: b._replace(X=whitening.apply(b.X), y=survey.standardise(b.y))
        ).grid()
        if self.density == "kde":
            bandwidth = self.bandwidth or default_bandwidth(survey.weight, whitening.rank)
            grid = with_kernel_score(grid, bandwidth, self.trim)
        else:
            grid = grid.map(lambda block: block._replace(X=np.hstack([block.X, -block.X])))
        variances = np.full(whitening.rank, self.x_variance)
        target = "classes" if classes else self.target
        values, vectors = descending_eigh(pair_matrix(grid, variances, target, self.y_variance))
        return Estimate(vectors[:, :d], values)

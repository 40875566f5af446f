"""What inference can use of the local methods, which have no formulas for their errors."""

from sdrscale.inference.study import Study, with_components
from sdrscale.inference.theory import Theory
from sdrscale.methods.fitting.training import Training


class MeanGradientTheory(Theory):
    def most_directions(self, data: Training) -> int:
        """One for each function of y."""
        return with_components(self.estimator, None).estimate(data).basis.shape[1]


class OuterProductTheory(Theory):
    """Without refining, OPG decomposes one matrix."""

    is_spectral = True

    def criterion(self, study: Study) -> str:
        return "cross-validation"

"""The base of the methods that regress X on smooth functions of y."""

from __future__ import annotations

from typing import Any, ClassVar

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.labels.wording import counted
from sdrscale.methods.base import estimator
from sdrscale.methods.fitting.estimate import Limit
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.base import MomentMethod
from sdrscale.methods.moment.response_bases import orthonormaliser
from sdrscale.numerics.moments import Moments

MAX_FUNCTIONS = 256
#: Beyond this, powers of y are collinear in float64.
MAX_DEGREE = 12


@estimator
class BasisMethod(MomentMethod):
    """The contrasts are E[z b(y)], for each b of an orthonormal basis of the functions."""

    #: The parameters that set the number of functions, for messages.
    _size_parameters: ClassVar[str] = "degree"

    def contrasts(self, moments: Moments, functions: Any) -> Array:
        return (orthonormaliser(moments) @ moments.first)[..., None]

    def limits(self, moments: Moments, functions: Any) -> list[Limit]:
        rank = len(orthonormaliser(moments))
        cause = f"{self._name} with {counted(rank, 'independent function')} of y"
        return [Limit(rank, cause, f"raise {self._size_parameters} if y has more values")]

    def _check_size(self, size: int, data: Training) -> None:
        if size > min(MAX_FUNCTIONS, max(data.survey.weight / 2, 2)):
            raise FitRefused(
                f"{self._name} would fit {size} functions of y to {data.n_rows} rows, but takes at "
                f"most {MAX_FUNCTIONS}, and 2 rows for each. Lower {self._size_parameters}"
                f"{', or pass fewer responses' if data.n_responses > 1 else ''}."
            )


def check_degree(degree: int | str) -> None:
    if not isinstance(degree, str) and degree > MAX_DEGREE:
        raise FitRefused(
            f"degree={degree} is too large: above {MAX_DEGREE}, powers of y are collinear in "
            "float64. Lower degree, or use CANCOR with more knots."
        )

"""Whether the predictors meet what a fitted method assumes of them, and what to use if not."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.engine import running
from sdrscale.labels.cells import dense
from sdrscale.labels.sampling import sample_rows
from sdrscale.numerics.curvature import Departure, departures
from sdrscale.version import __version__

if TYPE_CHECKING:
    import xarray as xr

LEVEL = 0.01
#: Any real data depart a little, so a verdict needs a size as well as significance. These tilt
#: a first-order direction by about 6 degrees at worst, and vary a variance by about a fifth.
CURVED, UNEVEN = 0.01, 0.05

_MAX_ROWS, _MIN_ROWS, _MAX_VALUES = 20_000, 200, 2**22


def diagnose(fit: Any, X: Any, sample_weight: Any = None) -> xr.Dataset:
    import xarray as xr

    curvature, spread, n_rows = _measure(fit, X, sample_weight)
    curved = curvature.p_value < LEVEL and curvature.size > CURVED
    uneven = spread.p_value < LEVEL and spread.size > UNEVEN
    at_risk, advice = _advise(fit, curved, uneven)
    found = {
        "curved": curved,
        "curvature": curvature.size,
        "curvature_p_value": curvature.p_value,
        "spread_varies": uneven,
        "spread_variation": spread.size,
        "spread_p_value": spread.p_value,
        "at_risk": at_risk,
    }
    attrs = {"function": "check_linearity", "method": type(fit).__name__, "advice": advice}
    return xr.Dataset(found, attrs=attrs | {"n_rows": n_rows, "sdrscale_version": __version__})


def _measure(fit: Any, X: Any, sample_weight: Any) -> tuple[Departure, Departure, int]:
    projection = fit._projection()
    if not fit.n_components_:
        return Departure(), Departure(), 0
    used = projection.columns
    size = int(np.clip(_MAX_VALUES // len(used), _MIN_ROWS, _MAX_ROWS))

    def terms(cells: Any) -> Array:
        return dense(projection.completed(projection.terms(cells)))

    # The scores ride along as the response, which keeps them beside their rows in any container.
    block = sample_rows(fit, X, fit.transform(X), sample_weight, terms, size).block
    if block.n_rows < (least := 16 + 4 * fit.n_components_):
        raise ValueError(
            f"X has {block.n_rows} complete rows, too few to judge its shape. Give {least} or more."
        )
    with running("Checking linearity"):
        return *departures(block.X.astype(float), block.y, block.weights), block.n_rows


def _advise(fit: Any, curved: bool, uneven: bool) -> tuple[bool, str]:
    name, assumed = type(fit).__name__, fit.assumptions()
    free = 'AutoSDR() or MAVE(target="central")'
    if not fit.n_components_:
        return False, "The fit has no directions, so there is nothing to check."
    if not (curved or uneven):
        return False, "No curvature or uneven spread was found along the fitted directions."
    found = " and ".join(["are curved"] * curved + ["vary in spread"] * uneven)
    found = f"The predictors {found} along the fitted directions"
    if curved and assumed.linearity:
        advice = f"{found}, which can bias {name}. Use {assumed.when_curved}"
        if uneven and assumed.constant_variance:
            # Curvature along a wrong direction passes for uneven spread, so it may go away.
            return True, f"{advice} and check again; if the spread still varies, use {free}."
        return True, f"{advice}."
    if uneven and assumed.constant_variance:
        return True, f"{found}. Uneven spread can bias {name} on second moments. Use {free}."
    if assumed.linearity:
        return False, (
            f"{found}. {name} does not assume otherwise, but curvature can pass for uneven "
            f"spread: confirm the fit with {assumed.when_curved}."
        )
    return False, f"{found}, but {name} does not assume otherwise."

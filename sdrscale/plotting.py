"""Plots of what `compare`, `ladle` and `dimension_test` return. A fit has its own in `fit.plot`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sdrscale.display.inference import compare, dimension_test, ladle

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["compare", "dimension_test", "ladle", "plot"]

_PLOTS = {each.__name__: each for each in (compare, dimension_test, ladle)}


def plot(result: xr.Dataset, *, ax: Any = None) -> Any:
    """The plot that suits a result, even one that was read back from a file. Returns `ax`."""
    function = getattr(result, "attrs", {}).get("function")
    if function not in _PLOTS:
        raise ValueError(
            "result must be a Dataset from compare, ladle or dimension_test. Plot a fit with "
            "fit.plot, and intervals with fit.plot.loadings(intervals)."
        )
    return _PLOTS[function](result, ax=ax)

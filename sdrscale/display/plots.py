"""`Plots`: what `fit.plot` gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sdrscale.checks import check_integer
from sdrscale.display import inference
from sdrscale.display.axes import BLUE, GREY, ORANGE, panels, plain, say, whole_ticks
from sdrscale.display.curves import draw_curves
from sdrscale.display.loadings import draw_loadings, with_intervals
from sdrscale.display.scores import draw_classes, draw_response
from sdrscale.labels.sampling import sample_rows

if TYPE_CHECKING:
    import xarray as xr

_NO_DIRECTION = "No direction was found."
_FEW_VALUES = 10


@dataclass(frozen=True, eq=False)
class Plots:
    """Plots of a fit, on matplotlib.

    Each takes `ax` and returns it. Without one it makes a figure, and returns its Axes, or an
    array of them if there is a panel for each component. Given a single Axes, it draws the first
    component unless `component` names another.
    """

    fit: Any

    compare = staticmethod(inference.compare)
    dimension_test = staticmethod(inference.dimension_test)
    ladle = staticmethod(inference.ladle)

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        component: Any = None,
        classes: bool | None = None,
        max_points: int = 5000,
        ax: Any = None,
    ) -> Any:
        """y against each score with a smooth, or classes by colour in the plane of two scores.

        Parameters
        ----------
        X, y, sample_weight : as for `fit`, in memory or lazy
        component : int or sequence of int, optional
        classes : bool, optional
            Whether a numeric y is drawn as classes; by default, if it has at most 10 values.
        max_points : int
            Larger data is drawn from a seeded sample of this many rows.
        """
        check_integer("max_points", max_points, 1)
        chosen = self._components(component, None)
        if not chosen:
            return say(ax, _NO_DIRECTION)
        block, labels, n_rows = sample_rows(
            self.fit, X, y, sample_weight, self.fit._projection(), max_points
        )
        if labels is None and block.y.shape[1] == 1 and classes is not False:
            values, codes = np.unique(block.y, return_inverse=True)
            if classes or len(values) <= _FEW_VALUES:
                labels, block = values, block._replace(y=codes.reshape(-1, 1))
        if labels is not None:
            returned, axes = panels(ax, 1, (5.2, 3.8))
            draw_classes(axes[0], block, chosen[:2], labels)
        else:
            chosen, names = self._components(component, ax), _response_names(y, block.y.shape[1])
            returned, axes = panels(ax, len(chosen))
            for each, k in zip(axes, chosen, strict=True):
                draw_response(each, block, k, names)
                each.set_ylabel(plain(names[0]) if len(names) == 1 else "y")
        if n_rows > max_points:
            note = f"{block.n_rows:,} of {n_rows:,} rows"
            axes[0].set_title(note, loc="right", fontsize="small", color=GREY)
        return returned

    def scree(self, *, most: int = 20, ax: Any = None) -> Any:
        """The first `most` eigenvalues, with those of the fitted directions filled."""
        check_integer("most", most, 1)
        d, values = len(self.fit._fitted_result().components), self.fit.eigenvalues_[:most]
        if not len(values):
            return say(ax, _NO_DIRECTION)
        returned, (ax,) = panels(ax, 1)
        ax.axhline(0, color=GREY, linewidth=0.8)
        ax.plot(values, "o-", color=BLUE, markerfacecolor="white")
        ax.plot(values[:d], "o", color=BLUE)
        ax.set(xlabel="order", ylabel="eigenvalue")
        whole_ticks(ax)
        return returned

    def loadings(
        self,
        intervals: xr.Dataset | None = None,
        *,
        kind: str = "loadings",
        component: Any = None,
        select: dict[str, Any] | None = None,
        most: int = 20,
        ax: Any = None,
    ) -> Any:
        """Bars by name, a curve along a long numeric coordinate, or a map for a gridded field.

        Parameters
        ----------
        intervals : xarray.Dataset, optional
            From `bootstrap` or `asymptotic_covariance` on the same estimator and data. On a map,
            dots mark the cells whose interval excludes zero.
        kind : {"loadings", "directions", "patterns"}
            Patterns are the ones to read when neighbouring features are correlated.
        component : int or sequence of int, optional
        select : dict, optional
            Labels that pick one layer of a grid, such as {"level": 500}. By default each layer
            of a grid with more than two dimensions gets its own panel.
        most : int
            The number of bars, largest first.
        """
        check_integer("most", most, 1)
        result = self.fit._fitted_result()
        values = with_intervals(self.fit.to_dataset(), kind, intervals).sel(select or {})
        chosen = self._components(component, ax)
        if not chosen:
            return say(ax, _NO_DIRECTION)
        return draw_loadings(values.isel(component=chosen), result.features, kind, most, ax)

    def curves(self, *, component: Any = None, most: int = 6, ax: Any = None) -> Any:
        """For `AdditiveSDR`: what each of the `most` important columns adds to the scores.

        A curve spans nearly all its column's values, its dots are quantiles, and its band is two
        posterior deviations each way. Given `ax`, it draws as many columns as there are axes.
        """
        check_integer("most", most, 1)
        result = self.fit._fitted_result()
        if "curves" not in result.details:
            raise ValueError(f"{type(self.fit).__name__} has no curves. Use AdditiveSDR.")
        if not (chosen := self._components(component, None)):
            return say(ax, _NO_DIRECTION)
        return draw_curves(result, chosen, most if ax is None else np.size(ax), ax)

    def convergence(self, *, ax: Any = None) -> Any:
        """The loss at each iteration, with a line for each start of a search."""
        details = self.fit._fitted_result().details
        runs = np.atleast_2d(details["loss_history"].value if "loss_history" in details else [])
        if not np.isfinite(runs).any():
            return say(ax, f"{type(self.fit).__name__} recorded no iterations.")
        returned, (ax,) = panels(ax, 1)
        chosen = details["chosen_start"].value if "chosen_start" in details else 0
        others = ax.plot(np.delete(runs, chosen, 0).T, color=GREY, alpha=0.5, linewidth=1)
        best = ax.plot(runs[chosen], "o-", color=ORANGE, markersize=3)
        if others:
            ax.legend([*best, others[0]], ["chosen start", "other starts"], fontsize="small")
        if 0 < 20 * np.nanmin(runs) < np.nanmax(runs):
            ax.set_yscale("log")
        ax.set(xlabel="iteration", ylabel="loss")
        whole_ticks(ax)
        return returned

    def _components(self, component: Any, ax: Any) -> list[int]:
        d = len(self.fit._fitted_result().components)
        if component is None:
            return list(range(d))[: None if ax is None else np.size(ax)]
        chosen = np.ravel(component).tolist()
        if not chosen or not all(type(k) is int and 0 <= k < d for k in chosen):
            raise ValueError(
                f"component={component!r} is not valid: the fit has the components "
                f"{list(range(d))}."
            )
        return chosen


def _response_names(y: Any, count: int) -> list[Any]:
    if hasattr(y, "columns"):
        return list(y.columns)
    if count > 1:
        return [f"y{k}" for k in range(count)]
    # A Dask array has a name too, which is only a key of its graph.
    name = None if hasattr(y, "numblocks") else getattr(y, "name", None)
    return ["y" if name in (None, "") else name]

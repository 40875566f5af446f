"""All that a fit found, and its form as a labelled Dataset."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from sdrscale.arrays import Array
from sdrscale.labels.features import Features
from sdrscale.labels.projection import Bends, Projection

if TYPE_CHECKING:
    import xarray as xr

BY_COMPONENT = ("component", "feature")


class Detail(NamedTuple):
    """A number, a text or an array that a method reports, with the names of its dimensions.

    The dimension "feature" stands for the features of X, and becomes a grid where X is one.
    """

    value: Any
    dims: tuple[str, ...] = ()


class Result(NamedTuple):
    """Arrays span all p features. A masked cell has a NaN mean and zeros elsewhere."""

    features: Features
    components: Array  # (d, p)
    patterns: Array  # (d, p)
    mean: Array  # (p,)
    scale: Array  # (p,)
    used: Array  # (p,): False for a column that is masked or set aside
    eigenvalues: Array
    details: dict[str, Detail]
    notes: tuple[str, ...]  # the warnings that the fit gave
    #: What a method needs to carry on, as `partial_fit` does. Saved, but not shown.
    state: Any

    def maps(self) -> dict[str, Array]:
        """The three (d, p) views of the directions, with NaN for masked cells."""
        components = self._masked(self.components)
        loadings, patterns = components * self.scale, self._masked(self.patterns)
        return {"directions": components, "loadings": loadings, "patterns": patterns}

    def projection(self, nan_policy: str) -> Projection:
        used = self.used.nonzero()[0]
        directions = np.ascontiguousarray(self.components[:, used].T)
        return Projection(
            self.features, used, self.mean[used], directions, nan_policy, self._bends(used)
        )

    def _bends(self, used: Array) -> Bends | None:
        if "curved" not in self.details:
            return None
        places = self.details["curved"].value[used].nonzero()[0]
        which = used[places]
        knots, curves = self.details["knots"].value[which], self.details["curves"].value[:, which]
        lines = self.components[:, which, None] * (knots - self.mean[which, None])
        return Bends(places, knots, (curves - lines).swapaxes(0, 1))

    def to_dataset(self, attrs: dict[str, Any]) -> xr.Dataset:
        variables = {name: Detail(each, BY_COMPONENT) for name, each in self.maps().items()} | {
            "center": Detail(self.mean, ("feature",)),
            "scale": Detail(self._masked(self.scale), ("feature",)),
            "used": Detail(self.used, ("feature",)),
            "eigenvalues": Detail(self.eigenvalues, ("order",)),
        }
        return labelled(variables | self.details, self.features, attrs)

    def _masked(self, values: Array) -> Array:
        return np.where(np.isnan(self.mean), np.nan, values)


def labelled(
    variables: Mapping[str, Detail], features: Features, attrs: Mapping[str, Any]
) -> xr.Dataset:
    """A Dataset of copies that NetCDF and Zarr can store as it is.

    A variable named after its one dimension labels it; other dimensions count from zero.
    """
    import xarray as xr

    taken = {*variables, *(dim for detail in variables.values() for dim in detail.dims)}
    taken.discard("feature")

    def own(name: str) -> str:
        """A user's name, unless the result has a use for it, as for the scores of another fit."""
        return f"feature_{name}" if name in taken else name

    coords: dict[str, Any] = {}
    for axis in features.axes:
        if axis.labels is not None or not features.sample_dims:
            labels = np.arange(axis.size) if axis.labels is None else axis.labels
            coords[own(axis.dim)] = (own(axis.dim), storable(labels))
    for name, (dims, values, notes) in features.coords.items():
        values = storable(values)
        # Writers put the units of dates there themselves, and refuse to overwrite them.
        stale = {"bounds"} | (set() if values.dtype.kind in "iuf" else {"units", "calendar"})
        kept = {key: value for key, value in notes.items() if _is_plain(value) and key not in stale}
        coords[own(name)] = (tuple(map(own, dims)), values, kept)

    data = {}
    for name, (value, dims) in variables.items():
        value = storable(value)
        if "feature" in dims:
            at = dims.index("feature")
            value = value.reshape(*value.shape[:at], *features.shape, *value.shape[at + 1 :])
            dims = (*dims[:at], *map(own, features.dims), *dims[at + 1 :])
        data[name] = (dims, value)
    dataset = xr.Dataset(data, coords, dict(attrs))
    unlabelled = [dim for dim in dataset.dims if dim in taken and dim not in dataset.coords]
    return dataset.assign_coords({dim: np.arange(dataset.sizes[dim]) for dim in unlabelled})


def storable(values: Any) -> Array:
    """A copy with numbers and dates as they are, and with tuples or mixed labels as text."""
    array = np.array(values.to_flat_index() if isinstance(values, pd.Index) else values)
    if array.dtype.kind not in "OSUT":
        return array
    cells = array.ravel().tolist()
    if cells and all(map(is_calendar_date, cells)):
        return array
    if pd.api.types.infer_dtype(cells, skipna=False) in ("integer", "floating", "boolean"):
        return np.array(cells).reshape(array.shape)
    return np.array([str(cell) for cell in cells], dtype=object).reshape(array.shape)


def is_calendar_date(value: Any) -> bool:
    """Whether this is a cftime date, as climate models' calendars have."""
    return type(value).__module__.partition(".")[0] == "cftime"


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float | np.number) and not isinstance(value, bool)

"""`Storable`: what an estimator gives so that it can be saved, and takes when it is loaded."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sklearn.utils.validation import check_is_fitted

if TYPE_CHECKING:
    import xarray as xr


class Storable:
    """A scikit-learn estimator with `save`, which `sdrscale.load` reverses."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as one NetCDF file, for `sdrscale.load` and for plain xarray.

        The file appears whole or not at all. It holds no code: a parameter that is a function
        is recorded by name only, and must be given again before the loaded estimator is refitted.
        """
        from sdrscale.storage import files

        check_is_fitted(self)
        files.write(Path(path).expanduser(), self.to_dataset(), self)

    def to_dataset(self) -> xr.Dataset:
        """The labelled result, which is what plain xarray sees in the saved file."""
        raise NotImplementedError

    def _fitted_state(self) -> dict[str, Any] | None:
        """What `_restore` needs, in the records of `storage.schema`; None before a fit."""
        raise NotImplementedError

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if is_fitted_name(name)]:
            del self.__dict__[name]

    def _restore(self, state: dict[str, Any]) -> Self:
        """Become the fit that `_fitted_state` described."""
        raise NotImplementedError


def is_fitted_name(name: str) -> bool:
    return name[-1:] == "_" and name[0] != "_"

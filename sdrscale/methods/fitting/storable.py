"""`Storable`: what an estimator gives so that it can be saved, and takes when it is loaded."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sklearn.utils.validation import check_is_fitted

if TYPE_CHECKING:
    import xarray as xr

    from sdrscale.labels.encoding import Kind


class Storable:
    """A scikit-learn estimator with `save`, which `sdrscale.load` reverses."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as one NetCDF file, for `sdrscale.load` and for plain xarray.

        The file appears whole or not at all. It holds no code: a parameter that is a function
        is recorded by name only, and must be given again before the loaded estimator is refitted.
        """
        from sdrscale.labels import files

        check_is_fitted(self)
        files.write(Path(path).expanduser(), self.to_dataset(), self, stored_kinds())

    def to_dataset(self) -> xr.Dataset:
        """The labelled result, which is what plain xarray sees in the saved file."""
        raise NotImplementedError

    def fitted_state(self) -> dict[str, Any]:
        """What `restore` needs: arrays, labels, containers of them and other `Storable` fits."""
        return {name: value for name, value in vars(self).items() if is_fitted_name(name)}

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if is_fitted_name(name)]:
            del self.__dict__[name]

    def restore(self, state: dict[str, Any]) -> Self:
        """Become the fit that `fitted_state` described."""
        vars(self).update({name: state[name] for name in filter(is_fitted_name, state)})
        return self


def is_fitted_name(name: str) -> bool:
    return name[-1:] == "_" and name[0] != "_"


def stored_kinds() -> dict[str, Kind]:
    """Every kind of value that a file holds."""
    from sdrscale.labels.encoding import KINDS, Kind

    def build(name: str, parameters: dict[str, Any], state: dict[str, Any] | None) -> Storable:
        cls = getattr(sys.modules["sdrscale"], name, None)
        if not (isinstance(cls, type) and issubclass(cls, Storable)):
            raise ValueError(f"{name!r} is not one of its estimators")
        estimator = cls(**parameters)
        return estimator if state is None else estimator.restore(state)

    return {"estimator": Kind(lambda value: hasattr(value, "get_params"), _parts, build)} | KINDS


def _parts(estimator: Any) -> tuple[str, dict[str, Any], dict[str, Any] | None]:
    cls = type(estimator)
    if not (isinstance(estimator, Storable) and cls.__module__.startswith("sdrscale.")):
        raise TypeError(
            f"Cannot save a {cls.__name__}: load builds only sdrscale's own estimators. Pickle "
            "the fit, or write its result with fit.to_dataset().to_netcdf(path)."
        )
    fitted = any(map(is_fitted_name, vars(estimator)))
    parameters = estimator.get_params(deep=False)  # type: ignore[attr-defined]
    return cls.__name__, parameters, estimator.fitted_state() if fitted else None

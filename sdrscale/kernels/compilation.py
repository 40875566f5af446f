"""How every kernel is compiled and handed its arrays."""

from collections.abc import Callable
from typing import Any

import numba

from sdrscale.arrays import Array


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile on first use, without the GIL, and cache on disk where that is possible."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # a read-only install with no writable cache folder
            return numba.njit(**settings)(function)

    return compile_lazily


def read_only(values: Array) -> Array:
    """A read-only view, so that writable and read-only inputs share one compilation."""
    view = values.view()
    view.setflags(write=False)
    return view

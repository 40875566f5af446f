"""How every kernel is compiled and handed its arrays."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from sdrscale.arrays import Array


class _FilesBySignature:
    """Numba numbers a kernel's signatures as they arrive, so two processes can give one number to
    different code, which then runs on the wrong arrays for good. Here each has its own files."""

    def __init__(self, folder: str, name: str, source_stamp: Any) -> None:
        self._folder, self._name, self._source_stamp = folder, name, source_stamp

    def load(self, key: Any) -> Any:
        return self._files(key).load(key)

    def save(self, key: Any, code: Any) -> None:
        self._files(key).save(key, code)

    def _files(self, key: Any) -> Any:
        # With the stamp in the name, a write that fails half-way cannot revive older code.
        digest = hashlib.sha256(repr((key, self._source_stamp)).encode()).hexdigest()[:16]
        return IndexDataCacheFile(self._folder, f"{self._name}.{digest}", self._source_stamp)


class _Cache(FunctionCache):
    """Numba has no public way to name its files, or to carry on when the disk is full."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _FilesBySignature(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile on first use, without the GIL, and cache on disk where that is possible."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        with suppress(RuntimeError):  # a read-only install with no writable cache folder
            compiled._cache = _Cache(function)
        return compiled

    return compile_lazily


def read_only(values: Array) -> Array:
    """A read-only view, so that writable and read-only inputs share one compilation."""
    view = values.view()
    view.setflags(write=False)
    return view

"""Hold BLAS to one thread while ours use the cores, and put it back as it was.

The libraries are set one by one, since `threadpool_limits` would add a tenth to a small fit, and
must end in the thread in which it began.
"""

from __future__ import annotations

import threading
from functools import cache
from typing import Any, NamedTuple

_lock = threading.Lock()
_n_holders = 0
_shared_counts: list[tuple[Any, int]] = []


class _Libraries(NamedTuple):
    shared: list[Any]  # whose limit holds for the whole process
    per_thread: list[Any]  # MKL and OpenMP builds
    nothing: Any  # a controller of no library


@cache
def _libraries() -> _Libraries:
    import scipy.linalg  # noqa: F401  (a controller sees only the libraries already loaded)
    from threadpoolctl import ThreadpoolController

    controller = ThreadpoolController()
    found = controller.select(user_api="blas").lib_controllers
    own = [
        library
        for library in found
        if library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"
    ]
    return _Libraries(
        [each for each in found if each not in own], own, controller.select(user_api=[])
    )


class single_blas_thread:
    """Of overlapping holders, the first sets a shared limit and the last lifts it."""

    def __enter__(self) -> None:
        global _n_holders, _shared_counts
        libraries = _libraries()
        self._own_counts = _limit(libraries.per_thread)
        with _lock:
            if not _n_holders:
                _shared_counts = _limit(libraries.shared)
            _n_holders += 1

    def __exit__(self, *error: object) -> None:
        global _n_holders
        _set(self._own_counts)
        with _lock:
            _n_holders -= 1
            if not _n_holders:
                _set(_shared_counts)


def _limit(libraries: list[Any]) -> list[tuple[Any, int]]:
    before = [(each, count) for each in libraries if (count := each.get_num_threads()) != 1]
    _set([(each, 1) for each, _ in before])
    return before


def _set(counts: list[tuple[Any, int]]) -> None:
    if counts:
        # The thread that sets OpenBLAS shuts all others out of it, until a limit of its own ends.
        with _libraries().nothing.limit():
            for library, count in counts:
                library.set_num_threads(count)

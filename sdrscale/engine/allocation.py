"""Let a task reuse the memory of its temporary arrays.

Dask starts its workers with MALLOC_TRIM_THRESHOLD_, under which glibc maps every array above
128 KB afresh. The page faults then cost as much as all our arithmetic on cache-sized tiles.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_GLIBC_MMAP_BYTES = 2**17
_REUSED_BYTES = 2**23

_DASK_TRIM_BYTES = 2**16
_SETTINGS = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES")

#: glibc cannot report its thresholds, so they are changed only where they are known to be Dask's.
_APPLIES = {name: value for name, value in os.environ.items() if name in _SETTINGS} == {
    "MALLOC_TRIM_THRESHOLD_": str(_DASK_TRIM_BYTES)
} and platform.libc_ver()[0] == "glibc"
_lock = threading.Lock()
_n_tasks = 0


@contextmanager
def reusing_memory() -> Iterator[None]:
    """The worker's own settings come back when the last of our tasks ends."""
    _count_tasks(1)
    try:
        yield
    finally:
        _count_tasks(-1)


def _count_tasks(change: int) -> None:
    global _n_tasks
    if not _APPLIES:
        return
    with _lock:
        _n_tasks += change
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES if _n_tasks else _GLIBC_MMAP_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 4 * _REUSED_BYTES if _n_tasks else _DASK_TRIM_BYTES)

"""What surrounds one call by a user: the limit on BLAS threads, and progress."""

from __future__ import annotations

import sys
import time
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any

from sdrscale.engine.blas import single_blas_thread

QUIET_SECONDS = 3.0
#: A log keeps every frame of the bar, so it gets few.
_LOG_SECONDS = 30.0
_HALFWAY_PASSES, _STEP_SIZE = 6, 0.1

_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


class Progress:
    """One bar for all the steps of a job. It appears only once the job has proved long.

    The number of steps is not known beforehand, so each fills a share of what is left.
    """

    def __init__(self, label: str) -> None:
        self._label = label
        self._started = time.monotonic()
        self._bar: Any = None
        self._passes = 0
        self._work = 0.0  # in passes, up to and with the current step
        self._size = 1.0

    def begin_pass(self, size: float = 1.0) -> None:
        self._passes, self._work, self._size = self._passes + 1, self._work + size, size

    def show(self, done: int, total: int) -> None:
        if time.monotonic() - self._started < QUIET_SECONDS:
            return
        if self._bar is None:
            # The text bar works in terminals and notebooks alike, with no widget package.
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._label,
                total=1,
                leave=False,
                miniters=0,
                mininterval=0.1 if _is_watched() else _LOG_SECONDS,
                bar_format="{desc}: |{bar}| [{elapsed}{postfix}]",
            )
        tasks = f", {done}/{total} tasks" if total > 1 else ""
        self._bar.set_postfix_str(f"step {self._passes}{tasks}", refresh=False)
        work = self._work - self._size * (1 - done / max(total, 1))
        self._bar.update(max(work / (work + _HALFWAY_PASSES) - self._bar.n, 0))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or sys.stderr.isatty()


def begin_pass() -> Progress | None:
    """The progress of the running job, if there is one, moved on to its next pass."""
    progress = _progress.get()
    if progress is not None:
        progress.begin_pass()
    return progress


def mark_step() -> None:
    """Count a step of a search in memory, so that a long one shows that it is alive."""
    if (progress := _progress.get()) is not None:
        progress.begin_pass(_STEP_SIZE)
        progress.show(0, 1)


class running:
    """Run a job with single-threaded BLAS, since the engine's own threads use the cores.

    BLAS starts no threads for a tiny job, of which setting the limit would take a tenth.
    """

    def __init__(self, label: str, is_tiny: bool = False) -> None:
        self._progress = Progress(label)
        self._limit = nullcontext() if is_tiny else single_blas_thread()

    def __enter__(self) -> None:
        self._limit.__enter__()
        self._token = _progress.set(_progress.get() or self._progress)

    def __exit__(self, *error: object) -> None:
        _progress.reset(self._token)
        self._limit.__exit__(None, None, None)
        self._progress.close()

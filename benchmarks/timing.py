"""Time two things in one run, with equal threads."""

from __future__ import annotations

import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

_MOST_RUNS = 300


class Timed(NamedTuple):
    seconds: float
    value: Any = None


class Comparison(NamedTuple):
    """theirs is None for a peer that is not installed."""

    case: str
    ours: float
    against: str
    theirs: float | None
    accuracy: str = ""  # such as "ρ² 1.98, 1.97": ours, then theirs

    def row(self) -> dict[str, str]:
        return {
            "case": self.case,
            "ours": duration(self.ours),
            "against": self.against,
            "theirs": "missing" if self.theirs is None else duration(self.theirs),
            "theirs / ours": "" if self.theirs is None else f"{self.theirs / self.ours:.3g}",
            "accuracy (ours, theirs)": self.accuracy,
        }


def timed(work: Callable[[], Any], threads: int = 1, enough_seconds: float = 0.7) -> Timed:
    """The best of as many runs as fit in a moment. Warm the kernels up first.

    `threads` limits BLAS; give our own estimators the same number as n_jobs.
    """
    times: list[float] = []
    with threadpool_limits(threads):
        while sum(times) < enough_seconds and len(times) < _MOST_RUNS:
            start = time.perf_counter()
            value = work()
            times.append(time.perf_counter() - start)
    return Timed(min(times), value)


def peak_bytes(work: Callable[[], Any]) -> int:
    """The most memory that the work holds at once in NumPy arrays and Python objects."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"

"""Items computed on a pool of threads, for data in memory or sliced straight from a file."""

from __future__ import annotations

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar

from sdrscale.engine.blas import single_blas_thread
from sdrscale.engine.items import LOCAL_BUDGET_BYTES, Step, apply_steps
from sdrscale.engine.job import begin_pass


def count_threads(n_jobs: int | None) -> int:
    """-1 means the cores that the process may use, -2 all but one, and so on.

    None is -1, or any lower limit in OMP_NUM_THREADS, which joblib and Dask set in their workers.
    """
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if n_jobs is None and limit.isdigit():
        return max(min(int(limit), cpu_count()), 1)
    return max(cpu_count() + 1 + (n_jobs or -1), 1)


@dataclass(eq=False, slots=True)
class ThreadItems:
    sources: Sequence[Any]
    n_jobs: int | None
    steps: tuple[Step, ...] = ()

    lazy: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.sources)

    def map(self, step: Step) -> ThreadItems:
        return ThreadItems(self.sources, self.n_jobs, (*self.steps, step))

    def combine(self, function: Callable[..., Any], picks: Sequence[Sequence[int]]) -> ThreadItems:
        return ThreadItems(picks, self.n_jobs).map(
            lambda pick, _: function(*map(self._compute, pick))
        )

    def fold(self, merge: Callable[[Any, Any], Any]) -> Any:
        return functools.reduce(merge, self.results())

    def results(self) -> Iterable[Any]:
        if len(self.sources) == 1:
            return (apply_steps(self.steps, self.sources[0], 0),)
        return self._with_progress()

    def _with_progress(self) -> Iterator[Any]:
        progress = begin_pass()
        for done, result in enumerate(self._in_order(), start=1):
            if progress:
                progress.show(done, len(self))
            yield result

    def persist(self) -> ThreadItems:
        return ThreadItems(list(self.results()), self.n_jobs) if self.steps else self

    def budget(self) -> float:
        return LOCAL_BUDGET_BYTES

    def _compute(self, index: int) -> Any:
        return apply_steps(self.steps, self.sources[index], index)

    def _compute_in_pool(self, index: int) -> Any:
        with single_blas_thread():  # the caller's limit may hold for its own thread alone
            return self._compute(index)

    def _in_order(self) -> Iterator[Any]:
        n_threads = min(count_threads(self.n_jobs), len(self))
        if n_threads == 1:
            yield from map(self._compute, range(len(self)))
            return
        pool = ThreadPoolExecutor(n_threads, thread_name_prefix="sdrscale")
        # A short queue keeps the results that wait to be merged from piling up.
        pending: deque[Future[Any]] = deque()
        try:
            for index in range(len(self)):
                pending.append(pool.submit(self._compute_in_pool, index))
                if len(pending) > 2 * n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

"""Items computed by whichever Dask scheduler is active.

The items are the chunks of a Dask array along its first axis. They are arbitrary objects; the array
only lends its graph, so that Dask fuses our work with the task that reads each chunk.
"""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, ClassVar

import dask
import dask.array as da
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from sdrscale.engine.allocation import reusing_memory
from sdrscale.engine.items import LOCAL_BUDGET_BYTES, Items, Step, apply_steps
from sdrscale.engine.job import Progress, begin_pass
from sdrscale.engine.threads import ThreadItems, count_threads

_FAN_IN = 8
_MAX_MERGED_BY_CALLER = 32
_CLUSTER_BUDGET_SHARE = 0.1
_POLL_SECONDS = 0.5
#: Fusing chains of tasks would give a key of y one meaning in the pass over y and another in the
#: pass over X, of which a cluster warns. Blockwise fusion, which joins reads to our work, stays.
_STABLE_KEYS = {"optimization.fuse.active": False}
_META = np.empty(0, dtype=object)


def unique_name(prefix: str) -> str:
    """A key that spares Dask from hashing the function and all that it holds."""
    return f"sdrscale-{prefix}-{uuid.uuid4().hex}"


def _client() -> Any:
    """The active distributed client, or None."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


@dataclass(eq=False)
class _Steps:
    """Opaque to Dask, which would otherwise search the steps for collections and tasks."""

    steps: tuple[Step, ...]

    def __reduce__(self) -> Any:
        import cloudpickle

        return _load_steps, (cloudpickle.dumps(self.steps),)


def _load_steps(pickled: bytes) -> _Steps:
    import cloudpickle

    return _Steps(cloudpickle.loads(pickled))


def _run_steps(item: Any, steps: _Steps, block_id: tuple[int, ...]) -> Any:
    with reusing_memory():
        return apply_steps(steps.steps, item, block_id[0])


def _run_combination(function: Callable[..., Any], *items: Any) -> Any:
    with reusing_memory():
        return function(*items)


@dataclass(eq=False)
class DaskItems:
    source: Any
    n_jobs: int | None
    steps: tuple[Step, ...] = ()

    lazy: ClassVar[bool] = True

    def __len__(self) -> int:
        return int(self.source.numblocks[0])

    def map(self, step: Step) -> DaskItems:
        return DaskItems(self.source, self.n_jobs, (*self.steps, step))

    def combine(self, function: Callable[..., Any], picks: Sequence[Sequence[int]]) -> DaskItems:
        array, name = self._array(), unique_name("combine")
        task = functools.partial(_run_combination, function)
        rest = (0,) * (array.ndim - 1)
        layer = {
            (name, index): (task, *((array.name, int(item), *rest) for item in pick))
            for index, pick in enumerate(picks)
        }
        graph = HighLevelGraph.from_collections(name, layer, dependencies=[array])
        return DaskItems(da.Array(graph, name, ((1,) * len(picks),), meta=_META), self.n_jobs)

    def fold(self, merge: Callable[[Any, Any], Any]) -> Any:
        items = self
        while len(items) > _MAX_MERGED_BY_CALLER:
            indices = range(len(items))
            picks = [indices[first : first + _FAN_IN] for first in indices[::_FAN_IN]]
            items = items.combine(lambda *parts: functools.reduce(merge, parts), picks)
        return functools.reduce(merge, items.results())

    def results(self) -> Iterator[Any]:
        array, progress = self._array(), begin_pass()
        if client := _client():
            with dask.config.set(_STABLE_KEYS):
                tasks = list(array.to_delayed().ravel())
            return _gather(client, tasks, progress)
        # Dask's protocol for collections. `dask.compute` would add milliseconds to each pass.
        keys = list(flatten(array.__dask_keys__()))
        with dask.config.set(_STABLE_KEYS):
            graph = array.__dask_optimize__(array.__dask_graph__(), keys)
        return iter(
            get_scheduler(collections=[array])(graph, keys, **self._local_options(progress))
        )

    def persist(self) -> Items:
        if get_scheduler() in (None, dask.threaded.get):
            # The same threads and the same memory, without a graph for each later pass.
            return ThreadItems(
                list(self.results()), self.n_jobs or dask.config.get("num_workers", None)
            )
        options = {} if _client() else self._local_options(begin_pass())
        with dask.config.set(_STABLE_KEYS):
            (optimised,) = dask.optimize(self._array())
        return DaskItems(optimised.persist(optimize_graph=False, **options), self.n_jobs)

    def budget(self) -> float:
        client = _client()
        workers = client.scheduler_info(n_workers=-1)["workers"].values() if client else ()
        memory = sum(worker["memory_limit"] or 0 for worker in workers)
        return _CLUSTER_BUDGET_SHARE * memory or LOCAL_BUDGET_BYTES

    def _array(self) -> Any:
        if not self.steps:
            return self.source
        # As a key of their own, the steps travel once to each worker and not with every task.
        steps = dask.delayed(_Steps(self.steps), name=unique_name("steps"), traverse=False)
        meta = self.source._meta
        return da.map_blocks(_run_steps, self.source, steps, meta=meta, name=unique_name("map"))

    def _local_options(self, progress: Progress | None) -> dict[str, Any]:
        def show(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
            done = len(state["finished"])
            left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
            if progress:
                progress.show(done, done + left)

        callbacks = [*Callback.active, (None, None, None, show, None)]
        own_pool = isinstance(dask.config.get("scheduler", None), Executor)
        threads = (
            {} if own_pool or self.n_jobs is None else {"num_workers": count_threads(self.n_jobs)}
        )
        return {"callbacks": callbacks, **threads}


def _gather(client: Any, tasks: list[Any], progress: Progress | None) -> Iterator[Any]:
    """Results from a cluster. An error or an interrupt cancels whatever is still to run."""
    from distributed import wait

    futures = client.compute(tasks)
    try:
        pending = set(futures)
        while pending:
            try:
                finished, pending = wait(pending, _POLL_SECONDS, return_when="FIRST_COMPLETED")
            except TimeoutError:
                finished = ()
            for future in finished:
                if future.status == "error":
                    future.result()
            if progress:
                progress.show(len(futures) - len(pending), len(futures))
        return iter(client.gather(futures))
    except BaseException:
        client.cancel(futures)
        raise

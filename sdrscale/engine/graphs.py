"""Items computed by whichever Dask scheduler is active.

The items are arbitrary objects at the keys of a blockwise layer, so that Dask fuses our work with
the task that reads each chunk. The graph goes straight to the scheduler: `dask.compute` would add
milliseconds to each pass, and takes its options only from Dask's configuration, which all threads
share.
"""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.blockwise import BlockIndex, blockwise, fuse_roots, optimize_blockwise
from dask.callbacks import Callback
from dask.highlevelgraph import HighLevelGraph

from sdrscale.engine.allocation import reusing_memory
from sdrscale.engine.blas import single_blas_thread
from sdrscale.engine.items import LOCAL_BUDGET_BYTES, Items, Step, apply_steps
from sdrscale.engine.job import Progress, begin_pass
from sdrscale.engine.threads import ThreadItems, count_threads

_FAN_IN = 8
_MAX_MERGED_BY_CALLER = 32
_CLUSTER_BUDGET_SHARE = 0.1
_POLL_SECONDS = 0.5


def unique_name(prefix: str) -> str:
    """A key that spares Dask from hashing the function and all that it holds."""
    return f"sdrscale-{prefix}-{uuid.uuid4().hex}"


def _client() -> Any:
    """The active distributed client, or None."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


class Chunks(NamedTuple):
    """A graph, and the keys in it that lie along the first axis. Other axes have one chunk."""

    graph: HighLevelGraph
    name: str
    numblocks: tuple[int, ...]

    @classmethod
    def of(cls, name: str, tasks: Sequence[Any], *inputs: Chunks) -> Chunks:
        """From a task or a value for each chunk."""
        layer = {(name, index): task for index, task in enumerate(tasks)}
        return cls(_with_layer(name, layer, inputs), name, (len(tasks),))

    @property
    def keys(self) -> list[tuple[Any, ...]]:
        rest = (0,) * (len(self.numblocks) - 1)
        return [(self.name, index, *rest) for index in range(self.numblocks[0])]

    def optimised(self) -> HighLevelGraph:
        """Reads are fused with our work. Fusing further chains would give a key of y one meaning
        in the pass over y and another in the pass over X, of which a cluster warns."""
        keys = self.keys
        return fuse_roots(optimize_blockwise(self.graph, keys), keys).cull(set(keys))


def zip_chunks(function: Callable[..., Any], parts: Sequence[Chunks], *extras: Any) -> Chunks:
    """The function of each part's chunk, then of any extra (argument, indices) of `blockwise`."""
    name, axes, arguments = unique_name("block"), [0], []
    for part in parts:
        own = range(len(axes), len(axes) + len(part.numblocks) - 1)
        arguments += [part.name, (0, *own)]
        axes += own
    # Every axis stays, with its one chunk, because Dask fuses no reads across a contraction.
    numblocks = {part.name: part.numblocks for part in parts}
    layer = blockwise(function, name, tuple(axes), *arguments, *extras, numblocks=numblocks)
    shape = (parts[0].numblocks[0], *(1,) * (len(axes) - 1))
    return Chunks(_with_layer(name, layer, parts), name, shape)


def _with_layer(name: str, layer: Any, inputs: Sequence[Chunks]) -> HighLevelGraph:
    own = HighLevelGraph({name: layer}, {name: {each.name for each in inputs}})
    return HighLevelGraph.merge(own, *(each.graph for each in inputs))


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
    with reusing_memory(), single_blas_thread():
        return apply_steps(steps.steps, item, block_id[0])


def _run_combination(function: Callable[..., Any], *items: Any) -> Any:
    with reusing_memory(), single_blas_thread():
        return function(*items)


@dataclass(eq=False)
class DaskItems:
    source: Chunks
    n_jobs: int | None
    steps: tuple[Step, ...] = ()

    lazy: ClassVar[bool] = True

    def __len__(self) -> int:
        return int(self.source.numblocks[0])

    def map(self, step: Step) -> DaskItems:
        return DaskItems(self.source, self.n_jobs, (*self.steps, step))

    def combine(self, function: Callable[..., Any], picks: Sequence[Sequence[int]]) -> DaskItems:
        chunks, task = self._chunks(), functools.partial(_run_combination, function)
        keys = chunks.keys
        tasks = [(task, *(keys[item] for item in pick)) for pick in picks]
        return DaskItems(Chunks.of(unique_name("combine"), tasks, chunks), self.n_jobs)

    def fold(self, merge: Callable[[Any, Any], Any]) -> Any:
        items = self
        while len(items) > _MAX_MERGED_BY_CALLER:
            indices = range(len(items))
            picks = [indices[first : first + _FAN_IN] for first in indices[::_FAN_IN]]
            items = items.combine(lambda *parts: functools.reduce(merge, parts), picks)
        return functools.reduce(merge, items.results())

    def results(self) -> Iterator[Any]:
        chunks, progress = self._chunks(), begin_pass()
        if client := _client():
            return _gather(
                client, client.get(chunks.optimised(), chunks.keys, sync=False), progress
            )
        run = get_scheduler() or dask.threaded.get
        return iter(run(chunks.optimised(), chunks.keys, **self._local_options(progress)))

    def persist(self) -> Items:
        if get_scheduler() in (None, dask.threaded.get):
            # The same threads and the same memory, without a graph for each later pass.
            return ThreadItems(
                list(self.results()), self.n_jobs or dask.config.get("num_workers", None)
            )
        if client := _client():
            chunks = self._chunks()
            kept = client.get(chunks.optimised(), chunks.keys, sync=False)
            layer = dict(zip(chunks.keys, kept, strict=True))
            return DaskItems(
                chunks._replace(graph=_with_layer(chunks.name, layer, ())), self.n_jobs
            )
        return DaskItems(
            Chunks.of(unique_name("kept"), list(map(literal, self.results()))), self.n_jobs
        )

    def budget(self) -> float:
        client = _client()
        workers = client.scheduler_info(n_workers=-1)["workers"].values() if client else ()
        memory = sum(worker["memory_limit"] or 0 for worker in workers)
        return _CLUSTER_BUDGET_SHARE * memory or LOCAL_BUDGET_BYTES

    def _chunks(self) -> Chunks:
        if not self.steps:
            return self.source
        # As a key of their own, the steps travel once to each worker and not with every task.
        steps = Chunks.of(unique_name("steps"), [_Steps(self.steps)])
        return zip_chunks(_run_steps, [self.source, steps], BlockIndex((len(self),)), (0,))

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


def literal(value: Any) -> tuple[Any]:
    """A task that gives the value, inside which Dask looks for no keys."""
    return (functools.partial(_itself, value),)


def _itself(value: Any) -> Any:
    return value


def _gather(client: Any, futures: list[Any], progress: Progress | None) -> Iterator[Any]:
    """Results from a cluster. An error or an interrupt cancels whatever is still to run."""
    from distributed import wait

    try:
        with client.as_current(), _leaving_the_thread_free():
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


@contextmanager
def _leaving_the_thread_free() -> Iterator[None]:
    """A fit that is itself a task must not hold a thread that its own tasks wait for."""
    from distributed import rejoin, secede

    try:
        secede()
    except (ValueError, KeyError):  # not in a task, or in one that has seceded already
        yield
        return
    try:
        yield
    finally:
        rejoin()

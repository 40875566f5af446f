"""What a scheduler must offer: an ordered collection of values that are computed on demand."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Protocol

#: Called with an item and its index.
Step = Callable[[Any, int], Any]

#: The most that persisted items may take in the user's own process.
LOCAL_BUDGET_BYTES = 2**30


class Items(Protocol):
    n_jobs: int | None
    #: Whether Dask runs the work.
    lazy: ClassVar[bool]

    def __len__(self) -> int: ...

    def map(self, step: Step) -> Items:
        """Each item passed through the step."""

    def combine(self, function: Callable[..., Any], picks: Sequence[Sequence[int]]) -> Items:
        """One item for each pick: the function of the items at those indices."""

    def fold(self, merge: Callable[[Any, Any], Any]) -> Any:
        """All items merged in an order that depends on their number alone."""

    def results(self) -> Iterable[Any]:
        """The items, computed, in order."""

    def persist(self) -> Items:
        """The same items, computed once and kept."""

    def budget(self) -> float:
        """The bytes that may be persisted."""


def apply_steps(steps: Sequence[Step], item: Any, index: int) -> Any:
    for step in steps:
        item = step(item, index)
    return item

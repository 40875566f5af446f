"""Pieces of messages."""

from collections.abc import Iterable
from itertools import islice

_MOST_LISTED = 6


def listed(names: Iterable[object], total: int | None = None) -> str:
    """The first few names, and how many more there are."""
    if total is None:
        names = list(names)
        total = len(names)
    shown = ", ".join(map(str, islice(names, _MOST_LISTED)))
    return shown if total <= _MOST_LISTED else f"{shown} and {total - _MOST_LISTED:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def missing_values(where: str) -> str:
    return (
        f"X has missing values (NaN or inf) in {where}. "
        'Fill them in, or pass nan_policy="omit" to drop those rows.'
    )

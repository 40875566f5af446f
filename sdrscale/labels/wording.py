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
        f'X has missing values (NaN or inf) in {where}. Pass nan_policy="impute" to fill the empty '
        'cells, or nan_policy="omit" to drop those rows.'
    )


def infinite_values(where: str) -> str:
    return (
        f"X has infinite values (inf) in {where}, which are never filled. Replace them by NaN or "
        "by a number."
    )


def unstable_rows(chunk: int) -> str:
    return (
        f"Chunk {chunk} held different rows on two reads of the source, or the same rows in "
        "another order, as after a shuffle or a merge. Take X, y and the weights from one frame, "
        "seed the loader, or store the data first with persist(), to_zarr() or to_parquet()."
    )


def numbers_as_text(column: str, cell: object) -> str:
    return (
        f"Column {column} holds numbers, but was read as text: one cell is {cell!r}. Read it "
        "again with na_values, decimal, thousands or skiprows, or convert it with to_numeric. If "
        'it is a factor, say so with astype("category").'
    )

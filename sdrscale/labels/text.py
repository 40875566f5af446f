"""Tell a factor from a column of numbers that was read as text, and from identifiers."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from numbers import Number
from typing import Any

#: With a sign, a currency, separators of thousands, a decimal point or comma, or a per cent sign.
_NUMBER = re.compile(
    r"[-+−]?[$€£¥]? ?(?=[.,]?\d)(\d{1,3}([,.' \xa0\u202f]\d{3})+|\d*)"
    r"([.,]\d*)?([eE][-+]?\d+)? ?[%€]?"
)
_PLAIN_NUMBER = re.compile(r"[-+]?\d*\.?\d*([eE][-+]?\d+)?")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
_MOST_NAMED_FRACTIONS = 200
_PADDED_CODE = re.compile(r"0\d+")
#: What people type in an empty cell, in lower case and without punctuation.
_BLANKS = {
    "",
    "na",
    "nan",
    "nd",
    "null",
    "nil",
    "none",
    "missing",
    "unknown",
    "value",
    "div0",
    "inf",
}
#: Whole numbers with at most this many values can be the names of levels.
_FEW_LEVELS = 12
#: The levels for each row above which a column names its rows, and predicts no new one.
_DISTINCT_SHARE = 0.8


def is_identifier(n_levels: int, n_rows: float) -> bool:
    return n_levels > max(_DISTINCT_SHARE * n_rows, _FEW_LEVELS)


def cell_at_fault(rows: Mapping[Any, int]) -> Any | None:
    """A label that shows the column to be numbers read as text, or None if it is a factor.

    `rows` counts the rows of each label.
    """
    numbers = {label: str(label).strip() for label in rows if _reads_as_number(label)}
    others = [label for label in rows if label not in numbers]
    words = [label for label in others if re.sub(r"\W", "", str(label)).lower() not in _BLANKS]
    n_words = sum(rows[label] for label in words)
    if len(numbers) < 2 or sum(rows[label] for label in numbers) <= n_words:
        return None
    if any(_PADDED_CODE.fullmatch(text) for text in numbers.values()):
        return None
    if len(numbers) <= _FEW_LEVELS:
        is_row_of_units = n_words == 1 and not re.search(r"\d", str(words[0]))
        are_whole = all(text.lstrip("+-").isdigit() for text in numbers.values())
        if (words and (are_whole or not is_row_of_units)) or (are_whole and not others):
            return None
    odd = [label for label, text in numbers.items() if not _PLAIN_NUMBER.fullmatch(text)]
    return min(others or odd or numbers, key=str)


def decimal_as_text(labels: Collection[Any]) -> str | None:
    """One of the labels, if most are fractions written out, and too many to be names of classes."""
    if len(labels) <= _MOST_NAMED_FRACTIONS:
        return None
    fractions = [x for x in labels if isinstance(x, str) and _FRACTION.fullmatch(x.strip())]
    return min(fractions) if 2 * len(fractions) > len(labels) else None


def spelling(label: Any) -> str:
    """The same for 1, 1.0 and "1", since one file's level is read as text and the next's is not."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _reads_as_number(label: Any) -> bool:
    if isinstance(label, str):
        return bool(_NUMBER.fullmatch(label.strip()))
    return isinstance(label, Number) and not isinstance(label, bool)

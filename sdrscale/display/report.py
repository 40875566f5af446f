"""`Summary`: facts, tables and notes, laid out as text or as HTML."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from sdrscale.arrays import Array

# Colours are translucent or inherited, so that they suit light and dark themes alike.
_STYLE = """
.sdrscale{font:13px/1.5 system-ui,sans-serif;max-width:60em;overflow-wrap:anywhere}
.sdrscale .title{font:600 14px ui-monospace,monospace;padding-bottom:.3em;
 border-bottom:1px solid #8886}
.sdrscale dl{display:grid;grid-template-columns:max-content 1fr;gap:0 1.2em;margin:.6em 0}
.sdrscale dt,.sdrscale dd{float:none;width:auto;margin:0;padding:0;font-weight:400}
.sdrscale dt{opacity:.7}
.sdrscale .tables{display:flex;flex-wrap:wrap;gap:.6em 2.5em;align-items:flex-start}
.sdrscale table{border-collapse:collapse;margin:0;font-size:inherit;width:auto}
.sdrscale caption{caption-side:top;text-align:left;font-weight:600;white-space:nowrap}
.sdrscale th,.sdrscale td{padding:.1em .6em;text-align:right;font-weight:400}
.sdrscale thead th{opacity:.7;border-bottom:1px solid #8886;white-space:nowrap}
.sdrscale tr th:first-child{text-align:left;padding-left:0;max-width:22em}
.sdrscale td{font-variant-numeric:tabular-nums;min-width:5em;white-space:nowrap}
.sdrscale .note{margin:.6em 0 0;padding:.2em .7em;border-left:3px solid #e69f00;
 background:#e69f0022}
"""
_POSITIVE, _NEGATIVE = "#d55e0055", "#0072b255"


class Table(NamedTuple):
    """The first cell of a row names it. `bars`, in [-1, 1], shade the cells after that."""

    title: str
    header: list[str]
    rows: list[list[str]]
    bars: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What a fit found. It prints as text, and a notebook shows it as HTML."""

    title: str
    facts: dict[str, str]
    tables: list[Table]
    notes: list[str]

    def __repr__(self) -> str:
        width = max(map(len, self.facts))
        facts = (
            textwrap.fill(text, 96, initial_indent=f"{name:{width}}  ", subsequent_indent=gap)
            for name, text in self.facts.items()
            for gap in [" " * (width + 2)]
        )
        notes = (textwrap.fill(f"Warning: {note}", 96) for note in self.notes)
        return "\n\n".join(["\n".join([self.title, *facts]), *map(_as_text, self.tables), *notes])

    def _repr_html_(self) -> str:
        facts = "".join(_tag("dt", name) + _tag("dd", text) for name, text in self.facts.items())
        notes = "".join(_tag("p", note, ' class="note"') for note in self.notes)
        title = _tag("div", self.title, ' class="title"')
        return (
            f'<style>{_STYLE}</style><div class="sdrscale tex2jax_ignore mathjax_ignore">{title}'
            f'<dl>{facts}</dl><div class="tables">{"".join(map(_as_html, self.tables))}</div>'
            f"{notes}</div>"
        )


def _as_text(table: Table) -> str:
    rows = [table.header, *table.rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = (
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )
    return "\n  ".join([table.title, *lines])


def _as_html(table: Table) -> str:
    body = ""
    for row, (name, *cells) in enumerate(table.rows):
        shades = [""] * len(cells) if table.bars is None else map(_shade, table.bars[row])
        body += (
            f"<tr>{_tag('th', name)}{''.join(map(_tag, ['td'] * len(cells), cells, shades))}</tr>"
        )
    header = "".join(_tag("th", name) for name in table.header)
    caption = _tag("caption", table.title)
    return f"<table>{caption}<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def _shade(bar: float) -> str:
    colour, end = _POSITIVE if bar > 0 else _NEGATIVE, f"{abs(bar):.0%}"
    return f' style="background:linear-gradient(to left,{colour} {end},#0000 {end})"'


def _tag(name: str, text: str, attributes: str = "") -> str:
    """The one way in which text enters the page. A notebook would read $...$ as mathematics."""
    return f"<{name}{attributes}>{html.escape(text).replace('$', '<span>$</span>')}</{name}>"

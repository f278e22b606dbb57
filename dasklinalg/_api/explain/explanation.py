"""The report of `explain`, for a terminal and for a notebook."""

from __future__ import annotations

import html
import os
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dasklinalg._frontend.tracers.refusals import quoted
from dasklinalg._ir.graph import Line

_WIDTH = 100
_CELL = "text-align: left; vertical-align: top; padding: 3px 12px 3px 0; border: none"
#: Colours come from the page, so that light and dark themes both serve.
_ROW = '<tr style="background: none; border: none">'
_TABLE = '<table style="border-collapse: collapse; border: none; margin: 0; font-size: inherit">'
_CODE = "font-family: monospace; font-size: 93%; white-space: pre-wrap; overflow-wrap: anywhere"


class Topic(NamedTuple):
    label: str
    #: Paragraphs. One that starts with a space quotes source, and is shown as it is.
    text: str


class Share(NamedTuple):
    """Of the estimated work."""

    fraction: float
    place: str
    source: str


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` has found. It prints as a report."""

    #: The back end that runs the call here, or None if the call cannot run.
    backend: str | None
    #: Why, with the line that decided it.
    reason: str
    #: Our time per item, without compiling and without the fixed cost of a call.
    seconds: float | None
    #: The plain loop's time per item.
    loop_seconds: float | None
    #: Whether the sample agrees with the plain loop, or None if nothing could be compared.
    matches_loop: bool | None
    _headline: str = ""
    _topics: Sequence[Topic] = field(default=())
    _shares: Sequence[Share] = field(default=())

    def __repr__(self) -> str:
        indent = max((len(topic.label) for topic in self._topics), default=0) + 2
        rows = [*_wrapped(self._headline, _WIDTH), ""]
        for label, text in self._topics:
            for number, row in enumerate(_wrapped(text, _WIDTH - indent)):
                rows.append((label if number == 0 else "").ljust(indent) + row)
        if self._shares:
            width = max(len(_printable(share.place)) for share in self._shares)
            rows += ["", "Estimated share of the work"]
            rows += (
                f"{_percent(fraction):>6}  {_printable(place):{width}}  {_printable(source)}"
                for fraction, place, source in self._shares
            )
        return "\n".join(row.rstrip() for row in rows)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        cells = [(label, _paragraphs(text)) for label, text in self._topics]
        if self._shares:
            rows = "".join(map(_share_row, self._shares))
            cells.append(
                ("Work", f"<div>Estimated share of each line:</div>{_TABLE}{rows}</table>")
            )
        body = "".join(
            f'{_ROW}<th style="{_CELL}; white-space: nowrap">{_escaped(label)}</th>'
            f'<td style="{_CELL}; max-width: none; white-space: normal">{content}</td></tr>'
            for label, content in cells
        )
        # MathJax would take what stands between a user's dollar signs for a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="max-width: 72em; line-height: 1.4">'
            f'<div style="font-weight: bold; margin: 4px 0 8px">{_escaped(self._headline)}</div>'
            f"{_TABLE}{body}</table></div>"
        )


def duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3), ("\N{MICRO SIGN}s", 1e-6):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds / 1e-9)} ns"


def figure(number: float) -> str:
    """With two significant digits, since no timing has more."""
    return f"{float(f'{number:.2g}'):,.10g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def place_of(line: Line, has_file: bool) -> str:
    return f"{os.path.basename(line.file)}:{line.number}" if has_file else f"line {line.number}"


def source_of(line: Line) -> str:
    return "".join(quoted(line).split("\n    ")[1:2])


def _printable(text: str) -> str:
    """A terminal would obey the control characters in a user's text."""
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text.expandtabs(4))


def _escaped(text: str) -> str:
    return html.escape(_printable(text))


def _wrapped(text: str, width: int) -> Iterator[str]:
    for row in map(_printable, text.split("\n")):
        if row.startswith(" "):
            yield row
        else:
            yield from textwrap.wrap(row, width, break_long_words=False, break_on_hyphens=False)


def _paragraphs(text: str) -> str:
    return "".join(
        f'<div style="{_CODE if row.startswith(" ") else "overflow-wrap: anywhere"}">'
        f"{_escaped(row)}</div>"
        for row in text.split("\n")
    )


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.0f} %" if fraction >= 0.005 else "< 1 %"


def _share_row(share: Share) -> str:
    bar = f"width: {6 * share.fraction:.2f}em; height: 0.8em; margin-top: 0.3em; opacity: 0.45"
    cells = (
        ("text-align: right; white-space: nowrap", html.escape(_percent(share.fraction))),
        ("", f'<div style="{bar}; background: currentColor"></div>'),
        ("white-space: nowrap; opacity: 0.7", _escaped(share.place)),
        (_CODE, _escaped(share.source)),
    )
    padding = "padding-top: 1px; padding-bottom: 1px; max-width: none"
    return (
        _ROW + "".join(f'<td style="{_CELL}; {padding}; {x}">{y}</td>' for x, y in cells) + "</tr>"
    )

"""The report of `explain`, for a terminal and for a notebook."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dasklinalg._ir.graph import Graph
from dasklinalg._ir.inspection import printed

_WIDTH, _INDENT = 100, 11
#: Colours come from the page, so that light and dark themes both serve.
_CELL = "text-align: left; vertical-align: top; padding: 3px 12px 3px 0; max-width: none"
_CODE = "font-family: monospace; font-size: 93%; white-space: pre-wrap"


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` has found. Its docstring describes the fields."""

    backend: str | None
    reason: str
    seconds: float | None
    loop_seconds: float | None
    matches_loop: bool | None
    _graph: Graph | None
    _headline: str
    #: Paragraphs by their label. One that starts with a space quotes source, and is not wrapped.
    _topics: Mapping[str, str]

    @property
    def graph(self) -> str | None:
        return printed(self._graph) if self._graph else None

    def __repr__(self) -> str:
        lines = [*textwrap.wrap(_printable(self._headline), _WIDTH), ""]
        for label, text in self._topics.items():
            for row in map(_printable, text.split("\n")):
                wrapped = textwrap.wrap(row, _WIDTH - _INDENT, break_on_hyphens=False)
                for line in [row] if row.startswith(" ") else wrapped:
                    lines.append(label.ljust(_INDENT) + line)
                    label = ""
        return "\n".join(lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr style="background: none; border: none">'
            f'<th style="{_CELL}; white-space: nowrap">{label}</th>'
            f'<td style="{_CELL}; white-space: normal">{_paragraphs(text)}</td></tr>'
            for label, text in self._topics.items()
        )
        # MathJax would take what stands between a user's dollar signs for a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="max-width: 72em; line-height: 1.4">'
            f'<div style="font-weight: bold; margin: 4px 0 8px">{_paragraphs(self._headline)}</div>'
            f'<table style="border: none; margin: 0; font-size: inherit">{rows}</table></div>'
        )


def _printable(text: str) -> str:
    """A terminal would obey the control characters in a user's text."""
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text.expandtabs(4))


def _paragraphs(text: str) -> str:
    return "".join(
        f'<div style="{_CODE * row.startswith(" ")}">{html.escape(_printable(row))}</div>'
        for row in text.split("\n")
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

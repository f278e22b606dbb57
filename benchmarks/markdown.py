"""Markdown tables, aligned so that they also read well in a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

MISS = "✗"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "".join(_line(line, widths) for line in lines)


def _line(cells: Sequence[str], widths: list[int]) -> str:
    padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
    return f"| {' | '.join(padded)} |\n"


def figure(value: float) -> str:
    """Two or three significant digits, without an exponent."""
    return f"{value:.{0 if value >= 20 else 1 if value >= 2 else 2 if value >= 0.1 else 3}f}"


def marked(value: float, missed: bool) -> str:
    return f"{figure(value)} {MISS}" if missed else figure(value)


def at_most(label: str, value: float, target: float) -> list[str]:
    return [label, marked(value, value > target), f"≤ {target}"]


def at_least(label: str, value: float, target: float) -> list[str]:
    return [label, marked(value, value < target), f"≥ {target}"]


def untargeted(label: str, value: float) -> list[str]:
    return [label, figure(value), ""]


def measurements(rows: Iterable[Sequence[str]]) -> str:
    return table(["", "measured", "target"], rows)


def shape_label(rows: int, columns: int) -> str:
    return str(rows) if rows == columns else f"{rows} x {columns}"

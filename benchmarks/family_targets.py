"""The cases of `benchmarks.families` beside the plain loop and SciPy's own ``axis=``."""

from __future__ import annotations

import math
import os
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from unittest import mock

from benchmarks.lengths import OF_FAMILIES, Cell, measured_rows
from benchmarks.markdown import MISS, figure, marked, table

LENGTHS = (30, 500, 10_000, 100_000)
#: Up to this length, the targets are this speed-up and no loss to ``axis=``. Beyond, it is no loss.
_SHORT, _LEAST_SHORT_SPEED_UP = 500, 10
_MOST_COMPILE_SECONDS = 8


def _is_slow(cell: Cell) -> bool:
    return cell.speed_up < (_LEAST_SHORT_SPEED_UP if cell.length <= _SHORT else 1)


def _loses_to_axis(cell: Cell) -> bool:
    return cell.length <= _SHORT and cell.over_axis < 1


def _entry(cell: Cell) -> str:
    if cell.trouble:
        return cell.trouble if cell.trouble == "no loop" else f"{cell.trouble} {MISS}"
    text = marked(cell.speed_up, _is_slow(cell))
    if math.isnan(cell.over_axis):
        return text
    return f"{text} ({marked(cell.over_axis, _loses_to_axis(cell))})"


def _first_call(cells: Sequence[Cell]) -> str:
    slowest = max((cell.compile_seconds for cell in cells if not cell.trouble), default=math.nan)
    return marked(slowest, slowest > _MOST_COMPILE_SECONDS)


def _line(row: Sequence[Cell], columns: int) -> list[str]:
    return [f"`{row[0].name}`", *map(_entry, row), *[""] * (columns - len(row)), _first_call(row)]


def _summary(family: str, cells: Sequence[Cell], sizes: Sequence[int]) -> list[str]:
    def entry(length: int) -> str:
        own = [cell for cell in cells if cell.length == length]
        ratios = [cell.speed_up for cell in own if not cell.trouble] or [math.nan]
        met = sum(MISS not in _entry(cell) for cell in own)
        return f"{figure(statistics.median(ratios))}, {figure(min(ratios))}; {met} of {len(own)}"

    return [family, *map(entry, sizes), _first_call(cells)]


def families(
    words: Sequence[str], sizes: Sequence[int], seconds: float, backend: str, details: bool
) -> tuple[str, bool]:
    """The tables for the cases with one of the words, and whether all results were right."""
    names, sizes = [x for x in OF_FAMILIES if any(word in x for word in words)], sorted(sizes)
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, DASKLINALG_CACHE_DIR=cache),
    ):
        rows = list(measured_rows(names, sizes, seconds, backend))
    by_family = defaultdict(list)
    for row in rows:
        by_family[row[0].name.partition(":")[0]] += row
    columns = [*(f"{x:,}" for x in sizes), "first call, s"]
    lines = [_line(row, len(sizes)) for row in rows]
    summary = table(
        ["Over the plain loop: median, least; targets met", *columns],
        [_summary(family, cells, sizes) for family, cells in by_family.items()],
    )
    shown = [line for line in lines if details or MISS in "".join(line)]
    text = "\n".join([summary, table(["Over the plain loop (over axis=)", *columns], shown)])
    return text, not any(cell.trouble == "WRONG" for row in rows for cell in row)

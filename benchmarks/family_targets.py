"""The cases of `benchmarks.families` beside the plain loop and SciPy's own ``axis=``."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Sequence
from unittest import mock

from benchmarks.lengths import OF_FAMILIES, Cell, measured_rows
from benchmarks.markdown import MISS, marked, table

LENGTHS = (30, 500, 10_000, 100_000)
#: Up to this length, the targets are this speed-up and no loss to ``axis=``. Beyond, it is no loss.
_SHORT, _LEAST_SHORT_SPEED_UP = 500, 10
_MOST_COMPILE_SECONDS = 8


def _entry(cell: Cell) -> str:
    if cell.trouble:
        return cell.trouble if cell.trouble == "no loop" else f"{cell.trouble} {MISS}"
    is_short = cell.length <= _SHORT
    text = marked(cell.speed_up, cell.speed_up < (_LEAST_SHORT_SPEED_UP if is_short else 1))
    if math.isnan(cell.over_axis):
        return text
    return f"{text} ({marked(cell.over_axis, is_short and cell.over_axis < 1)})"


def _line(row: Sequence[Cell], columns: int) -> list[str]:
    slowest = max((cell.compile_seconds for cell in row if not cell.trouble), default=math.nan)
    entries = [*map(_entry, row), *[""] * (columns - len(row))]
    return [f"`{row[0].name}`", *entries, marked(slowest, slowest > _MOST_COMPILE_SECONDS)]


def families(
    words: Sequence[str], sizes: Sequence[int], seconds: float, backend: str
) -> tuple[str, bool]:
    """The table for the cases with one of the words, and whether all results were right."""
    names, sizes = [x for x in OF_FAMILIES if any(word in x for word in words)], sorted(sizes)
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, DASKLINALG_CACHE_DIR=cache),
    ):
        rows = list(measured_rows(names, sizes, seconds, backend))
    header = ["Over the plain loop (over axis=)", *(f"{x:,}" for x in sizes), "first call, s"]
    text = table(header, [_line(row, len(sizes)) for row in rows])
    return text, not any(cell.trouble == "WRONG" for row in rows for cell in row)

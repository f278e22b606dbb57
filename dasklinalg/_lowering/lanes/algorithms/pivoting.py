"""Partial pivoting, where every lane swaps rows of its own."""

from __future__ import annotations

from dasklinalg._jit.tracing import (
    INT64,
    Cell,
    Integer,
    Size,
    as_ir,
    at_run_time,
    backwards,
    builder,
    span,
    when,
)
from dasklinalg._lowering.lanes.arrays import LaneArray, tiles
from dasklinalg._lowering.lanes.numbers import Real, lanes, maximum, real, where


def row_of_largest(column: LaneArray, first: Size) -> Real:
    row, largest = Cell(real(first)), Cell(column[first].abs1())
    for i in span(first + 1, column.size):
        magnitude = column[i].abs1()
        row.value = where(magnitude > largest.value, i, row.value)
        largest.value = maximum(magnitude, largest.value)
    return row.value


def swap_rows(a: LaneArray, row: Size, other: Real, other_may_be_above: bool = False) -> None:
    """Swap ``row`` with ``other``, by a visit to every candidate row or to every lane."""
    first = 0 if other_may_be_above else row + 1
    candidates = a.rows - first
    for _ in when(candidates <= lanes().count):
        _swap_by_selects(a, row, other, first)
    for _ in when(candidates > lanes().count):
        _swap_lane_by_lane(a, row, other)


def _swap_by_selects(a: LaneArray, row: Size, other: Real, first: Size) -> None:
    for columns in tiles(a.columns):
        outgoing = [a[row, j] for j in columns]
        incoming = [Cell(entry) for entry in outgoing]
        for i in span(first, a.rows):
            chosen = other == i
            for j, old, new in zip(columns, outgoing, incoming, strict=True):
                entry = a[i, j]
                new.value, a[i, j] = where(chosen, entry, new.value), where(chosen, old, entry)
        for j, new in zip(columns, incoming, strict=True):
            a[row, j] = new.value


def _swap_lane_by_lane(a: LaneArray, row: Size, other: Real) -> None:
    code, scalar = builder(), lanes().scalar
    for lane in map(as_ir, span(at_run_time(lanes().count))):
        i = Integer(code.fptosi(code.extract_element(other.ir, lane), INT64))
        for j in (j for columns in tiles(a.columns) for j in columns):
            for vectors in zip(a.addresses((row, j)), a.addresses((i, j)), strict=True):
                here, there = (code.gep(vector, [lane], source_etype=scalar) for vector in vectors)
                x, y = code.load(here, typ=scalar), code.load(there, typ=scalar)
                code.store(y, here)
                code.store(x, there)


def permute(b: LaneArray, swaps: LaneArray, undo: bool = False, any_order: bool = False) -> None:
    """Repeat a factorization's swaps on ``b``. A caller's own swaps may come in ``any_order``."""
    for k in backwards(swaps.size) if undo else span(swaps.size):
        swap_rows(b, k, swaps[k], any_order)

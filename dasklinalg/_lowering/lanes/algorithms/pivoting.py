"""Partial pivoting, where every lane swaps rows of its own."""

from __future__ import annotations

from llvmlite import ir

from dasklinalg._jit.tracing import (
    INT64,
    Cell,
    Integer,
    Size,
    as_ir,
    backwards,
    builder,
    span,
    when,
)
from dasklinalg._lowering.lanes.arrays import LaneArray, tiles
from dasklinalg._lowering.lanes.numbers import Real, lanes, maximum, real, where

#: Each needs a register for the address of its row.
_LANES_AT_ONCE = 8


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
    # Selects leave an unrolled matrix in registers. In a loop they pay only beside 16 lanes.
    has_many_lanes = lanes().count // lanes().registers >= 16
    by_selects = isinstance(a.rows, int) or (has_many_lanes and a.rows - first <= 8)
    for _ in when(by_selects):
        _swap_by_selects(a, row, other, first)
    for _ in when(not by_selects if isinstance(by_selects, bool) else ~by_selects):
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
    """In scalars. Blending whole vectors makes lanes that choose the same row wait in turn."""
    code, count, word = builder(), lanes().count, ir.IntType(lanes().bits)
    indices = code.fptosi(other.ir, ir.VectorType(ir.IntType(32), count))
    for first in range(0, count, _LANES_AT_ONCE):
        rows = {
            lane: Integer(code.sext(code.extract_element(indices, as_ir(lane)), INT64))
            for lane in range(first, min(first + _LANES_AT_ONCE, count))
        }
        for j in span(a.columns):
            for lane, own in rows.items():
                for vectors in zip(a.addresses((row, j)), a.addresses((own, j)), strict=True):
                    here, there = (code.gep(x, [as_ir(lane)], source_etype=word) for x in vectors)
                    outgoing, incoming = code.load(here, typ=word), code.load(there, typ=word)
                    code.store(outgoing, there)
                    code.store(incoming, here)


def permute(b: LaneArray, swaps: LaneArray, undo: bool = False, any_order: bool = False) -> None:
    """Repeat a factorization's swaps on ``b``. A caller's own swaps may come in ``any_order``."""
    for k in backwards(swaps.size) if undo else span(swaps.size):
        swap_rows(b, k, swaps[k], any_order)

"""Partial pivoting, where every lane swaps rows of its own."""

from __future__ import annotations

from collections.abc import Iterator

from llvmlite import ir

from dasklinalg._codegen.lanes.arrays import LaneArray, tiles
from dasklinalg._codegen.lanes.numbers import Real, lanes, maximum, real, where
from dasklinalg._codegen.llvm.builder import (
    INT64,
    Cell,
    Integer,
    Size,
    as_ir,
    backwards,
    builder,
    negated,
    span,
    when,
)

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
    for _ in when(negated(by_selects)):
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


def _each_lane(rows: Real, length: Size) -> Iterator[tuple[int, Integer, Size]]:
    """A lane, its own row and a column, for every lane and every column below ``length``."""
    code, count = builder(), lanes().count
    indices = code.fptosi(rows.ir, ir.VectorType(ir.IntType(32), count))
    for first in range(0, count, _LANES_AT_ONCE):
        own = {
            lane: Integer(code.sext(code.extract_element(indices, as_ir(lane)), INT64))
            for lane in range(first, min(first + _LANES_AT_ONCE, count))
        }
        for j in span(length):
            yield from ((lane, row, j) for lane, row in own.items())


def _word_at(vector: ir.Value, lane: int) -> tuple[ir.Value, ir.Value]:
    """The address of one lane's number, and its bits."""
    word = ir.IntType(lanes().bits)
    address = builder().gep(vector, [as_ir(lane)], source_etype=word)
    return address, builder().load(address, typ=word)


def _swap_lane_by_lane(a: LaneArray, row: Size, other: Real) -> None:
    """In scalars. Blending whole vectors makes lanes that choose the same row wait in turn."""
    for lane, own, j in _each_lane(other, a.columns):
        for vectors in zip(a.addresses((row, j)), a.addresses((own, j)), strict=True):
            (here, outgoing), (there, incoming) = (_word_at(x, lane) for x in vectors)
            builder().store(outgoing, there)
            builder().store(incoming, here)


def copy_row(a: LaneArray, row: Real, out: LaneArray) -> None:
    """``out.real = a[row]``, for a real ``a``."""
    for lane, own, j in _each_lane(row, a.columns):
        (place, _), (_, bits) = (
            _word_at(x[0], lane) for x in (out.addresses((j,)), a.addresses((own, j)))
        )
        builder().store(bits, place)


def permute(b: LaneArray, swaps: LaneArray, undo: bool = False, any_order: bool = False) -> None:
    """Repeat a factorization's swaps on ``b``. A caller's own swaps may come in ``any_order``."""
    for k in backwards(swaps.size) if undo else span(swaps.size):
        swap_rows(b, k, swaps[k], any_order)

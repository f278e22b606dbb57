"""Partial pivoting, where every lane swaps rows of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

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


def _each_lane(rows: Real, length: Size) -> Iterator[tuple[dict[int, Integer], Size]]:
    """Some adjacent lanes with their own rows, and a column, for every column below ``length``."""
    code, count = builder(), lanes().count
    indices = code.fptosi(rows.ir, ir.VectorType(ir.IntType(32), count))
    for first in range(0, count, _LANES_AT_ONCE):
        own = {
            lane: Integer(code.sext(code.extract_element(indices, as_ir(lane)), INT64))
            for lane in range(first, min(first + _LANES_AT_ONCE, count))
        }
        yield from ((own, j) for j in span(length))


def _in_lane(vector: ir.Value, lane: int) -> ir.Value:
    """The address of one lane's number."""
    return builder().gep(vector, [as_ir(lane)], source_etype=lanes().scalar)


def _gathered(places: Sequence[ir.Value]) -> ir.Value:
    code, vector = builder(), ir.VectorType(lanes().scalar, len(places))(ir.Undefined)
    for i, place in enumerate(places):
        vector = code.insert_element(vector, code.load(place, typ=lanes().scalar), as_ir(i))
    return vector


def _swap_lane_by_lane(a: LaneArray, row: Size, other: Real) -> None:
    """The other rows are written in scalars. Blending whole vectors into them makes lanes that
    choose the same row wait in turn."""
    code, word = builder(), ir.IntType(lanes().bits)
    for own, j in _each_lane(other, a.columns):
        theirs = [[_in_lane(x, lane) for x in a.addresses((i, j))] for lane, i in own.items()]
        for here, *places in zip(a.addresses((row, j)), *theirs, strict=True):
            incoming = _gathered(places)
            for lane, place in zip(own, places, strict=True):
                code.store(code.load(_in_lane(here, lane), typ=word), place)
            code.store(incoming, _in_lane(here, min(own)))


def copy_row(a: LaneArray, row: Real, out: LaneArray) -> None:
    """``out.real = a[row]``, for a real ``a``."""
    for own, j in _each_lane(row, a.columns):
        places = [_in_lane(a.addresses((i, j))[0], lane) for lane, i in own.items()]
        builder().store(_gathered(places), _in_lane(out.addresses((j,))[0], min(own)))


def permute(b: LaneArray, swaps: LaneArray, undo: bool = False, any_order: bool = False) -> None:
    """Repeat a factorization's swaps on ``b``. A caller's own swaps may come in ``any_order``."""
    for k in backwards(swaps.size) if undo else span(swaps.size):
        swap_rows(b, k, swaps[k], any_order)

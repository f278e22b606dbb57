"""Where a pack lies in a structure of arrays, whose items may come in rows with gaps between.

Most packs lie in one row, and are loaded from there. The others are first pieced together.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from llvmlite import ir

from dasklinalg._codegen.lanes.arrays import Workspace, dense_strides, every_index, offset_of
from dasklinalg._codegen.lanes.numbers import lanes
from dasklinalg._codegen.llvm.builder import (
    INT64,
    Cell,
    Integer,
    Size,
    at_entry,
    at_run_time,
    builder,
    call_intrinsic,
    repeat,
    seldom,
    smaller,
    when,
)
from dasklinalg._runtime.backends.simd.packing import ask_for_lanes

#: In bytes along the rows.
_PREFETCH_DISTANCE = 256


class Place(NamedTuple):
    """Of a pack, each of whose entries is one vector."""

    address: Integer
    strides: Sequence[Size]
    #: From there to a later pack.
    ahead: Size


class Rows:
    """An operand, from the arguments of the kernel that say how it lies."""

    def __init__(self, arguments: Iterator[Integer], shape: Sequence[Size], itemsize: int) -> None:
        self._address, self._length, self._stride = (next(arguments) for _ in range(3))
        self._strides = [next(arguments) for _ in shape]
        self._shape, self._itemsize = shape, itemsize

    def _located(self, item: Integer) -> tuple[Integer, Size]:
        """Its address, and how many its row has from there on."""
        row = Integer(builder().udiv(item.ir, self._length.ir))
        column = item - row * self._length
        return self._address + row * self._stride + column * self._itemsize, self._length - column

    def place(self, first: Integer, workspace: Workspace) -> Place:
        """``first`` must never fall from one pack to the next."""
        travelled, count = first * self._itemsize, lanes().count
        # A place moves evenly until its pack, or the later one, comes to the end of a row.
        until, *cells = (Cell(at_run_time(0), is_static=True) for _ in range(3 + len(self._shape)))

        def keep(place: Place) -> None:
            own = place.address - travelled, place.ahead, *place.strides
            for cell, x in zip(cells, own, strict=True):
                cell.value = at_run_time(x)

        for _ in seldom(first >= until.value):
            address, left = self._located(first)
            later, later_left = self._located(first + _PREFETCH_DISTANCE // self._itemsize)
            until.value = first + smaller(left - (count - 1), later_left)
            keep(Place(address, self._strides, later - address))
            for _ in when(left < count) if count > 1 else ():
                keep(self._joined(first, later, workspace))
        origin, ahead, *strides = (cell.value for cell in cells)
        return Place(origin + travelled, strides, ahead)

    def _joined(self, first: Integer, later: Integer, workspace: Workspace) -> Place:
        """A copy of a pack that lies in several rows."""
        code, count, size = builder(), lanes().count, self._itemsize
        strides = [x * (count * size) for x in dense_strides(self._shape, is_complex=False)]
        with at_entry():
            room = workspace.reserve(math.prod(self._shape, start=count * size))
        words = -(-size // 8)
        vector = ir.VectorType(ir.IntType(8 * size // words), count * words)
        load = f"llvm.masked.load.v{vector.count}{vector.element}.p0"
        numbers = ir.VectorType(INT64, vector.count)([i // words for i in range(vector.count)])
        lane = Cell(at_run_time(0))
        for _ in repeat(lambda: lane.value < count):
            start = lane.value
            address, left = self._located(first + start)
            lane.value = end = start + left
            # What lies beside a row need not be memory at all, so it is not read.
            mask = code.and_(_below(numbers, end), code.not_(_below(numbers, start)))
            for index in every_index(list(map(at_run_time, self._shape))):
                offset, copy = offset_of(index, self._strides), room + offset_of(index, strides)
                source = (address + offset + start * -size).pointer()
                so_far = code.load(copy.pointer(), typ=vector, align=1)
                merged = call_intrinsic(load, vector, source, ir.IntType(32)(1), mask, so_far)
                code.store(merged, copy.pointer(), align=1)
                ask_for_lanes(later + offset, size)
        return Place(room, strides, 0)


def _below(numbers: ir.Value, limit: Integer) -> ir.Value:
    code, kind = builder(), numbers.type
    first = code.insert_element(kind(ir.Undefined), limit.ir, INT64(0))
    limits = code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))
    return code.icmp_signed("<", numbers, limits)

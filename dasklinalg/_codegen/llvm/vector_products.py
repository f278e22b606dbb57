"""The product of one real matrix with a vector, with the processor's vectors along its rows.

The order of the sums follows from the lengths alone. In BLAS it may depend on the addresses too.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

from llvmlite import ir

from dasklinalg._codegen.llvm.builder import (
    Cell,
    Integer,
    Size,
    Traced,
    as_ir,
    builder,
    pieces,
    span,
)

#: A shorter row is mostly its last entries. More rows would add up to more rounding than in BLAS.
LEAST_ROW, MOST_ROWS_ADDED = 64, 4096
#: Of a row, what is taken at a time.
_PIECE_BYTES = 128
#: Memory serves several streams faster than one. The sums of more dots would leave the registers.
_ROWS_OF_DOTS, _ROWS_ADDED = 3, 8


class Rows(NamedTuple):
    """A matrix in memory. Each row lies in one piece, as the vectors do."""

    address: Integer
    itemsize: int
    height: Integer
    row_bytes: Integer
    #: The bytes from one row to the next.
    pitch: Size

    def pieces(self) -> Iterator[tuple[Iterator[Size], ir.VectorType]]:
        """The offsets of a row's whole pieces and then of its last entries, with their types."""
        scalar = ir.DoubleType() if self.itemsize == 8 else ir.FloatType()
        whole = self.row_bytes & -_PIECE_BYTES
        yield span(0, whole, _PIECE_BYTES), ir.VectorType(scalar, _PIECE_BYTES // self.itemsize)
        yield span(whole, self.row_bytes, self.itemsize), ir.VectorType(scalar, 1)

    def bands(self, count: int) -> Iterator[list[Size]]:
        """So many rows at a time, and then the last ones singly."""
        whole = pieces(self.height - (count - 1), count) * count
        for start, stop, step in (0, whole, count), (whole, self.height, 1):
            yield from ([first + i for i in range(step)] for first in span(start, stop, step))

    def load(self, row: Size, offset: Size, kind: ir.Type) -> ir.Value:
        return load(self.address + self.pitch * row + offset, kind)


def load(address: Integer, kind: ir.Type) -> ir.Value:
    return builder().load(address.pointer(), typ=kind, align=1)


def store(address: Integer, value: ir.Value) -> None:
    builder().store(value, address.pointer(), align=1)


def times_column(a: Rows, x: Integer, out: Integer) -> None:
    """``out = a @ x``"""
    code = builder()
    for rows in a.bands(_ROWS_OF_DOTS):
        totals = []
        for offsets, kind in a.pieces():
            sums = [Cell(Traced(kind(None))) for _ in rows]
            for offset in offsets:
                entries = load(x + offset, kind)
                for row, own in zip(rows, sums, strict=True):
                    terms = code.fmul(a.load(row, offset, kind), entries)
                    own.value = Traced(code.fadd(own.value.ir, terms))
            totals.append([_total(own.value.ir) for own in sums])
        for row, most, rest in zip(rows, *totals, strict=True):
            store(out + row * a.itemsize, code.fadd(most, rest))


def row_times(a: Rows, x: Integer, out: Integer) -> None:
    """``out = x @ a``. A few rows are summed before they are added to the rest."""
    code = builder()
    for offsets, kind in a.pieces():
        for offset in offsets:
            store(out + offset, kind(None))
    for rows in a.bands(_ROWS_ADDED):
        for offsets, kind in a.pieces():
            weights = [_spread(x + row * a.itemsize, kind) for row in rows]
            for offset in offsets:
                entries = (a.load(row, offset, kind) for row in rows)
                total = functools.reduce(code.fadd, map(code.fmul, weights, entries))
                store(out + offset, code.fadd(load(out + offset, kind), total))


def _total(vector: ir.Value) -> ir.Value:
    parts = [builder().extract_element(vector, as_ir(i)) for i in range(vector.type.count)]
    while (half := len(parts) // 2) > 0:
        parts = list(map(builder().fadd, parts[:half], parts[half:]))
    return parts[0]


def _spread(address: Integer, kind: ir.VectorType) -> ir.Value:
    one = load(address, ir.VectorType(kind.element, 1))
    return builder().shuffle_vector(one, one, ir.VectorType(ir.IntType(32), kind.count)(None))

"""A C-ordered real matrix in the caller's memory, read in vectors that lie along its rows."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from llvmlite import ir

from dasklinalg._codegen.lanes.arrays import LaneArray, Workspace
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    bits_of,
    in_every_lane,
    lanes,
    larger_magnitude,
    real,
    shuffle,
    using,
)
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Integer,
    Size,
    as_ir,
    builder,
    call_intrinsic,
    span,
)


@dataclass(frozen=True)
class Matrix:
    address: Integer
    rows: Integer
    columns: Integer
    #: The bytes from it to the next of its stack, or 0 if it is shared.
    step: Integer

    def place(self, i: Size, j: Size) -> Integer:
        return self.address + (self.columns * i + j) * lanes().dtype.itemsize

    def entry(self, i: Size, j: Size) -> Real:
        """In every lane."""
        return Real(in_every_lane(builder().load(self.place(i, j).pointer(), typ=lanes().scalar)))

    def vector(self, i: Size, j: Size, only: Mask | None = None) -> Real:
        """The entries from column j on. Outside ``only`` they are not read, and count as zero."""
        pointer = self.place(i, j).pointer()
        if only is None:
            return Real(builder().load(pointer, typ=lanes().vector, align=1))
        name = f"llvm.masked.load.v{lanes().count}f{lanes().bits}.p0"
        return Real(call_intrinsic(name, lanes().vector, pointer, _ANY, only.ir, real(0).ir))

    def store(self, i: Size, j: Size, x: Real, only: Mask | None = None) -> None:
        pointer = self.place(i, j).pointer()
        if only is None:
            builder().store(x.ir, pointer, align=1)
        else:
            name = f"llvm.masked.store.v{lanes().count}f{lanes().bits}.p0"
            call_intrinsic(name, ir.VoidType(), x.ir, pointer, _ANY, only.ir)

    def flat(self) -> Matrix:
        return Matrix(self.address, Integer(as_ir(1)), self.rows * self.columns, self.step)

    def as_shared(self, workspace: Workspace) -> LaneArray:
        """For the algorithms that have a problem in each lane."""
        shape, strides = (self.rows, self.columns), (self.columns, 1)
        return LaneArray(workspace, self.address.pointer(), shape, strides, False, is_shared=True)

    def largest_in_row(self, so_far: Cell[Real], i: Size, start: Size, stop: Size) -> None:
        """Raise the magnitudes in ``so_far`` by those of a part of a row."""
        for j in span(start, stop, lanes().count):
            so_far.value = larger_magnitude(so_far.value, self.vector(i, j, between(j, j, stop)))


#: An alignment.
_ANY = ir.IntType(32)(1)


def between(first: Size, start: Size, stop: Size) -> Mask:
    """The lanes of a vector from column ``first`` whose columns are in ``range(start, stop)``."""
    code, word = builder(), lanes().integers.element
    numbers = lanes().integers(list(range(lanes().count)))
    low, high = (in_every_lane(code.trunc(as_ir(bound - first), word)) for bound in (start, stop))
    return Mask(code.icmp_signed(">=", numbers, low)) & Mask(code.icmp_signed("<", numbers, high))


def one_lane() -> contextlib.AbstractContextManager[None]:
    """For what a matrix has only one of."""
    return using(lanes().with_one_lane())


def lane_of(x: Real, lane: int) -> Real:
    return Real(shuffle(x.ir, x.ir, [lane]))


def spread(x: Real) -> Real:
    """From one lane to all."""
    return Real(shuffle(x.ir, x.ir, [0] * lanes().count))


def largest_lane(magnitudes: Real) -> Real:
    """In one lane. As in `larger_magnitude`, NaN beats infinity."""
    name = f"llvm.vector.reduce.smax.v{lanes().count}i{lanes().bits}"
    bits = call_intrinsic(name, lanes().integers.element, bits_of(magnitudes))
    return Real(builder().bitcast(bits, lanes().with_one_lane().vector))

"""A C-ordered real matrix in the caller's memory, read in vectors that lie along its rows."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
    larger,
    pieces,
    smaller,
    span,
)
from dasklinalg._runtime.backends.simd.packing import CACHE_LINE, ask_for, load_tile, store_tile

_LEAST_BYTES_AHEAD = 1 << 11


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

    def places(self, i: Size, j: Size) -> list[Integer]:
        """In this matrix and those after it, one for each lane."""
        return [self.place(i, j) + self.step * lane for lane in range(lanes().count)]

    def flat(self) -> Matrix:
        return Matrix(self.address, Integer(as_ir(1)), self.rows * self.columns, self.step)

    def later(self, count: Size) -> Matrix:
        """The matrix that many places on in its stack."""
        return replace(self, address=self.address + self.step * count)

    def blank(self) -> None:
        """Fill it with NaN. It must have at least a vector of entries."""
        flat, width = self.flat(), lanes().count
        for j in span(0, flat.columns, width):
            flat.store(0, smaller(j, flat.columns - width), real(math.nan))

    def as_shared(self, workspace: Workspace) -> LaneArray:
        """For the algorithms that have a problem in each lane."""
        shape, strides = (self.rows, self.columns), (self.columns, 1)
        return LaneArray(workspace, self.address.pointer(), shape, strides, False, is_shared=True)

    def largest_in_row(self, so_far: Cell[Real], i: Size, start: Size, stop: Size) -> None:
        """Raise the magnitudes in ``so_far`` by those of a part of a row."""
        for j in span(start, stop, lanes().count):
            so_far.value = larger_magnitude(so_far.value, self.vector(i, j, between(j, j, stop)))


class Lookahead:
    """Fetches later matrices bit by bit, while these are worked on."""

    def __init__(
        self, matrices: Sequence[Matrix], iterations: Size, lines: int, count: int = 1
    ) -> None:
        """The work on ``count`` of each stack takes about so many ``iterations``, each of which
        asks for so many ``lines`` of the cache."""
        steps, self._lines = [x.step * count for x in matrices], lines
        self._shares = [pieces(step, iterations) for step in steps]
        self._places = [
            Cell(x.address + larger(step, _LEAST_BYTES_AHEAD))
            for x, step in zip(matrices, steps, strict=True)
        ]

    def advance(self) -> None:
        for place, share in zip(self._places, self._shares, strict=True):
            for line in range(self._lines):
                ask_for((place.value + line * CACHE_LINE).pointer())
            place.value += share


def _runs_of(vector: LaneArray) -> Iterator[tuple[int, int]]:
    """The start and length of each. Halves of registers are joined by loads, not by shuffles."""
    widest = max(lanes().target.vector_bytes // 2, 16) // lanes().dtype.itemsize
    start = 0
    while start < vector.size:
        yield start, (width := min(widest, 1 << (vector.size - start).bit_length() - 1))
        start += width


def load_across(places: Sequence[Integer], vector: LaneArray) -> None:
    """Give each lane of a short vector the entries at a place of its own."""
    for start, width in _runs_of(vector):
        own = [(place + start * lanes().dtype.itemsize).pointer() for place in places]
        for j, entry in enumerate(load_tile(own, ir.VectorType(lanes().scalar, width))):
            vector[start + j] = Real(entry)


def store_across(places: Sequence[Integer], vector: LaneArray) -> None:
    """The other way, for a result. As in any result, zeros lose their sign."""
    for start, width in _runs_of(vector):
        own = [(place + start * lanes().dtype.itemsize).pointer() for place in places]
        store_tile(own, [(entry + 0.0).ir for entry in vector[start : start + width]])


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

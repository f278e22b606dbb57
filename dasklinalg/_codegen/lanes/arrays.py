"""Vectors and matrices of lane numbers, with NumPy's slicing, and the workspace they live in."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir

from dasklinalg._codegen.lanes.numbers import (
    Complex,
    Number,
    Real,
    elementwise,
    in_every_lane,
    lanes,
    real,
)
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Flag,
    Integer,
    Size,
    as_ir,
    at_entry,
    at_run_time,
    builder,
    choose,
    known,
    negated,
    repeat,
    smaller,
    span,
    stack_slots,
)

#: A row length that is a multiple of this would map a whole column onto a few cache sets.
_PADDED_MULTIPLE = 16
_MOST_CACHED_ENTRIES = 24 * 24


class Workspace:
    """Hands out arrays. Those of a fixed shape go on the stack, and from there into registers."""

    def __init__(self, address: Integer) -> None:
        self._address = address
        self.bytes_used: Size = 0

    def reserve(self, size: Size) -> Integer:
        """The address of that many bytes, aligned for any format. Call it `at_entry`."""
        address, alignment = self._address + self.bytes_used, 8 * lanes().count
        self.bytes_used += (size + (alignment - 1)) & -alignment
        return address

    def empty(self, shape: tuple[Size, ...], is_complex: bool) -> LaneArray:
        """Run-time lengths must be known on entry."""
        with at_entry():
            array = self.laid_over(None, shape, is_complex)
            vectors = shape[0] * array.strides[0] if shape else 1 + is_complex
            if isinstance(vectors, int):
                return replace(array, memory=stack_slots(lanes().vector, vectors))
            size = vectors * (lanes().count * lanes().dtype.itemsize)
            return replace(array, memory=self.reserve(size).pointer())

    def shared(self, shape: tuple[Size, ...], is_complex: bool) -> LaneArray:
        """An array of entries that all lanes have, which is not on the stack."""
        with at_entry():
            strides = dense_strides(shape, is_complex)
            scalars = shape[0] * strides[0] if shape else 1 + is_complex
            memory = self.reserve(scalars * lanes().dtype.itemsize).pointer()
        return LaneArray(self, memory, shape, strides, is_complex, is_whole=False, is_shared=True)

    def laid_over(self, memory: ir.Value, shape: tuple[Size, ...], is_complex: bool) -> LaneArray:
        """An array that is laid out as those of `empty` are."""
        padded = shape
        if len(shape) == 2:
            padded = (shape[0], shape[1] + choose(shape[1] & _PADDED_MULTIPLE - 1 == 0, 1, 0))
        return LaneArray(self, memory, shape, dense_strides(padded, is_complex), is_complex)


def dense_strides(shape: Sequence[Size], is_complex: bool) -> tuple[Size, ...]:
    strides: list[Size] = [1 + is_complex]
    for length in reversed(shape[1:]):
        strides.insert(0, strides[0] * length)
    return tuple(strides[: len(shape)])


def offset_of(index: Sequence[Size], strides: Sequence[Size]) -> Size:
    offset: Size = 0
    for i, stride in zip(index, strides, strict=True):
        if not (isinstance(i, int) and i == 0):
            offset += i * stride
    return offset


@dataclass(frozen=True, eq=False)
class LaneArray:
    """A view of memory. Strides count vectors; a complex entry takes two, side by side."""

    workspace: Workspace
    memory: ir.Value
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    is_complex: bool
    conjugated: bool = False
    #: Whether this is the whole of an allocation, in the order of a C array.
    is_whole: bool = True
    #: Whether all lanes have the same entries, of which memory holds one scalar each.
    is_shared: bool = False

    @property
    def _element(self) -> ir.Type:
        return lanes().scalar if self.is_shared else lanes().vector

    def _advanced(self, elements: Size) -> ir.Value:
        if known(elements) == 0:
            return self.memory
        return builder().gep(self.memory, [as_ir(elements)], True, source_etype=self._element)

    def restrided(self, offset: Size, shape: Sequence[Size], strides: Sequence[Size]) -> LaneArray:
        return LaneArray(
            *(self.workspace, self._advanced(offset), tuple(shape), tuple(strides)),
            *(self.is_complex, self.conjugated, False, self.is_shared),
        )

    @property
    def rows(self) -> Size:
        return self.shape[0]

    @property
    def columns(self) -> Size:
        return self.shape[1]

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def _view(self, **changes: Any) -> LaneArray:
        return replace(self, is_whole=False, **changes)

    @property
    def T(self) -> LaneArray:
        return self._view(shape=self.shape[::-1], strides=self.strides[::-1])

    @property
    def H(self) -> LaneArray:
        return self.T.conj()

    def conj(self) -> LaneArray:
        return self._view(conjugated=not self.conjugated) if self.is_complex else self

    def diagonal(self, length: Size) -> LaneArray:
        return self._view(shape=(length,), strides=(self.strides[0] + self.strides[1],))

    def leading_rows(self, count: Size) -> LaneArray:
        """Unlike a slice, this can be written out without a copy."""
        return replace(self, shape=(count, self.columns))

    def upside_down(self) -> LaneArray:
        last_row = self._advanced((self.rows - 1) * self.strides[0])
        return self._view(memory=last_row, strides=(0 - self.strides[0], *self.strides[1:]))

    def _keys(self, key: Any) -> tuple[Any, ...]:
        keys = key if isinstance(key, tuple) else (key,)
        return keys + (slice(None),) * (len(self.shape) - len(keys))

    def _select(self, keys: tuple[Any, ...]) -> LaneArray:
        starts, shape, strides = [], [], []
        for index, length, stride in zip(keys, self.shape, self.strides, strict=True):
            if isinstance(index, slice):
                stop = length if index.stop is None else index.stop
                index = 0 if index.start is None else index.start
                shape.append(stop - index)
                strides.append(stride)
            starts.append(index)
        return self.restrided(offset_of(starts, self.strides), shape, strides)

    def addresses(self, index: tuple[Size, ...]) -> list[ir.Value]:
        """Where the real part of an entry lies, and its imaginary part if it has one."""
        offset = offset_of(index, self.strides)
        return [self._advanced(offset + part) for part in range(1 + self.is_complex)]

    def __getitem__(self, key: Any) -> Any:
        keys = self._keys(key)
        if any(isinstance(index, slice) for index in keys):
            return self._select(keys)
        parts = [builder().load(address, typ=self._element) for address in self.addresses(keys)]
        parts = list(map(in_every_lane, parts)) if self.is_shared else parts
        entry: Number = (Complex if self.is_complex else Real).from_parts(parts)
        return entry.conj() if self.conjugated else entry

    def __setitem__(self, key: Any, value: LaneArray | Number | float) -> None:
        keys = self._keys(key)
        if any(isinstance(index, slice) for index in keys):
            view = self._select(keys)
            for index in view.indices():
                view[index] = value[index] if isinstance(value, LaneArray) else value
            return
        entry = self.number(value)
        parts = (entry.conj() if self.conjugated else entry).parts
        may_be_in_registers = all(isinstance(n, int) for n in (*keys, *self.shape))
        for part, address in zip(parts, self.addresses(keys), strict=True):
            part = part if may_be_in_registers else _stored_whole(part)
            builder().store(
                builder().extract_element(part, as_ir(0)) if self.is_shared else part, address
            )

    def number(self, value: Number | float) -> Number:
        """``value`` with the type of this array's entries."""
        if isinstance(value, Complex):
            return value
        return Complex(value) if self.is_complex else real(value)

    def indices(self) -> Iterator[tuple[Size, ...]]:
        return every_index(self.shape)

    def __iter__(self) -> Iterator[Number]:
        return (self[index] for index in self.indices())

    def scale(self, factor: Number) -> None:
        for index in self.indices():
            self[index] *= factor

    def new(self, *shape: Size) -> LaneArray:
        return self.workspace.empty(shape, self.is_complex)

    def new_real(self, *shape: Size) -> LaneArray:
        return self.workspace.empty(shape, False)

    def copy(self) -> LaneArray:
        duplicate = self.new(*self.shape)
        duplicate[:] = self
        return duplicate


def _stored_whole(vector: ir.Value) -> ir.Value:
    """LLVM would make a masked store of a choice between new and old entries. Before AVX-512,
    AMD's processors take ten times as long for that as for a load, a blend and a store."""
    source = vector
    while isinstance(source, ir.CastInstr):
        source = source.operands[0]
    is_slow = lanes().count > 1 and lanes().target.vector_bytes == 32
    if is_slow and isinstance(source, ir.SelectInstr):
        return elementwise("arithmetic.fence", Real(vector)).ir
    return vector


def every_index(shape: Sequence[Size]) -> Iterator[tuple[Size, ...]]:
    if not shape:
        yield ()
        return
    for i in span(shape[0]):
        for others in every_index(shape[1:]):
            yield i, *others


def tiles(length: Size, width: int = 4) -> Iterator[Sequence[Size]]:
    """The indices below ``length``, a few at a time. ``width`` is a power of two."""
    if isinstance(length, int):
        yield from (range(i, min(i + width, length)) for i in range(0, length, width))
        return
    in_whole_tiles = length & -width if width > 1 else 0
    for first in span(0, in_whole_tiles, width):
        yield [first + i for i in range(width)]
    start, stop = known(in_whole_tiles), known(length)
    if width > 1 and start is not None and stop is not None:
        yield from [range(start, stop)] if start < stop else []
        return
    for index in span(in_whole_tiles, length):
        yield [index]


def is_beyond_cache(a: LaneArray) -> Flag | bool:
    """Whether a pack of these is too large for the fastest cache by far."""
    return a.size > _MOST_CACHED_ENTRIES


def strips(a: LaneArray) -> Iterator[tuple[Size, Size]]:
    """The start and stop of as many columns at a time as stay in the cache."""
    if negated(is_beyond_cache(a)) is True:
        yield 0, a.columns
        return
    width, start = choose(is_beyond_cache(a), 4, a.columns), Cell(at_run_time(0))
    for _ in repeat(lambda: start.value < a.columns):
        first = start.value
        yield first, smaller(first + width, a.columns)
        start.value = first + width


def panels(length: Size) -> Iterator[tuple[Size, Size]]:
    """The same tiles, as the start and stop of a slice."""
    return ((tile[0], tile[-1] + 1) for tile in tiles(length))

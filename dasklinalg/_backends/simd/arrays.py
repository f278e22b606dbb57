"""Vectors and matrices of lane numbers, with NumPy's slicing, and the workspace they live in."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir

from dasklinalg._backends.jit.tracing import (
    Integer,
    Size,
    as_ir,
    at_entry,
    builder,
    choose,
    span,
    stack_slots,
)
from dasklinalg._backends.simd.lanes import Complex, Number, Real, lanes, real

#: A row length that is a multiple of this would map a whole column onto a few cache sets.
_PADDED_MULTIPLE = 16


class Workspace:
    """Hands out arrays. Those of a fixed shape go on the stack, and from there into registers."""

    def __init__(self, address: Integer) -> None:
        with at_entry():
            self._start = address.pointer()
        self.vectors_used: Size = 0

    def empty(self, shape: tuple[Size, ...], is_complex: bool) -> Array:
        """Run-time lengths must be lengths of the problem's axes, which are known on entry."""
        parts = 2 if is_complex else 1
        with at_entry():
            strides: tuple[Size, ...] = (parts,) * len(shape)
            if len(shape) == 2:
                padding = choose(shape[1] & _PADDED_MULTIPLE - 1 == 0, 1, 0)
                strides = ((shape[1] + padding) * parts, parts)
            vectors = shape[0] * strides[0] if shape else parts
            if isinstance(vectors, int):
                memory = stack_slots(lanes().vector, vectors)
            else:
                memory = _advance(self._start, self.vectors_used)
                self.vectors_used += vectors
        return Array(self, memory, shape, strides, is_complex)


def _advance(memory: ir.Value, vectors: Size) -> ir.Value:
    return builder().gep(memory, [as_ir(vectors)], inbounds=True, source_etype=lanes().vector)


@dataclass(frozen=True, eq=False)
class Array:
    """A view of memory. Strides count vectors; a complex entry takes two, side by side."""

    workspace: Workspace
    memory: ir.Value
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    is_complex: bool
    conjugated: bool = False
    #: Whether this is the whole of an allocation, in the order of a C array.
    is_whole: bool = True

    @property
    def rows(self) -> Size:
        return self.shape[0]

    @property
    def columns(self) -> Size:
        return self.shape[1]

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def _view(self, **changes: Any) -> Array:
        return replace(self, is_whole=False, **changes)

    @property
    def T(self) -> Array:
        return self._view(shape=self.shape[::-1], strides=self.strides[::-1])

    @property
    def H(self) -> Array:
        return self.T.conj()

    def conj(self) -> Array:
        return self._view(conjugated=not self.conjugated) if self.is_complex else self

    def diagonal(self, length: Size) -> Array:
        return self._view(shape=(length,), strides=(self.strides[0] + self.strides[1],))

    def leading_rows(self, count: Size) -> Array:
        """Unlike a slice, this can be written out without a copy."""
        return replace(self, shape=(count, self.columns))

    def upside_down(self) -> Array:
        last_row = _advance(self.memory, (self.rows - 1) * self.strides[0])
        return self._view(memory=last_row, strides=(0 - self.strides[0], *self.strides[1:]))

    def _select(self, key: Any) -> Array:
        keys = key if isinstance(key, tuple) else (key,)
        keys += (slice(None),) * (len(self.shape) - len(keys))
        offset: Size = 0
        shape, strides = [], []
        for index, length, stride in zip(keys, self.shape, self.strides, strict=True):
            if isinstance(index, slice):
                stop = length if index.stop is None else index.stop
                index = 0 if index.start is None else index.start
                shape.append(stop - index)
                strides.append(stride)
            offset += index * stride
        memory = _advance(self.memory, offset)
        return self._view(memory=memory, shape=tuple(shape), strides=tuple(strides))

    def addresses(self, key: Any = ()) -> list[ir.Value]:
        """Where the real part of an entry lies, and its imaginary part if it has one."""
        memory = self._select(key).memory
        return [memory, _advance(memory, 1)] if self.is_complex else [memory]

    def __getitem__(self, key: Any) -> Any:
        view = self._select(key)
        if view.shape:
            return view
        parts = [builder().load(address, typ=lanes().vector) for address in view.addresses()]
        entry: Number = (Complex if self.is_complex else Real).from_parts(parts)
        return entry.conj() if self.conjugated else entry

    def __setitem__(self, key: Any, value: Array | Number | float) -> None:
        view = self._select(key)
        if view.shape:
            for index in view.indices():
                view[index] = value[index] if isinstance(value, Array) else value
            return
        entry = self.number(value)
        parts = (entry.conj() if self.conjugated else entry).parts
        for part, address in zip(parts, view.addresses(), strict=True):
            builder().store(part, address)

    def number(self, value: Number | float) -> Number:
        """``value`` with the type of this array's entries."""
        if isinstance(value, Complex):
            return value
        return Complex(value) if self.is_complex else real(value)

    def indices(self) -> Iterator[tuple[Size, ...]]:
        if len(self.shape) == 1:
            return ((i,) for i in span(self.rows))
        return ((i, j) for i in span(self.rows) for j in span(self.columns))

    def __iter__(self) -> Iterator[Number]:
        return (self[index] for index in self.indices())

    def scale(self, factor: Number) -> None:
        for index in self.indices():
            self[index] *= factor

    def new(self, *shape: Size) -> Array:
        return self.workspace.empty(shape, self.is_complex)

    def new_real(self, *shape: Size) -> Array:
        return self.workspace.empty(shape, False)

    def copy(self) -> Array:
        duplicate = self.new(*self.shape)
        duplicate[:] = self
        return duplicate


def tiles(length: Size, width: int = 4) -> Iterator[Sequence[Size]]:
    """The indices below ``length``, a few at a time. ``width`` is a power of two."""
    if isinstance(length, int):
        yield from (range(i, min(i + width, length)) for i in range(0, length, width))
        return
    in_whole_tiles = length & -width if width > 1 else 0
    for first in span(0, in_whole_tiles, width):
        yield [first + i for i in range(width)]
    for index in span(in_whole_tiles, length):
        yield [index]


def panels(length: Size) -> Iterator[tuple[Size, Size]]:
    """The same tiles, as the start and stop of a slice."""
    return ((tile[0], tile[-1] + 1) for tile in tiles(length))

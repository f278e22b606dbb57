"""Between a C-ordered stack and interleaved storage, where a vector holds one entry of each item.

Both ways are the same transposition, done in tiles of a few entries by all lanes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.lanes.arrays import LaneArray, every_index, offset_of
from dasklinalg._codegen.lanes.entries import Finish, Watcher
from dasklinalg._codegen.lanes.integers import resized
from dasklinalg._codegen.lanes.numbers import Real, bits_of, from_bits, joined, lanes, shuffle
from dasklinalg._codegen.llvm.builder import (
    Integer,
    Size,
    as_ir,
    builder,
    call_intrinsic,
    choose,
    smaller,
    span,
    when,
)
from dasklinalg._codegen.llvm.cpu import host

CACHE_LINE = 64
#: Beyond this many bytes, a pack that is fetched ahead would push out the one being worked on.
_PREFETCH_LIMIT = 1 << 14
_PREFETCH_DISTANCE = 1 << 12


@dataclass(frozen=True)
class _Stack:
    """One item per lane in the caller's memory, counted in scalars: real or imaginary parts."""

    address: Integer
    dtype: np.dtype[Any]
    entries_per_item: Size
    #: For each lane, how many items after the address its own lies, unless they are in order.
    rows: Sequence[Size] | None = None

    @property
    def scalars_per_item(self) -> Size:
        return self.entries_per_item * (2 if self.dtype.kind == "c" else 1)

    @property
    def scalar_bytes(self) -> int:
        return self.dtype.itemsize // (2 if self.dtype.kind == "c" else 1)

    @property
    def holds_integers(self) -> bool:
        return self.dtype.kind in "biu"

    def vector(self, length: int) -> ir.VectorType:
        scalar = ir.IntType(8 * self.scalar_bytes) if self.holds_integers else lanes().scalar
        return ir.VectorType(scalar, length)

    def places(self, position: Size) -> list[ir.Value]:
        """Where each lane's item has its scalar number ``position``."""
        first = (self.address + position * self.scalar_bytes).pointer()
        step = self.scalars_per_item * self.scalar_bytes
        return [_bytes_on(first, step * row) for row in self.rows or range(lanes().count)]


def _bytes_on(pointer: ir.Value, count: Size) -> ir.Value:
    return builder().gep(pointer, [as_ir(count)], source_etype=ir.IntType(8))


def _tiles(stack: _Stack, array: LaneArray) -> Iterator[tuple[Size, LaneArray, int]]:
    """Cover an item with tiles: the position of the first scalar, its vectors, and the width."""
    widest = min(lanes().count, host().vector_bytes // lanes().dtype.itemsize)
    runs: Size = 1
    length = stride = stack.scalars_per_item
    if len(array.shape) == 2:
        # Rows are taken one by one only if padding lies between them.
        row, stride = array.columns * array.strides[1], array.strides[0]
        runs, length = choose(row == stride, 1, array.rows), choose(row == stride, length, row)

    def tile(run: Size, start: Size, width: int) -> tuple[Size, LaneArray, int]:
        scalars = LaneArray(array.workspace, array.memory, (runs * stride,), (1,), is_complex=False)
        return run * length + start, scalars[run * stride + start :], width

    for run in span(runs):
        if isinstance(length, int):
            start = 0
            while start < length:
                width = min(widest, 1 << (length - start).bit_length() - 1)
                yield tile(run, start, width)
                start += width
            continue
        # The last tile overlaps the one before it, so that it does not reach beyond the item.
        widths = sorted({widest, min(widest, 4), 1}, reverse=True)
        for width, wider in zip(widths, [1 << 62, *widths], strict=False):
            for _ in when((length >= width) & (length < wider)):
                for first in span(0, length, width):
                    yield tile(run, smaller(first, length - width), width)


def transposed_blocks(vectors: list[ir.Value]) -> list[ir.Value]:
    """Transpose each square block that these vectors form, by swapping ever larger quarters."""
    count, vectors = lanes().count, list(vectors)
    quarter = 1
    while quarter < len(vectors):
        left = [i + count - quarter if i & quarter else i for i in range(count)]
        right = [i + count if i & quarter else i + quarter for i in range(count)]
        for top in range(len(vectors)):
            if not top & quarter:
                pair = vectors[top], vectors[top + quarter]
                vectors[top], vectors[top + quarter] = shuffle(*pair, left), shuffle(*pair, right)
        quarter *= 2
    return vectors


def load_tile(places: Sequence[ir.Value], row: ir.VectorType) -> list[ir.Value]:
    """A vector for each entry of a short row, which each lane has at a place of its own."""
    rows = [builder().load(place, typ=row, align=1) for place in places]
    return transposed_blocks([joined(rows[i :: row.count]) for i in range(row.count)])


def store_tile(places: Sequence[ir.Value], vectors: list[ir.Value]) -> None:
    blocks, width = transposed_blocks(vectors), len(vectors)
    for lane, place in enumerate(places):
        block, start = blocks[lane % width], lane - lane % width
        builder().store(shuffle(block, block, range(start, start + width)), place, align=1)


def _prefetch(stack: _Stack, position: Size, width: int) -> None:
    """Ask for this tile's share of a later pack. The tiles' order misleads the hardware's guess."""
    across_lanes = lanes().count * stack.scalar_bytes
    pack_bytes = stack.scalars_per_item * across_lanes
    for _ in when(pack_bytes <= _PREFETCH_LIMIT):
        ahead = choose(pack_bytes > _PREFETCH_DISTANCE, pack_bytes, _PREFETCH_DISTANCE)
        share = (stack.address + ahead + position * across_lanes).pointer()
        for offset in range(0, width * across_lanes, CACHE_LINE):
            ask_for(_bytes_on(share, offset))


def ask_for(line: ir.Value) -> None:
    # The hints say: for reading, to be kept close, and data rather than code.
    hints = [ir.IntType(32)(hint) for hint in (0, 3, 1)]
    call_intrinsic("llvm.prefetch.p0", ir.VoidType(), line, *hints)


def ask_for_lanes(address: Integer, itemsize: int) -> None:
    for offset in range(0, lanes().count * itemsize, CACHE_LINE):
        ask_for((address + offset).pointer())


def interleave(
    address: Integer, dtype: np.dtype[Any], array: LaneArray, *watchers: Watcher
) -> None:
    stack = _Stack(address, dtype, array.size)
    for position, vectors, width in _tiles(stack, array):
        _prefetch(stack, position, width)
        for i, vector in enumerate(load_tile(stack.places(position), stack.vector(width))):
            if stack.holds_integers:
                vector = from_bits(resized(vector, lanes().bits)).ir
            vectors[i] = Real(vector)
            for watch in watchers:
                watch(Real(vector))


def deinterleave(
    array: LaneArray,
    address: Integer,
    dtype: np.dtype[Any],
    finish: Finish | None,
    rows: Sequence[Size] | None = None,
) -> None:
    stack = _Stack(address, dtype, array.size, rows)
    for position, vectors, width in _tiles(stack, array):
        values = [(finish(vectors[i]) if finish else vectors[i]).ir for i in range(width)]
        if stack.holds_integers:
            values = [resized(bits_of(Real(value)), 8 * stack.scalar_bytes) for value in values]
        store_tile(stack.places(position), values)
        _prefetch(stack, position, width)


def gather_soa(
    address: Integer,
    strides: Sequence[Size],
    ahead: Size,
    dtype: np.dtype[Any],
    array: LaneArray,
    *watchers: Watcher,
) -> None:
    """Load a structure of arrays. Each of its entries is a vector already.

    ``ahead`` are the bytes from there to a later pack.
    """
    entry, count = _Stack(address, dtype, 1), lanes().count
    for index in every_index(array.shape):
        offset = offset_of(index, strides)
        # There are more streams than the hardware can follow.
        ask_for_lanes(address + ahead + offset, dtype.itemsize)
        place = (address + offset).pointer()
        parts = [builder().load(place, typ=entry.vector(count * (1 + array.is_complex)), align=1)]
        if array.is_complex:
            parts = [shuffle(parts[0], parts[0], range(part, 2 * count, 2)) for part in (0, 1)]
        elif entry.holds_integers:
            parts = [from_bits(resized(parts[0], lanes().bits)).ir]
        for part, target in zip(parts, array.addresses(index), strict=True):
            builder().store(part, target)
            for watch in watchers:
                watch(Real(part))

"""Compiled passes over a stack, for the jobs at which NumPy or BLAS is several times too slow.

Copies and scans work on the bits of the entries, so one kernel serves every dtype of the same size.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.llvm import compiled
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Integer,
    Size,
    Traced,
    at_run_time,
    builder,
    call_intrinsic,
    smaller,
    span,
    when,
)
from dasklinalg._codegen.llvm.vector_products import load, store

#: Rows are moved a cache line at a time, so that no stride can evict a line before it is used up.
_LINE_BYTES = 64
_LARGEST_TILE = 8
_SCAN_BYTES = 128


def _overlapping_steps(length: Integer, step: int) -> Iterator[Size]:
    """Starts of pieces that cover a length of at least one step. The last is moved back to fit."""
    for start in span(0, length, step):
        yield smaller(at_run_time(start), length - step)


def _tile_size(itemsize: int) -> int:
    return min(_LARGEST_TILE, _LINE_BYTES // itemsize)


def _transposed_tile(rows: list[ir.Value], words: int) -> list[ir.Value]:
    """Interleaving the upper and lower rows, once per bit of their number, transposes them."""
    size, half = len(rows), len(rows) // 2

    def interleave(first: ir.Value, second: ir.Value, start: int) -> ir.Value:
        entries = [side + start + i for i in range(half) for side in (0, size)]
        places = [entry * words + word for entry in entries for word in range(words)]
        return builder().shuffle_vector(
            first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places)
        )

    for _ in range(half.bit_length()):
        rows = [interleave(rows[i], rows[half + i], at) for i in range(half) for at in (0, half)]
    return rows


@functools.cache
def _transposer(itemsize: int) -> Callable[..., int]:
    size, words = _tile_size(itemsize), max(1, itemsize // 8)
    row = ir.VectorType(ir.IntType(8 * itemsize // words), size * words)

    def body(arguments: Iterator[Integer]) -> int:
        count, m, n, source, source_step, source_lead, target, target_step, target_lead = (
            next(arguments) for _ in range(9)
        )
        for matrix in span(count):
            for j in _overlapping_steps(n, size):
                for i in _overlapping_steps(m, size):
                    origin = source + source_step * matrix + source_lead * i + j * itemsize
                    goal = target + target_step * matrix + target_lead * j + i * itemsize
                    tile = [load(origin + source_lead * k, row) for k in range(size)]
                    for k, values in enumerate(_transposed_tile(tile, words)):
                        store(goal + target_lead * k, values)
        return 0

    return compiled(f"transpose {itemsize}", (Path(__file__),), body)


def copy_stack(target: np.ndarray, source: np.ndarray) -> None:
    """``target[...] = source``, by tiles if the source is stored by columns and the target not."""
    itemsize = target.itemsize
    if (
        (source.shape, source.dtype) == (target.shape, target.dtype)
        and source.strides[1] == target.strides[2] == itemsize
        and min(target.shape[1:]) >= _tile_size(itemsize)
    ):
        count, n, m = target.shape
        origin = (source.ctypes.data, source.strides[0], source.strides[2])
        _transposer(itemsize)(count, m, n, *origin, target.ctypes.data, *target.strides[:2])
    else:
        target[...] = source


@functools.cache
def _scanner(itemsize: int) -> Callable[..., int]:
    """Without their signs, floats are ordered as their bits are, with NaN above infinity."""
    bits = ir.IntType(8 * itemsize)

    def largest_of(start: Integer, length: Integer, lanes: int) -> ir.Value:
        kind = ir.VectorType(bits, lanes)
        suffix, unsigned = f"v{lanes}i{bits.width}", kind([2 ** (bits.width - 1) - 1] * lanes)
        largest = Cell(Traced(kind([0] * lanes)))
        for offset in _overlapping_steps(length, lanes * itemsize):
            sizes = builder().and_(load(start + offset, kind), unsigned)
            larger = call_intrinsic(f"llvm.smax.{suffix}", kind, largest.value.ir, sizes)
            largest.value = Traced(larger)
        return call_intrinsic(f"llvm.vector.reduce.smax.{suffix}", bits, largest.value.ir)

    def body(arguments: Iterator[Integer]) -> int:
        count, length, source, target = (next(arguments) for _ in range(4))
        for lanes, applies in (
            (_SCAN_BYTES // itemsize, length >= _SCAN_BYTES),
            (1, length < _SCAN_BYTES),
        ):
            for _ in when(applies):
                for i in span(count):
                    store(target + i * itemsize, largest_of(source + length * i, length, lanes))
        return 0

    return compiled(f"largest {itemsize}", (Path(__file__),), body)


def largest_in_rows(rows: np.ndarray) -> np.ndarray:
    """``abs(rows).max(axis=1)`` for C-contiguous floats, and 0 for empty rows."""
    (count, length), largest = rows.shape, np.empty(len(rows), rows.dtype)
    _scanner(rows.itemsize)(count, length * rows.itemsize, rows.ctypes.data, largest.ctypes.data)
    return largest

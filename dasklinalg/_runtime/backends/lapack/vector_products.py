"""Products of real matrices with vectors, for C-contiguous stacks.

BLAS's gemm would copy each matrix first, and the order of the sums in its dot and gemv may depend
on where an item lies in memory.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.lanes.numbers import shuffle
from dasklinalg._codegen.llvm import compiled
from dasklinalg._codegen.llvm.builder import Cell, Integer, Size, Traced, as_ir, builder, span
from dasklinalg._runtime.backends.lapack import passes
from dasklinalg._runtime.backends.lapack.passes import load, store

#: Of a row, what is taken at a time.
_PIECE_BYTES = 128
_ROWS_AT_A_TIME = 8


def times_columns(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """``out[...] = a @ b``, where each ``b`` is a column."""
    _kernel(_dots, a.itemsize)(len(out), a.shape[1], a[0, 0].nbytes, *_places(a, b, out))


def rows_times(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """``out[...] = a @ b``, where each ``a`` is a row."""
    out.fill(0)
    _kernel(_add_rows, a.itemsize)(len(out), b.shape[1], b[0, 0].nbytes, *_places(b, a, out))


def _places(*stacks: np.ndarray) -> list[int]:
    return [n for x in stacks for n in (x.ctypes.data, x[0].nbytes * (len(x) > 1))]


@functools.cache
def _kernel(product: Callable[..., None], itemsize: int) -> Callable[..., int]:
    def body(arguments: Iterator[Integer]) -> int:
        count, rows, row_bytes = (next(arguments) for _ in range(3))
        stacks = [(next(arguments), next(arguments)) for _ in range(3)]
        for i in span(count):
            product(itemsize, rows, row_bytes, *(start + step * i for start, step in stacks))
        return 0

    sources = Path(__file__), Path(passes.__file__)
    return compiled(f"{product.__name__} {itemsize}", sources, body)


def _pieces(itemsize: int, row_bytes: Integer) -> Iterator[tuple[Iterator[Size], ir.VectorType]]:
    """The offsets of a row's whole pieces and then of its last entries, each with their type."""
    scalar, whole = ir.DoubleType() if itemsize == 8 else ir.FloatType(), row_bytes & -_PIECE_BYTES
    yield span(0, whole, _PIECE_BYTES), ir.VectorType(scalar, _PIECE_BYTES // itemsize)
    yield span(whole, row_bytes, itemsize), ir.VectorType(scalar, 1)


def _dots(
    itemsize: int, rows: Integer, row_bytes: Integer, matrix: Integer, x: Integer, out: Integer
) -> None:
    code = builder()
    for row in span(rows):
        totals = []
        for offsets, kind in _pieces(itemsize, row_bytes):
            sums = Cell(Traced(kind([0.0] * kind.count)))
            for offset in offsets:
                entries = load(matrix + row_bytes * row + offset, kind)
                terms = code.fmul(entries, load(x + offset, kind))
                sums.value = Traced(code.fadd(sums.value.ir, terms))
            parts = [code.extract_element(sums.value.ir, as_ir(i)) for i in range(kind.count)]
            while (half := len(parts) // 2) > 0:
                parts = list(map(code.fadd, parts[:half], parts[half:]))
            totals += parts
        store(out + row * itemsize, code.fadd(*totals))


def _add_rows(
    itemsize: int, rows: Integer, row_bytes: Integer, matrix: Integer, x: Integer, out: Integer
) -> None:
    """A few rows are summed before they are added to the rest, which is also more accurate."""
    code, whole = builder(), rows & -_ROWS_AT_A_TIME
    for start, stop, count in (0, whole, _ROWS_AT_A_TIME), (whole, rows, 1):
        for first in span(start, stop, count):
            for offsets, kind in _pieces(itemsize, row_bytes):
                one = ir.VectorType(kind.element, 1)
                weights = [load(x + (first + i) * itemsize, one) for i in range(count)]
                weights = [shuffle(weight, weight, [0] * kind.count) for weight in weights]
                for offset in offsets:
                    terms = (
                        code.fmul(weight, load(matrix + row_bytes * (first + i) + offset, kind))
                        for i, weight in enumerate(weights)
                    )
                    total = functools.reduce(code.fadd, terms)
                    store(out + offset, code.fadd(load(out + offset, kind), total))

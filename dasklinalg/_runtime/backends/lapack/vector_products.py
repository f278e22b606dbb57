"""Products with vectors, for C-contiguous real stacks. gemm would copy each matrix first."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from dasklinalg._codegen.llvm import compiled
from dasklinalg._codegen.llvm.builder import Integer, span
from dasklinalg._codegen.llvm.vector_products import Rows, row_times, times_column


def times_columns(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """``out[...] = a @ b``, where each ``b`` is a column."""
    _kernel(times_column, a.itemsize)(len(out), a.shape[1], a[0, 0].nbytes, *_places(a, b, out))


def rows_times(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """``out[...] = a @ b``, where each ``a`` is a row."""
    _kernel(row_times, a.itemsize)(len(out), b.shape[1], b[0, 0].nbytes, *_places(b, a, out))


def _places(*stacks: np.ndarray) -> list[int]:
    return [n for x in stacks for n in (x.ctypes.data, x[0].nbytes * (len(x) > 1))]


@functools.cache
def _kernel(product: Callable[[Rows, Integer, Integer], None], itemsize: int) -> Callable[..., int]:
    def body(arguments: Iterator[Integer]) -> int:
        count, height, row_bytes = (next(arguments) for _ in range(3))
        stacks = [(next(arguments), next(arguments)) for _ in range(3)]
        for i in span(count):
            matrix, x, out = (start + step * i for start, step in stacks)
            product(Rows(matrix, itemsize, height, row_bytes, row_bytes), x, out)
        return 0

    return compiled(f"{product.__name__} {itemsize}", (Path(__file__),), body)

"""Stacks in memory, made cheaply by repeating a pool of distinct matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from benchmarks.cases import Case, Operands
from benchmarks.matrices import Array

#: The operands of each block. One without a batch axis is shared by all matrices.
Blocks = Sequence[tuple[Any, ...]]

# Far more than a branch predictor can learn, at a small part of the cost of whole blocks.
_POOL_BYTES = 2**19


def matrices_in(size: float, shape: tuple[int, int], dtype: str) -> int:
    return max(1, int(size // (math.prod(shape) * np.dtype(dtype).itemsize)))


def make_pool(case: Case, shape: tuple[int, int], dtype: str) -> Operands:
    return case.operands((max(4, matrices_in(_POOL_BYTES, shape, dtype)), *shape), dtype)


def make_blocks(pool: Operands, count: int, length: int) -> Blocks:
    return [tuple(repeated(a, length) if a.ndim == 3 else a for a in pool) for _ in range(count)]


def shorten(blocks: Blocks, length: int) -> Blocks:
    return [tuple(a[:length] if a.ndim == 3 else a for a in block) for block in blocks]


def as_dask(blocks: Blocks, shares_matrices: bool = True) -> tuple[da.Array, ...]:
    """Persisted arrays over the very memory of the blocks, which `da.from_array` would copy."""
    arrays = []
    for parts in zip(*blocks, strict=True):
        lazy = [da.from_delayed(dask.delayed(a), a.shape, a.dtype, meta=a[:0]) for a in parts]
        arrays.append(lazy[0] if shares_matrices and parts[0].ndim < 3 else da.concatenate(lazy))
    return dask.persist(*arrays, scheduler="sync")


def repeated(pool: Array, length: int) -> Array:
    # JAX copies any input that does not start on a multiple of 64 bytes.
    size = length * pool[0].nbytes
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    block = memory[start : start + size].view(pool.dtype).reshape(length, *pool.shape[1:])
    for first in range(0, length, len(pool)):
        block[first : first + len(pool)] = pool[: length - first]
    return block

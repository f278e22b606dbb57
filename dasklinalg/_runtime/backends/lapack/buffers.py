"""Scratch memory that the slabs of one thread use in turn."""

from __future__ import annotations

import math
import threading
import weakref
from typing import Any

import numpy as np

#: Smaller arrays are cheap to allocate. Larger ones belong to matrices whose factorization
#: dwarfs the page faults, and should go back to the system at once.
_POOLED_BYTES = range(1 << 15, 1 << 25)
_CACHE_LINE = 64
#: How much a thread keeps between blocks.
KEPT_BYTES = 1 << 24


class BufferPool(threading.local):
    """Lends buffers, and takes each back when the last view of it is gone.

    On a dask worker, malloc returns every large array to the system, so that without this each
    slab would fault in fresh pages, which costs a tenth of the time of an LU.
    """

    def __init__(self) -> None:
        self._loans: list[tuple[memoryview, weakref.ref[np.ndarray]]] = []

    def empty(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        entries = math.prod(shape)
        size = entries * np.dtype(dtype).itemsize
        if size not in _POOLED_BYTES:
            return np.empty(shape, dtype)
        buffer = self._free_buffer(size)
        # Views keep this array alive, since it is the last one in their chain of bases.
        loan = np.frombuffer(buffer, dtype, entries)
        self._loans.append((buffer, weakref.ref(loan)))
        return loan.reshape(shape)

    def trim(self) -> None:
        """Drop the buffers that were used longest ago, down to `KEPT_BYTES`."""
        while sum(len(buffer) for buffer, _ in self._loans) > KEPT_BYTES:
            del self._loans[0]

    def _free_buffer(self, size: int) -> memoryview:
        for place, (buffer, loan) in enumerate(self._loans):
            if size <= len(buffer) <= 2 * size and loan() is None:
                return self._loans.pop(place)[0]
        padded = np.empty(size + _CACHE_LINE, np.uint8)
        return padded[-padded.ctypes.data % _CACHE_LINE :][:size].data


BUFFERS = BufferPool()

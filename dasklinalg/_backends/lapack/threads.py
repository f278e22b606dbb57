"""Keeps BLAS from starting threads of its own under dask's.

The limit is process-wide, so it is set by the first task that needs it and lifted by the last.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.cache
def blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class BlasThreads:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks = 0
        self._limit: Any = None

    @contextmanager
    def task(self, *, may_use_threads: bool) -> Iterator[None]:
        """Run a task on one BLAS thread, unless it may use more and no other task is running."""
        with self._lock:
            if self._limit is None and (self._tasks or not may_use_threads):
                self._limit = blas_libraries().limit(limits=1)
            self._tasks += 1
        try:
            yield
        finally:
            with self._lock:
                self._tasks -= 1
                if self._limit is not None and not self._tasks:
                    self._limit.restore_original_limits()
                    self._limit = None


BLAS_THREADS = BlasThreads()

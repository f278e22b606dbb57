"""Keeps BLAS from starting threads of its own under dask's.

MKL, Accelerate and builds on OpenMP have a limit for each calling thread, which every task sets for
itself. The others have one for the process, which the first task that needs it sets and the last
lifts.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

from dasklinalg._common.forks import delaying_forks, in_every_child

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_BLAS_THREADING_SINGLE_THREADED = 1


@functools.cache
def blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@functools.cache
def _libraries(*, limited_per_thread: bool) -> ThreadpoolController:
    paths = [
        blas["filepath"]
        for blas in blas_libraries().info()
        if limited_per_thread
        == (blas["internal_api"] == "mkl" or blas.get("threading_layer") == "openmp")
    ]
    return blas_libraries().select(filepath=paths)


@functools.cache
def _accelerate() -> Any:
    """Apple's BLAS, which threadpoolctl does not know. None if it has no limit, before macOS 15."""
    library = ctypes.CDLL(_ACCELERATE) if sys.platform == "darwin" else None
    return library if hasattr(library, "BLASSetThreading") else None


def _borrowed_control() -> AbstractContextManager[Any]:
    """A ``with`` block that limits nothing.

    Once a thread has set OpenBLAS's limit, threadpoolctl ignores all other threads until that one
    leaves such a block. Ours is often lifted by another thread, and users have limits to set too.
    """
    return blas_libraries().select(filepath=[]).limit()


class BlasThreads:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        #: The thread of each running task.
        self._tasks: list[int] = []
        self._limit: Any = None

    @contextmanager
    def task(self, *, may_use_threads: bool) -> Iterator[None]:
        """Run a task on one BLAS thread, unless it may use more and no other task is running."""
        thread, own_limit = threading.get_ident(), ExitStack()
        # threadpoolctl has a lock too, which every change of a limit may take.
        with delaying_forks(), self._lock:
            limit = 1 if self._tasks or not may_use_threads else None
            if limit and self._limit is None:
                with _borrowed_control():
                    self._limit = _libraries(limited_per_thread=False).limit(limits=limit)
            own_limit.enter_context(_libraries(limited_per_thread=True).limit(limits=limit))
            if limit and (accelerate := _accelerate()):
                own_limit.callback(accelerate.BLASSetThreading, accelerate.BLASGetThreading())
                accelerate.BLASSetThreading(_BLAS_THREADING_SINGLE_THREADED)
            self._tasks.append(thread)
        try:
            yield
        finally:
            with delaying_forks(), self._lock:
                self._tasks.remove(thread)
                own_limit.close()
                self._lift_if_idle()

    def forget_other_threads(self) -> None:
        """Their tasks never end in a forked child, which would stay on one BLAS thread."""
        self._lock = threading.Lock()
        self._tasks = [thread for thread in self._tasks if thread == threading.get_ident()]
        self._lift_if_idle()

    def _lift_if_idle(self) -> None:
        if self._limit is not None and not self._tasks:
            with _borrowed_control():
                self._limit.restore_original_limits()
            self._limit = None


BLAS_THREADS = BlasThreads()
in_every_child(BLAS_THREADS.forget_other_threads)

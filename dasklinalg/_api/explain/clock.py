"""The time that `explain` has, and a limit on work that may never end, such as a user's loop."""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import ctypes
import threading
import time
from collections.abc import Callable, Iterator

from dasklinalg._common.interrupts import Abandoned
from dasklinalg._common.metering import Activity, watching
from dasklinalg._common.stacks import frames_by_thread

_SECONDS_BETWEEN_LOOKS = 0.02
#: For a thread to unwind. One that waits in a library ends by itself, once that returns.
_SECONDS_TO_END = 0.05
#: Libraries are unloaded when Python exits, which would crash a thread that is still in one.
_SECONDS_AT_EXIT = 10


class Clock:
    """It stands still while a kernel is compiled, or the work imports a module."""

    def __init__(self) -> None:
        self.activity = Activity()
        self._start = time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._start - self.activity.compile_seconds

    @contextlib.contextmanager
    def stopped(self) -> Iterator[Callable[[], float]]:
        """For work that cannot be cut short. It gives a function that tells how long that took."""
        before, seconds = self.now(), 0.0
        try:
            yield lambda: seconds
        finally:
            seconds = self.now() - before
            self._start += seconds

    def finishes(self, work: Callable[[], object], deadline: float) -> bool:
        """Whether the work ends in time. If not, it is interrupted as by Ctrl-C.

        What the work raises in time is raised here.
        """
        errors: list[BaseException] = []
        has_ended, ending = threading.Event(), threading.Lock()

        def run() -> None:
            try:
                try:
                    with watching(self.activity):
                        work()
                finally:
                    with ending:
                        has_ended.set()
            except Abandoned:
                pass
            except BaseException as error:
                errors.append(error)

        # In the caller's own thread, nothing could cut a wait in a library short.
        thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
        thread.start()
        try:
            self._wait_for(thread, deadline)
        finally:
            with ending:
                if is_late := not has_ended.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Abandoned)
                    )
            thread.join(_SECONDS_TO_END if is_late else None)
            if thread.is_alive():
                atexit.register(thread.join, _SECONDS_AT_EXIT)
        if errors and not is_late:
            raise errors[0]
        return not is_late

    def _wait_for(self, thread: threading.Thread, deadline: float) -> None:
        is_importing = False
        while thread.is_alive() and (
            self.activity.is_compiling or is_importing or self.now() <= deadline
        ):
            start = time.perf_counter()
            thread.join(_SECONDS_BETWEEN_LOOKS)
            # An interrupt could leave a module half made.
            if (is_importing := _is_importing(thread)) and not self.activity.is_compiling:
                self._start += time.perf_counter() - start


def _is_importing(thread: threading.Thread) -> bool:
    frames = frames_by_thread().get(thread.ident or 0, ())
    return any(frame.f_globals.get("__name__") == "importlib._bootstrap" for frame in frames)

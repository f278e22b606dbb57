"""A safe look at the stacks of other threads."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Iterator
from types import FrameType

from dasklinalg._common.forks import hold_during_forks

#: So that no thread starts the collector again while another needs it stopped.
_looking = threading.RLock()
hold_during_forks(_looking)


def frames_by_thread() -> dict[int, list[FrameType]]:
    """Each thread's calls, from the innermost outwards.

    Python 3.11 may collect garbage in the middle of making a frame object. If a finalizer then lets
    the frame's own thread go on, the interpreter reads freed memory. So the collector is stopped.
    """
    with _looking:
        was_enabled = gc.isenabled()
        try:
            gc.disable()
            return {thread: list(outwards(x)) for thread, x in sys._current_frames().items()}
        finally:
            if was_enabled:
                gc.enable()


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """A frame and its callers. For another thread's, use `frames_by_thread`."""
    while frame:
        yield frame
        frame = frame.f_back

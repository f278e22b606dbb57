"""Ending work that nobody waits for any more.

Ctrl-C reaches only the main thread, and dask lets a task that has begun run to its end. So whatever
can take long calls `stop_if_abandoned` as it goes. Dask has no way to tell us but its stacks and
its worker's state.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from types import FrameType

from dasklinalg._common.stacks import frames_by_thread, outwards

#: How long work may go on before it looks whether it is still wanted.
SECONDS_BETWEEN_LOOKS = 0.1


class Abandoned(BaseException):
    """The computation that this task belongs to is over. As an interrupt does, it passes the
    handlers of a user's function."""


class Cancelled(Abandoned):
    """On a cluster, where a client may ask for the same task again at any moment."""


class _Looks(threading.local):
    next = 0.0


_looks = _Looks()


def stop_if_abandoned() -> None:
    """Cheap enough for each iteration of a loop in Python."""
    if (now := time.monotonic()) < _looks.next:
        return
    _looks.next = now + SECONDS_BETWEEN_LOOKS
    if state_on_worker() == "cancelled":
        raise Cancelled
    if _has_lost_its_scheduler():
        raise Abandoned


def state_on_worker() -> str | None:
    """Of the task of a cluster that this thread runs, if any: "cancelled" if no client wants it."""
    thread = getattr(sys.modules.get("distributed.worker"), "thread_state", None)
    if thread is None or not hasattr(thread, "execution_state"):
        return None
    task = thread.execution_state["worker"].state.tasks.get(getattr(thread, "key", None))
    return None if task is None else str(task.state)


def _has_lost_its_scheduler() -> bool:
    """Whether this thread runs a task of dask's threaded scheduler, which has since raised."""
    if threading.current_thread() is threading.main_thread():
        return False
    for frame in _calls_of("batch_execute_tasks", outwards(sys._getframe())):
        job = frame.f_back
        while job and job.f_globals.get("__name__") == "concurrent.futures.thread":
            future = getattr(job.f_locals.get("self"), "future", None)
            if isinstance(future, Future) and not _is_awaited(future):
                return True
            job = job.f_back
    return False


def _is_awaited(future: Future[object]) -> bool:
    """The scheduler has a finished job put on a queue, which lives as long as its call does."""
    owners = [getattr(call, "__self__", None) for call in getattr(future, "_done_callbacks", ())]
    queues = [x for x in owners if hasattr(x, "put")]
    return not queues or any(
        frame.f_locals.get("queue", queues[0]) in queues
        for frames in frames_by_thread().values()
        for frame in _calls_of("get_async", frames)
    )


def _calls_of(function: str, frames: Iterable[FrameType]) -> Iterator[FrameType]:
    """Of a function of dask's local schedulers."""
    for frame in frames:
        if frame.f_code.co_name == function and frame.f_globals.get("__name__") == "dask.local":
            yield frame

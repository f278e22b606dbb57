"""Whether dask itself is making a call. It has no way to tell us but the stack."""

from __future__ import annotations

import inspect
import itertools
import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

from dask.array.core import apply_infer_dtype
from dask.base import unpack_collections

from dasklinalg._runtime import BlockTask


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame and (frame := frame.f_back):
        yield frame


def is_dasks_probe() -> bool:
    """Without a dtype, dask learns it by a call on one zero, which is a singular matrix."""
    return any(frame.f_code is apply_infer_dtype.__code__ for frame in _callers())


def refuse_as_a_block(task: BlockTask) -> None:
    """If a block function is making this lazy call, have it raise if it returns a lazy value.

    Dask would take that for a block, and never compute it. Only a profile function gets to see
    what a call that is under way returns, so there is no check while a profiler runs.
    """
    if not (frame := _block_task()):
        return
    if isinstance(watch := sys.getprofile() or _Watch(frame, task.function), _Watch):
        watch.uncomputed.add(task)
        sys.setprofile(watch)


def _block_task() -> FrameType | None:
    """The call of the innermost task of dask's, if that makes a block of a collection.

    The parts of a fused task have names for keys, so the task around them counts.
    """

    def is_dasks(frame: FrameType) -> bool:
        return frame.f_globals.get("__name__") == "dask._task_spec"

    frames = itertools.dropwhile(lambda frame: not is_dasks(frame), _callers())
    for frame in itertools.takewhile(is_dasks, frames):
        if isinstance(getattr(frame.f_locals.get("self"), "key", None), tuple):
            return frame
    return None


class _Watch:
    """It slows its thread, so it ends once the lazy results are computed or gone."""

    def __init__(self, frame: FrameType, function: str) -> None:
        self._frame, self._function = frame, function
        self.uncomputed = weakref.WeakSet[BlockTask]()

    def __call__(self, frame: FrameType, event: str, value: Any) -> None:
        if event == "call" and frame.f_code is BlockTask.__call__.__code__:
            self.uncomputed.discard(frame.f_locals["self"])
        has_ended = event == "return" and frame is self._frame
        if has_ended or not self.uncomputed:
            sys.setprofile(None)
        if has_ended and unpack_collections(value)[0]:
            raise TypeError(
                f"{self._function} is lazy, but was called on a block of a dask array, as by "
                "map_blocks or apply_ufunc(dask='parallelized'). Use its namesake in "
                "dasklinalg.eager there, or compute() its result there. Or give it the whole "
                "array, with dask='allowed'."
            )

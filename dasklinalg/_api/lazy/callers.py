"""Whether dask itself is making a call. It has no way to tell us but the stack."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import FrameType

from dask.array.core import apply_infer_dtype


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame and (frame := frame.f_back):
        yield frame


def is_dasks_probe() -> bool:
    """Without a dtype, dask learns it by a call on one zero, which is a singular matrix."""
    return any(frame.f_code is apply_infer_dtype.__code__ for frame in _callers())


def check_not_left_in_a_block(function: str) -> None:
    """For a lazy call on arrays in memory."""
    if _is_left_in_a_block():
        raise TypeError(
            f"{function} is lazy, but was called on a block of a dask array, as by map_blocks "
            "or apply_ufunc(dask='parallelized'). Use its namesake in dasklinalg.eager there, or "
            "compute() its result there. Or give it the whole array, with dask='allowed'."
        )


def _is_left_in_a_block() -> bool:
    """Whether a lazy result would become a block of a collection, where dask would not compute it.

    A block function that mentions ``compute`` is taken to see to that itself.
    """
    for frame in _callers():
        module = frame.f_globals.get("__name__", "")
        if module == "dask._task_spec":
            if (key := getattr(frame.f_locals.get("self"), "key", None)) is not None:
                return isinstance(key, tuple)
        elif "compute" in frame.f_code.co_names and not module.startswith("dask"):
            return False
    return False

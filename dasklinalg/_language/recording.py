"""The recorder, which collects the steps while a function runs on stand-ins."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from dasklinalg._language.graph import Step

MOST_STEPS = 20_000


class Recorder:
    def __init__(self, function: str, is_users: bool) -> None:
        self.function = function
        #: A user's floats become constants, and the steps are limited. Our own are compiled in.
        self.is_users = is_users
        self.steps: list[Step] = []
        self.constants: list[np.ndarray[Any, Any]] = []
        #: For each vectorized function that is running, innermost last, the steps that may fail it.
        self.checks: list[list[Any]] = []
        self._numbers: dict[Step, int] = {}
        self._constants_by_origin: dict[Any, int] = {}
        self._steps_left = MOST_STEPS if is_users else math.inf

    def add(self, step: Step) -> int:
        """The number of the step. One that is recorded twice is done once."""
        self._steps_left -= 1
        if self._steps_left < 0:
            raise ValueError(
                f"{self.function} takes over {MOST_STEPS:,} steps for one matrix. Python's loops "
                "are unrolled: work on whole arrays, or iterate outside the function."
            )
        number = self._numbers.setdefault(step, len(self.steps))
        if number == len(self.steps):
            self.steps.append(step)
        return number

    def lift_limit(self) -> None:
        """The steps that follow are ours."""
        self._steps_left = math.inf

    def add_constant(self, array: np.ndarray[Any, Any], dtype: np.dtype[Any]) -> int:
        """The number of a copy of the array. One that a loop uses again is kept once."""
        with np.errstate(all="ignore"):
            copy = np.array(array, dtype, order="C")
        origin = (array.ctypes.data, array.shape, array.strides, dtype) if array.size > 64 else None
        known = self._constants_by_origin.get(origin)
        if known is not None and self.constants[known].tobytes() == copy.tobytes():
            return known
        if origin:
            self._constants_by_origin[origin] = len(self.constants)
        self.constants.append(copy)
        return len(self.constants) - 1


_active: ContextVar[Recorder | None] = ContextVar("recorder", default=None)
active_recorder = _active.get


@contextlib.contextmanager
def recording(function: str, is_users: bool = False) -> Iterator[Recorder]:
    recorder = Recorder(function, is_users)
    token = _active.set(recorder)
    try:
        yield recorder
    finally:
        _active.reset(token)

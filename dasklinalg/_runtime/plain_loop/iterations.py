"""The iteration of the plain loop that is running, and the code that its steps give its item."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from dasklinalg._common.contexts import setting
from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.tracers.status import is_about_missing_data
from dasklinalg._frontend.tracers.trace import active_trace
from dasklinalg._ir.callbacks import Outcome
from dasklinalg._ir.sites import FIRST_SITE_CODE, LIMIT, code_of

_running: ContextVar[Iteration | None] = ContextVar("iteration", default=None)
_CODE = "_dasklinalg_code"


class IterationEnded(BaseException):
    """It passes through the function's own ``except Exception``."""


class Iteration:
    """One object serves all iterations of a loop, since most of them leave it as it is."""

    def __init__(self) -> None:
        self.is_eventful = False
        self._code = 0
        #: The first end counts, although a bare ``except`` may let the function go on.
        self._end: IterationEnded | None = None

    def outcome(self, error: BaseException | None) -> Outcome:
        """Of an iteration that has raised this error or has returned. The next starts afresh."""
        code, end = self._code, self._end
        self.is_eventful, self._code, self._end = False, 0, None
        if end is not None:
            own = end.args[0].with_traceback(end.__traceback__)
            return Outcome(end.args[1] or code_of(own, kind=LIMIT), own, is_catchable=False)
        if not isinstance(error, Exception):
            return Outcome(code)
        of_step = vars(error).get(_CODE, 0)
        if of_step == NON_FINITE or (not of_step and is_about_missing_data(error)):
            return Outcome(NON_FINITE, error)
        if 0 < of_step < FIRST_SITE_CODE:
            return Outcome(code if code > 0 else of_step, error)
        # An inner plain loop only passes on what its function has raised.
        cause = error.__cause__ if of_step else None
        return Outcome(of_step, cause if isinstance(cause, Exception) else error)


@contextlib.contextmanager
def iterating() -> Iterator[Iteration]:
    """In this block our functions act at once, and NaN and Inf arise without a warning."""
    with setting(_running, Iteration()) as iteration, np.errstate(all="ignore"):
        yield iteration


def is_in_a_loop() -> bool:
    return _running.get() is not None and active_trace() is None


def note_code(code: int) -> None:
    """An item has the first positive code of a step, or else -1 if any step has that."""
    if code and (iteration := _running.get()) and iteration._code <= 0:
        iteration.is_eventful, iteration._code = True, code


def with_code(error: Exception, code: int) -> Exception:
    """The failure of a step, whose code becomes the item's unless the function catches it."""
    setattr(error, _CODE, code)
    return error


def end_iteration(error: Exception, code: int = 0) -> NoReturn:
    """For what only we raise, and no ``except`` may see. The code -1 is missing data."""
    if (iteration := _running.get()) is None:
        raise error
    end = IterationEnded(error, code)
    iteration.is_eventful, iteration._end = True, iteration._end or end
    raise end


def first_code(info: Any) -> int:
    """What a call on a stack counts for, as a step."""
    codes = np.ravel(info)
    return int(codes[np.argmax(codes > 0)] if (codes > 0).any() else codes.min(initial=0))

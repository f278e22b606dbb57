"""One turn of the plain loop: the function on one matrix, and the code that comes of it."""

from __future__ import annotations

import bdb
import os
import sysconfig
import traceback
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from dasklinalg._errors import NON_FINITE, BackendError

#: These say nothing about a matrix. The last is how a debugger quits.
_FATAL = (MemoryError, BackendError, bdb.BdbQuit)
_LIBRARIES = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    "<frozen ",
)

_running: ContextVar[Turn | None] = ContextVar("turn", default=None)
running_turn = _running.get


class Turn:
    def __init__(self) -> None:
        self.code = 0
        self.has_returned = False
        self.returned: Any = None
        #: Why the matrix failed, if it did.
        self.error: Exception | None = None
        #: The latest failure of a step, with its code. The function may yet catch it.
        self._raised: tuple[Exception, int] | None = None

    def run(self, function: Callable[..., Any], operands: Sequence[Any]) -> None:
        token = _running.set(self)
        try:
            with np.errstate(all="ignore"):
                self.returned = function(*operands)
            self.has_returned = True
        except _FATAL:
            raise
        except Exception as error:
            if self._raised and self._raised[0] is error:
                self.error, code = error, self._raised[1]
            elif _is_about_missing_data(error):
                code = NON_FINITE
            else:
                self.error, code = error, 1
            self.note(code)
        finally:
            _running.reset(token)

    def note(self, code: int) -> None:
        """A matrix has the first positive code of a step, or else -1 if any step has that."""
        if self.code <= 0 and code:
            self.code = code

    def note_failure(self, error: Exception, code: int) -> None:
        self._raised = error, code


def first_code(info: Any) -> int:
    """What a call on a stack counts for, as a step."""
    codes = np.ravel(info)
    return int(codes[np.argmax(codes > 0)] if (codes > 0).any() else codes.min(initial=0))


def _is_about_missing_data(error: Exception) -> bool:
    """Whether NumPy's or SciPy's linear algebra refused NaN, which in a kernel is no failure."""
    if not isinstance(error, ValueError):
        return False
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith(("numpy.linalg", "scipy.linalg")):
            code = frame.f_code
            arguments = map(frame.f_locals.get, code.co_varnames[: code.co_argcount])
            arrays = (x for x in arguments if isinstance(x, np.ndarray) and x.dtype.kind in "fc")
            is_about_values = isinstance(error, np.linalg.LinAlgError) or "NaN" in str(error)
            return is_about_values and not all(np.isfinite(x).all() for x in arrays)
    return False


def is_users_file(file: str) -> bool:
    # Compiled modules give the relative names of their sources.
    return not file.startswith(_LIBRARIES) and not file.endswith((".pyx", ".pxd", ".pxi"))


def users_line(error: Exception) -> str:
    """The innermost place in the user's code or, if all is installed code, the function's own."""
    places = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    own = [place for place in places if is_users_file(place[0])]
    file, line = own[-1] if own else places[min(1, len(places) - 1)]
    return f"{file}:{line}"

"""One turn of the plain loop: the function on one matrix, and the code that comes of it."""

from __future__ import annotations

import bdb
import traceback
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from dasklinalg._common.authors import Author, author_of, is_users
from dasklinalg._common.errors import NON_FINITE, BackendError
from dasklinalg._frontend.tracers.status import is_about_missing_data
from dasklinalg._ir.sites import FIRST_SITE_CODE, LIMIT, Site, code_of

#: These say nothing about a matrix. The last is how a debugger quits.
_FATAL = (MemoryError, BackendError, bdb.BdbQuit)

_running: ContextVar[Turn | None] = ContextVar("turn", default=None)
running_turn = _running.get


class _Ended(BaseException):
    """It passes through the function's own ``except Exception``."""


class Turn:
    def __init__(self) -> None:
        self.code = 0
        self.has_returned = False
        self.returned: Any = None
        #: Why the matrix failed, if it did.
        self.error: Exception | None = None
        #: The latest failure of a step, with its code. The function may yet catch it.
        self._raised: tuple[Exception, int] | None = None
        self._has_ended = False

    def run(self, function: Callable[..., Any], operands: Sequence[Any]) -> None:
        token = _running.set(self)
        try:
            with np.errstate(all="ignore"):
                self.returned = function(*operands)
            self.has_returned = not self._has_ended
        except _FATAL:
            raise
        except _Ended as end:
            if self.error:
                self.error.__traceback__ = end.__traceback__
        except Exception as error:
            if self._raised and self._raised[0] is error:
                code, is_missing = self._raised[1], self._raised[1] == NON_FINITE
            else:
                code, is_missing = code_of(error), is_about_missing_data(error)
            self.end(None if is_missing else error, code)
        finally:
            _running.reset(token)

    def end(self, error: Exception | None, code: int) -> None:
        """As a failure or, for None, as missing data. The first end counts."""
        if not self._has_ended:
            self.code = 0 if code >= FIRST_SITE_CODE else self.code
            self.note(code)
            self.error, self.code = error, self.code if error else NON_FINITE
            self._has_ended = True

    def note(self, code: int) -> None:
        """A matrix has the first positive code of a step, or else -1 if any step has that."""
        if self.code <= 0 and code and not self._has_ended:
            self.code = code

    def note_failure(self, error: Exception, code: int) -> None:
        self._raised = error, code


def end_turn(error: Exception | None) -> NoReturn:
    """For what only we raise, and no ``except`` may see. None stands for missing data."""
    if (turn := running_turn()) is None:
        raise error or ValueError("a gap in a masked operand leaves the answer open")
    frames = (x for x, _ in traceback.walk_stack(None) if is_users(x.f_code.co_filename))
    turn.end(error, next(map(Site.running_in, frames), Site()).code(LIMIT))
    raise _Ended


def first_code(info: Any) -> int:
    """What a call on a stack counts for, as a step."""
    codes = np.ravel(info)
    return int(codes[np.argmax(codes > 0)] if (codes > 0).any() else codes.min(initial=0))


def users_line(error: Exception) -> str:
    """The innermost place in the user's code or, if all is installed code, the function's own."""
    places = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    own = [place for place in places if author_of(place[0]) is Author.USER]
    file, line = own[-1] if own else places[min(1, len(places) - 1)]
    return f"{file}:{line}"

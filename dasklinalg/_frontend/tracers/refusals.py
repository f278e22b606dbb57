"""What a vectorized function cannot do, and the user's line that asked for it."""

from __future__ import annotations

import contextlib
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from types import FrameType

from dasklinalg._common.authors import Author, author_of, is_users
from dasklinalg._common.cell_names import cell_name
from dasklinalg._common.contexts import setting
from dasklinalg._ir.graph import Line

_PINNED_LINE: ContextVar[Line | None] = ContextVar("pinned_line", default=None)


def users_line() -> Line | None:
    """The innermost line that is running and is neither ours nor NumPy's."""
    if line := _PINNED_LINE.get():
        return line
    frame: FrameType | None = sys._getframe(1)
    while frame and author_of(frame.f_code.co_filename) < Author.PACKAGE:
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno) if frame else None


@contextlib.contextmanager
def at_one_line(line: Line | None = None) -> Iterator[None]:
    """For long code of ours that calls none of the user's, so that its steps need no search."""
    with setting(_PINNED_LINE, line or users_line()):
        yield


def line_of(error: BaseException) -> Line | None:
    """The same, as of when an error was raised."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [Line(x.f_code.co_filename, n) for x, n in frames if is_users(x.f_code.co_filename)]
    return lines[-1] if lines else users_line()


def calling_line() -> Line | None:
    """Where the user's own code has called an installed package, if one is running."""
    for frame, line in traceback.walk_stack(sys._getframe(1)):
        if author_of(frame.f_code.co_filename) is Author.USER:
            return Line(frame.f_code.co_filename, line)
    return None


def quoted(line: Line | None) -> str:
    """As in a traceback, to end a message with."""
    if line is None:
        return ""
    text = linecache.getline(*line).strip()
    place = f"{cell}, line {line.number}" if (cell := cell_name(line.file)) else line
    return f"\n  {place}" + (f"\n    {text}" if text else "")


class Refusal(BaseException):
    """Not an `Exception`, so that a user's ``except`` lets it pass. The call raises `error`."""

    error_class: type[Exception] = TypeError
    #: What has stopped the trace inside a library's Python, if all of the call is refused for it.
    cause = ""

    def __init__(self, what: str, way_round: str = "", line: Line | None = None) -> None:
        self.what, self.way_round, self.line = what, way_round, line or users_line()
        self._calling_line = calling_line()

    def complaint(self, function: str) -> str:
        return f"{self.what} cannot be used in the vectorized function {function}."

    def blame(self, called: str) -> None:
        """Name what the user has called, if the refusal is of something that this does inside."""
        if type(self) in (Refusal, Unknown) and not self.what.startswith(called):
            self.what = f"{called}, with {self.what[0].lower()}{self.what[1:].rstrip(',')},"

    def as_cause(self) -> str:
        """The innermost one. To wrap a call inside a library is no way round for its user."""
        way_round = "" if isinstance(self, Unknown) else self.way_round
        return self.cause or f"{self.what.rstrip(',')}. {way_round}".rstrip()

    def error(self, function: str) -> Exception:
        sentences = [
            self.complaint(function),
            self.cause and f"The obstacle inside it: {self.cause}",
            self.way_round,
            'With backend="python", any function runs as a plain loop.',
        ]
        is_installed = self.line is None or author_of(self.line[0]) is Author.PACKAGE
        lines = quoted(self._calling_line) * is_installed + quoted(self.line)
        return self.error_class(" ".join(filter(None, sentences)) + lines)


class Unknown(Refusal):
    """Something that is not in the registry, and cannot be traced either."""

    def __init__(self, what: str, function: str = "f") -> None:
        super().__init__(
            what,
            f'Wrap that call alone, as dl.vectorize({function}, signature=...)(x, backend="python")'
            ", and the rest stays compiled. Or write it with the functions that the manual lists "
            "for vectorize.",
        )


class Mismatch(Refusal):
    """A variable that holds things of different kinds on different paths."""


class Aliased(Refusal):
    """An array that may have been changed through another name, as the data decide."""

    def __init__(self) -> None:
        super().__init__(
            "An array or a list that the data may have made the same as another, which was then "
            "changed in place,",
            "Take a copy where it gets its second name, as in best = x.copy().",
        )


class TooLong(Refusal):
    error_class = ValueError

    def complaint(self, function: str) -> str:
        return f"{function} {self.what}."

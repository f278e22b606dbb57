"""The places in a user's source at which an item can fail, and the info code of each.

A code depends on the source alone. So a trace and the plain loop arrive at the same one, and so
does every process, whatever the data and wherever the file lies.
"""

from __future__ import annotations

import dis
import itertools
import zlib
from types import CodeType, FrameType
from typing import NamedTuple

from dasklinalg._common.authors import is_users
from dasklinalg._ir.graph import Line

#: The digits of a code are a 1, four for the line, two for the kind, and three that tell the
#: places of a line apart. The codes of operations and fits lie below.
FIRST_SITE_CODE = 1_000_000_000
_LINES, _KINDS, _PLACES = 10_000, 100, 1_000

#: The kinds of failure that are no exception of the plain loop.
LIMIT, ENDLESS_LOOP, NESTED_LOOPS = "a limit of ours", "an endless loop", "long nested loops"

#: Codes are stored in files, so a kind keeps its number for good. An exception counts as the first
#: of its base classes that is named here.
KINDS = (
    *("Exception", "ValueError", "AssertionError", "IndexError", "KeyError", "TypeError"),
    *("ZeroDivisionError", "OverflowError", "FloatingPointError", "RuntimeError"),
    *("AttributeError", "NameError", "StopIteration", "OSError", "Warning"),
    *(LIMIT, ENDLESS_LOOP, NESTED_LOOPS),
)

#: The tests, iterations and unpacking of statements, which each Python locates in its own way.
_OF_A_STATEMENT = ("JUMP", "TO_BOOL", "UNARY_NOT", "ITER", "UNPACK")


class Site(NamedTuple):
    """An expression or a statement. Its end tells it from those that it starts with."""

    line: Line | None = None
    #: The name of the outermost function or class around it. That of a file would not be stable.
    owner: str = ""
    last_line: int = 0
    last_column: int = 0

    @classmethod
    def of(cls, code: CodeType, offset: int, line: int) -> Site:
        """That of the instruction at this offset."""
        _, last, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
        if any(part in dis.opname[code.co_code[offset]] for part in _OF_A_STATEMENT):
            last, column = line, 0
        return cls(Line(code.co_filename, line), owner_of(code), last or line, column or 0)

    @classmethod
    def running_in(cls, frame: FrameType) -> Site:
        return cls.of(frame.f_code, frame.f_lasti, frame.f_lineno)

    def code(self, kind: str) -> int:
        beyond, line = divmod(self.last_line, _LINES)
        place = (zlib.crc32(self.owner.encode(), beyond) + self.last_column) % _PLACES
        return FIRST_SITE_CODE + (line * _KINDS + KINDS.index(kind)) * _PLACES + place


def owner_of(code: CodeType) -> str:
    return code.co_qualname.partition(".")[0].strip("<>")


def kind_of(error_class: type[BaseException]) -> str:
    return next((x.__name__ for x in error_class.__mro__ if x.__name__ in KINDS), KINDS[0])


def raised_at(error: BaseException) -> Site | None:
    """The innermost place in its traceback that is neither ours nor a library's."""
    entry, found = error.__traceback__, None
    while entry:
        found = entry if is_users(entry.tb_frame.f_code.co_filename) else found
        entry = entry.tb_next
    return Site.of(found.tb_frame.f_code, found.tb_lasti, found.tb_lineno) if found else None


def code_of(error: BaseException, caller: Site | None = None, kind: str | None = None) -> int:
    """``caller`` is the place of the call, for an error that has met none of the user's code."""
    return (raised_at(error) or caller or Site()).code(kind or kind_of(type(error)))


def decoded(code: int) -> tuple[int, str] | None:
    """The line and the kind, if this is the code of a site."""
    line, kind = divmod((code - FIRST_SITE_CODE) // _PLACES, _KINDS)
    return (line, KINDS[kind]) if 0 <= line < _LINES and kind < len(KINDS) else None

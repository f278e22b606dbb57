"""Text that is made of the data. It may go into a message, and nowhere else."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, NoReturn

from dasklinalg._frontend.python.control.reach import holds_data
from dasklinalg._frontend.python.merging.uncertain import Deferring
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import Array

#: What a message shows in place of data, since it is made once for all items.
_BLANK = "..."
_CONVERSIONS: dict[int, Callable[[Any], Any]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_PLACEHOLDER = re.compile(r"%(\(\w*\))?[-#0 +*.\d]*[a-zA-Z]")

MAKE_TEXT = frozenset({str, repr, ascii, format, bin, oct, hex, chr})
#: The methods of a string that give a string.
_EDITS = frozenset(
    "format format_map join upper lower title capitalize strip lstrip rstrip ljust rjust center "  # noqa: SIM905
    "zfill replace".split()
)


class Text(Deferring):
    def __init__(self, shown: str, refusal: tuple[str, str], is_filled: bool = False) -> None:
        self._shown, self._refusal = shown, refusal
        #: Whether it is known not to be empty.
        self.is_filled = is_filled

    def resolved(self) -> NoReturn:
        refuse(*self._refusal)

    def __str__(self) -> str:
        return self._shown

    __repr__ = __str__

    def __format__(self, specification: str) -> str:
        return self._shown

    def __getattr__(self, name: str) -> Any:
        if name in _EDITS:
            return lambda *_, **__: _of_data(self._shown)
        return super().__getattr__(name)


@functools.lru_cache(maxsize=1024)
def _of_data(shown: str, is_filled: bool = False) -> Text:
    """Equal texts are one object, so that paths and iterations need not tell them apart."""
    way_round = "Work on the numbers themselves, as in (flags >> 1) & 1 or i in (1, 2)."
    return Text(
        shown, ("Text that is made of the data, other than in a message,", way_round), is_filled
    )


def _shown(x: Any) -> str:
    if isinstance(x, Text | str | BaseException):
        return str(x)
    return _BLANK if holds_data(x) else str(x)


def formatted(x: Any, conversion: int, specification: Any) -> Any:
    """A field of an f-string."""
    if holds_data(x, specification):
        return x if isinstance(x, Text) else _of_data(_shown(x), isinstance(x, Array))
    return format(_CONVERSIONS[conversion](x) if conversion in _CONVERSIONS else x, specification)


def joined(*parts: Any) -> Any:
    whole = "".join(map(str, parts))
    is_filled = any(x.is_filled if type(x) is Text else x for x in parts)
    return _of_data(whole, is_filled) if Text in map(type, parts) else whole


def by_operator(name: str, left: Any, right: Any) -> Any:
    """None if this operation makes no text of the data."""
    kinds = {type(left), type(right)}
    if name == "add" and Text in kinds and kinds <= {Text, str}:
        return joined(left, right)
    if name in ("eq", "ne") and kinds == {Text, str}:
        own, other = (left, right) if type(left) is Text else (right, left)
        return name == "ne" if own.is_filled and not other else None
    if name == "mod" and type(left) in (str, Text) and holds_data(left, right):
        return _of_data(_PLACEHOLDER.sub(_BLANK, str(left)))
    if name == "mul" and kinds & {str, Text} and holds_data(left, right):
        return _of_data(_BLANK)
    return None


def by_call(function: Any, owner: Any, arguments: Any, keywords: Any) -> Any:
    """For a call that meets data. None if it makes no text."""
    if type(owner) is str and function.__name__ in _EDITS:
        is_template = function.__name__.startswith("format")
        return _of_data(re.sub(r"\{[^{}]*\}", _BLANK, owner) if is_template else _BLANK)
    if isinstance(function, type | type(repr)) and function in MAKE_TEXT and arguments:
        return arguments[0] if isinstance(arguments[0], Text) else _of_data(_shown(arguments[0]))
    return None

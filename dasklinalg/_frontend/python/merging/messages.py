"""What stands for a string that only the run would tell."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from enum import Enum
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

from dasklinalg._frontend.python.merging.uncertain import Deferring, Perhaps
from dasklinalg._frontend.tracers.callbacks import UnknownError
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value

#: What a message shows in place of data, since it is made once for all items.
BLANK = "..."
#: The methods of a string that give a string.
EDITS = frozenset(
    "format format_map join upper lower title capitalize strip lstrip rstrip ljust rjust center "  # noqa: SIM905
    "zfill replace".split()
)
_MOST_OPTIONS = 32


class Text(Deferring):
    """A string that the data make or choose. It may go into a message, and nowhere else."""

    def __init__(self, shown: str, refusal: Callable[[], Refusal], is_filled: bool = False) -> None:
        self._shown, self._refusal = shown, refusal
        #: Whether it is known not to be empty.
        self.is_filled = is_filled

    def resolved(self) -> NoReturn:
        the_trace().stop(self._refusal())

    def __str__(self) -> str:
        return self._shown

    __repr__ = __str__

    def __format__(self, specification: str) -> str:
        return self._shown

    def __getattr__(self, name: str) -> Any:
        if name in EDITS:
            return lambda *_, **__: text_of_data(self._shown)
        return super().__getattr__(name)


@functools.lru_cache(maxsize=1024)
def text_of_data(shown: str, is_filled: bool = False) -> Text:
    """Equal texts are one object, so that paths and iterations need not tell them apart."""
    way_round = "Work on the numbers themselves, as in (flags >> 1) & 1 or i in (1, 2)."
    what = "Text that is made of the data, other than in a message,"
    return Text(shown, lambda: Refusal(what, way_round), is_filled)


class OneOf(Text):
    """One of a few strings, functions or members of an enumeration, as the data decide.

    An operation on it is traced for each of them. Beyond that, it is any other text.
    """

    def __init__(self, options: tuple[Any, ...], place: Value) -> None:
        what = "A string or a function that the data choose, in this use,"
        super().__init__(BLANK, lambda: Refusal(what, "Use it in the branch that chooses it."))
        self.options, self.place = options, place


def is_chosen(x: Any) -> bool:
    """Whether it is a `OneOf`, unless it is None."""
    return type(x.thing if type(x) is Perhaps else x) is OneOf


def chosen(x: Any) -> Any:
    return x.resolved() if type(x) is Perhaps else x


def are_options(things: Sequence[Any]) -> bool:
    """Whether a `OneOf` can stand for these. None of them can be changed, so none needs a copy."""
    kinds = str, Enum, type, np.ufunc, FunctionType, BuiltinFunctionType, type(np.sum)
    return len(things) <= _MOST_OPTIONS and all(
        # A closure or a method may hold what exists on one path only.
        isinstance(x, kinds)
        and not getattr(x, "__closure__", None)
        and isinstance(getattr(x, "__self__", None), str | ModuleType | None)
        for x in things
    )


class UnknownClass(Text):
    """That of an error from a callback, which only the run tells. A message may show its name."""

    def __init__(self, error: UnknownError) -> None:
        what = "The class of an error from a callback"
        super().__init__(BLANK, lambda: Refusal(what, "Tell errors apart by except."))
        self.known_base = type(error)
        self.__name__ = self.__qualname__ = Text(BLANK, self._refusal)

    def is_subclass_of(self, classes: Any) -> bool:
        """The true class may be narrower than any that we know, so the answer is never false."""
        return issubclass(self.known_base, classes) or self.resolved()

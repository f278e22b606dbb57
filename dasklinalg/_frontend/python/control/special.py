"""Special methods that are written in Python, which Python itself would call as they are."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from dasklinalg._common.authors import Author, author_of, is_users_function
from dasklinalg._frontend.python.control.reach import holds_data
from dasklinalg._frontend.python.merging.places import declared
from dasklinalg._frontend.python.state.function_trace import the_effects, the_function_trace
from dasklinalg._frontend.tracers.provenance import note_made


def is_followed(function: Any, *given: Any) -> bool:
    """Whether a function must be rewritten: the user's always, and others' where they meet data."""
    if (
        type(function) is not FunctionType
        or author_of(function.__code__.co_filename) is Author.OURS
    ):
        return False
    return is_users_function(function, the_effects().package) or holds_data(function, *given)


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """As rewritten code would call it."""
    return the_function_trace().interpreter.call(function, *arguments, **keywords)


def followed(function: Any, *first: Any) -> Callable[..., Any]:
    """The function, to be given to code that is not rewritten."""
    return functools.partial(the_function_trace().interpreter.call, function, *first)


def special(x: Any, name: str, *others: Any) -> Callable[..., Any] | None:
    """The method of that name, bound, if it must be rewritten for a call with these others."""
    method = declared(type(x), name)
    return followed(method, x) if is_followed(method, x, *others) else None


def iterable(x: Any) -> Any:
    """What Python's own code may iterate in its place."""
    if type(x) in (tuple, list, range):
        return x
    if start := special(x, "__iter__"):
        x = start()
    elif declared(type(x), "__iter__") is None and (item := special(x, "__getitem__")):
        return _until(IndexError, map(item, itertools.count()))
    if advance := special(x, "__next__"):
        return advancing(advance)
    if isinstance(x, Iterator):
        the_effects().use_up(x)
    return x


def advancing(advance: Callable[[], Any]) -> Iterator[Any]:
    """One of the user's iterators. What it changes is followed like any other assignment."""
    note_made(own := _Advancing(advance))
    return own


class _Advancing(Iterator[Any]):
    def __init__(self, advance: Callable[[], Any]) -> None:
        self._advance = advance

    def __next__(self) -> Any:
        return self._advance()


def _until(end: type[Exception], items: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from items
    except end:
        return

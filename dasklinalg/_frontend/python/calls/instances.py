"""Making an instance of a class that has Python of its own to run for it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from dasklinalg._frontend.python.control.special import followed, is_followed
from dasklinalg._frontend.python.merging.places import declared
from dasklinalg._frontend.python.objects.attributes import own_setter
from dasklinalg._frontend.python.objects.items import made
from dasklinalg._frontend.tracers.trace import refuse


def instance_of(kind: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """``type.__call__``"""
    if is_followed(declared(kind, "__del__")):
        refuse("A class with __del__", "Call a method where the object's work ends.")
    is_plain = kind.__new__ is object.__new__
    new = kind.__new__(kind) if is_plain else followed(kind.__new__, kind)(*arguments, **keywords)
    if isinstance(made(new), kind) and (is_plain or type(new).__init__ is not object.__init__):
        followed(type(new).__init__, new)(*arguments, **keywords)
    return new


def is_dataclass_init(function: Any, arguments: Sequence[Any]) -> bool:
    """For a function without source."""
    return function.__name__ == "__init__" and dataclasses.is_dataclass(type(arguments[0]))


def fill_dataclass(init: Any, instance: Any, *arguments: Any, **keywords: Any) -> None:
    """The generated ``__init__`` runs on a blank, so that it calls none of the user's methods."""
    afterwards = []

    class Blank:
        def __post_init__(self, *extra: Any) -> None:
            afterwards.append(extra)

    init(blank := Blank(), *arguments, **keywords)
    is_frozen = instance.__dataclass_params__.frozen
    for name, value in vars(blank).items():
        if not is_frozen and (own := own_setter(instance, name, value)):
            own(made(value))
        else:
            object.__setattr__(instance, name, made(value))
    for extra in afterwards:
        followed(instance.__post_init__)(*extra)

"""Operators, where Python would not ask the stand-ins."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from dasklinalg._language.aliasing import Rivals
from dasklinalg._language.constants import holds_stand_in, known_array
from dasklinalg._language.recording import refuse, the_recorder
from dasklinalg._language.values import Array
from dasklinalg._python.boxes import identity
from dasklinalg._python.control import Block, and_, either, for_each_kind, not_, or_
from dasklinalg._python.dictionaries import PartialDict
from dasklinalg._python.items import current, made
from dasklinalg._python.lists import GrownList
from dasklinalg._python.uncertain import ArrayOrNumber, Perhaps, resolved

_NUMBERS = frozenset({int, float, np.float64})


def binary(name: str, left: Any, right: Any) -> Any:
    if name in _TESTS:
        return _TESTS[name](left, right)
    function = getattr(operator, f"__{name}__")
    if type(left) in _NUMBERS and type(right) in _NUMBERS:
        return function(left, right)
    if ArrayOrNumber in (type(left), type(right)):
        return for_each_kind(binary, name, left, right)
    if name in ("eq", "ne") and Perhaps in (type(left), type(right)):
        perhaps, other = (left, right) if isinstance(left, Perhaps) else (right, left)
        if other is None:
            return binary("is" if name == "eq" else "is not", left, right)
        return either(
            perhaps.is_present,
            lambda: binary(name, perhaps.thing, other),
            lambda: _compared_with_none(name, other),
        )
    left, right = current(resolved(left)), current(resolved(right))
    if name == "mod" and isinstance(left, str) and holds_stand_in(right):
        return left
    if any(isinstance(x, np.ndarray | np.generic) for x in (left, right)):
        left, right = (
            known_array(x) if isinstance(x, list | tuple | GrownList) and holds_stand_in(x) else x
            for x in (left, right)
        )
    if isinstance(left, np.ma.MaskedArray | np.matrix) and isinstance(right, Array):
        left = known_array(left)
    return made(function(left, right))


def _compared_with_none(name: str, x: Any) -> Any:
    if isinstance(x, Array):
        return np.full(x.shape, name == "ne")[()]
    return binary(name, None, x)


def chain(left: Any, first: tuple[str, Block], *others: tuple[str, Block]) -> Any:
    result = binary(first[0], left, right := first[1]())
    return and_(result, lambda: chain(right, *others)) if others else result


def _is(left: Any, right: Any) -> Any:
    if isinstance(right, Perhaps):
        left, right = right, left
    if isinstance(left, Perhaps):
        return (
            not_(left.is_present)
            if right is None
            else and_(left.is_present, lambda: _is(left.thing, right))
        )
    if isinstance(left, bool) and isinstance(right, Array):
        left, right = right, left
    if isinstance(left, Array) and isinstance(right, bool) and left.dtype.kind == "b":
        return and_(getattr(left, "is_python", False), lambda: left == right)
    left, right = identity(left), identity(right)
    if left is not right and the_recorder().part(Rivals).may_be_one(left, right):
        refuse("The operator is, between things that the data may have made the same,")
    return left is right


def _is_in(x: Any, container: Any) -> Any:
    container = current(resolved(container))
    if isinstance(container, PartialDict):
        return container.has(x)
    if isinstance(container, dict) and not holds_stand_in(x):
        return x in container
    if not (holds_stand_in(x) or holds_stand_in(container)):
        return x in container
    if isinstance(container, Array | np.ndarray | GrownList | range):
        if (
            isinstance(container, GrownList)
            and container.length == 0
            and isinstance(container.length, int)
        ):
            return False
        return (known_array(container) == x).any().as_python()
    return functools.reduce(
        lambda found, each: or_(found, lambda: binary("eq", x, each)), container, False
    )


_TESTS = {
    "is": _is,
    "is not": lambda left, right: not_(_is(left, right)),
    "in": _is_in,
    "not in": lambda left, right: not_(_is_in(left, right)),
}

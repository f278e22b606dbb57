"""Operators, where Python would not ask the tracers, or would call the user's methods itself."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dasklinalg._common.authors import Author, author_of_module
from dasklinalg._frontend.python.control import text
from dasklinalg._frontend.python.control.branches import (
    Block,
    and_,
    for_each_kind,
    for_each_option,
    in_each_case,
    not_,
    or_,
    truth,
)
from dasklinalg._frontend.python.control.reach import holds_data
from dasklinalg._frontend.python.control.special import call, iterable, special
from dasklinalg._frontend.python.merging.leaves import is_python
from dasklinalg._frontend.python.merging.messages import OneOf, Text
from dasklinalg._frontend.python.merging.places import declared
from dasklinalg._frontend.python.merging.uncertain import ArrayOrNumber, Perhaps, resolved
from dasklinalg._frontend.python.objects.attributes import attribute, set_attribute
from dasklinalg._frontend.python.objects.classes import check_not_the_same_nan, is_
from dasklinalg._frontend.python.objects.dictionaries import PartialDict
from dasklinalg._frontend.python.objects.float_errors import with_float_errors
from dasklinalg._frontend.python.objects.items import (
    about_to_change,
    current,
    item,
    made,
    set_item,
    to_write,
)
from dasklinalg._frontend.python.objects.lists import GrownList, grown
from dasklinalg._frontend.python.objects.sequences import has_varying_length
from dasklinalg._frontend.tracers.constants import HasLabels, holds_tracer, known_array
from dasklinalg._frontend.tracers.integers import is_one_integer
from dasklinalg._frontend.tracers.labelled import labels_of, operate_on_labelled
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._frontend.tracers.values import Array
from dasklinalg._inputs.forms import Tracer

_NUMBERS = frozenset({int, float, np.float64})
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
#: The operators that can overflow or be invalid.
_UFUNCS: dict[str, np.ufunc] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power, "matmul": np.matmul},
}


def _is_builtin_or_data(x: Any) -> bool:
    return type(x) in _NUMBERS or type(x) is np.ndarray or isinstance(x, Tracer)


def unary(name: str, x: Any) -> Any:
    own = None if _is_builtin_or_data(x) else special(x, f"__{name}__")
    return own() if own else made(getattr(operator, name)(x))


def binary(name: str, left: Any, right: Any) -> Any:
    if OneOf in (type(left), type(right)) and (name in _MIRRORED or name in ("in", "not in")):
        return for_each_option(binary, name, left, right)
    if name in _TESTS:
        return _TESTS[name](left, right)
    function = divmod if name == "divmod" else getattr(operator, f"__{name}__")
    if type(left) in _NUMBERS and type(right) in _NUMBERS:
        return function(left, right)
    if (message := text.by_operator(name, left, right)) is not None:
        return message
    if ArrayOrNumber in (type(left), type(right)):
        return for_each_kind(binary, name, left, right)
    if name in ("eq", "ne") and Perhaps in (type(left), type(right)):
        perhaps, other = (left, right) if isinstance(left, Perhaps) else (right, left)
        if other is None:
            return binary("is" if name == "eq" else "is not", left, right)
        return in_each_case(perhaps, lambda x: binary(name, x, other))
    left, right = current(resolved(left)), current(resolved(right))
    if name in _MIRRORED and is_one_integer(left, right):
        return function(0, 0)
    if name in ("eq", "ne") and _are_sequences_of_data(left, right):
        is_equal = len(left) == len(right) and _are_all_equal(left, right)
        return is_equal if name == "eq" else not_(is_equal)
    if not (_is_builtin_or_data(left) and _is_builtin_or_data(right)):
        if isinstance(right, Array) and _is_a_librarys_array(left):
            if labels_of(left):
                return operate_on_labelled(name, left, right)
            left = known_array(left)
        if _has_methods(name, left, right):
            return _by_methods(name, left, right)
        other = left if right is None else right if left is None else None
        if name in ("eq", "ne") and isinstance(other, Array):
            if other.is_scalar and is_python(other) is True:
                return name == "ne"
            return call(np.full, other.shape, name == "ne")[()]
    if any(isinstance(x, np.ndarray | np.generic) for x in (left, right)):
        left, right = (
            known_array(x) if isinstance(x, list | tuple | GrownList) and holds_tracer(x) else x
            for x in (left, right)
        )
    return made(_applied(name, function, left, right))


def _are_sequences_of_data(left: Any, right: Any) -> bool:
    """As the shapes of selections are."""
    return type(left) is type(right) and type(left) in (tuple, list) and holds_tracer([left, right])


def _is_same_or_equal(x: Any, other: Any) -> Any:
    """How Python compares the elements of containers."""
    check_not_the_same_nan(x, other)
    return other is x or truth(binary("eq", x, other))


def _are_all_equal(left: Any, right: Any) -> Any:
    def go_on(before: Any, pair: tuple[Any, Any]) -> Any:
        return and_(before, lambda: _is_same_or_equal(*pair))

    return not_(not_(functools.reduce(go_on, zip(left, right, strict=True), True)))


def _applied(name: str, function: Callable[..., Any], left: Any, right: Any) -> Any:
    if name in _UFUNCS and (isinstance(left, Array) or isinstance(right, Array)):
        return with_float_errors(_UFUNCS[name], (left, right), lambda: function(left, right))
    return function(left, right)


def _is_a_librarys_array(x: Any) -> bool:
    """Such an object is a constant, and its own arithmetic is not followed."""
    is_installed = author_of_module(type(x).__module__) is Author.PACKAGE
    return isinstance(x, np.ma.MaskedArray | np.matrix) or (
        is_installed and hasattr(x, "__array__")
    )


def _attempts(name: str, left: Any, right: Any) -> list[tuple[Any, str, Any]]:
    """Who is asked by which method, in Python's order."""
    own, mirrored = f"__{name}__", f"__{_MIRRORED.get(name, 'r' + name)}__"
    attempts = [(left, own, right), (right, mirrored, left)]
    if type(left) is type(right):
        return attempts if name in _MIRRORED else attempts[:1]
    is_overriding = declared(type(right), mirrored) is not declared(type(left), mirrored)
    is_first = issubclass(type(right), type(left)) and (is_overriding or name in _MIRRORED)
    return attempts[::-1] if is_first else attempts


def _method(x: Any, name: str, other: Any) -> Callable[[Any], Any] | None:
    if _is_a_librarys_array(x):
        return None
    is_default = name == "__ne__" and declared(type(x), name) is object.__ne__
    if is_default and (equals := special(x, "__eq__", other)):
        return lambda y: found if (found := equals(y)) is NotImplemented else not_(found)
    return special(x, name, other)


def _has_methods(name: str, left: Any, right: Any) -> bool:
    is_for_numpy = isinstance(left, np.ndarray) and not holds_data(right)
    return not is_for_numpy and any(_method(*attempt) for attempt in _attempts(name, left, right))


def _by_methods(name: str, left: Any, right: Any) -> Any:
    for x, method, other in _attempts(name, left, right):
        if own := _method(x, method, other):
            result = own(other)
        elif isinstance(x, Array | np.ndarray | np.generic):
            if np.ndim(x) and not _makes_numpy_give_way(other):
                refuse(
                    f"An operator between an array and a {type(other).__name__}",
                    "Put that object on the left, or call its method.",
                )
            continue
        else:
            result = getattr(x, method, lambda _: NotImplemented)(other)
        if result is not NotImplemented:
            return made(result)
    if name in ("eq", "ne"):
        return (left is right) == (name == "eq")
    if name == "mul" and isinstance(left, list | tuple):
        return left * right
    raise modelled(TypeError(f"unsupported operand types for {name}"))


def _makes_numpy_give_way(x: Any) -> bool:
    if hasattr(type(x), "__array_ufunc__"):
        return type(x).__array_ufunc__ is None
    return bool(getattr(type(x), "__array_priority__", 0) > 0)


def chain(left: Any, first: tuple[str, Block], *others: tuple[str, Block]) -> Any:
    result = binary(first[0], left, right := first[1]())
    return and_(result, lambda: chain(right, *others)) if others else result


def _is_in(x: Any, container: Any) -> Any:
    container = current(resolved(container))
    x = resolved(x) if isinstance(x, Text) else x
    if isinstance(container, HasLabels):
        refuse("in, of what comes of a pandas or xarray object,", "Take its .to_numpy() first.")
    if isinstance(container, PartialDict):
        return container.has(x)
    if own := special(container, "__contains__", x):
        return not_(not_(own(x)))
    if isinstance(container, dict) and not holds_tracer(x):
        return x in container
    if not holds_data(x, container):
        return x in (iterable(container) if isinstance(container, Iterator) else container)
    if isinstance(container, Array | np.ndarray | GrownList | range):
        if isinstance(container, GrownList) and container.is_surely_empty:
            return False
        check_not_the_same_nan(x, container[0] if isinstance(container, GrownList) else None)
        return (known_array(container) == x).any().as_python()
    if isinstance(container, str | bytes):
        return x in container

    def go_on(before: Any, each: Any) -> Any:
        return or_(before, lambda: _is_same_or_equal(x, each))

    found = functools.reduce(go_on, iterable(container), False)
    return not_(not_(found))


_TESTS = {
    "is": is_,
    "is not": lambda left, right: not_(is_(left, right)),
    "in": _is_in,
    "not in": lambda left, right: not_(_is_in(left, right)),
}


def augmented(name: str, target: Any, value: Any) -> Any:
    """``target += value``, and its kin."""
    if (message := text.by_operator(name, target, value)) is not None:
        return message
    if ArrayOrNumber in (type(target), type(value)):
        return for_each_kind(augmented, name, target, value)
    target, value, method = current(resolved(target)), resolved(value), f"__i{name}__"
    if own := None if _is_builtin_or_data(target) else _method(target, method, value):
        return binary(name, target, value) if (new := own(value)) is NotImplemented else new
    if isinstance(target, np.ndarray):
        target = to_write(target, value)
    elif name == "add" and isinstance(target, list | GrownList) and _is_numpys(value):
        # Python asks NumPy first, which adds the numbers and leaves the list as it is.
        return binary(name, target, value)
    elif type(target) is list and has_varying_length(value):
        target = grown(target, in_place=True)
    elif not hasattr(type(target), method) or (isinstance(target, Array) and target.is_scalar):
        return binary(name, target, value)
    else:
        about_to_change(target)
    value = iterable(value) if isinstance(target, list) and name == "add" else value
    return made(_applied(name, getattr(operator, method), target, value))


def _is_numpys(x: Any) -> bool:
    return isinstance(x, Array | np.ndarray | np.generic) and is_python(x) is not True


def item_to_update(holder: Any, key: Any) -> Callable[[Callable[[Any], Any]], None]:
    """What takes the change for ``holder[key] += value``."""
    holder = current(resolved(holder))
    if type(holder) is list and holds_tracer(key):
        holder = grown(holder, in_place=True)
    if isinstance(holder, GrownList):
        return functools.partial(holder.changed_in_place, key)
    old = item(holder, key)
    if isinstance(holder, Array | np.ndarray) and isinstance(old, Array):
        old = old.copy()
    return lambda change: set_item(holder, key, change(old))


def attribute_to_update(holder: Any, name: str) -> Callable[[Callable[[Any], Any]], None]:
    old = attribute(holder, name)
    return lambda change: set_attribute(holder, name, change(old))

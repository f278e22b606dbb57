"""Which functions that are written in C may be given data, and what replaces some others.

Those that may only hold their arguments or use them through methods, which tracers answer
rightly or refuse. Any other might look at the class, and go on with a wrong idea of it.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections import deque
from collections.abc import Callable, Iterator
from numbers import Integral
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from dasklinalg._frontend.python.control.branches import either, not_
from dasklinalg._frontend.python.control.special import advancing, followed, iterable, special
from dasklinalg._frontend.python.merging.uncertain import Perhaps
from dasklinalg._frontend.python.objects import attributes, items, operators
from dasklinalg._frontend.python.objects.classes import answer
from dasklinalg._inputs.forms import Tracer

_TRUSTED_MODULES = frozenset(
    "itertools functools _functools operator _operator collections _collections _heapq _bisect "  # noqa: SIM905
    "types".split()
)
_TRUSTED = (zip, enumerate, reversed, iter, slice, dict, set, frozenset, property, super)
_TRUSTED += (staticmethod, classmethod)  # type: ignore[assignment]
_CONTAINERS = (list, tuple, dict, set, frozenset, deque, BaseException, Iterator, property)
_CALL_BACK = frozenset({"itertools", "_heapq", "_bisect"})

#: The method that each calls on its only argument.
_METHODS: dict[Any, str] = {
    **{x: f"__{x.__name__}__" for x in (abs, len, hash, float, int, complex, round, reversed)},
    **{x: f"__{x.__name__}__" for x in (next, math.floor, math.ceil, math.trunc, operator.index)},
    operator.abs: "__abs__",
}
#: The arguments that each iterates.
_ITERATED: dict[Any, slice] = {
    **dict.fromkeys((list, tuple, set, frozenset, deque, iter, enumerate, sorted), slice(1)),
    **dict.fromkeys((sum, min, max, any, all, math.fsum, math.prod), slice(1)),
    **{zip: slice(None), map: slice(1, None), filter: slice(1, 2), functools.reduce: slice(1, 2)},
}


def _module_of(function: Any) -> str | None:
    return getattr(function, "__module__", None) or type(function).__module__


def may_take_data(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    # A method, whether it is bound or not, or the class itself.
    kind = getattr(function, "__objclass__", function if isinstance(function, type) else owner)
    kind = kind if isinstance(kind, type) else type(owner)
    if kind is object:
        return function.__name__ in ("__new__", "__init__", "__init_subclass__")
    is_trusted = issubclass(kind, _CONTAINERS) or any(function is x for x in _TRUSTED)
    return is_trusted or _module_of(function) in _TRUSTED_MODULES


def ready_for(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> None:
    """Give it, in place of the user's iterables and functions, ones that run rewritten."""
    module = _module_of(function)
    every = module == "itertools" and function is not itertools.repeat
    iterated = slice(None) if every else _ITERATED.get(function, slice(0))
    if function not in (min, max) or len(arguments) == 1:
        arguments[iterated] = map(iterable, arguments[iterated])
    if module in _CALL_BACK or function is iter:
        for holder, keys in (arguments, range(len(arguments))), (keywords, list(keywords)):
            for key in keys:
                if _is_callback(function, x := holder[key]):  # type: ignore[index]
                    holder[key] = followed(x)  # type: ignore[index]


def _is_callback(taker: Any, x: Any) -> bool:
    is_item = taker in (itertools.repeat, itertools.zip_longest) or "push" in taker.__name__
    is_function = isinstance(x, FunctionType | MethodType | functools.partial)
    return (is_function or x is min or x is max) and not is_item


def _of_operator() -> dict[Any, Callable[..., Any]]:
    found: dict[Any, Callable[..., Any]] = {
        operator.is_: operators.TESTS["is"],
        operator.is_not: operators.TESTS["is not"],
        operator.contains: lambda container, x: operators.TESTS["in"](x, container),
        operator.not_: not_,
        operator.truth: lambda x: not_(not_(x)),
        operator.getitem: items.item,
        operator.setitem: items.set_item,
        operator.delitem: items.delete_item,
        operator.call: lambda function, *given, **named: followed(function)(*given, **named),
        divmod: functools.partial(operators.binary, "divmod"),
        object.__getattribute__: attributes.declared_attribute,
        object.__setattr__: attributes.set_declared,
        object.__delattr__: attributes.set_declared,
    }
    for name in "neg", "pos", "invert":
        found[getattr(operator, name)] = functools.partial(operators.unary, name)
    for name in "lt", "le", "gt", "ge", "eq", "ne":
        found[getattr(operator, name)] = functools.partial(operators.binary, name)
    for name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():  # noqa: SIM905
        found[getattr(operator, f"__{name}__")] = functools.partial(operators.binary, name)
        found[getattr(operator, f"__i{name}__")] = functools.partial(operators.augmented, name)
    return found


_AS_SYNTAX = _of_operator()


def replacement(function: Any, arguments: Any) -> Callable[..., Any] | None:
    """What does the work of a function that is syntax by another name."""
    if getattr(function, "__objclass__", None) is object and hasattr(function, "__self__"):
        own = _AS_SYNTAX.get(getattr(object, function.__name__))
        return own and functools.partial(own, function.__self__)
    if function in _METHODS and arguments and (own := special(arguments[0], _METHODS[function])):
        if function is next:
            return lambda _, *default: next(advancing(own), *default)
        return lambda _, *others: own(*others)
    if (
        function is operator.index
        and answer(lambda x: isinstance(x, Integral), arguments[0]) is True
    ):
        return followed(int)
    if function is pow and len(arguments) == 2:
        return _AS_SYNTAX[operator.pow]
    if _module_of(function) in ("pandas", "pandas.core.dtypes.missing"):
        return _of_pandas(function) if arguments and isinstance(arguments[0], Tracer) else None
    return _AS_SYNTAX.get(function)


def _of_pandas(function: Any) -> Callable[[Any], Any] | None:
    def is_missing(x: Any) -> Any:
        if isinstance(x, Perhaps):
            return either(x.is_present, lambda: is_missing(x.thing), lambda: True)
        found = followed(np.isnan)(x)
        return found if np.ndim(found) else not_(not_(found))

    def is_there(x: Any) -> Any:
        return ~found if np.ndim(found := is_missing(x)) else not_(found)

    return {"isna": is_missing, "notna": is_there}.get(getattr(function, "__name__", ""))

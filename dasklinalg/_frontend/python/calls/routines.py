"""Which functions that are written in C may be given data, and which are syntax by another name.

Those that may only hold their arguments or use them through methods, which tracers answer
rightly or refuse. Any other might look at the class, and go on with a wrong idea of it.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import math
import operator
from collections import deque
from collections.abc import Callable, Iterator
from numbers import Integral
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from dasklinalg._frontend.python.control.branches import in_each_case, not_
from dasklinalg._frontend.python.control.special import advancing, call, followed, iterable, special
from dasklinalg._frontend.python.merging.uncertain import ARITHMETIC, COMPARISONS, Perhaps
from dasklinalg._frontend.python.objects import attributes, items, operators
from dasklinalg._frontend.python.objects.classes import answer
from dasklinalg._frontend.tracers.ragged import Ragged
from dasklinalg._frontend.tracers.registry import interprets, record_of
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


interprets(operator.contains)(lambda container, x: operators.binary("in", x, container))
interprets(operator.not_)(not_)
interprets(operator.truth)(lambda x: call(bool, x))
interprets(operator.getitem)(items.item)
interprets(operator.setitem)(items.set_item)
interprets(operator.delitem)(items.delete_item)
interprets(operator.call)(call)
interprets(object.__getattribute__)(attributes.declared_attribute)
interprets(object.__setattr__, object.__delattr__)(attributes.set_declared)
for _function, _name in (operator.is_, "is"), (operator.is_not, "is not"), (divmod, "divmod"):
    interprets(_function)(functools.partial(operators.binary, _name))
for _prefix, _names, _hook in (
    ("", ("neg", "pos", "invert"), operators.unary),
    ("", (*COMPARISONS, *ARITHMETIC), operators.binary),
    ("i", ARITHMETIC, operators.augmented),
):
    for _name in _names:
        interprets(getattr(operator, f"__{_prefix}{_name}__"))(functools.partial(_hook, _name))


def replacement(function: Any, arguments: Any, keywords: Any) -> Callable[..., Any] | None:
    """What does the work of a function for these arguments, if that is not the function itself."""
    if getattr(function, "__objclass__", None) is object and hasattr(function, "__self__"):
        own = record_of(getattr(object, function.__name__)).interpreted
        return own and functools.partial(own, function.__self__)
    if function in _METHODS and arguments and (own := special(arguments[0], _METHODS[function])):
        if function is next:
            return lambda _, *default: next(advancing(own), *default)
        return lambda _, *others: own(*others)
    if function is operator.index and call(isinstance, arguments[0], Integral) is True:
        return followed(int)
    if function is pow and len(arguments) == 2:
        return followed(operator.pow)
    if keywords.get("broadcast") is True and Ragged in map(type, arguments):
        is_scipys = (_module_of(function) or "").startswith("scipy.")
        if is_scipys and function.__name__ == "xp_promote":
            return functools.partial(_promoted, function)
    is_compatible = (_module_of(function) or "").endswith("array_api_compat.numpy.linalg")
    if is_compatible and function.__name__ == "solve":
        # It calls NumPy's gufunc itself, to give NumPy 1 the rule of NumPy 2 for a vector.
        return followed(np.linalg.solve)
    is_of_pandas = _module_of(function) in ("pandas", "pandas.core.dtypes.missing")
    is_of_data = arguments and isinstance(arguments[0], Tracer)
    if function is inspect.getattr_static and is_of_data:
        return lambda x, *others: answer(lambda own: function(own, *others), x)
    return _of_pandas(function) if is_of_pandas and is_of_data else None


def _promoted(xp_promote: Any, *arrays: Any, broadcast: bool, **options: Any) -> Any:
    """SciPy puts the shapes in a set to broadcast them, which those of selections cannot be."""
    found = call(xp_promote, *arrays, **options)
    if len(arrays) == 1:
        return found
    spread = iter(call(np.broadcast_arrays, *(x for x in found if x is not None)))
    return tuple(x if x is None else next(spread) for x in found)


def _of_pandas(function: Any) -> Callable[[Any], Any] | None:
    def is_missing(x: Any) -> Any:
        if isinstance(x, Perhaps):
            return in_each_case(x, lambda own: own is None or is_missing(own))
        found = followed(np.isnan)(x)
        return found if np.ndim(found) else not_(not_(found))

    def is_there(x: Any) -> Any:
        return ~found if np.ndim(found := is_missing(x)) else not_(found)

    return {"isna": is_missing, "notna": is_there}.get(getattr(function, "__name__", ""))

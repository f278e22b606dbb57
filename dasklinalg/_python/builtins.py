"""Python's built-in functions, where they would not ask the stand-ins."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from dasklinalg._language.constants import holds_stand_in, known_array
from dasklinalg._language.masked import Gaps
from dasklinalg._language.ragged import Ragged
from dasklinalg._language.recording import refuse, the_recorder
from dasklinalg._language.values import Array, Value
from dasklinalg._python.control import either, truth
from dasklinalg._python.dictionaries import PartialDict, may_be_missing
from dasklinalg._python.items import current, item, made
from dasklinalg._python.layouts import Leaf
from dasklinalg._python.lists import GrownList, grown
from dasklinalg._python.looping import for_
from dasklinalg._python.operators import binary
from dasklinalg._python.sequences import DataRange
from dasklinalg._python.uncertain import Perhaps, resolved

#: Each takes what calls a function for the user, and then the user's arguments.
ALWAYS: dict[Any, Callable[..., Any]] = {}

Call = Callable[..., Any]
_NOTHING: Any = object()


def _always(*functions: Any) -> Callable[[Any], Any]:
    def register(implementation: Any) -> Any:
        for function in functions:
            ALWAYS[function] = (
                implementation
                if len(functions) == 1
                else functools.partial(implementation, function)
            )
        return implementation

    return register


def listed(fill: Callable[[Callable[[Any], None]], Any]) -> Any:
    """The list of the items that ``fill`` adds."""
    from dasklinalg._python.calls import call  # Calls come here too.

    items = made([])
    fill(lambda each: call(items.append, each))
    return current(items)


def _example(x: Any) -> Any:
    """An object of the class that a plain loop would see."""
    x = current(x)
    if isinstance(x, PartialDict):
        return x.origin
    if isinstance(x, Array):
        if not x.is_scalar:
            return np.zeros((1,) * x.ndim, x.dtype)
        return x.dtype.type(0).item() if getattr(x, "is_python", False) is True else x.dtype.type(0)
    return [] if isinstance(x, GrownList) else range(0) if isinstance(x, DataRange) else x


@_always(isinstance, type, hasattr, np.isscalar, np.iterable)
def _about_class(function: Any, call: Call, x: Any, *others: Any) -> Any:
    if isinstance(x, Perhaps):
        return either(
            x.is_present, lambda: call(function, x.thing, *others), lambda: function(None, *others)
        )
    if function is hasattr and may_be_missing(found := getattr(_example(x), others[0], None)):
        return found.is_present.as_python()
    return function(_example(x), *others)


@_always(contextlib.suppress)
def _suppress(call: Call, *classes: Any) -> None:
    refuse("contextlib.suppress", "Use try and except.")


@_always(len)
def _len(call: Call, x: Any) -> Any:
    x = current(resolved(x))
    return (
        x.shape[0]
        if isinstance(x, Ragged)
        else x.length
        if isinstance(x, GrownList | DataRange)
        else len(x)
    )


@_always(range)
def _range(call: Call, *ends: Any) -> Any:
    return DataRange(*ends) if holds_stand_in(ends) else range(*ends)


@_always(bool)
def _bool(call: Call, x: Any = False) -> Any:
    return found.as_python() if isinstance(found := truth(x), Value) else found


@_always(getattr)
def _getattr(call: Call, holder: Any, name: str, *default: Any) -> Any:
    found = getattr(resolved(holder), name, *default)
    if default and may_be_missing(found):
        return either(found.is_present, lambda: current(found.thing), lambda: default[0])
    return current(found)


@_always(setattr)
def _setattr(call: Call, holder: Any, name: str, value: Any) -> None:
    from dasklinalg._python.items import Attributes

    setattr(Attributes(holder), name, value)


@_always(copy.copy, copy.deepcopy)
def _copy(function: Any, call: Call, x: Any) -> Any:
    x = current(resolved(x))
    if isinstance(x, Array | GrownList):
        return x.copy()
    if function is copy.deepcopy and type(x) in (list, tuple):
        return made(type(x)(call(function, each) for each in x))
    contents = x if type(x) is dict else getattr(x, "__dict__", None) if not callable(x) else None
    if function is copy.copy or contents is None:
        return made(function(x))
    new = made(copy.copy(x))
    (new if type(x) is dict else vars(new)).update(
        {key: call(function, each) for key, each in contents.items()}
    )
    return new


def _has_varying_length(x: Any) -> bool:
    return isinstance(x, GrownList | DataRange) or (isinstance(x, Ragged) and bool(x.extents[0]))


@_always(list, tuple)
def _list(kind: type, call: Call, items: Any = ()) -> Any:
    items = current(resolved(items))
    if isinstance(items, GrownList):
        return items.copy() if kind is list or isinstance(items.length, Value) else tuple(items)
    if _has_varying_length(items) or (
        kind is list and isinstance(items, Value) and len(items) > 64
    ):
        return listed(lambda add: for_(items, add, None))
    return made(kind(items))


@_always(map, filter, functools.reduce)
def _with_callback(function: Any, call: Call, callback: Any, *others: Any) -> Any:
    if function is map and len(others) == 1 and _has_varying_length(current(others[0])):
        return listed(lambda add: for_(others[0], lambda each: add(call(callback, each)), None))
    if function is filter and holds_stand_in(others[0]):
        from dasklinalg._python.control import if_

        def keep(add: Any, each: Any) -> None:
            if_(call(callback or bool, each), lambda: add(each), None)

        return listed(lambda add: for_(others[0], functools.partial(keep, add), None))
    return made(function(callback and functools.partial(call, callback), *others))


def _as_array(items: Any) -> Any:
    """An array of the items, if they need not be taken one by one; else None."""
    if isinstance(items, GrownList):
        return items.for_numpy() if isinstance(items.item_layout, Leaf) else None
    return known_array(items) if isinstance(items, Array | DataRange) else None


def _like_items(x: Any, items: Any) -> Any:
    is_python = isinstance(items, DataRange) or (
        isinstance(items, GrownList) and getattr(items.item_layout, "form", "") == "python"
    )
    return x.as_python() if is_python else x


def _plain(items: Iterable[Any]) -> list[Any]:
    return list(map(current, items))


@_always(sum, math.fsum, math.prod)
def _sum(function: Any, call: Call, items: Any, start: Any = None) -> Any:
    items, name = current(resolved(items)), "mul" if function is math.prod else "add"
    start = int(function is math.prod) if start is None else start
    if isinstance(items, GrownList) and isinstance(items.length, int) and not items.length:
        return start
    if (array := _as_array(items)) is not None:
        # Item by item, a gap of a masked array is not passed over.
        with the_recorder().part(Gaps).ignored():
            found = array.prod(0) if function is math.prod else array.sum(0)
        total = binary(name, start, _like_items(found, items))
    elif holds_stand_in([items := _plain(items), start]):
        total = functools.reduce(functools.partial(binary, name), items, start)
    else:
        return made(function(items) if function is math.fsum else function(items, start=start))
    return call(float, total) if function is math.fsum else total


@_always(any, all)
def _any(function: Any, call: Call, items: Any) -> Any:
    items = current(resolved(items))
    if (array := _as_array(items)) is None:
        truths = list(map(truth, items))
        if not holds_stand_in(truths):
            return function(truths)
        array = known_array(truths)
    elif array.ndim > 1:
        raise ValueError("The truth value of an array with more than one element is ambiguous.")
    gaps = the_recorder().part(Gaps)
    array = array != 0 if gaps.are_followed else array
    # Item by item, a gap of a masked array is false.
    with gaps.ignored():
        return (array.any() if function is any else array.all()).as_python()


@_always(min, max)
def _extreme(
    function: Any, call: Call, *given: Any, key: Any = None, default: Any = _NOTHING
) -> Any:
    """The first item stays unless a later one is beyond it, which no NaN is."""
    items = current(resolved(given[0])) if len(given) == 1 else given
    if (array := _as_array(items)) is not None and key is None and array.ndim == 1:
        if default is not _NOTHING:
            return either(array.shape[0] > 0, lambda: call(function, items), lambda: default)
        best = (np.nanmax if function is max else np.nanmin)(array)
        return _like_items(np.where(np.isnan(array[0]), array[0], best), items)
    if _has_varying_length(items):
        keys = listed(
            lambda add: for_(items, lambda each: add(call(key, each) if key else each), None)
        )
        keys = known_array(keys)
        place = np.where(np.isnan(keys[0]), 0, (keys == call(function, keys)).argmax())
        return items.item(place) if isinstance(items, DataRange) else item(items, place)
    items = _plain(items)
    keys = [call(key, each) for each in items] if key else items
    if not holds_stand_in(keys):
        pairs = list(zip(keys, items, strict=True))
        return (
            function(pairs, key=operator.itemgetter(0))[1]
            if pairs or default is _NOTHING
            else default
        )
    best = keys[0], items[0]
    for pair in zip(keys[1:], items[1:], strict=True):
        best = _better(function, best, pair, key is None)
    return best[1]


def _better(function: Any, best: Any, other: Any, is_own_key: bool) -> Any:
    numbers = best[0], other[0]
    if is_own_key and holds_stand_in(numbers) and all(_is_integer(x) for x in numbers):
        # In this form, the result has known bounds.
        found = (np.maximum if function is max else np.minimum)(*numbers)
        is_python = all(getattr(x, "is_python", type(x) is int) is True for x in numbers)
        return (found.as_python(is_python),) * 2
    return either(
        binary("gt" if function is max else "lt", other[0], best[0]), lambda: other, lambda: best
    )


def _is_integer(x: Any) -> bool:
    return type(x) is int or (isinstance(x, Value) and x.is_scalar and x.dtype.kind in "iu")


@_always(sorted)
def _sorted(call: Call, items: Any, *, key: Any = None, reverse: bool = False) -> Any:
    items = current(resolved(items))
    items = items if isinstance(items, Array | GrownList | DataRange) else _plain(items)
    keys = (
        listed(lambda add: for_(items, lambda each: add(call(key, each)), None)) if key else items
    )
    if not holds_stand_in(keys):
        places = sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)
        return made([items[i] for i in places])
    if (keys := known_array(keys)).ndim != 1:
        refuse("sorted, of items that are not numbers,", "Use np.argsort.")
    # Reversed twice, equal items keep their order.
    order = keys.shape[0] - 1 - np.argsort(keys[::-1])[::-1] if reverse else np.argsort(keys)
    source = known_array(items) if isinstance(items, Array | DataRange) else grown(items)
    return listed(lambda add: for_(order, lambda place: add(source[place]), None))

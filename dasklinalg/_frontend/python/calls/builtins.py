"""Python's built-in functions, where they would not ask the tracers."""

from __future__ import annotations

import copy
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from dasklinalg._frontend.python.control.branches import either, if_, return_, truth
from dasklinalg._frontend.python.control.branches import function as run_block
from dasklinalg._frontend.python.control.reach import holds_data
from dasklinalg._frontend.python.control.special import followed, special
from dasklinalg._frontend.python.loops.looping import for_
from dasklinalg._frontend.python.merging.boxes import PYTHON_NUMBERS, is_object
from dasklinalg._frontend.python.merging.places import Attribute
from dasklinalg._frontend.python.merging.trees import Leaf
from dasklinalg._frontend.python.merging.uncertain import resolved
from dasklinalg._frontend.python.objects.attributes import attribute, set_attribute
from dasklinalg._frontend.python.objects.classes import answer
from dasklinalg._frontend.python.objects.dictionaries import may_be_missing
from dasklinalg._frontend.python.objects.items import current, item, made
from dasklinalg._frontend.python.objects.lists import GrownList, grown
from dasklinalg._frontend.python.objects.operators import binary
from dasklinalg._frontend.python.objects.sequences import DataRange
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.tracers.constants import holds_tracer, known_array
from dasklinalg._frontend.tracers.ragged import Ragged
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import modelled, refuse, the_trace
from dasklinalg._frontend.tracers.values import Array, Value
from dasklinalg._inputs.forms import Tracer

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
    """The list of the elements that ``fill`` adds."""
    items = made([])
    fill(followed(items.append))
    return current(items)


@_always(isinstance, type, callable, np.isscalar, np.iterable, np.iscomplexobj, np.isrealobj)
def _about_class(function: Any, call: Call, x: Any, *others: Any) -> Any:
    if function in (np.iscomplexobj, np.isrealobj) and isinstance(x, list | tuple | GrownList):
        x = known_array(x)
    return answer(lambda own: function(own, *others), current(x))


@_always(hasattr)
def _hasattr(call: Call, x: Any, name: str) -> Any:
    if isinstance(x := current(x), Tracer):
        return answer(lambda own: hasattr(own, name), x)
    if may_be_missing(found := Attribute(x, name).original if _is_plain(x, name) else None):
        return found.is_present.as_python()
    try:
        attribute(x, name)
    except AttributeError as error:
        if not the_paths().is_modelled(error):
            raise
        return False
    return True


def _is_plain(holder: Any, name: str) -> bool:
    return name in getattr(holder, "__dict__", ())


@_always(vars)
def _vars(call: Call, x: Any) -> Any:
    return attribute(x, "__dict__")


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
    return DataRange(*ends) if holds_tracer(ends) else range(*ends)


@_always(bool)
def _bool(call: Call, x: Any = False) -> Any:
    return found.as_python() if isinstance(found := truth(x), Value) else found


@_always(getattr)
def _getattr(call: Call, holder: Any, name: str, *default: Any) -> Any:
    if not default:
        return attribute(holder, name)
    return either(_hasattr(call, holder, name), lambda: _present(holder, name), lambda: default[0])


def _present(holder: Any, name: str) -> Any:
    found = vars(holder)[name] if _is_plain(holder, name) else None
    return current(found.thing) if may_be_missing(found) else attribute(holder, name)


@_always(setattr, delattr)
def _setattr(function: Any, call: Call, holder: Any, name: str, *value: Any) -> None:
    set_attribute(holder, name, *value)


@_always(copy.copy, copy.deepcopy)
def _copy(function: Any, call: Call, x: Any) -> Any:
    x = current(resolved(x))
    if isinstance(x, Array | GrownList):
        return x.copy()
    if own := special(x, f"__{function.__name__}__"):
        return own({}) if function is copy.deepcopy else own()
    if function is copy.deepcopy and type(x) in (list, tuple):
        return made(type(x)(call(function, each) for each in x))
    contents = x if type(x) is dict else vars(x) if is_object(x) else None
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
    if function is filter and holds_tracer(others[0]):

        def keep(add: Any, each: Any) -> None:
            if_(call(callback or bool, each), lambda: add(each), None)

        return listed(lambda add: for_(others[0], functools.partial(keep, add), None))
    return made(function(callback and functools.partial(call, callback), *others))


def _as_array(items: Any) -> Any:
    """An array of the elements, if they need not be taken one by one; else None."""
    if isinstance(items, GrownList):
        return items.for_numpy() if isinstance(items.item_treedef, Leaf) else None
    return known_array(items) if isinstance(items, Array | DataRange) else None


def _like_items(x: Any, items: Any) -> Any:
    is_python = isinstance(items, DataRange) or (
        isinstance(items, GrownList) and getattr(items.item_treedef, "form", "") == "python"
    )
    return x.as_python() if is_python else x


def _plain(items: Iterable[Any]) -> list[Any]:
    return list(map(current, items))


def _needs_hooks(things: Any) -> bool:
    """Whether there is data among them, or objects whose methods may change something."""
    return holds_data(things) or any(special(x, "__radd__") for x in things[0][:1])


@_always(sum, math.fsum, math.prod)
def _sum(function: Any, call: Call, items: Any, start: Any = None) -> Any:
    items, name = current(resolved(items)), "mul" if function is math.prod else "add"
    start = int(function is math.prod) if start is None else start
    if isinstance(items, GrownList) and isinstance(items.length, int) and not items.length:
        return start
    if (array := _as_array(items)) is not None:
        # Element by element, a gap of a masked array is not passed over.
        with the_trace().gaps.ignored():
            found = array.prod(0) if function is math.prod else array.sum(0)
        found = _like_items(found, items)
        if type(start) in PYTHON_NUMBERS and found.is_scalar and found.is_python is False:
            # Of no elements it is the start, which divides as Python's numbers do.
            found = found.as_python(array.shape[0] == 0)
        total = binary(name, start, found)
    elif _needs_hooks([items := _plain(items), start]):
        total = functools.reduce(functools.partial(binary, name), items, start)
    else:
        return made(function(items) if function is math.fsum else function(items, start=start))
    return call(float, total) if function is math.fsum else total


def until_decided(function: Any, fill: Callable[[Callable[[Any], None]], Any]) -> Any:
    """``any`` or ``all`` of what ``fill`` gives, up to the element that decides."""
    decisive = function is any

    def take(each: Any) -> None:
        blocks = (lambda: return_(decisive)), None
        if_(each, *(blocks if decisive else blocks[::-1]))

    def search() -> bool:
        fill(take)
        return not decisive

    return run_block(search, lambda: (), lambda: (), ())


@_always(any, all)
def _any(function: Any, call: Call, items: Any) -> Any:
    items = current(resolved(items))
    if isinstance(items, Iterator):
        return until_decided(function, lambda take: for_(items, take, None))
    if (array := _as_array(items)) is None:
        truths = list(map(truth, items))
        if not holds_tracer(truths):
            return function(truths)
        array = known_array(truths)
    elif array.ndim > 1:
        raise modelled(ValueError("The truth value of this array is ambiguous."))
    gaps = the_trace().gaps
    array = array != 0 if gaps.are_followed else array
    # Element by element, a gap of a masked array is false.
    with gaps.ignored():
        return (array.any() if function is any else array.all()).as_python()


@_always(min, max)
def _extreme(
    function: Any, call: Call, *given: Any, key: Any = None, default: Any = _NOTHING
) -> Any:
    """The first element stays unless a later one is beyond it, which no NaN is."""
    items = current(resolved(given[0])) if len(given) == 1 else given
    if default is not _NOTHING and (_has_varying_length(items) or isinstance(items, Array)):
        return either(
            _len(call, items) > 0, lambda: call(function, items, key=key), lambda: default
        )
    if (array := _as_array(items)) is not None and key is None and array.ndim == 1:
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
    if not holds_data(keys):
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
    if is_own_key and holds_tracer(numbers) and all(_is_integer(x) for x in numbers):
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
    if not holds_data(keys):
        places = sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)
        return made([items[i] for i in places])
    if not holds_tracer(keys) or (keys := known_array(keys)).ndim != 1:
        refuse("sorted, of items that are not numbers,", "Use np.argsort.")
    # Among other numbers, NaN leaves Python's sort in an order that is an accident of its method.
    if keys.dtype.kind == "f":
        with the_trace().gaps.ignored():
            the_status().mark_missing(np.isnan(keys).any() & ~np.isnan(keys).all())
    # Reversed twice, equal elements keep their order.
    order = keys.shape[0] - 1 - np.argsort(keys[::-1])[::-1] if reverse else np.argsort(keys)
    source = known_array(items) if isinstance(items, Array | DataRange) else grown(items)
    return listed(lambda add: for_(order, lambda place: add(source[place]), None))

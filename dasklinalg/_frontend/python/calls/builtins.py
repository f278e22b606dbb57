"""Python's built-in functions, where they would not ask the tracers."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from dasklinalg._frontend.python.control.branches import Block, either, if_, raise_, return_, truth
from dasklinalg._frontend.python.control.branches import function as run_block
from dasklinalg._frontend.python.control.reach import holds_data
from dasklinalg._frontend.python.control.special import call, followed, iterable, special
from dasklinalg._frontend.python.loops.looping import for_
from dasklinalg._frontend.python.merging.boxes import PYTHON_NUMBERS, is_object
from dasklinalg._frontend.python.merging.leaves import Leaf
from dasklinalg._frontend.python.merging.messages import UnknownClass
from dasklinalg._frontend.python.merging.uncertain import may_be_missing, resolved
from dasklinalg._frontend.python.objects.attributes import attribute, set_attribute
from dasklinalg._frontend.python.objects.classes import answer
from dasklinalg._frontend.python.objects.examples import called, raising_like
from dasklinalg._frontend.python.objects.items import current, item, made
from dasklinalg._frontend.python.objects.lists import GrownList, grown
from dasklinalg._frontend.python.objects.operators import binary
from dasklinalg._frontend.python.objects.sequences import DataRange, has_varying_length
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.tracers.callbacks import UnknownError
from dasklinalg._frontend.tracers.constants import holds_tracer, known_array
from dasklinalg._frontend.tracers.ragged import Ragged
from dasklinalg._frontend.tracers.registry import interprets, record_of
from dasklinalg._frontend.tracers.status import fail_where, the_status
from dasklinalg._frontend.tracers.trace import modelled, refuse, the_trace
from dasklinalg._frontend.tracers.values import Array, Value
from dasklinalg._inputs.forms import Tracer

_NOTHING: Any = object()

#: Gives each element of a sequence to the function that it gets, as a comprehension's loops do.
Fill = Callable[[Callable[[Any], Any]], Any]


def _interprets_each(*functions: Any) -> Callable[[Any], Any]:
    """As `interprets`, for what takes the function itself first."""

    def register(interpreted: Any) -> Any:
        for function in functions:
            interprets(function)(functools.partial(interpreted, function))
        return interpreted

    return register


def listed(fill: Fill) -> Any:
    items = made([])
    fill(followed(items.append))
    return current(items)


def _mapped(function: Callable[[Any], Any] | None, items: Any) -> Any:
    """``[function(x) for x in items]``, where None stands for ``x`` itself."""
    return listed(lambda add: for_(items, lambda x: add(function(x) if function else x), None))


@_interprets_each(isinstance, type, callable)
@_interprets_each(np.isscalar, np.iterable, np.iscomplexobj, np.isrealobj)
def _about_class(function: Any, x: Any, *others: Any) -> Any:
    if function in (np.iscomplexobj, np.isrealobj) and isinstance(x, list | tuple | GrownList):
        x = known_array(x)
    if isinstance(x, UnknownError) and function in (isinstance, type):
        return UnknownClass(x) if function is type else UnknownClass(x).is_subclass_of(*others)
    return answer(lambda own: function(own, *others), current(x))


@_interprets_each(np.finfo, np.iinfo)
def _limits(function: Any, dtype: Any) -> Any:
    """NumPy takes a number for its dtype, but no array."""
    return made(answer(function, dtype) if isinstance(dtype, Array) else function(dtype))


@interprets(issubclass)
def _issubclass(kind: Any, classes: Any) -> Any:
    if isinstance(kind, UnknownClass):
        return kind.is_subclass_of(classes)
    return issubclass(resolved(kind), resolved(classes))


def _with_attribute(holder: Any, name: str, use: Callable[[Any], Any], default: Any) -> Any:
    """``use`` of an object's attribute, or the default for the items in which it has none."""
    if may_be_missing(held := getattr(holder, "__dict__", {}).get(name)):
        return either(held.is_present, lambda: use(current(held.thing)), lambda: default)
    try:
        found = attribute(holder, name)
    except AttributeError as error:
        # A module's own ``__getattr__`` meets no data.
        if not (type(holder) is ModuleType or the_paths().is_modelled(error)):
            raise
        return default
    return use(found)


@interprets(hasattr)
def _hasattr(x: Any, name: str) -> Any:
    if isinstance(x := current(x), Tracer):
        return answer(lambda own: hasattr(own, name), x)
    return _with_attribute(x, name, lambda _: True, False)


@interprets(getattr)
def _getattr(x: Any, name: str, default: Any = _NOTHING) -> Any:
    if default is _NOTHING:
        return attribute(x, name)
    if isinstance(current(x), Tracer):
        return either(_hasattr(x, name), lambda: attribute(x, name), lambda: default)
    return _with_attribute(x, name, lambda found: found, default)


interprets(setattr, delattr)(set_attribute)
interprets(vars)(lambda x: attribute(x, "__dict__"))


@interprets(len)
def _len(x: Any) -> Any:
    if isinstance(x := current(resolved(x)), GrownList | DataRange):
        return x.length
    return x.shape[0] if isinstance(x, Ragged) else len(x)


@interprets(range)
def _range(*ends: Any) -> Any:
    return DataRange(*ends) if holds_tracer(ends) else range(*ends)


@interprets(bool)
def _bool(x: Any = False) -> Any:
    return found.as_python() if isinstance(found := truth(x), Value) else found


@_interprets_each(copy.copy, copy.deepcopy)
def _copy(function: Any, x: Any) -> Any:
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


@_interprets_each(list, tuple)
def _list(kind: type, items: Any = ()) -> Any:
    items = current(resolved(items))
    if isinstance(items, GrownList):
        return items.copy() if kind is list or isinstance(items.length, Value) else tuple(items)
    if has_varying_length(items) or (kind is list and isinstance(items, Value) and len(items) > 64):
        return _mapped(None, items)
    return made(kind(items))


@interprets(np.fromiter)
def _fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    if not holds_data(iter, count):
        return made(np.fromiter(iterable(iter), dtype, count))
    if isinstance(iter, Iterator) and operator.index(count) >= 0:
        iter = itertools.islice(iter, count)
    found = call(np.array, _list(list, iterable(iter)), dtype)
    fail_where(found.ndim != 1, ValueError, "setting an array element with a sequence")
    fail_where(found.size < count, ValueError, "iterator too short")
    return item(found, slice(either(count < 0, lambda: found.size, lambda: count)))


@_interprets_each(map, filter, functools.reduce)
def _with_callback(function: Any, callback: Any, *others: Any) -> Any:
    if function is map and len(others) == 1 and has_varying_length(current(others[0])):
        return _mapped(followed(callback), others[0])
    if function is filter and holds_tracer(others[0]):

        def keep(add: Any, each: Any) -> None:
            if_(call(callback or bool, each), lambda: add(each), None)

        return listed(lambda add: for_(others[0], functools.partial(keep, add), None))
    return made(function(callback and followed(callback), *others))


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


@_interprets_each(sum, math.fsum, math.prod)
def _sum(function: Any, items: Any, start: Any = None) -> Any:
    items, name = current(resolved(items)), "mul" if function is math.prod else "add"
    start = int(function is math.prod) if start is None else start
    if isinstance(items, GrownList) and items.is_surely_empty:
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
    # The methods of the user's objects may change something, even without data.
    elif holds_data(items := list(map(current, items)), start) or (
        items and special(items[0], "__radd__")
    ):
        total = functools.reduce(functools.partial(binary, name), items, start)
    else:
        return made(function(items) if function is math.fsum else function(items, start=start))
    return call(float, total) if function is math.fsum else total


def _first(fill: Fill, otherwise: Block) -> Any:
    """The first element that ``fill`` gives. It takes none beyond that."""

    def search() -> Any:
        fill(return_)
        return otherwise()

    return run_block(search, lambda: (), lambda: (), ())


def consumed(taker: Any, fill: Fill, *others: Any, **keywords: Any) -> Any:
    """A call whose first argument is a generator expression, which ``fill`` runs as loops."""
    if taker is next:
        return _first(fill, lambda: others[0] if others else raise_(StopIteration))
    if taker in (any, all) and not others:
        decisive = taker is any

        def decisions(give: Callable[[Any], Any]) -> None:
            blocks = (lambda: give(decisive)), None
            fill(lambda each: if_(each, *(blocks if decisive else blocks[::-1])))

        return _first(decisions, lambda: not decisive)
    found = listed(fill)
    return raising_like(called, call)(
        taker, found if record_of(taker).interpreted else iter(found), *others, **keywords
    )


@_interprets_each(any, all)
def _any(function: Any, items: Any) -> Any:
    items = current(resolved(items))
    if isinstance(items, Iterator):
        return consumed(function, lambda take: for_(items, take, None))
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


@_interprets_each(min, max)
def _extreme(function: Any, *given: Any, key: Any = None, default: Any = _NOTHING) -> Any:
    """The first element stays unless a later one is beyond it, which no NaN is."""
    items = current(resolved(given[0])) if len(given) == 1 else given
    if default is not _NOTHING and (has_varying_length(items) or isinstance(items, Array)):
        return either(_len(items) > 0, lambda: call(function, items, key=key), lambda: default)
    if (array := _as_array(items)) is not None and key is None and array.ndim == 1:
        best = (np.nanmax if function is max else np.nanmin)(array)
        return _like_items(np.where(np.isnan(array[0]), array[0], best), items)
    if has_varying_length(items):
        keys = known_array(_mapped(key and followed(key), items))
        place = np.where(np.isnan(keys[0]), 0, (keys == call(function, keys)).argmax())
        return items.item(place) if isinstance(items, DataRange) else item(items, place)
    items = list(map(current, items))
    keys = [call(key, each) for each in items] if key else items
    if not holds_data(keys):
        is_default = not items and default is not _NOTHING
        return default if is_default else items[function(range(len(keys)), key=keys.__getitem__)]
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


@interprets(sorted)
def sorted_(items: Any, *, key: Any = None, reverse: bool = False) -> Any:
    items = current(resolved(items))
    items = items if isinstance(items, Array | GrownList | DataRange) else list(map(current, items))
    keys = _mapped(followed(key), items) if key else items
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
    return _mapped(source.__getitem__, order)

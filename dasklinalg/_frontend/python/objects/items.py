"""Reading and writing variables and elements."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from numbers import Number
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from dasklinalg._frontend.python.control.branches import either, for_each_option
from dasklinalg._frontend.python.control.special import followed, special
from dasklinalg._frontend.python.merging.messages import (
    BLANK,
    OneOf,
    Text,
    are_options,
    text_of_data,
)
from dasklinalg._frontend.python.merging.places import UNBOUND, Attribute
from dasklinalg._frontend.python.merging.uncertain import (
    Unusable,
    assignable,
    may_be_missing,
    resolved,
)
from dasklinalg._frontend.python.objects.dictionaries import PartialDict
from dasklinalg._frontend.python.objects.flags import Flags
from dasklinalg._frontend.python.objects.lists import GrownList, grown, is_grown
from dasklinalg._frontend.python.state.function_trace import the_effects, the_paths
from dasklinalg._frontend.tracers import aliasing
from dasklinalg._frontend.tracers.aliasing import is_spoiled, spoil_aliases_of, writable
from dasklinalg._frontend.tracers.arranging import reshaped
from dasklinalg._frontend.tracers.constants import WEAK_TYPES, holds_tracer, lifted
from dasklinalg._frontend.tracers.provenance import changes_alike, is_outer, note_made, note_outer
from dasklinalg._frontend.tracers.refusals import Aliased
from dasklinalg._frontend.tracers.registry import implementation_of
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import Array, Value

_UNCHANGING = frozenset(
    {*WEAK_TYPES, bool, str, type(None), np.float64, np.int64, range, Value, FunctionType}
)


def current(x: Any) -> Any:
    """What a name, an attribute or an element stands for by now."""
    kind = type(x)
    if kind in _UNCHANGING:
        return x
    if kind is np.ndarray:
        return aliasing.current(x)
    if may_be_missing(x):
        return current(x.resolved())
    own = x.origin if kind is GrownList else x
    if the_trace().spoiled.get(id(own)) and is_spoiled(own):
        if isinstance(x, Iterator):
            refuse("An iterator that a loop has left, as the data decide,", "Use a list.")
        the_trace().stop(Aliased())
    is_own_dict = isinstance(x, dict) and not is_outer(x)
    if is_own_dict and any(map(may_be_missing, x.values())):
        return PartialDict(x)
    if kind is list and len(x) == 1 and type(x[0]) is Unusable:
        return x[0]
    return GrownList(x) if is_grown(x) else x


def outer(x: Any) -> Any:
    """The same, for a thing that comes from outside the function."""
    if type(x) not in _UNCHANGING and not isinstance(x, Array):
        note_outer(x)
    return current(x)


def made(x: Any) -> Any:
    if type(x) is tuple:
        for each in x:
            made(each)
    elif type(x) not in _UNCHANGING and not isinstance(x, Array | Text | np.generic | type):
        note_made(x)
    return x


def taken_from(holder: Any, x: Any) -> Any:
    return outer(x) if isinstance(holder, ModuleType) or is_outer(holder) else current(x)


def item(holder: Any, key: Any) -> Any:
    if OneOf in (type(holder), type(key)):
        return for_each_option(item, holder, key)
    holder = current(resolved(holder))
    if isinstance(holder, Array | GrownList):
        found = holder[key]
        if isinstance(holder, Value) and holder.other_dtypes and isinstance(found, Value):
            found.other_dtypes = holder.other_dtypes
        has_ellipsis = key is ... or (type(key) is tuple and any(x is ... for x in key))
        if has_ellipsis and isinstance(holder, Value) and not found.shape:
            keys = key if type(key) is tuple else (key,)
            return reshaped(holder[..., None][(*keys, slice(None))], (), True)
        return found
    if type(holder) not in (list, tuple, dict, np.ndarray) and (own := _own_getter(holder, key)):
        return own(key)
    if type(key) is not int and holds_tracer(key):
        return _chosen_by_data(holder, key)
    found = holder[key]
    is_new = isinstance(key, slice) or not isinstance(holder, list | tuple | Mapping | deque)
    return current(made(found)) if is_new else taken_from(holder, found)


def _own_getter(holder: Any, key: Any) -> Callable[[Any], Any] | None:
    if holder is np.r_ or holder is np.c_ or isinstance(holder, np.ma.MaskedArray | np.matrix):
        return None
    if isinstance(holder, dict) and not holds_tracer(key) and key not in holder:
        if isinstance(holder, defaultdict) and holder.default_factory:
            return lambda key: _filled_in(holder, key)
        return special(holder, "__getitem__", key) or special(holder, "__missing__", key)
    return special(holder, "__getitem__", key)


def _filled_in(holder: defaultdict[Any, Any], key: Any) -> Any:
    value = followed(holder.default_factory)()
    # What all items share is a cache, whose keys none of them can rely on.
    if not is_outer(holder):
        the_paths().watch_items(holder)
    holder[key] = value
    return value


def _chosen_by_data(holder: Any, key: Any) -> Any:
    if holder is np.r_ or holder is np.c_:
        return implementation_of(type(holder).__getitem__)(holder, key)
    is_text = type(holder) is str or (type(holder) is np.ndarray and holder.dtype.kind == "U")
    if is_text or (isinstance(holder, list | tuple) and holder and are_options(holder)):
        is_number = isinstance(key, Value) and key.is_scalar and key.dtype.kind in "iu"
        if is_number and are_options(holder):
            return OneOf(tuple(holder), _chosen_by_data(range(len(holder)), key))
        if type(holder) is str and (is_number or isinstance(key, slice)):
            _chosen_by_data(np.zeros(len(holder)), key)  # It checks the index.
            return text_of_data(BLANK)
    if isinstance(holder, list | tuple):
        return grown(holder)[key]
    if isinstance(holder, range) or type(holder) is np.ndarray:
        if isinstance(holder, range):
            return lifted(np.array(holder))[key].as_python()
        is_ours = holder.flags.writeable and not is_outer(holder)
        return (writable(holder) if is_ours else aliasing.View(holder, lambda: lifted(holder)))[key]
    if isinstance(holder, np.ndarray):
        return lifted(holder)[key]
    return looked_up(holder, key) if is_table_for(holder, key) else holder[key]


def is_table_for(holder: Any, key: Any) -> bool:
    """Whether it is a plain dictionary, in which a number from the data can be looked up."""
    if not (type(holder) is dict and isinstance(key, Value) and key.is_scalar):
        return False
    return all(x is None or isinstance(x, str | tuple | Number | np.bool_) for x in holder)


def looked_up(table: dict[Any, Any], key: Value, default: Any = UNBOUND) -> Any:
    cases = [
        (key == (int(own) if isinstance(own, int) else own), taken_from(table, value))
        for own, value in table.items()
        if isinstance(own, Number | np.bool_)
    ]
    if default is UNBOUND:
        is_known = functools.reduce(operator.or_, (is_it for is_it, _ in cases), np.False_)
        fail_where(~is_known, KeyError, "the dictionary has no such key")
        default = cases.pop()[1]
    for is_it, value in cases:
        default = either(is_it, lambda: value, lambda: default)  # noqa: B023
    return default


def to_write(array: np.ndarray[Any, Any], values: Any = None, key: Any = ...) -> Any:
    """What to write these values to, in place of a part of a NumPy array."""
    if holds_tracer((key, values)) or not changes_alike(array):
        return writable(array)
    if array.flags.writeable:
        before = np.array(array[key])
        the_trace().note_change(array, lambda: array.__setitem__(key, before))
        spoil_aliases_of(array)
        the_effects().is_suspect |= is_outer(array)
    return array


def about_to_change(holder: Any) -> None:
    if isinstance(holder, list | dict):
        the_paths().watch_items(holder)
    elif not isinstance(holder, Array | GrownList | PartialDict | Flags | tuple):
        the_effects().use_up(holder)


def set_item(holder: Any, key: Any, value: Any) -> None:
    holder = current(resolved(holder))
    value = assignable(value) if isinstance(holder, Array | np.ndarray) else value
    if isinstance(holder, np.flatiter):
        holder = to_write(holder.base, (key, value)).flat
    elif isinstance(holder, np.ndarray):
        holder = to_write(holder, value, key)
    elif type(holder) is list and holds_tracer(key):
        holder = grown(holder, in_place=True)
    elif own := special(holder, "__setitem__", key, value):
        own(key, value)
        return
    elif id(holder) in (namespaces := the_paths().namespaces) and type(key) is str:
        the_paths().watch(Attribute, namespaces[id(holder)][0], key)
    else:
        about_to_change(holder)
    holder[key] = value


def delete_item(holder: Any, key: Any) -> None:
    holder = current(resolved(holder))
    if isinstance(holder, GrownList) or (type(holder) is list and holds_tracer(key)):
        grown(holder, in_place=True).pop(key)
    elif own := special(holder, "__delitem__", key):
        own(key)
    else:
        about_to_change(holder)
        del holder[key]


def bind(variable: Any, value: Any) -> Any:
    """``name := value``, given a closure over that name."""
    variable.__closure__[0].cell_contents = value
    return value

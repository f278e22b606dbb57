"""Reading and writing variables, attributes and items."""

from __future__ import annotations

import functools
import operator
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from inspect import isroutine
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from dasklinalg._authors import Author, author_of_module
from dasklinalg._language import aliasing
from dasklinalg._language.aliasing import Rivals, writable
from dasklinalg._language.arranging import reshaped
from dasklinalg._language.constants import WEAK_TYPES, holds_stand_in, lifted
from dasklinalg._language.provenance import Provenance
from dasklinalg._language.recording import refuse, the_recorder
from dasklinalg._language.refusals import Aliased
from dasklinalg._language.status import fail_where
from dasklinalg._language.values import VOCABULARY, Array, Value
from dasklinalg._python.control import for_each_kind
from dasklinalg._python.dictionaries import PartialDict, may_be_missing
from dasklinalg._python.effects import the_effects
from dasklinalg._python.lists import GrownList, grown, is_grown
from dasklinalg._python.paths import the_paths
from dasklinalg._python.places import Attribute, DictItems, ListItems
from dasklinalg._python.uncertain import ArrayOrNumber, Unusable, assignable, resolved

_UNCHANGING = frozenset(
    {*WEAK_TYPES, bool, str, type(None), np.float64, np.int64, range, Value, FunctionType}
)


def current(x: Any) -> Any:
    """What a name, an attribute or an item stands for by now."""
    kind = type(x)
    if kind in _UNCHANGING:
        return x
    if kind is np.ndarray:
        return aliasing.current(x)
    if kind is Unusable or may_be_missing(x):
        return current(x.resolved())
    rivals, own = the_recorder().part(Rivals), x.origin if kind is GrownList else x
    if id(own) in rivals.spoiled and rivals.is_spoiled(own):
        if isinstance(x, Iterator):
            refuse("An iterator that a loop has left, as the data decide,", "Use a list.")
        the_recorder().stop(Aliased())
    is_own_dict = isinstance(x, dict) and not the_recorder().part(Provenance).is_outer(x)
    if is_own_dict and any(map(may_be_missing, x.values())):
        return PartialDict(x)
    if kind is list and len(x) == 1 and type(x[0]) is Unusable:
        x[0].resolved()
    return GrownList(x) if is_grown(x) else x


def outer(x: Any) -> Any:
    """The same, for a thing that comes from outside the function."""
    if type(x) not in _UNCHANGING and not isinstance(x, Array):
        the_recorder().part(Provenance).note_outer(x)
    return current(x)


def made(x: Any) -> Any:
    if type(x) is tuple:
        for each in x:
            made(each)
    elif type(x) not in _UNCHANGING and not isinstance(x, Array | np.generic | type):
        the_recorder().part(Provenance).note_made(x)
    return x


def _from(holder: Any, x: Any) -> Any:
    is_outer = isinstance(holder, ModuleType) or the_recorder().part(Provenance).is_outer(holder)
    return outer(x) if is_outer else current(x)


def attribute(holder: Any, name: str) -> Any:
    holder = resolved(holder)
    declared = getattr(type(holder), name, None)
    if (
        isinstance(declared, property)
        and declared.fget
        and author_of_module(declared.fget.__module__) >= Author.PACKAGE
    ):
        from dasklinalg._python.calls import call  # Calls read attributes too.

        return call(declared.fget, holder)
    found = getattr(holder, name)
    if may_be_missing(found):
        fail_where(~found.is_present, AttributeError, f"an object has no attribute {name!r}")
        found = found.thing
    return found if isinstance(holder, Array) or isroutine(found) else _from(holder, found)


def _check_key(key: Any) -> None:
    """A stand-in shows as three dots. In a long loop, its counter is one."""
    if type(key) is str and "..." in key:
        refuse("A key that is text made of the data")


def item(holder: Any, key: Any) -> Any:
    holder = current(resolved(holder))
    _check_key(key)
    if isinstance(holder, Array | GrownList):
        found = holder[key]
        has_ellipsis = key is ... or (type(key) is tuple and any(x is ... for x in key))
        if has_ellipsis and isinstance(holder, Value) and not found.shape:
            keys = key if type(key) is tuple else (key,)
            return reshaped(holder[..., None][(*keys, slice(None))], (), True)
        return found
    if type(key) is not int and holds_stand_in(key):
        return _chosen_by_data(holder, key)
    found = holder[key]
    is_new = isinstance(key, slice) or not isinstance(holder, list | tuple | Mapping | deque)
    return current(made(found)) if is_new else _from(holder, found)


def _chosen_by_data(holder: Any, key: Any) -> Any:
    if holder is np.r_ or holder is np.c_:
        return VOCABULARY["concatenator"](holder, key)
    if isinstance(holder, list | tuple):
        return grown(holder)[key]
    if isinstance(holder, range) or type(holder) is np.ndarray:
        if isinstance(holder, range):
            return lifted(np.array(holder))[key].as_python()
        is_ours = holder.flags.writeable and not the_recorder().part(Provenance).is_outer(holder)
        return (writable(holder) if is_ours else aliasing.View(holder, lambda: lifted(holder)))[key]
    if isinstance(holder, np.ndarray):
        return lifted(holder)[key]
    return holder[key]


def changing(array: np.ndarray[Any, Any], key: Any = ...) -> Any:
    """What to write to, where plain numbers are written to a part of a NumPy array."""
    recorder = the_recorder()
    if not recorder.part(Provenance).changes_alike(array):
        return writable(array)
    if array.flags.writeable:
        before = np.array(array[key])
        recorder.note_change(array, lambda: array.__setitem__(key, before))
        recorder.part(Rivals).spoil_those_of(array)
        the_effects().is_suspect |= recorder.part(Provenance).is_outer(array)
    return array


def _watch(holder: Any) -> None:
    if isinstance(holder, list | dict):
        the_paths().watch(ListItems if isinstance(holder, list) else DictItems, holder)
    elif not isinstance(holder, Array | GrownList | PartialDict | tuple):
        the_effects().use_up(holder)


class Items:
    """Takes the place of ``x`` in ``x[key] = value``."""

    def __init__(self, holder: Any) -> None:
        self._holder = holder

    def __setitem__(self, key: Any, value: Any) -> None:
        holder = current(resolved(self._holder))
        _check_key(key)
        value = assignable(value) if isinstance(holder, Array | np.ndarray) else value
        if isinstance(holder, np.flatiter):
            holder = (
                writable(holder.base) if holds_stand_in((key, value)) else changing(holder.base)
            ).flat
        elif isinstance(holder, np.ndarray):
            holder = writable(holder) if holds_stand_in((key, value)) else changing(holder, key)
        elif type(holder) is list and holds_stand_in(key):
            holder = grown(holder, in_place=True)
        else:
            _watch(holder)
        holder[key] = value

    def __delitem__(self, key: Any) -> None:
        holder = current(resolved(self._holder))
        if isinstance(holder, GrownList) or (type(holder) is list and holds_stand_in(key)):
            grown(holder, in_place=True).pop(key)
        else:
            _watch(holder)
            del holder[key]


class Attributes:
    """Takes the place of ``x`` in ``x.name = value``."""

    def __init__(self, holder: Any) -> None:
        vars(self)["holder"] = current(resolved(holder))

    def __setattr__(self, name: str, value: Any) -> None:
        holder = vars(self)["holder"]
        if isinstance(holder, np.ndarray):
            is_entries = name in ("flat", "real", "imag", "T")
            holder = writable(holder) if holds_stand_in(value) else changing(holder)
            if not is_entries and isinstance(holder, np.ndarray):
                the_effects().use_up(holder)
        elif not isinstance(holder, Array):
            the_paths().watch(Attribute, holder, name)
        setattr(holder, name, value)

    def __delattr__(self, name: str) -> None:
        the_paths().watch(Attribute, vars(self)["holder"], name)
        delattr(vars(self)["holder"], name)


def augmented(name: str, target: Any, value: Any) -> Any:
    """``target += value``, and its kin."""
    if ArrayOrNumber in (type(target), type(value)):
        return for_each_kind(augmented, name, target, value)
    target, value = current(resolved(target)), resolved(value)
    if isinstance(target, np.ndarray):
        target = writable(target) if holds_stand_in(value) else changing(target)
    elif type(target) is list and (
        isinstance(value, GrownList) or getattr(value, "extents", [None])[0]
    ):
        target = grown(target, in_place=True)
    elif hasattr(type(target), f"__i{name}__"):
        _watch(target)
    return made(getattr(operator, f"__i{name}__")(target, value))


def item_to_update(holder: Any, key: Any) -> Callable[[str, Any], None]:
    holder = current(resolved(holder))
    if type(holder) is list and holds_stand_in(key):
        holder = grown(holder, in_place=True)
    if isinstance(holder, GrownList):
        return lambda name, value: holder.changed_in_place(
            key, functools.partial(augmented, name, value=value)
        )
    old = item(holder, key)
    if isinstance(holder, Array | np.ndarray) and isinstance(old, Array):
        old = old.copy()
    return lambda name, value: Items(holder).__setitem__(key, augmented(name, old, value))


def attribute_to_update(holder: Any, name: str) -> Callable[[str, Any], None]:
    old = attribute(holder, name)
    return lambda operation, value: setattr(
        Attributes(holder), name, augmented(operation, old, value)
    )


def bind(variable: Any, value: Any) -> Any:
    """``name := value``, given a closure over that name."""
    variable.__closure__[0].cell_contents = value
    return value

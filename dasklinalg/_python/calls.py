"""Calls: which go to the vocabulary, which to rewritten code, and which stay as they are."""

from __future__ import annotations

import functools
import logging
import warnings
from collections import deque
from collections.abc import Hashable, Iterator
from types import MethodType
from typing import Any

import numpy as np

from dasklinalg._language.aliasing import writable
from dasklinalg._language.constants import holds_stand_in, lifted
from dasklinalg._language.dispatch import apply, implementation_of
from dasklinalg._language.provenance import Provenance
from dasklinalg._language.recording import the_recorder
from dasklinalg._language.refusals import Aliased, Mismatch, Refusal, TooLong, Unknown
from dasklinalg._language.status import described, the_status
from dasklinalg._language.values import Array, Proxy, Value, name_of
from dasklinalg._python import builtins
from dasklinalg._python.control import Block, for_each_kind
from dasklinalg._python.dictionaries import PartialDict
from dasklinalg._python.effects import the_effects
from dasklinalg._python.functions import is_worth_rewriting, run
from dasklinalg._python.items import changing, current, made, outer
from dasklinalg._python.lists import GrownList, grown
from dasklinalg._python.paths import the_paths
from dasklinalg._python.places import DictItems, ListItems
from dasklinalg._python.uncertain import ArrayOrNumber, resolved

_CHANGE_FIRST_ARGUMENT = (
    np.fill_diagonal,
    np.copyto,
    np.put,
    np.putmask,
    np.place,
    np.put_along_axis,
)
_CHANGE_AN_ARRAY = frozenset({"fill", "sort", "put", "partition", "resize"})
_CHANGE_A_CONTAINER = frozenset(
    "append extend insert pop remove clear reverse sort update setdefault popitem add discard "  # noqa: SIM905
    "appendleft popleft rotate __setitem__ __next__ send".split()
)
#: The solvers that may meet data through a function alone.
TAKE_FUNCTIONS: set[Any] = set()
#: Given a number, these make an array without axes, which two names can share.
_MAKE_ARRAYS = (np.array, np.asarray, np.asanyarray, np.copy, np.where)


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    function = resolved(function)
    if isinstance(function, functools.partial):
        bound = map(outer if _is_outer(function) else current, function.args)
        return call(function.func, *bound, *arguments, **function.keywords | keywords)
    if isinstance(function, MethodType) and is_worth_rewriting(
        function.__func__, (function.__self__, *arguments)
    ):
        return run(function.__func__, (function.__self__, *arguments), keywords)
    if is_worth_rewriting(function, (*arguments, *keywords.values())):
        return run(function, arguments, keywords)
    if isinstance(function, type):
        if type(function).__call__ is type.__call__ and _has_users_init(function, arguments):
            return _instance(function, arguments, keywords)
    elif is_worth_rewriting(own := getattr(type(function), "__call__", None), arguments):  # noqa: B004
        return run(own, (function, *arguments), keywords)
    if ArrayOrNumber in map(type, arguments) and not isinstance(
        getattr(function, "__self__", None), list | GrownList
    ):
        return for_each_kind(functools.partial(call, function, **keywords), *arguments)
    try:
        if isinstance(function, Hashable) and function in builtins.ALWAYS:
            return builtins.ALWAYS[function](call, *arguments, **keywords)
        return _library_call(function, list(arguments), keywords)
    except ValueError as error:
        # Of plain arguments, it is what a plain loop would raise on this path alone.
        owner = getattr(function, "__self__", None)
        if not holds_stand_in([owner, *arguments, *keywords.values()]):
            the_paths().raised.append(error)
        raise


def _has_users_init(kind: Any, arguments: Any) -> bool:
    return is_worth_rewriting(kind.__init__, arguments)


def _instance(kind: Any, arguments: Any, keywords: Any) -> Any:
    is_plain = kind.__new__ is object.__new__
    instance = made(kind.__new__(kind) if is_plain else kind.__new__(kind, *arguments, **keywords))
    run(kind.__init__, (instance, *arguments), keywords)
    return instance


def _is_outer(x: Any) -> bool:
    return bool(the_recorder().part(Provenance).is_outer(x))


def _library_call(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(owner, list | dict | set | deque | Iterator) or function is next:
        return _container_method(
            function, arguments[0] if function is next else owner, arguments, keywords
        )
    if isinstance(owner, GrownList | PartialDict):
        return function(*arguments, **keywords)
    is_report = function in (print, warnings.warn) or isinstance(owner, logging.Logger)
    if is_report and the_recorder().is_conditional:
        return None
    has_data = isinstance(owner, Array) or holds_stand_in([*arguments, *keywords.values()])
    if not is_report:
        the_effects().note_call(function, arguments, keywords)
    target = writable if has_data else changing
    if isinstance(keywords.get("out"), np.ndarray):
        keywords["out"] = target(keywords["out"])
    is_changing = function in _CHANGE_FIRST_ARGUMENT or name in ("at", "shuffle")
    place = function.nin if isinstance(function, np.ufunc) else 0 if is_changing else len(arguments)
    if place < len(arguments) and isinstance(arguments[place], np.ndarray):
        arguments[place] = target(arguments[place])
    if isinstance(owner, np.ndarray) and (has_data or name in _CHANGE_AN_ARRAY):
        owner = target(owner) if name in _CHANGE_AN_ARRAY else lifted(owner)
        function = getattr(owner, name)
    if isinstance(owner, Array) or holds_stand_in([*arguments, *keywords.values()]):
        return _on_data(function, arguments, keywords)
    if _takes_a_function(function):
        return _plain_or_on_data(function, arguments, keywords)
    if function in (np.empty, np.empty_like):
        # Whatever was in that memory would become part of the program.
        function = np.zeros if function is np.empty else np.zeros_like
    return current(made(function(*arguments, **keywords)))


def _takes_a_function(function: Any) -> bool:
    if (getattr(function, "__module__", None) or "").startswith("scipy.optimize"):
        return implementation_of(function) is not None and function in TAKE_FUNCTIONS
    return False


def _plain_or_on_data(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Only a try shows whether the function that it is given closes over data."""
    start = the_paths().checkpoint()
    try:
        return current(made(function(*arguments, **keywords)))
    except Refusal:
        the_paths().return_to(start)
    return _on_data(function, arguments, keywords)


def _container_method(
    function: Any, owner: Any, arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    name = "__next__" if function is next else function.__name__
    if type(owner) is list:
        if name == "sort" and (holds_stand_in(owner) or keywords.get("key")):
            items = builtins.ALWAYS[sorted](call, owner, **keywords)
            return the_paths().watch(ListItems, owner).set(getattr(items, "origin", items))
        by_data = name in ("insert", "pop") and holds_stand_in(arguments[:1])
        is_joined = name == "extend" and (
            isinstance(arguments[0], Proxy) or getattr(arguments[0], "extents", [None])[0]
        )
        if by_data or is_joined or isinstance(current(owner), GrownList):
            return getattr(grown(owner, in_place=True), name)(*arguments, **keywords)
    if name in _CHANGE_A_CONTAINER:
        if isinstance(owner, list | dict):
            the_paths().watch(ListItems if isinstance(owner, list) else DictItems, owner)
        else:
            the_effects().use_up(owner)
    result = function(*arguments, **keywords)
    return (
        made(result) if name == "copy" else outer(result) if _is_outer(owner) else current(result)
    )


def _on_data(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """What goes wrong inside is blamed on the function that the user has called."""
    is_known = isinstance(function, Hashable) and implementation_of(function) is not None
    module = getattr(function, "__module__", None) or type(function).__module__
    is_ours = module.startswith("dasklinalg")
    is_container = isinstance(function, type) and not module.startswith(("numpy", "scipy"))
    if not is_known and (module == "builtins" or is_container):
        return current(made(function(*arguments, **keywords)))
    try:
        result = (
            apply(function, arguments, keywords) if is_known else function(*arguments, **keywords)
        )
    except Refusal as refusal:
        if not (is_known or is_ours or isinstance(refusal, Aliased | Mismatch | TooLong)):
            the_recorder().stop(Unknown(name_of(function)))
        if is_known:
            refusal.blame(name_of(function))
        raise
    except Exception as error:
        is_ordinary = (is_known or is_ours) and not isinstance(error, TypeError | AttributeError)
        if is_ordinary or not the_paths().handler_for(error):
            raise
        the_recorder().stop(Refusal(f"{name_of(function)}, which has raised {described(error)!r},"))
    if function in _MAKE_ARRAYS and isinstance(result, Value) and result.is_scalar:
        return result.copy().as_array()
    return made(result)


def where(function: Any, condition: Any, *choices: Block) -> Any:
    """An operation in a choice of ``np.where`` fails only the matrices that choose it."""
    if function is not np.where or not isinstance(condition, Value):
        return call(function, condition, *(choice() for choice in choices))
    status, is_true, found = the_status(), lifted(condition, bool), []
    before = status.is_wanted
    try:
        for is_chosen, choice in zip((is_true.any(), ~is_true.all()), choices, strict=True):
            status.is_wanted = is_chosen if before is None else before & is_chosen
            found.append(choice())
    finally:
        status.is_wanted = before
    return call(function, condition, *found)

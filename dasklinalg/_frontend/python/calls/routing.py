"""Calls: which go to the registry, which to rewritten code, and which stay as they are."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import FunctionType, MethodType
from typing import Any, NoReturn

import numpy as np

from dasklinalg._common.authors import Author, author_of, author_of_module
from dasklinalg._frontend.python.calls import builtins, reports, routines
from dasklinalg._frontend.python.calls.functions import instance_of, run
from dasklinalg._frontend.python.calls.numba_helpers import call_like_numba
from dasklinalg._frontend.python.control import text
from dasklinalg._frontend.python.control.branches import Block, for_each_kind, for_each_option
from dasklinalg._frontend.python.control.reach import holds_data, reachable
from dasklinalg._frontend.python.control.special import is_followed, iterable
from dasklinalg._frontend.python.merging.messages import OneOf, chosen, is_chosen
from dasklinalg._frontend.python.merging.places import ListItems, declared
from dasklinalg._frontend.python.merging.uncertain import ArrayOrNumber, Unusable, resolved
from dasklinalg._frontend.python.objects.classes import showing_classes
from dasklinalg._frontend.python.objects.dictionaries import PartialDict
from dasklinalg._frontend.python.objects.float_errors import with_float_errors
from dasklinalg._frontend.python.objects.items import (
    about_to_change,
    current,
    is_table_for,
    looked_up,
    made,
    outer,
    taken_from,
    to_write,
)
from dasklinalg._frontend.python.objects.lists import GrownList, grown
from dasklinalg._frontend.python.objects.sequences import has_varying_length
from dasklinalg._frontend.python.objects.side_effects import following_changes
from dasklinalg._frontend.python.rewriting.source import numba_source
from dasklinalg._frontend.python.state.function_trace import the_effects, the_paths
from dasklinalg._frontend.tracers.aliasing import writable
from dasklinalg._frontend.tracers.constants import holds_tracer, lifted
from dasklinalg._frontend.tracers.dispatch import apply, can_apply
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.provenance import is_outer
from dasklinalg._frontend.tracers.refusals import Aliased, Refusal, Unknown, line_of, users_line
from dasklinalg._frontend.tracers.registry import is_ufunc, record_of
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import modelled, refuse, the_trace
from dasklinalg._frontend.tracers.values import Array, Proxy, Value, name_of
from dasklinalg._inputs.forms import Tracer

_CHANGE_AN_ARRAY = frozenset({"fill", "sort", "put", "partition", "resize"})
_CHANGE_A_CONTAINER = frozenset(
    "append extend insert pop remove clear reverse sort update setdefault popitem add discard "  # noqa: SIM905
    "move_to_end appendleft popleft rotate __setitem__ __next__ send".split()
)
_READ_A_CONTAINER = frozenset({"get", "keys", "values", "items", "copy", "index", "count"})
_ASK_ABOUT_TEXT = frozenset({"get", "index", "count", "find", "startswith", "endswith", "ord"})
_CACHED: Any = type(functools.cache(print))
_DISPATCHING: Any = type(np.sum)


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if is_chosen(function):
        return for_each_option(functools.partial(call, **keywords), chosen(function), *arguments)
    function = resolved(function)
    if isinstance(function, Tracer):
        raise modelled(TypeError("an array, a number or a list is not callable"))
    if isinstance(function, functools.partial):
        bound = map(outer if is_outer(function) else current, function.args)
        return call(function.func, *bound, *arguments, **function.keywords | keywords)
    given = function, *arguments, *keywords.values()
    if numba_source(function) and holds_data(*given[1:]):
        return call_like_numba(function, arguments, keywords)
    behind, run_python = _python_behind(function)
    # To look an object of the user's up would run its __hash__ and __eq__.
    is_routine = (type(function) is FunctionType or not behind) and isinstance(function, Hashable)
    if own := is_routine and routines.replacement(function, arguments, keywords):
        return own(*arguments, **keywords)
    if any(_is_rewritten(x, given) for x in behind):
        return run_python(arguments, keywords)
    owner = getattr(function, "__self__", None)
    if OneOf in map(type, arguments) and _looks_at_its_arguments(function):
        return for_each_option(functools.partial(call, function, **keywords), *arguments)
    if ArrayOrNumber in map(type, arguments) and not isinstance(owner, list | GrownList):
        return for_each_kind(functools.partial(call, function, **keywords), *arguments)
    try:
        ready = list(arguments)
        if isinstance(function, Hashable):
            routines.ready_for(function, ready, keywords)
        if interpreted := record_of(function).interpreted:
            return interpreted(*ready, **keywords)
        return _library_call(function, ready, keywords)
    except ValueError as error:
        # Of plain arguments, it is what a plain loop would raise on this path alone.
        if not holds_tracer([owner, *given]):
            the_paths().raised.append(error)
        raise


def _looks_at_its_arguments(function: Any) -> bool:
    """Others only keep them, or put them in a message."""
    is_question = type(function) is type(ord) and function.__name__ in _ASK_ABOUT_TEXT
    return is_question or can_apply(function) or record_of(function).interpreted is not None


def _python_behind(function: Any, *first: Any) -> tuple[list[FunctionType], Callable[..., Any]]:
    """The Python functions that a call of it runs first, and what makes that call rewritten."""
    if isinstance(function, MethodType):
        return _python_behind(function.__func__, function.__self__, *first)
    if type(function) is FunctionType:
        return [function], lambda given, named: run(function, (*first, *given), named)
    if type(own := declared(type(function), "__call__")) is FunctionType and not is_ufunc(function):
        return _python_behind(own, function, *first)
    # That is ``super().__call__`` in a metaclass.
    is_bound = getattr(function, "__objclass__", None) is type and function.__name__ == "__call__"
    kind: Any = getattr(function, "__self__", None) if is_bound else function
    steps = (kind.__new__, kind.__init__) if isinstance(kind, type) else ()  # type: ignore[misc]
    behind = [x for x in steps if type(x) is FunctionType]
    return behind, lambda given, named: instance_of(kind, (*first, *given), named)


def _is_rewritten(function: FunctionType, given: Sequence[Any]) -> bool:
    """A library's function is judged later, since the registry may have it."""
    author = author_of(function.__code__.co_filename)
    if author is Author.PACKAGE and the_trace().is_conditional:
        return True
    return author >= Author.PACKAGE and is_followed(function, *given)


def _library_call(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    is_method = isinstance(owner, list | dict | set | deque | Iterator)
    if (is_method and not isinstance(function, MethodType)) or function is next:
        return _container_method(function, arguments, keywords)
    if isinstance(owner, GrownList | PartialDict):
        return function(*arguments, **keywords)
    if reports.is_report(function, keywords):
        return reports.report(function, arguments, keywords)
    if function in (eval, exec, locals, dir) and len(arguments) < (1 if function is dir else 2):
        refuse(f"{name}, by another name,", "Name the variables in the code itself.")
    has_data = isinstance(owner, Array) or holds_tracer([*arguments, *keywords.values()])
    the_effects().note_call(function, arguments, keywords)
    target = writable if has_data else to_write

    def written(x: Any) -> Any:
        if type(x) is tuple:
            return tuple(map(written, x))
        return target(x) if isinstance(x, np.ndarray) else x

    if "out" in keywords:
        keywords["out"] = written(keywords["out"])
    record = record_of(function)
    is_changing = record.writes_first or name in ("at", "shuffle")
    if is_ufunc(function):
        arguments[function.nin :] = map(written, arguments[function.nin :])
    elif is_changing and arguments and isinstance(arguments[0], np.ndarray):
        arguments[0] = target(arguments[0])
    if isinstance(owner, np.ndarray) and (has_data or name in _CHANGE_AN_ARRAY):
        owner = target(owner) if name in _CHANGE_AN_ARRAY else lifted(owner)
        function = getattr(owner, name)
    given = [function, *arguments, *keywords.values()]
    is_direct = isinstance(owner, Array) or holds_tracer(given)
    if not is_direct and record.takes_functions:
        return _plain_or_on_data(function, arguments, keywords)
    is_ours = _is_ours(function)
    is_known = is_ours or record.implementation is not None
    if is_direct or (not is_known and holds_data(*given)):
        return _on_data(function, arguments, keywords)
    if function in (np.empty, np.empty_like):
        # Whatever was in that memory would become part of the program.
        function = np.zeros if function is np.empty else np.zeros_like
    is_followed_already = is_ours or is_changing or isinstance(function, np.ufunc)
    is_numpys = is_known or isinstance(owner, np.ndarray)
    with following_changes([] if is_followed_already else given, with_outer=not is_numpys):
        result = function(*arguments, **keywords)
    return current(made(result))


def _is_ours(function: Any) -> bool:
    is_named = isinstance(function, FunctionType | MethodType | type)
    return author_of_module((function if is_named else type(function)).__module__) is Author.OURS


def _plain_or_on_data(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Only a try shows whether the function that it is given closes over data."""
    start = the_paths().checkpoint()
    try:
        watched = {name: _stopping_at_data(x) for name, x in keywords.items()}
        return current(made(function(*map(_stopping_at_data, arguments), **watched)))
    except Refusal:
        the_paths().return_to(start)
    return _on_data(function, arguments, keywords)


def _stopping_at_data(given: Any) -> Any:
    """A solver in C, such as MINPACK, would print a tracer's refusal and raise its own error."""
    if not isinstance(given, FunctionType | MethodType | functools.partial):
        return given

    @functools.wraps(given)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        if holds_tracer(result := call(given, *arguments, **keywords)):
            refuse("Data in a solver of SciPy's own")
        return result

    return watched


def _container_method(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    owner = arguments[0] if function is next else function.__self__
    name = "__next__" if function is next else function.__name__
    if type(owner) is list:
        if name == "sort" and (holds_tracer(owner) or keywords.get("key")):
            items = builtins.sorted_(owner, **keywords)
            return the_paths().watch(ListItems, owner).set(getattr(items, "origin", items))
        by_data = name in ("insert", "pop") and holds_tracer(arguments[:1])
        is_joined = name == "extend" and (
            isinstance(arguments[0], Proxy) or has_varying_length(arguments[0])
        )
        if by_data or is_joined or isinstance(current(owner), GrownList):
            return getattr(grown(owner, in_place=True), name)(*arguments, **keywords)
    if name == "get" and arguments and is_table_for(owner, arguments[0]):
        return looked_up(owner, arguments[0], arguments[1] if arguments[1:] else None)
    if name in _CHANGE_A_CONTAINER:
        about_to_change(owner)
    if name in ("extend", "update") and arguments:
        arguments[0] = arguments[0] if hasattr(arguments[0], "keys") else iterable(arguments[0])
    is_unlisted = name not in _CHANGE_A_CONTAINER and name not in _READ_A_CONTAINER
    with following_changes([owner] if is_unlisted else []):
        result = function(*arguments, **keywords)
    return made(result) if name == "copy" else taken_from(owner, result)


def _on_data(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    owner = getattr(function, "__self__", None)
    if (message := text.by_call(function, owner, arguments, keywords)) is not None:
        return message
    is_known = can_apply(function)
    if not (is_known or _is_ours(function)):
        return _unknown_on_data(function, arguments, keywords)

    def compute() -> Any:
        return (
            apply(function, arguments, keywords) if is_known else function(*arguments, **keywords)
        )

    paths = the_paths()
    before, paths.librarys_error = paths.librarys_error, _error_of_numpy(function)
    try:
        given = [owner, *arguments] if isinstance(owner, Array) else arguments
        result = with_float_errors(function, given, compute)
    except Refusal as refusal:
        if is_known:
            refusal.blame(name_of(function))
        raise
    finally:
        paths.librarys_error = before
    if isinstance(function, type) and isinstance(result, Value) and result.is_scalar:
        result.other_dtypes = frozenset()
    if record_of(function).makes_array and isinstance(result, Value) and result.is_scalar:
        return result.copy().as_array()
    return made(result)


def _error_of_numpy(function: Any) -> Exception | None:
    """These have one text for every matrix that they fail on, which handlers test for."""
    if any(function is x for x in (np.linalg.solve, np.linalg.inv, np.linalg.cholesky)):
        try:
            function(*[np.zeros((1, 1))] * (1 + (function is np.linalg.solve)))
        except np.linalg.LinAlgError as error:
            return error.with_traceback(None)
    return None


def _unknown_on_data(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """What goes wrong inside is blamed on the function that the user has called."""
    if isinstance(getattr(function, "__self__", None), tuple) and function.__name__ == "_replace":
        # Our solvers do this in every iteration, and it only fills in a new tuple.
        return made(function(*arguments, **keywords))
    # NumPy's functions ask their arguments first, and are mostly Python behind that.
    own = function._implementation if type(function) is _DISPATCHING else function
    behind, run_python = _python_behind(own)
    if behind:
        line = users_line()
        try:
            if _lets_nan_flow(function, [*arguments, *keywords.values()]):
                return GAPS.applied(function, lambda *x, **y: run_python(x, y), arguments, keywords)
            return run_python(arguments, keywords)
        except Refusal as refusal:
            if refusal.line == line and not isinstance(refusal, Aliased):
                _refuse(function, refusal.as_cause())
            raise
        except Exception as error:
            if line_of(error) == line and not the_paths().is_modelled(error):
                _refuse(function, f"{type(error).__name__}: {str(error).rstrip('.')}.")
            raise
    given = [function, *arguments, *keywords.values()]
    if type(function) is _CACHED and not holds_tracer(given):
        # What is computed on one path must not be remembered for the others.
        if the_trace().is_conditional:
            return call(function.__wrapped__, *arguments, **keywords)
        return current(made(function(*arguments, **keywords)))
    is_about_the_holder = function is id and not holds_tracer(given)
    if not (routines.may_take_data(function) or is_about_the_holder):
        _refuse(function)
    with following_changes(given), showing_classes():
        result = function(*arguments, **keywords)
    return current(made(result))


def _lets_nan_flow(function: Any, given: Sequence[Any]) -> bool:
    """A function of NumPy or SciPy takes the masks off, whatever it is written with.

    The user's own functions, which it may call, must still see them.
    """
    module = getattr(function, "__module__", None) or ""
    if module.partition(".")[0] not in ("numpy", "scipy") or module.startswith("numpy.ma."):
        return False
    return GAPS.reaches(given) and not any(map(is_followed, reachable(given)))


def _refuse(function: Any, cause: str = "") -> NoReturn:
    name = name_of(function)
    is_writable = all(map(str.isidentifier, name.split(".")))
    refusal = Unknown(name, name) if is_writable else Unknown(name)
    refusal.cause = cause
    the_trace().stop(refusal)


def where(function: Any, condition: Any, *choices: Block) -> Any:
    """An operation in a choice of ``np.where`` fails only the items that choose it."""
    if function is not np.where or not isinstance(condition, Value):
        return call(function, condition, *(choice() for choice in choices))
    status, is_true, found = the_status(), lifted(condition, bool), []
    before = status.is_wanted
    try:
        for is_taken, choice in zip((is_true.any(), ~is_true.all()), choices, strict=True):
            status.is_wanted = is_taken if before is None else before & is_taken
            found.append(choice())
    finally:
        status.is_wanted = before
    if all(type(x) is str for x in found):
        return Unusable(lambda: Refusal("An array of strings that the data choose"))
    return call(function, condition, *found)

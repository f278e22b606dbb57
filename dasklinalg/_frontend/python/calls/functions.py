"""Running a Python function, rewritten if it has a source, and making an instance of a class."""

from __future__ import annotations

import dataclasses
import dis
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any, TypeVar, cast

from dasklinalg._common.authors import is_users
from dasklinalg._common.caches import LRU
from dasklinalg._frontend.python.control.reach import reachable
from dasklinalg._frontend.python.control.special import followed, is_followed
from dasklinalg._frontend.python.merging.places import UNBOUND, Variable, declared
from dasklinalg._frontend.python.objects.attributes import own_setter
from dasklinalg._frontend.python.objects.classes import showing_classes
from dasklinalg._frontend.python.objects.items import current, made, outer
from dasklinalg._frontend.python.objects.side_effects import following_changes
from dasklinalg._frontend.python.rewriting.source import (
    NoSource,
    codes_in,
    compiled,
    names_in,
    source_of,
)
from dasklinalg._frontend.python.rewriting.syntax import reflection_in
from dasklinalg._frontend.python.rewriting.transformer import rewritten
from dasklinalg._frontend.python.state.function_trace import the_effects, the_function_trace
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.trace import active_trace, modelled, refuse, the_trace
from dasklinalg._frontend.tracers.unrewritten import HOOKS, is_rewritten
from dasklinalg._frontend.tracers.values import Array
from dasklinalg._inputs.forms import Tracer

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: Without our hooks, these would answer for the tracer and not for the array.
_ASK_FOR_TYPES = frozenset(
    {"isinstance", "isscalar", "type", "hasattr", "getattr", "iterable", "id"}
)
_CHANGE_LISTS = frozenset({"append", "extend", "insert", "pop", "update"})

#: By the code and its file: the new code, or why there is none.
_new_codes: LRU[tuple[CodeType, str], CodeType | str] = LRU(1024)


def _new_code(function: FunctionType) -> CodeType | str:
    code = function.__code__
    if new := _new_codes.get(key := (code, code.co_filename)):
        return new
    try:
        source = source_of(function)
        if found := reflection_in(source.tree, {*function.__globals__, *code.co_freevars}):
            raise NoSource(f"{code.co_name} uses {found}")
        new = compiled(source._replace(tree=rewritten(*source)), code, [HOOKS])
    except NoSource as reason:
        new = str(reason)
    return _new_codes.setdefault(key, new)


def _like(function: FunctionType, code: CodeType, names: Any, closure: Any) -> FunctionType:
    new = FunctionType(code, names, function.__name__, function.__defaults__, tuple(closure))
    new.__kwdefaults__ = function.__kwdefaults__
    return new


def run(
    function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any], hooks: Any = None
) -> Any:
    """Without other ``hooks``, its constructs mean what they do in Python."""
    if function.__code__.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        refuse("An async function", "Write it with def alone.")
    if not is_rewritten(function.__code__):
        code = _new_code(function)
        if isinstance(code, str):
            if hooks:
                refuse("A function under Numba", f"It cannot be traced, since {code}.")
            return _run_as_it_is(function, code, arguments, keywords)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
        for x in (*cells.values(), *defaults):
            outer(x)
        trace = the_function_trace()
        trace.original_codes.add(function.__code__)
        cells[HOOKS] = CellType(hooks or trace.interpreter.hooks)
        function = _like(function, code, function.__globals__, map(cells.get, code.co_freevars))
    try:
        return made(function(*arguments, **keywords))
    except TypeError as error:
        if error.__traceback__ and not error.__traceback__.tb_next:  # The arguments do not fit.
            modelled(error)
        raise


def as_written(function: Any, copies: dict[int, Any] | None = None) -> Any:
    """A function that rewritten code has defined, in a form that can run after the trace.

    It keeps what it closes over now. It is given back as it is if its code cannot be told from
    another's, as with two lambdas on one line.
    """
    copies = {} if copies is None else copies
    if type(function) is not FunctionType or not is_rewritten(own := function.__code__):
        return function
    if id(function) not in copies:
        codes = (x for code in the_function_trace().original_codes for x in codes_in(code))
        found = {code for code in codes if _heading(code) == _heading(own)}
        cells = dict(zip(own.co_freevars, function.__closure__ or (), strict=True))
        if len(found) != 1 or not cells.keys() >= set((code := found.pop()).co_freevars):
            return function
        closure = [CellType() for _ in code.co_freevars]
        copies[id(function)] = _like(function, code, function.__globals__, closure)
        for name, cell in zip(code.co_freevars, closure, strict=True):
            if (held := Variable(cells[name]).original) is not UNBOUND:
                cell.cell_contents = as_written(held, copies)
    return copies[id(function)]


def _heading(code: CodeType) -> Any:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return code.co_filename, code.co_firstlineno, code.co_name, parameters


def like_a_users(function: _Function) -> _Function:
    """For our solvers, whose branches and loops are rewritten too. On numbers they just run."""

    @functools.wraps(function)
    def either_way(*arguments: Any, **keywords: Any) -> Any:
        if active_trace() is None:
            return function(*arguments, **keywords)
        return run(function, arguments, keywords)

    return cast(_Function, either_way)


def _run_as_it_is(
    function: FunctionType, reason: str, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Straight NumPy needs no rewriting."""
    if function.__name__ == "__init__" and dataclasses.is_dataclass(type(arguments[0])):
        return _fill_dataclass(function, *arguments, **keywords)
    trace, given = the_trace(), [function, *arguments, *keywords.values()]
    way_round = (
        f"Only straight NumPy runs there, since {reason}. Define it in a file or a notebook."
    )
    # What the standard library writes for a named tuple only fills in a new object.
    if not function.__globals__.get("__name__", "").startswith("namedtuple_"):
        the_effects().is_suspect = True
        if found := _beyond_straight_numpy(function.__code__, given):
            refuse(found, way_round)
        function = _calling_through_hooks(function)
    try:
        with following_changes(given), showing_classes():
            return current(made(function(*map(current, arguments), **keywords)))
    finally:
        if type(refusal := trace.refusal) is Refusal and way_round not in refusal.way_round:
            refusal.way_round = f"{refusal.way_round} {way_round}".strip()


def _beyond_straight_numpy(code: CodeType, given: Sequence[Any]) -> str | None:
    """What it does that a tracer would not notice."""
    names, operations = names_in(code), _operations_in(code)
    stores = operations & {"STORE_ATTR", "STORE_SUBSCR", "STORE_GLOBAL"} or _CHANGE_LISTS & names
    if stores and the_trace().is_conditional and code.co_name != "__init__":
        return f"{code.co_name}, which may change objects, in a branch or a loop"
    data = [x for x in map(current, reachable(given)) if isinstance(x, Tracer)]
    if data and (found := _ASK_FOR_TYPES & names):
        return min(found)
    constants = (x for inner in codes_in(code) for x in inner.co_consts if type(x) is str)
    if data and (setters := {"errstate", "seterr", "simplefilter", "filterwarnings"} & names):
        return min(setters) if {"raise", "error"}.intersection(constants) else None
    is_chosen = (not isinstance(x, Array) or getattr(x, "is_python", 0) is not False for x in data)
    if any("NONE" in x or x == "IS_OP" or "MATCH" in x for x in operations) and any(is_chosen):
        return "The operator is, on what the data chose,"
    return None


@functools.lru_cache(maxsize=256)
def _operations_in(code: CodeType) -> frozenset[str]:
    return frozenset(x.opname for inner in codes_in(code) for x in dis.get_instructions(inner))


def _calling_through_hooks(function: FunctionType) -> FunctionType:
    """The user's functions that it names are rewritten, or checked, as well."""

    def is_helper(x: Any) -> bool:
        return type(x) is FunctionType and is_users(x.__code__.co_filename)

    code, names = function.__code__, function.__globals__
    helpers = {name: followed(x) for name in names_in(code) if is_helper(x := names.get(name))}
    if helpers and "STORE_GLOBAL" not in _operations_in(code):
        names = names | helpers
    closure = (
        CellType(followed(x)) if is_helper(x := Variable(cell).original) else cell
        for cell in function.__closure__ or ()
    )
    return _like(function, code, names, closure)


def instance_of(kind: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """``type.__call__``"""
    if is_followed(declared(kind, "__del__")):
        refuse("A class with __del__", "Call a method where the object's work ends.")
    is_plain = kind.__new__ is object.__new__
    new = kind.__new__(kind) if is_plain else followed(kind.__new__, kind)(*arguments, **keywords)
    if isinstance(made(new), kind) and (is_plain or type(new).__init__ is not object.__init__):
        followed(type(new).__init__, new)(*arguments, **keywords)
    return new


def _fill_dataclass(init: Any, instance: Any, *arguments: Any, **keywords: Any) -> None:
    """The generated ``__init__`` runs on a blank, so that it calls none of the user's methods."""
    afterwards = []

    class Blank:
        def __post_init__(self, *extra: Any) -> None:
            afterwards.append(extra)

    init(blank := Blank(), *arguments, **keywords)
    is_frozen = instance.__dataclass_params__.frozen
    for name, value in vars(blank).items():
        if not is_frozen and (own := own_setter(instance, name, value)):
            own(made(value))
        else:
            object.__setattr__(instance, name, made(value))
    for extra in afterwards:
        followed(instance.__post_init__)(*extra)

"""Running a user's function, rewritten if it has a source."""

from __future__ import annotations

import dis
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any, TypeVar, cast

from dasklinalg._authors import is_users
from dasklinalg._language.constants import holds_stand_in
from dasklinalg._language.recording import active_recorder, refuse, the_recorder
from dasklinalg._language.refusals import Refusal
from dasklinalg._python.effects import the_effects
from dasklinalg._python.items import current, made, outer
from dasklinalg._python.rewriting import HOOKS, rewritten
from dasklinalg._python.source import NoSource, codes_in, compiled, source_of

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: Code that looks at its own variables would not find them once it is rewritten.
_REFLECTIVE = frozenset({"locals", "eval", "exec"})
#: Without our hooks, these would answer for the stand-in and not for the array.
_ASK_FOR_TYPES = frozenset({"isinstance", "isscalar", "type", "hasattr", "iterable"})
_CHANGE_LISTS = frozenset({"append", "extend", "insert", "pop", "update"})

#: By the code and its file: the new code, or why there is none.
_new_codes: dict[tuple[CodeType, str], CodeType | str] = {}
_MOST_CODES = 1024


def is_worth_rewriting(function: Any, arguments: Sequence[Any]) -> bool:
    """An installed package is left alone for as long as it works on plain numbers."""
    if type(function) is not FunctionType or not is_users(function.__code__.co_filename):
        return False
    if "site-packages" not in function.__code__.co_filename or the_recorder().is_conditional:
        return True
    if function.__globals__.get("__name__", "").partition(".")[0] == the_effects().package:
        return True
    return holds_stand_in([[x, *getattr(x, "__dict__", {}).values()] for x in arguments])


def _new_code(function: FunctionType) -> CodeType | str:
    code = function.__code__
    if (key := (code, code.co_filename)) not in _new_codes:
        new: CodeType | str
        try:
            if found := _REFLECTIVE.intersection(_names_in(code)):
                raise NoSource(f"{code.co_name} uses {min(found)}")
            source = source_of(function)
            new = compiled(source._replace(tree=rewritten(*source)), code, [HOOKS])
        except NoSource as reason:
            new = str(reason)
        if len(_new_codes) > _MOST_CODES:
            _new_codes.clear()
        _new_codes[key] = new
        return new
    return _new_codes[key]


def _names_in(code: CodeType) -> set[str]:
    return {name for inner in codes_in(code) for name in inner.co_names}


def run(function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if HOOKS in function.__code__.co_freevars:
        return made(function(*arguments, **keywords))
    code = _new_code(function)
    if isinstance(code, str):
        return _run_as_it_is(function, code, arguments, keywords)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for x in (
        *cells.values(),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ):
        outer(x)
    cells[HOOKS] = CellType(sys.modules["dasklinalg._python.hooks"])
    closure = tuple(cells[name] for name in code.co_freevars)
    new = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, closure
    )
    new.__kwdefaults__ = function.__kwdefaults__
    return made(new(*arguments, **keywords))


def like_a_users(function: _Function) -> _Function:
    """For our solvers, whose branches and loops are rewritten too. On numbers they just run."""

    @functools.wraps(function)
    def either_way(*arguments: Any, **keywords: Any) -> Any:
        if active_recorder() is None:
            return function(*arguments, **keywords)
        return run(function, arguments, keywords)

    return cast(_Function, either_way)


def _run_as_it_is(
    function: FunctionType, reason: str, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Straight NumPy needs no rewriting."""
    code, recorder = function.__code__, the_recorder()
    way_round = (
        f"Only straight NumPy runs there, since {reason}. Define it in a file or a notebook."
    )
    # What the standard library writes for a class, such as a dataclass, only fills in a new object.
    if code.co_name not in ("__init__", "__new__"):
        the_effects().is_suspect = True
        if holds_stand_in(arguments) and (found := _ASK_FOR_TYPES & _names_in(code)):
            refuse(min(found), way_round)
        if recorder.is_conditional and _may_change_things(code):
            refuse(f"{code.co_name}, which may change objects, in a branch or a loop", way_round)
    try:
        return current(made(function(*map(current, arguments), **keywords)))
    finally:
        if type(refusal := recorder.refusal) is Refusal and way_round not in refusal.way_round:
            refusal.way_round = f"{refusal.way_round} {way_round}".strip()


@functools.lru_cache(maxsize=256)
def _may_change_things(code: CodeType) -> bool:
    stores = {x.opname for inner in codes_in(code) for x in dis.get_instructions(inner)}
    return bool(
        stores & {"STORE_ATTR", "STORE_SUBSCR", "STORE_GLOBAL"} or _CHANGE_LISTS & _names_in(code)
    )

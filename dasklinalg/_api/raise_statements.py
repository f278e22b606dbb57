"""The causes of failure that can be read off a function which runs as Python, and is not traced."""

from __future__ import annotations

import ast
import builtins
import contextlib
import dis
import functools
import inspect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from dasklinalg._common.authors import Author, author_of
from dasklinalg._common.caches import LRU
from dasklinalg._frontend.python.rewriting.raising import place_of
from dasklinalg._frontend.python.rewriting.source import NoSource, codes_in, source_of
from dasklinalg._ir.blame import Blame
from dasklinalg._ir.graph import Line
from dasklinalg._ir.sites import Site, kind_of, owner_of

_MAY_RAISE = ("BINARY", "CALL", "COMPARE", "LOAD_ATTR", "RAISE", "STORE_SUBSCR", "UNPACK")
#: Of a table that may hold functions. A long one holds data.
_MOST_ENTRIES = 64

#: By the code and its file: the site of each statement, what it raises, and with which message.
_statements: LRU[Any, list[tuple[Site, ast.expr, str]]] = LRU(256)


class OwnFunction:
    """One of ours that runs as a user's function does, and knows its codes."""

    blames: Sequence[Blame] = ()


def foreseen_in(callables: Sequence[Any]) -> tuple[list[Blame], list[Site]]:
    """The ``raise`` and ``assert`` statements of these and their helpers, and all their sites."""
    blames = [blame for x in callables if isinstance(x, OwnFunction) for blame in x.blames]
    sites: list[Site] = []
    for function, names in _users_functions(callables):
        sites += _sites_in(function.__code__, function.__code__.co_filename)
        for site, raised, message in _statements_of(function):
            kind = _value_of(raised, names)
            if isinstance(kind, type) and issubclass(kind, Exception):
                cause = f"{kind.__name__}: {message}" if message else kind.__name__
                blames.append(Blame.at(site, kind_of(kind), cause))
    return blames, sites


def completed(blames: Iterable[Blame], further: Iterable[Blame]) -> list[Blame]:
    """With those further ones that have a code of their own."""
    known = list(blames)
    taken = {blame.codes for blame in known if not blame.is_callback}
    return known + [blame for blame in further if blame.codes not in taken]


def _users_functions(callables: Iterable[Any]) -> Iterator[tuple[FunctionType, dict[str, Any]]]:
    """Those that are reached by name, each with the outer names that it uses."""
    waiting, seen = list(callables), dict[int, Any]()
    while waiting:
        if id(x := waiting.pop()) in seen:
            continue
        seen[id(x)] = x
        if isinstance(x, MethodType):
            waiting += [x.__func__, type(x.__self__)]
        elif isinstance(x, functools.partial):
            waiting += [x.func, *x.args, *x.keywords.values()]
        elif isinstance(x, FunctionType) and _is_users(x):
            used = {name for code in codes_in(x.__code__) for name in code.co_names}
            names = {name: x.__globals__[name] for name in used if name in x.__globals__}
            for name, cell in zip(x.__code__.co_freevars, x.__closure__ or (), strict=True):
                with contextlib.suppress(ValueError):  # It has no value yet.
                    names[name] = cell.cell_contents
            yield x, names
            for _, value in sorted(names.items()):
                members = vars(value) if isinstance(value, ModuleType) else {}
                waiting += [value, *(members[name] for name in sorted(used & members.keys()))]
        elif type(x) in (dict, list, tuple):
            entries = x.values() if type(x) is dict else x
            waiting += filter(callable, itertools.islice(entries, _MOST_ENTRIES))
        elif isinstance(x, type):
            kinds = FunctionType | property | classmethod | staticmethod
            waiting += (own for own in vars(x).values() if isinstance(own, kinds))
        elif isinstance(x, property | classmethod):
            waiting.append(x.fget if isinstance(x, property) else x.__func__)
        elif callable(x):
            waiting += [inspect.getattr_static(x, "__wrapped__", None), type(x)]


def _is_users(function: FunctionType) -> bool:
    return author_of(function.__code__.co_filename) is Author.USER


@functools.lru_cache(maxsize=256)
def _sites_in(code: CodeType, file: str) -> tuple[Site, ...]:
    """Equal code may lie in two files."""
    sites = (
        Site.of(own, x.offset, x.positions.lineno)
        for own in codes_in(code)
        for x in dis.get_instructions(own)
        if x.positions and x.positions.lineno and x.opname.startswith(_MAY_RAISE)
    )
    return tuple(dict.fromkeys(sites))


def _statements_of(function: FunctionType) -> list[tuple[Site, ast.expr, str]]:
    code = function.__code__
    if (found := _statements.get(key := (code, code.co_filename))) is not None:
        return found
    found = []
    raised: ast.expr
    with contextlib.suppress(NoSource):
        for node in ast.walk(source_of(function).tree):
            if isinstance(node, ast.Assert):
                raised, message = ast.Name("AssertionError"), node.msg
            elif isinstance(node, ast.Raise) and node.exc:
                raised = getattr(node.exc, "func", node.exc)
                message = next(iter(getattr(node.exc, "args", ())), None)
            else:
                continue
            place: Any = place_of(node)
            line = Line(code.co_filename, place.lineno)
            site = Site(line, owner_of(code), place.end_lineno, place.end_col_offset)
            found.append((site, raised, _text_of(message)))
    _statements[key] = found
    return found


def _text_of(message: ast.expr | None) -> str:
    if isinstance(message, ast.Constant):
        return str(message.value)
    if isinstance(message, ast.JoinedStr):
        return "".join(
            str(x.value) if isinstance(x, ast.Constant) else "..." for x in message.values
        )
    return ast.unparse(message) if message else ""


def _value_of(node: ast.expr, names: dict[str, Any]) -> Any:
    """Of a dotted name, as far as that is known without running anything."""
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value_of(node.value, names), node.attr, None)
    name = getattr(node, "id", "")
    return names.get(name, vars(builtins).get(name))

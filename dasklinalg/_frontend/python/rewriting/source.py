"""Finding the syntax tree of a function, and making sure that it is still that of its code."""

from __future__ import annotations
import __future__

import ast
import contextlib
import copy
import dis
import functools
import itertools
import linecache
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from dasklinalg._frontend.python.merging.places import Variable
from dasklinalg._frontend.python.rewriting.notebooks import (
    cells,
    is_renamed,
    parsed,
    rename_privates,
)
from dasklinalg._ir.sites import owner_of

Function = ast.FunctionDef | ast.Lambda

_OWN_NAME = "_dl_function"
#: Whether these appear depends on the rest of the module, or on nothing that the function means.
_INCIDENTAL = ("PUSH_NULL", "NOP", "NOT_TAKEN", "RESUME", "COPY_FREE", "MAKE_CELL", "JUMP")


class NoSource(Exception):
    """Its text says why."""


class Source(NamedTuple):
    tree: Function
    #: The class that it is written in, for private names.
    owner: str | None


def _first_line(node: Any) -> int:
    return int(min(x.lineno for x in (node, *getattr(node, "decorator_list", ()))))


#: What has come with functions from other processes, by the first line.
_received: dict[int, dict[str, Source]] = {}


_tree_of = functools.lru_cache(maxsize=32)(parsed)


def _functions_in(node: ast.AST, line: int | None, owner: str | None = None) -> Iterator[Source]:
    """Those that start at the line, or all."""
    for child in ast.iter_child_nodes(node):
        last = getattr(child, "end_lineno", None)
        if line and last and not _first_line(child) <= line <= last:
            continue
        if isinstance(child, Function) and line in (None, _first_line(child)):
            yield Source(child, owner)
        inner = child.name if isinstance(child, ast.ClassDef) else owner
        yield from _functions_in(child, line, inner)


def source_of(function: FunctionType) -> Source:
    """With a tree that the caller may change."""
    code, namespace = function.__code__, function.__globals__
    file = code.co_filename
    if file.startswith("<frozen "):
        file = namespace.get("__file__") or file
    text = "".join(linecache.getlines(file, namespace))
    for source in _candidates(text, code, namespace):
        if _is_source_of(source, code):
            return source._replace(tree=copy.deepcopy(source.tree))
    if not text:
        raise NoSource(f"Python has no source for {code.co_name}")
    raise NoSource(f"the source of {code.co_name} has changed since it was defined")


def _candidates(text: str, code: CodeType, namespace: dict[str, Any]) -> Iterator[Source]:
    in_file = list(_functions_in(_tree_of(text), code.co_firstlineno))
    yield from in_file
    yield from _received.get(code.co_firstlineno, {}).values()
    in_cells = (x for cell in cells(namespace) for x in _functions_in(_tree_of(cell), None))
    for source in itertools.chain(in_file, in_cells):
        name = getattr(source.tree, "name", "<lambda>")
        if name == code.co_name or is_renamed(name, code.co_name):
            with contextlib.suppress(SyntaxError):
                yield _as_a_notebook_compiles(source, code)


def _as_a_notebook_compiles(source: Source, code: CodeType) -> Source:
    """Moved to where the code says that it is, and with its names for what is private to a cell."""
    tree = copy.deepcopy(source.tree)
    ast.increment_lineno(tree, code.co_firstlineno - _first_line(source.tree))
    indent = _last_column(code) - _last_column(compiled(source, code))
    node: Any
    for node in ast.walk(tree):
        if hasattr(node, "col_offset"):
            node.col_offset += indent
            node.end_col_offset += indent
    rename_privates(tree, codes_in(code))
    if isinstance(tree, ast.FunctionDef):
        tree.name = code.co_name
    owners = (x for x in code.co_qualname.split(".") if is_renamed(source.owner or "", x))
    return Source(tree, next(owners, source.owner))


def _last_column(code: CodeType) -> int:
    return max(end or 0 for own in codes_in(code) for *_, end in own.co_positions())


def numba_source(x: Any) -> FunctionType | None:
    """The Python function behind what ``numba.njit`` or ``numba.jit`` has made."""
    is_numbas = str(type(x).__module__).partition(".")[0] == "numba"
    return getattr(x, "py_func", None) if is_numbas else None


def sources_to_send(function: Any) -> list[Source]:
    """Those of the functions that a pickle of this one carries as bare code, as from a notebook."""
    found, seen, waiting = [], set(), [function]
    while waiting:
        if id(x := waiting.pop()) in seen:
            continue
        seen.add(id(x))
        if isinstance(x, MethodType | functools.partial):
            waiting += [x.__func__, type(x.__self__)] if isinstance(x, MethodType) else [x.func]
        elif isinstance(x, staticmethod | classmethod | property):
            waiting.append(x.fget if isinstance(x, property) else x.__func__)
        elif not isinstance(x, type | FunctionType):
            waiting.append(numba_source(x) or type(x))
        elif x is not function and x.__module__ != "__main__" and "<" not in x.__qualname__:
            continue
        elif isinstance(x, type):
            waiting += vars(x).values()
        else:
            with contextlib.suppress(NoSource):
                found.append(source_of(x))
            waiting += map(x.__globals__.get, sorted(names_in(x.__code__)))
            waiting += (Variable(cell).original for cell in x.__closure__ or ())
    return found


def receive(sources: Iterable[Source]) -> None:
    for source in sources:
        text = ast.dump(source.tree, include_attributes=True)
        _received.setdefault(_first_line(source.tree), {})[text] = source


def compiled(source: Source, original: CodeType, free: Sequence[str] = ()) -> CodeType:
    """The function's code, with the original's free variables and these."""
    tree = copy.copy(source.tree)
    inner: ast.stmt
    if isinstance(tree, ast.Lambda):
        inner = ast.Expr(tree)
    else:
        inner, tree.name, tree.decorator_list = tree, _OWN_NAME, []
    # Defaults stay with the function object, and must not put other code beside this.
    tree.args = copy.copy(tree.args)
    tree.args.defaults, tree.args.kw_defaults = [], [None] * len(tree.args.kwonlyargs)
    names = ", ".join([*original.co_freevars, *free])
    # Leading underscores change no private name, and keep the class from hiding the real one.
    nested = f"class ___{source.owner}: pass" if source.owner else "pass"
    module: Any = ast.parse(f"def enclosing({names}):\n {nested}")
    # The qualified names of the inner functions then start as they do in the original.
    module.body[0].name = owner_of(original)
    (module.body[0].body[0] if source.owner else module.body[0]).body = [inner]
    flags = original.co_flags & __future__.annotations.compiler_flag
    code = compile(ast.fix_missing_locations(module), original.co_filename, "exec", flags, True)
    found = next(x for x in codes_in(code) if x.co_name in (_OWN_NAME, "<lambda>"))
    return found.replace(co_name=original.co_name, co_qualname=original.co_qualname)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def names_in(code: CodeType) -> set[str]:
    return {name for inner in codes_in(code) for name in inner.co_names}


def _is_source_of(source: Source, code: CodeType) -> bool:
    if getattr(source.tree, "name", "<lambda>") != code.co_name:
        return False
    # pytest gives the assertions in a test's functions code of its own.
    is_tested = "@pytest_ar" in names_in(code)
    source = copy.deepcopy(source) if is_tested else source
    skipped: set[int] = set()
    for x in ast.walk(source.tree) if is_tested else ():
        if isinstance(x, ast.Assert):
            skipped.update(range(x.lineno, (x.end_lineno or 0) + 1))
            # That code is never constant, so what follows ``assert False`` is compiled too.
            x.test = ast.BoolOp(ast.Or(), [ast.Name("_dl_unknown", ast.Load()), x.test])
    try:
        return _meaning(compiled(source, code), skipped) == _meaning(code, skipped)
    except (SyntaxError, ValueError):  # A text that was moved to the left may leave the page.
        return False


def _meaning(code: CodeType, skipped: set[int]) -> set[Any]:
    """What is done at each place in the text."""
    found: set[Any] = {code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}
    for own in codes_in(code):
        instructions = [x for x in dis.get_instructions(own) if x.opname != "EXTENDED_ARG"]
        for instruction, following in zip(instructions, [*instructions[1:], None], strict=True):
            name, argument, place = instruction.opname, instruction.argval, instruction.positions
            if name.startswith(_INCIDENTAL) or not place or place.lineno in (None, *skipped):
                continue
            is_where = instruction.opcode in dis.hasjrel or isinstance(argument, CodeType)
            if is_where or "<locals>" in repr(argument):
                argument = None
            if skipped and ("JUMP" in name or "RETURN" in name or argument is None):
                continue
            family = name.replace("LOAD_METHOD", "LOAD_ATTR").partition("_FAST")[0]
            # Where a call is said to start depends on whether it is of an imported module.
            is_keywords = name == "KW_NAMES" or (following and following.opname == "CALL_KW")
            end = None if is_keywords else (place.end_lineno, place.end_col_offset)
            argument = own.co_consts[instruction.arg or 0] if name == "KW_NAMES" else argument
            found.add(
                (end, family, argument if isinstance(argument, frozenset) else repr(argument))
            )
    return found

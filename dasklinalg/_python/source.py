"""Finding the syntax tree of a function, and making sure that it is still that of its code."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import linecache
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple

Function = ast.FunctionDef | ast.Lambda

_OWN_NAME = "_dl_function"
#: Whether these appear depends on the rest of the module, or on nothing that the function means.
_INCIDENTAL = (
    "PUSH_NULL",
    "EXTENDED_ARG",
    "NOP",
    "NOT_TAKEN",
    "RESUME",
    "COPY_FREE",
    "MAKE_CELL",
    "JUMP",
)


class NoSource(Exception):
    """Its text says why."""


class Source(NamedTuple):
    tree: Function
    #: The class that it is written in, for private names.
    owner: str | None


@functools.lru_cache(maxsize=32)
def _functions_in(text: str) -> list[Source]:
    def walk(node: ast.AST, owner: str | None) -> Iterator[Source]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, Function):
                yield Source(child, owner)
            yield from walk(child, child.name if isinstance(child, ast.ClassDef) else owner)

    try:
        return list(walk(ast.parse(text), None))
    except SyntaxError:
        return []


def source_of(function: FunctionType) -> Source:
    """With a tree that the caller may change."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if not text:
        raise NoSource(f"Python has no source for {code.co_name}")
    for source in _functions_in(text):
        first = min(x.lineno for x in (source.tree, *getattr(source.tree, "decorator_list", ())))
        if first == code.co_firstlineno and _is_source_of(source, code):
            return source._replace(tree=copy.deepcopy(source.tree))
    raise NoSource(f"the source of {code.co_name} has changed since it was defined")


def compiled(source: Source, original: CodeType, free: Sequence[str] = ()) -> CodeType:
    """The function's code, in surroundings that give it the original's free variables and these."""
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
    module: Any = ast.parse(f"def surroundings({names}):\n {nested}")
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


def _is_source_of(source: Source, code: CodeType) -> bool:
    if getattr(source.tree, "name", "<lambda>") != code.co_name:
        return False
    # pytest gives the assertions in a test's functions code of its own.
    is_tested = any("@pytest_ar" in x.co_names for x in codes_in(code))
    assertions = (x for x in ast.walk(source.tree) if is_tested and isinstance(x, ast.Assert))
    skipped = {line for x in assertions for line in range(x.lineno, (x.end_lineno or 0) + 1)}
    try:
        return _meaning(compiled(source, code), skipped) == _meaning(code, skipped)
    except SyntaxError:
        return False


def _meaning(code: CodeType, skipped: set[int]) -> set[Any]:
    """What is done at each place in the text."""
    found: set[Any] = {code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}
    for own in codes_in(code):
        for instruction in dis.get_instructions(own):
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
            end = None if name == "KW_NAMES" else (place.end_lineno, place.end_col_offset)
            argument = own.co_consts[instruction.arg or 0] if name == "KW_NAMES" else argument
            found.add(
                (end, family, argument if isinstance(argument, frozenset) else repr(argument))
            )
    return found

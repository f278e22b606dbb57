"""The ``match`` statement, written out as the ``if`` statements that it stands for."""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from dasklinalg._frontend.python.rewriting.syntax import unmodelled
from dasklinalg._frontend.tracers.trace import modelled
from dasklinalg._frontend.tracers.unrewritten import HOOKS

#: A pattern of one of these classes takes the whole subject by position.
_WHOLE = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)
#: What the written-out code uses, whatever the user's names stand for.
pattern_names: dict[str, Any] = {
    **{x.__name__: x for x in (isinstance, hasattr, getattr, len, list, Mapping, Sequence)},
    "text": (str, bytes, bytearray),
}


def matched_name(kind: type, place: int) -> str | None:
    """The attribute that a positional pattern takes. None stands for the subject itself."""
    names = getattr(kind, "__match_args__", (None,) * issubclass(kind, _WHOLE))
    if place >= len(names):
        raise modelled(TypeError(f"{kind.__name__}() accepts {len(names)} positional patterns"))
    return names[place]


def _code(template: str, **parts: Any) -> Any:
    """An expression with these nodes or constants for its names, or else `pattern_names`."""

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            if node.id in parts:
                part = parts[node.id]
                return copy.deepcopy(part) if isinstance(part, ast.AST) else ast.Constant(part)
            return ast.parse(f"{HOOKS}.pattern_names[{node.id!r}]", mode="eval").body

    return Filling().visit(ast.parse(template, mode="eval").body)


def _all(tests: list[Any]) -> Any:
    return ast.BoolOp(ast.And(), [*tests, ast.Constant(True)]) if tests else ast.Constant(True)


def _test(pattern: ast.pattern, x: Any) -> Any:
    """It binds its names only once all of it has matched."""
    captures: list[tuple[str, Any]] = []
    tests = _tests(pattern, x, captures)
    bindings = (ast.NamedExpr(ast.Name(name, ast.Store()), value) for name, value in captures)
    return _all([*tests, *(ast.Tuple([one], ast.Load()) for one in bindings)])


def _tests(pattern: ast.pattern, x: Any, captures: list[tuple[str, Any]]) -> list[Any]:
    parts: list[tuple[ast.pattern, Any]] = []
    match pattern:
        case ast.MatchValue(value=value):
            tests = [_code("x == value", x=x, value=value)]
        case ast.MatchSingleton(value=constant):
            tests = [_code("x is value", x=x, value=constant)]
        case ast.MatchOr(patterns=choices):
            tests = [ast.BoolOp(ast.Or(), [_test(choice, x) for choice in choices])]
        case ast.MatchAs() | ast.MatchStar():
            tests = (
                _tests(inner, x, captures) if (inner := getattr(pattern, "pattern", None)) else []
            )
            captures += [(pattern.name, copy.deepcopy(x))] if pattern.name else []
        case ast.MatchSequence(patterns=items):
            tests, parts = _of_sequence(items, x)
        case ast.MatchMapping(keys=keys, patterns=items, rest=rest):
            tests = [_code("isinstance(x, Mapping)", x=x)]
            tests += [_code("key in x", x=x, key=key) for key in keys]
            parts = [
                (item, _code("x[k]", x=x, k=key)) for key, item in zip(keys, items, strict=True)
            ]
            if rest:
                captures.append((rest, _code("without(x, k)", x=x, k=ast.Tuple(keys, ast.Load()))))
        case ast.MatchClass(cls=kind, patterns=items, kwd_attrs=keywords, kwd_patterns=named):
            tests = [_code("isinstance(x, kind)", x=x, kind=kind)]
            names = [_code("matched_name(kind, i)", kind=kind, i=i) for i in range(len(items))]
            for name, item in zip([*names, *keywords], [*items, *named], strict=True):
                tests.append(_code("not name or hasattr(x, name)", x=x, name=name))
                parts.append((item, _code("getattr(x, name) if name else x", x=x, name=name)))
    return tests + [test for item, part in parts for test in _tests(item, part, captures)]


def _of_sequence(items: list[ast.pattern], x: Any) -> tuple[list[Any], list[Any]]:
    count = len(items)
    star = next((i for i, item in enumerate(items) if isinstance(item, ast.MatchStar)), count)
    tests = [
        _code("isinstance(x, Sequence) and not isinstance(x, text)", x=x),
        _code("len(x) == n" if star == count else "len(x) >= n - 1", x=x, n=count),
    ]
    parts = [
        _code("list(x)[i:j]", x=x, i=i, j=i + 1 - count or None)
        if i == star
        else _code("x[i]", x=x, i=i if i < star else i - count)
        for i in range(count)
    ]
    return tests, list(zip(items, parts, strict=True))


pattern_names.update(
    matched_name=matched_name,
    without=lambda mapping, keys: {key: mapping[key] for key in mapping if key not in keys},
)


class WithoutMatch(ast.NodeTransformer):
    def __init__(self) -> None:
        self._numbers = itertools.count()

    def visit_Match(self, node: ast.Match) -> Any:
        if unmodelled(node):
            return node
        self.generic_visit(node)
        name, rest = f"{HOOKS}subject{next(self._numbers)}", list[ast.stmt]()
        for case in reversed(node.cases):
            test = _test(case.pattern, ast.Name(name, ast.Load()))
            for inner in ast.walk(test):
                ast.copy_location(inner, case.pattern)
            if case.guard:
                test = ast.copy_location(ast.BoolOp(ast.And(), [test, case.guard]), case.pattern)
            rest = [ast.copy_location(ast.If(test, case.body, rest), case.pattern)]
        target = ast.copy_location(ast.Name(name, ast.Store()), node.subject)
        return [ast.copy_location(ast.Assign([target], node.subject), node.subject), *rest]

"""What a function's ``return`` statements tell of the paths that no sample has taken."""

from __future__ import annotations

import ast
import types
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.python.rewriting.source import NoSource, source_of
from dasklinalg._runtime import OutputLayout

_FILLING = ("full", "array", "float", "float64")


def with_room_for_fractions(
    layouts: Sequence[OutputLayout], function: Any
) -> tuple[OutputLayout, ...]:
    """An output of integers becomes one of floats if the text has NaN or a fraction for it."""
    function = getattr(function, "func", function)
    function = getattr(function, "__func__", function)
    try:
        tree = source_of(function).tree if isinstance(function, types.FunctionType) else None
    except NoSource:
        tree = None
    if tree is None:
        return tuple(layouts)
    nodes, places = list(_own_nodes(tree)), set[int]()
    returns = [x.value for x in nodes if isinstance(x, ast.Return)]
    for returned in [tree.body] if isinstance(tree, ast.Lambda) else returns:
        for choice in _choices(returned, nodes):
            parts = choice.values if isinstance(choice, ast.Dict) else getattr(choice, "elts", [])
            if len(parts) != len(layouts):
                parts = [choice] * len(layouts)
            places |= {place for place, x in enumerate(parts) if _holds_fraction(x, nodes)}
    return tuple(
        x._replace(dtype=np.dtype(float)) if place in places and x.dtype.kind in "biu" else x
        for place, x in enumerate(layouts)
    )


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            yield child
            yield from _own_nodes(child)


def _choices(node: Any, nodes: Sequence[ast.AST]) -> list[Any]:
    """The expressions that it may stand for."""
    if isinstance(node, ast.IfExp):
        return _choices(node.body, nodes) + _choices(node.orelse, nodes)
    if not isinstance(node, ast.Name):
        return [node]
    assignments = [
        x
        for x in nodes
        if isinstance(x, ast.Assign) and node.id in (getattr(y, "id", None) for y in x.targets)
    ]
    rest = [x for x in nodes if x not in assignments]
    return [node, *(y for x in assignments for y in _choices(x.value, rest))]


def _holds_fraction(node: Any, nodes: Sequence[ast.AST]) -> bool:
    return any(map(_is_fraction, _choices(node, nodes)))


def _is_fraction(node: Any) -> bool:
    match node:
        case ast.Constant(value=value):
            return value in ("nan", "inf", "-inf") or (type(value) is float and value % 1 != 0)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in ("nan", "inf")
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return any(map(_is_fraction, items))
        case ast.UnaryOp(operand=inner) | ast.BinOp(left=inner, op=ast.Mult()):
            return _is_fraction(inner)
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=arguments):
            return name in _FILLING and any(map(_is_fraction, arguments))
    return False

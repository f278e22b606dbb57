"""Where notebooks keep the text of cells that Python has no lines for, and what they do to it."""

from __future__ import annotations

import ast
import dis
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any

#: Before a name with a leading underscore, which marimo makes private to its cell.
_CELL_PREFIX = re.compile(r"_cell_[\w-]+")


def cells(namespace: dict[str, Any]) -> Iterator[str]:
    """The texts that a function with these globals may come from, the likeliest first."""
    if "get_ipython" in namespace and (shell := namespace["get_ipython"]()):
        for entry in reversed(shell.history_manager.input_hist_parsed):
            yield from _under_magics(entry, shell.transform_cell)
    runtime = sys.modules.get("marimo._runtime.context.types")
    if runtime and (context := runtime.safe_get_context()):
        yield from (cell.code for cell in list(context.graph.cells.values()))


def _under_magics(entry: str, transform: Callable[[str], str]) -> Iterator[str]:
    """IPython makes a call of a magic such as ``%%time``, with the code as a string."""
    for node in ast.walk(parsed(entry)) if "_magic(" in entry else ():
        match node:
            case ast.Call(ast.Attribute(attr="run_cell_magic" | "run_line_magic"), [_, *texts]):
                line, *body = (str(getattr(text, "value", "")) for text in texts)
                for text in map(transform, [*body, _without_options(line)]):
                    yield text
                    yield from _under_magics(text, transform)


def _without_options(line: str) -> str:
    ends = (line[word.start() :] for word in re.finditer(r"\S+", line))
    return next((end for end in ends if parsed(end).body), "")


def parsed(text: str) -> ast.Module:
    """Empty if it is not Python."""
    try:
        return ast.parse(text)
    except SyntaxError:
        return ast.Module([], [])


def is_renamed(name: str, compiled_name: str) -> bool:
    is_private = name.startswith("_") and compiled_name.endswith(name)
    return is_private and bool(_CELL_PREFIX.fullmatch(compiled_name.removesuffix(name)))


def rename_privates(tree: ast.AST, codes: Iterable[CodeType]) -> None:
    """As marimo has in this code. A local variable of the same name keeps it, so go by position."""
    loaded = {
        (x.positions.end_lineno, x.positions.end_col_offset): x.argval
        for code in codes
        for x in dis.get_instructions(code)
        if x.opcode in dis.hasname and x.positions and _CELL_PREFIX.match(x.argval)
    }

    def renamed(name: str, choices: Iterable[str]) -> str:
        return next((x for x in choices if is_renamed(name, x)), name)

    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = renamed(node.id, [loaded.get((node.end_lineno, node.end_col_offset), "")])
        elif isinstance(node, ast.Global):
            node.names = [renamed(name, loaded.values()) for name in node.names]

"""Functions that are given as one line of text."""

from __future__ import annotations

import ast
import linecache
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def operands_in(text: str, known: Iterable[str]) -> list[str]:
    used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    return sorted(used.intersection(known))


def function_of(text: str, parameters: Sequence[str], prelude: str) -> Callable[..., Any]:
    """The last statement of the text is the result."""
    *statements, result = text.split("; ")
    lines = [f"def case({', '.join(parameters)}):", *statements, f"return {result}"]
    source = f"{prelude}\n" + "\n    ".join(lines) + "\n"
    path = f"<case {zlib.crc32(text.encode())}>"
    # Only a function that has its source is rewritten.
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path
    scope: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(source, path, "exec"), scope)
    return scope["case"]

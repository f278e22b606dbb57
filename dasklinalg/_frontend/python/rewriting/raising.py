"""Where Python says that a ``raise`` or an ``assert`` stands, which decides its info code."""

from __future__ import annotations

import ast
import dis


def place_of(statement: ast.Raise | ast.Assert) -> ast.stmt:
    """A node in the place of the instruction that raises. For ``assert``, Pythons differ."""
    if isinstance(statement, ast.Raise):
        return statement
    try:
        code = compile(ast.Module([statement], []), "", "exec", dont_inherit=True, optimize=0)
    except SyntaxError:  # It yields, or has a meaning only in its function for another reason.
        return statement
    places = [x.positions for x in dis.get_instructions(code) if x.opname == "RAISE_VARARGS"]
    if not places or not places[-1] or None in places[-1]:
        return statement
    return ast.Pass(**places[-1]._asdict())

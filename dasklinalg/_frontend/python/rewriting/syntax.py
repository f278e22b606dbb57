"""The syntax that we model. Anything else is refused, so also what a later Python adds."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator

from dasklinalg._frontend.python.rewriting.source import Function

MODELLED = frozenset(
    """
    FunctionDef ClassDef Return Delete Assign AugAssign AnnAssign For While If With Match Raise Try
    Assert Import ImportFrom Global Nonlocal Expr Pass Break Continue
    BoolOp NamedExpr BinOp UnaryOp Lambda IfExp Dict Set ListComp SetComp DictComp GeneratorExp
    Yield YieldFrom Compare Call FormattedValue JoinedStr Constant Attribute Subscript Starred Name
    List Tuple Slice
    Load Store Del And Or Invert Not UAdd USub
    Add Sub Mult MatMult Div Mod Pow LShift RShift BitOr BitXor BitAnd FloorDiv
    Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn
    comprehension ExceptHandler arguments arg keyword alias withitem match_case
    MatchValue MatchSingleton MatchSequence MatchMapping MatchClass MatchStar MatchAs MatchOr
    TypeAlias TypeVar ParamSpec TypeVarTuple
    """.split()  # noqa: SIM905
)
_IN_WORDS = {
    "TryStar": "except*",
    "AsyncFunctionDef": "An async function",
    "TemplateStr": "A template string",
}
#: These run as our lambdas, which do not see the variables of a class.
_DEFERRED = (ast.BoolOp, ast.IfExp, ast.ListComp, ast.NamedExpr)
#: Code that looks at its own variables would not find them once it is rewritten.
_REFLECTIVE = frozenset({"locals", "eval", "exec"})


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and those in them, but not what lies in inner functions and classes."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from in_scope([node.iter, *node.ifs])
        elif not isinstance(node, Function | ast.AsyncFunctionDef | ast.ClassDef):
            yield from in_scope(ast.iter_child_nodes(node))


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    """It, with its operators, clauses and patterns."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.expr):
            yield from _own_parts(child)


def unmodelled(node: ast.stmt | ast.expr) -> str | None:
    """What to refuse of a statement or an expression, apart from those that it holds."""
    for name in (type(part).__name__ for part in _own_parts(node)):
        if name not in MODELLED:
            return _IN_WORDS.get(name, f"The syntax that Python calls {name}")
    if isinstance(node, ast.Try) and _jumps_out(node.finalbody):
        return "return, break or continue in a finally"
    if isinstance(node, ast.ClassDef) and not all(map(_is_declaration, node.body)):
        return "A class whose body has branches or loops"
    return None


def _jumps_out(statements: list[ast.stmt]) -> bool:
    """That would end the failures which we do not follow through the clause."""
    nodes = list(in_scope(statements))
    has_loop = any(isinstance(x, ast.For | ast.While) for x in nodes)
    kinds = ast.Return if has_loop else (ast.Return, ast.Break, ast.Continue)
    return any(isinstance(x, kinds) for x in nodes)


def _is_declaration(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return not any(isinstance(x, _DEFERRED) for x in in_scope([statement]))
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Pass)


def reflection_in(tree: Function, outer_names: Collection[str]) -> str | None:
    """The built-in function by which it looks at its own variables, if it does."""
    nodes = list(ast.walk(tree))
    own = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    own |= {x.arg for x in nodes if isinstance(x, ast.arg)}
    own |= {x.name for x in nodes if isinstance(x, ast.FunctionDef)}
    for x in nodes:
        if isinstance(x, ast.Call) and isinstance(x.func, ast.Name):
            name = x.func.id
            is_reflective = name in _REFLECTIVE or (name in ("vars", "dir") and not x.args)
            if is_reflective and name not in own and name not in outer_names:
                return name
    return None

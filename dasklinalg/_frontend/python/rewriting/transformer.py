"""Rewriting a function so that its constructs call `hooks`.

Each block of statements becomes an inner function that shares the variables, so a hook can run it
once for each path, and can read and set the variables through their cells. For instance,

    if x > 0:                    def block():
        return y                     nonlocal x, y
                                     hooks.return_(hooks.current(y))
                                 hooks.if_(hooks.binary("gt", hooks.current(x), 0), block, None)
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dasklinalg._frontend.python.rewriting.patterns import WithoutMatch
from dasklinalg._frontend.python.rewriting.raising import place_of
from dasklinalg._frontend.python.rewriting.source import Function
from dasklinalg._frontend.python.rewriting.syntax import in_scope, unmodelled
from dasklinalg._frontend.tracers.unrewritten import HOOKS

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitXor: "xor"},
    **{ast.LShift: "lshift", ast.RShift: "rshift", ast.BitAnd: "and", ast.BitOr: "or"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
    **{ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in"},
}
_UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
#: A generator expression that one of these takes is used up there, so it can run as loops.
_CONSUMERS = frozenset(
    {"next", "sum", "fsum", "prod", "min", "max", "any", "all", "list", "tuple", "sorted"}
)
_COMBINERS = "zip", "enumerate", "reversed"

#: These hooks do what one instruction does in Python, and take its place in the source. That gives
#: a failure the same `Site` as in the plain loop. The others stand for statements or their parts.
_IN_PLACE = frozenset(
    {"attribute", "attribute_to_update", "augmented", "binary", "call", "chain"}
    | {"consumed", "current", "item", "item_to_update", "raise_", "unary", "where"}
)

_SAME_IN_A_GENERATOR = (ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AugAssign, ast.AnnAssign)


def _holds(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(inner, kinds) for inner in ast.walk(node))


def _runs_as_loops(node: ast.ListComp | ast.GeneratorExp) -> bool:
    """Its lambdas would see the last value of a variable, which each iteration of ours has anew."""
    return not _holds(node, ast.Lambda)


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _is_unpacking(target: ast.expr) -> bool:
    return isinstance(target, ast.Tuple | ast.List)


def _names_bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
            yield name
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
            yield name
        case ast.MatchStar(name=str(name)) | ast.MatchMapping(rest=str(name)):
            yield name


@dataclass
class _Scope:
    own: list[str]
    shared: list[str] = field(default_factory=list)
    global_: list[str] = field(default_factory=list)
    #: A generator must keep its own statements, which cannot then depend on data.
    keeps_statements: bool = False

    @classmethod
    def of(cls, function: Function) -> _Scope:
        body = function.body
        nodes = list(in_scope(body if isinstance(body, list) else [body]))
        shared, global_ = (
            [name for x in nodes if isinstance(x, kind) for name in x.names]
            for kind in (ast.Nonlocal, ast.Global)
        )
        arguments = [x.arg for x in in_scope([function.args]) if isinstance(x, ast.arg)]
        bound = dict.fromkeys([*arguments, *(n for x in nodes for n in _names_bound_by(x))])
        own = [name for name in bound if name not in shared + global_]
        is_generator = any(isinstance(x, ast.Yield | ast.YieldFrom) for x in nodes)
        return cls(own, shared, global_, is_generator)


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _tuple(items: Iterable[Any]) -> ast.Tuple:
    return ast.Tuple([x if isinstance(x, ast.expr) else ast.Constant(x) for x in items], ast.Load())


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _later(expression: ast.expr, *parameters: str) -> ast.Lambda:
    return ast.Lambda(_parameters(*parameters), expression)


def _at(origin: Any, node: Any) -> Any:
    """On the first line of the origin alone, so that an error there names that line."""
    node.lineno = node.end_lineno = origin.lineno
    node.col_offset = node.end_col_offset = 0
    return node


def _hook(origin: ast.AST, name: str, *arguments: Any, keywords: Sequence[Any] = ()) -> Any:
    function = _at(origin, ast.Attribute(_name(HOOKS), name, ast.Load()))
    call = ast.Call(function, _tuple(arguments).elts, list(keywords))
    return ast.copy_location(call, origin) if name in _IN_PLACE else _at(origin, call)


def _do(origin: ast.AST, name: str, *arguments: Any) -> Any:
    return _at(origin, ast.Expr(_hook(origin, name, *arguments)))


class _Expressions(ast.NodeTransformer):
    def __init__(self, owner: str | None) -> None:
        self._owner, self._scopes = (owner or "").lstrip("_"), list[_Scope]()
        self._numbers = itertools.count()

    def _fresh(self) -> str:
        return f"{HOOKS}{next(self._numbers)}"

    def _mangled(self, name: str) -> str:
        is_private = self._owner and name.startswith("__") and not name.endswith("__")
        return f"_{self._owner}{name}" if is_private else name

    def visit_Name(self, node: ast.Name) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return node
        is_own = any(node.id in scope.own for scope in self._scopes)
        return _hook(node, "current" if is_own else "outer", node)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if getattr(node.value, "id", None) == HOOKS:
            return node
        if isinstance(node.ctx, ast.Load):
            return _hook(node, "attribute", self.visit(node.value), self._mangled(node.attr))
        node.value = _hook(node, "Attributes", self.visit(node.value))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if isinstance(node.ctx, ast.Load):
            return _hook(node, "item", self.visit(node.value), self.visit(node.slice))
        node.value = _hook(node, "Items", self.visit(node.value))
        node.slice = self.visit(node.slice)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        if _is_literal(node.left) and _is_literal(node.right):
            # Python works it out when it compiles, so it means the same even under Numba.
            return node
        operands = self.visit(node.left), self.visit(node.right)
        return _hook(node, "binary", _OPERATORS[type(node.op)], *operands)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _hook(node, "not_", self._test(node.operand))
        if isinstance(node.operand, ast.Constant):
            return node
        return _hook(node, "unary", _UNARY[type(node.op)], self.visit(node.operand))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return _hook(node, "joined", *map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        specification = self.visit(node.format_spec) if node.format_spec else ""
        return _hook(node, "formatted", self.visit(node.value), node.conversion, specification)

    def visit_Starred(self, node: ast.Starred) -> Any:
        node.value = self.visit(node.value)
        if isinstance(node.ctx, ast.Load):
            node.value = _hook(node, "unpacked", node.value)
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> Any:
        node.value = _hook(node, "iterable", self.visit(node.value))
        return node

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        self.generic_visit(node)
        node.iter = _hook(node.iter, "iterable", node.iter)
        node.ifs = [_hook(test, "truth", test) for test in node.ifs]
        return node

    def _made(self, node: Any) -> Any:
        is_target = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        self.generic_visit(node)
        return node if is_target else _hook(node, "made", node)

    visit_List = visit_Dict = visit_Set = _made

    def visit_Compare(self, node: ast.Compare) -> Any:
        names = [_OPERATORS[type(operator)] for operator in node.ops]
        first, *others = map(self.visit, (node.left, *node.comparators))
        if len(others) == 1:
            return _hook(node, "binary", names[0], first, others[0])
        return _hook(
            node, "chain", first, *map(_tuple, zip(names, map(_later, others), strict=True))
        )

    def visit_BoolOp(self, node: ast.BoolOp, is_test: bool = False) -> Any:
        """In a test only the truth of its operands matters, so they may be of different kinds."""
        if _holds(node, ast.Yield, ast.YieldFrom):
            return self.generic_visit(node)
        *others, result = (
            _hook(node, "truth", self._test(x)) if is_test else self.visit(x) for x in node.values
        )
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        for value in reversed(others):
            result = _hook(node, name, value, _later(result))
        return result

    def _test(self, node: ast.expr) -> Any:
        return self.visit_BoolOp(node, True) if isinstance(node, ast.BoolOp) else self.visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if _holds(node, ast.Yield, ast.YieldFrom):
            return self.generic_visit(node)
        test, choices = self._test(node.test), map(self.visit, (node.body, node.orelse))
        return _hook(node, "either", test, *map(_later, choices))

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        """It may now lie in a lambda of ours, which must not get a variable of its own."""
        if node.target.id in self._scopes[-1].global_:
            return self.generic_visit(node)
        return _hook(node, "bind", _later(_name(node.target.id)), self.visit(node.value))

    def visit_Call(self, node: ast.Call) -> Any:
        name = getattr(node.func, "id", getattr(node.func, "attr", None))
        if name == "super" and not node.args and self._scopes[0].own:
            node.args = [_name("__class__"), _name(self._scopes[0].own[0])]
            return node
        if name == "globals":
            return node
        first = node.args[0] if node.args else node
        if name in _CONSUMERS and isinstance(first, ast.GeneratorExp) and _runs_as_loops(first):
            loops = self.visit(ast.copy_location(ast.ListComp(first.elt, first.generators), first))
            others, keywords = map(self.visit, node.args[1:]), list(map(self.visit, node.keywords))
            taker = self.visit(node.func)
            return _hook(node, "consumed", taker, loops.args[0], *others, keywords=keywords)
        if name in _CONSUMERS - {"next", "any", "all"} and isinstance(first, ast.GeneratorExp):
            node.args[0] = ast.copy_location(ast.ListComp(first.elt, first.generators), first)
        is_choice = name == "where" and len(node.args) == 3 and not node.keywords
        is_choice = is_choice and not _holds(node, ast.Starred, ast.Yield, ast.YieldFrom)
        self.generic_visit(node)
        if is_choice:
            return _hook(node, "where", node.func, node.args[0], *map(_later, node.args[1:]))
        return _hook(node, "call", node.func, *node.args, keywords=node.keywords)

    def _iterable(self, node: ast.expr) -> Any:
        """``zip`` and its kin would hide what they run over."""
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _COMBINERS:
            keywords = list(map(self.visit, node.keywords))
            arguments = map(self._iterable, node.args)
            return _hook(node, "combined", self.visit(node.func), *arguments, keywords=keywords)
        return self.visit(node)

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        self._visit_defaults(node.args)
        if not _holds(node, ast.NamedExpr):
            self._scopes.append(_Scope.of(node))
            node.body = self.visit(node.body)
            self._scopes.pop()
        return node

    def _visit_defaults(self, arguments: ast.arguments) -> None:
        arguments.defaults = list(map(self.visit, arguments.defaults))
        arguments.kw_defaults = [x and self.visit(x) for x in arguments.kw_defaults]

    def _comprehension(self, node: Any) -> Any:
        targets = (x for loop in node.generators for x in ast.walk(loop.target))
        self._scopes.append(_Scope([name for x in targets for name in _names_bound_by(x)]))
        is_loop = isinstance(node, ast.ListComp) and _runs_as_loops(node)
        result = self._as_loops(node) if is_loop else self._made(node)
        self._scopes.pop()
        return result

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def _as_loops(self, node: ast.ListComp) -> Any:
        add = self._fresh()
        iteration = _at(node, ast.Call(_name(add), [self.visit(node.elt)], []))
        for loop in reversed(node.generators):
            for test in reversed(loop.ifs):
                iteration = _hook(test, "if_", self._test(test), _later(iteration), None)
            # A comprehension over the one element is what can unpack it in an expression.
            item = self._fresh()
            once = ast.ListComp(
                iteration, [ast.comprehension(loop.target, _tuple([_name(item)]), [], 0)]
            )
            iteration = _hook(node, "for_", self._iterable(loop.iter), _later(once, item), None)
        return _hook(node, "listed", _later(iteration, add))


class _Statements(_Expressions):
    def _statements(self, nodes: Iterable[ast.stmt]) -> list[ast.stmt]:
        visited = map(self.visit, nodes)
        return [x for new in visited for x in (new if isinstance(new, list) else [new])]

    def _block(self, before: list[Any], body: list[ast.stmt], target: Any = None) -> Any:
        """Define a function for these statements. It takes the target's value, if there is one."""
        if not body:
            return None
        scope, name, origin = self._scopes[-1], self._fresh(), body[0]
        parameters = [] if target is None else [self._fresh()]
        declarations = ast.Nonlocal(scope.own + scope.shared), ast.Global(scope.global_)
        start: list[Any] = [x for x in declarations if x.names]
        if target:
            value = _name(parameters[0])
            value = _hook(target, "unpacked", value) if _is_unpacking(target) else value
            start.append(ast.copy_location(ast.Assign([self.visit(target)], value), target))
        definition: Any = ast.parse(f"def {name}({', '.join(parameters)}): pass").body[0]
        for argument in definition.args.args:
            _at(origin, argument)
        definition.body = start + self._statements(body)
        before.append(_at(origin, definition))
        return _name(name)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        self._visit_defaults(node.args)
        node.decorator_list = list(map(self.visit, node.decorator_list)) if self._scopes else []
        self._scopes.append(scope := _Scope.of(node))
        body: list[Any] = [
            ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(None), None, 1)
            for name in scope.own
        ]
        if node.args.kwarg:
            body.append(_do(node, "made", _name(node.args.kwarg.arg)))
        if scope.keeps_statements:
            node.body = body + self._statements(node.body)
        else:
            documentation = node.body[:1] if ast.get_docstring(node) else []
            block = self._block(body, node.body)
            cells = (_later(_tuple(map(_name, names))) for names in (scope.own, scope.shared))
            call = _hook(node, "function", block, *cells, _tuple(scope.global_))
            node.body = [*documentation, *body, _at(node, ast.Return(call))]
        self._scopes.pop()
        return node

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt | ast.expr) and (syntax := unmodelled(node)):
            return (_do if isinstance(node, ast.stmt) else _hook)(node, "unknown", syntax)
        is_kept = isinstance(node, ast.stmt) and self._scopes and self._scopes[-1].keeps_statements
        if is_kept and not isinstance(node, _SAME_IN_A_GENERATOR):
            self.generic_visit(node)
            if isinstance(node, ast.For):
                node.iter = _hook(node, "iterable", node.iter)
            elif isinstance(node, ast.If | ast.While | ast.Assert):
                node.test = _hook(node, "truth", node.test)
            return node
        return super().visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        """Its methods are rewritten when they are called."""
        statement: Any
        for statement in node.body:
            is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
            if is_assignment and statement.value and not _holds(statement, ast.Lambda):
                statement.value = self.visit(statement.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.generic_visit(node)
        if len(node.targets) == 1 and _is_unpacking(node.targets[0]):
            node.value = _hook(node, "unpacked", node.value)
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        names = (name for alias in node.names for name in _names_bound_by(alias))
        return [node, *(_do(node, "outer", _name(name)) for name in names)]

    def visit_With(self, node: ast.With) -> Any:
        first, *others = node.items
        body: Any = [ast.copy_location(ast.With(others, node.body), node)] if others else node.body
        before: list[Any] = []
        block = self._block(before, body, first.optional_vars or False)
        return [*before, _do(node, "with_", self.visit(first.context_expr), block)]

    def visit_Nonlocal(self, node: Any) -> Any:
        return _at(node, ast.Pass())

    visit_Global = visit_Nonlocal

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.visit(ast.copy_location(plain, node))

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target, operator, value = node.target, _OPERATORS[type(node.op)], self.visit(node.value)
        if isinstance(target, ast.Name):
            old = self.visit(ast.copy_location(_name(target.id), target))
            return _at(node, ast.Assign([target], _hook(node, "augmented", operator, old, value)))
        operate = ast.Attribute(_name(HOOKS), "augmented", ast.Load())
        if isinstance(target, ast.Attribute):
            place = _hook(
                target, "attribute_to_update", self.visit(target.value), self._mangled(target.attr)
            )
        else:
            place = _hook(
                target, "item_to_update", self.visit(target.value), self.visit(target.slice)
            )
        update = ast.copy_location(
            ast.Call(place, [operate, ast.Constant(operator), value], []), node
        )
        return _at(node, ast.Expr(update))

    def visit_If(self, node: ast.If) -> Any:
        before: list[Any] = []
        blocks = self._block(before, node.body), self._block(before, node.orelse)
        return [*before, _do(node, "if_", self._test(node.test), *blocks)]

    def visit_For(self, node: ast.For) -> Any:
        before: list[Any] = []
        blocks = self._block(before, node.body, node.target), self._block(before, node.orelse)
        return [*before, _do(node, "for_", self._iterable(node.iter), *blocks)]

    def visit_While(self, node: ast.While) -> Any:
        before: list[Any] = []
        blocks = self._block(before, node.body), self._block(before, node.orelse)
        return [*before, _do(node, "while_", _later(self._test(node.test)), *blocks)]

    def visit_Try(self, node: ast.Try) -> Any:
        before: list[Any] = []
        handlers = []
        for handler in node.handlers:
            classes = self.visit(handler.type) if handler.type else _name("BaseException")
            target = _at(handler, ast.Name(handler.name, ast.Store())) if handler.name else False
            handlers.append(_tuple([_later(classes), self._block(before, handler.body, target)]))
        body, orelse, final = (
            self._block(before, x) for x in (node.body, node.orelse, node.finalbody)
        )
        return [*before, _do(node, "try_", body, _tuple(handlers), orelse, final)]

    def visit_Return(self, node: ast.Return) -> Any:
        return _do(node, "return_", node.value and self.visit(node.value))

    def visit_Break(self, node: ast.Break) -> Any:
        return _do(node, "break_")

    def visit_Continue(self, node: ast.Continue) -> Any:
        return _do(node, "continue_")

    def visit_Raise(self, node: ast.Raise) -> Any:
        return _do(node, "raise_", *(self.visit(x) for x in (node.exc, node.cause) if x))

    def visit_Assert(self, node: ast.Assert) -> Any:
        place = place_of(node)
        error = ast.Call(_name("AssertionError"), [self.visit(node.msg)] if node.msg else [], [])
        failing = _later(_hook(place, "raise_", _at(node, error)))
        return _do(node, "if_", self._test(node.test) if __debug__ else True, None, failing)


def rewritten(tree: Function, owner: str | None) -> Function:
    """The tree is used up."""
    if isinstance(tree, ast.Lambda):
        definition: Any = ast.copy_location(ast.parse("def function(): pass").body[0], tree)
        definition.args, definition.body = tree.args, [_at(tree.body, ast.Return(tree.body))]
        tree = definition
    return _Statements(owner).visit(WithoutMatch().visit(tree))

"""A user's function in the plain loop, where each call first asks what stands for the callee.

NumPy's protocols are not enough: `np.asarray` takes off what makes an operand's integers and gaps
those of a kernel, and SciPy never asks.
"""

from __future__ import annotations

import ast
import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._api.loop_linalg import with_our_rules
from dasklinalg._common.authors import Author, author_of
from dasklinalg._frontend.python.rewriting.source import (
    NoSource,
    compiled,
    receive,
    source_of,
    sources_to_send,
)
from dasklinalg._runtime.plain_loop.gaps import (
    as_masked_array,
    by_the_rules,
    check_outputs,
    holds_gaps,
)
from dasklinalg._runtime.plain_loop.integers import holds_integers, widening, widening_list

_HOOK = "_dl_callee"
#: Code that looks at its own variables would find the hook among them.
_REFLECTIVE = frozenset({"locals", "vars"})
#: Nothing stands for these, nor for a ufunc, and asking takes time.
_PLAIN = frozenset({"abs", "float", "int", "len", "max", "min", "range", "math"})
_ROUTINES = (types.FunctionType, types.BuiltinFunctionType, type(np.sum))


class _Asking(ast.NodeTransformer):
    """An inner function is rewritten when it is called, so that it can also be traced."""

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        head = node.func.value if isinstance(node.func, ast.Attribute) else node.func
        name, attribute = getattr(head, "id", None), getattr(node.func, "attr", "")
        is_ufunc = name == "np" and isinstance(vars(np).get(attribute), np.ufunc)
        if name not in _PLAIN and not is_ufunc:
            node.func = _hooked(node.func)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.Compare:
        self.generic_visit(node)
        right = node.comparators[0]
        name = getattr(right, "attr", getattr(right, "id", None))
        if isinstance(node.ops[0], ast.Is | ast.IsNot) and name == "masked":
            unwrap = ast.Attribute(ast.Name(_HOOK, ast.Load()), "as_masked_array", ast.Load())
            node.left = ast.copy_location(ast.Call(unwrap, [node.left], []), node.left)
        return node

    def _as_it_is(self, node: ast.AST) -> ast.AST:
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = visit_ClassDef = _as_it_is


def _hooked(callee: ast.expr) -> ast.expr:
    hook = ast.Attribute(ast.Name(_HOOK, ast.Load()), "standing_for", ast.Load())
    return ast.copy_location(ast.Call(hook, [callee], []), callee)


#: By the code and its file. None where it runs as it is.
_new_codes: dict[tuple[types.CodeType, str], types.CodeType | None] = {}
_MOST_CODES = 1024


def _new_code(function: types.FunctionType) -> types.CodeType | None:
    code = function.__code__
    if (key := (code, code.co_filename)) in _new_codes:
        return _new_codes.get(key)
    try:
        source = source_of(function)
        _Asking().generic_visit(source.tree)
        new: types.CodeType | None = compiled(source, code, [_HOOK])
        # Not those of the old code, in which pytest may have rewritten the assertions.
        new = None if new and _REFLECTIVE & set(new.co_names) else new
    except NoSource:
        new = None
    if len(_new_codes) > _MOST_CODES:
        _new_codes.clear()
    _new_codes[key] = new
    return new


class InLoop:
    """``has_special_operands`` tells whether any holds integers or may be masked."""

    as_masked_array = staticmethod(as_masked_array)

    def __init__(self, function: Callable[..., Any], has_special_operands: bool) -> None:
        self.function, self._has_special_operands = function, has_special_operands
        self._package = _module_of(getattr(function, "func", function)).partition(".")[0]
        self._callees: dict[Any, Any] = {}
        self._own: Any = None

    def __call__(self, *operands: Any) -> Any:
        if self._own is None:
            self._own = self.standing_for(self.function)
        returned = self._own(*operands)
        if self._has_special_operands:
            check_outputs(returned)
        return returned

    def __reduce__(self) -> tuple[Any, ...]:
        sources = sources_to_send(self.function)
        return _received, (self.function, self._has_special_operands, sources)

    def standing_for(self, callee: Any) -> Any:
        kind = type(callee)
        if kind is types.BuiltinMethodType and not isinstance(
            callee.__self__, types.ModuleType | None
        ):
            return functools.partial(_converted, callee) if callee.__name__ == "astype" else callee
        if kind is np.ufunc:
            return callee
        # A function that is made anew for each matrix is not worth keeping.
        is_inner = kind is types.FunctionType and "<locals>" in callee.__qualname__
        if kind not in _ROUTINES or is_inner:
            return self._made_for(callee)
        if callee not in self._callees:
            self._callees[callee] = self._made_for(callee)
        return self._callees[callee]

    def _made_for(self, callee: Any) -> Any:
        if isinstance(callee, functools.partial):
            inner = self.standing_for(callee.func)
            return functools.partial(inner, *callee.args, **callee.keywords)
        if isinstance(callee, types.MethodType):
            if not self._is_users(callee.__func__):
                return callee
            return types.MethodType(self.standing_for(callee.__func__), callee.__self__)
        if self._is_users(callee):
            return self._rewritten(callee)
        if type(callee) is type and callee.__new__ is object.__new__:
            is_users = self._is_users(callee.__init__)  # type: ignore[misc]
            return functools.partial(self._instance, callee) if is_users else callee
        if self._is_users(own := getattr(type(callee), "__call__", None)):  # noqa: B004
            return types.MethodType(self.standing_for(own), callee)
        return self._for_library(callee)

    def _is_users(self, function: Any) -> bool:
        if type(function) is not types.FunctionType:
            return False
        package = function.__globals__.get("__name__", "").partition(".")[0]
        author = author_of(function.__code__.co_filename)
        return author is Author.USER or (author is Author.PACKAGE and package == self._package)

    def _rewritten(self, function: types.FunctionType) -> Any:
        if (code := _new_code(function)) is None:
            return function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        cells[_HOOK] = types.CellType(self)
        closure = tuple(cells[name] for name in code.co_freevars)
        new = types.FunctionType(
            code, function.__globals__, function.__name__, function.__defaults__, closure
        )
        new.__kwdefaults__ = function.__kwdefaults__
        return new

    def _instance(self, kind: type, /, *arguments: Any, **keywords: Any) -> Any:
        instance: Any = object.__new__(kind)
        # The __init__ of a dataclass has no source, so it must find the rewritten method itself.
        attributes = getattr(instance, "__dict__", {})
        if hasattr(kind, "__post_init__"):
            attributes["__post_init__"] = self.standing_for(instance.__post_init__)
        self.standing_for(instance.__init__)(*arguments, **keywords)
        attributes.pop("__post_init__", None)
        return instance

    def _for_library(self, callee: Any) -> Any:
        module = _module_of(callee)
        own = (type(callee) in _ROUTINES and module and with_our_rules(callee)) or callee
        if not self._has_special_operands:
            return own
        is_vectorized = hasattr(type(callee), "traced_parts")
        if callee is isinstance or is_vectorized or f"{module}.".startswith("numpy.ma."):
            return functools.partial(_on_masked_arrays, callee)
        is_function = isinstance(callee, (*_ROUTINES, type))
        if is_function and module.partition(".")[0] in ("numpy", "scipy", "dasklinalg"):
            return functools.partial(_as_in_a_kernel, callee, own)
        return callee


def _module_of(x: Any) -> str:
    return module if isinstance(module := getattr(x, "__module__", None), str) else ""


def _received(function: Callable[..., Any], has_special_operands: bool, sources: Any) -> InLoop:
    receive(sources)
    return InLoop(function, has_special_operands)


def _converted(astype: Any, /, *arguments: Any, **keywords: Any) -> Any:
    result = astype(*arguments, **keywords)
    is_short = result.dtype.kind in "iu" and result.dtype.itemsize < 8
    return widening(result) if is_short and astype.__self__.dtype.kind == "f" else result


def _on_masked_arrays(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    options = {name: as_masked_array(x) for name, x in keywords.items()}
    return function(*as_masked_array(arguments), **options)


def _as_in_a_kernel(function: Any, own: Any, /, *arguments: Any, **keywords: Any) -> Any:
    given = (*arguments, *keywords.values())
    if holds_gaps(given):
        return by_the_rules(function, own, arguments, keywords)
    if holds_integers(given):
        return widening(own(*map(widening_list, arguments), **keywords))
    return own(*arguments, **keywords)

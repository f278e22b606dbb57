"""A user's function in the plain loop, where each call first asks what replaces the callee.

NumPy's protocols are not enough: `np.asarray` takes off what makes an operand's integers and gaps
those of a kernel, and SciPy never asks.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import copy
import functools
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from dasklinalg._common.authors import Author, author_of_module, is_users_function
from dasklinalg._common.caches import LRU
from dasklinalg._frontend.python.rewriting.source import NoSource, compiled, source_of
from dasklinalg._frontend.tracers.registry import Masks, record_of
from dasklinalg._runtime.plain_loop.gaps import as_masked_array, by_the_rules, holds_gaps
from dasklinalg._runtime.plain_loop.integers import holds_integers, widening, widening_list
from dasklinalg._runtime.plain_loop.linalg import with_our_rules
from dasklinalg._runtime.plain_loop.sorting import stable_argsort

_HOOK, _PLAIN = "_dl_callee", "_dl_plain"
_REPLACED_METHODS = frozenset({"astype", "argsort"})
#: Nothing replaces their methods, except for those named above.
_PLAIN_CLASSES = frozenset({np.ndarray, np.float64, float, list, dict, set, str})
#: Code that looks at its own variables would find the hook among them.
_REFLECTIVE = frozenset({"locals", "vars"})
_ROUTINES = (FunctionType, BuiltinFunctionType, type(np.sum))
_HASHED_BY_IDENTITY = frozenset({*_ROUTINES, np.ufunc, type})


class _Asking(ast.NodeTransformer):
    """An inner function is rewritten when it is called, so that it can also be traced."""

    def __init__(self, function: FunctionType, has_special_operands: bool) -> None:
        code, self._has_special_operands = function.__code__, has_special_operands
        self._own = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        self._globals = function.__globals__

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        # Asking takes time, so it is settled here for what a library's module holds.
        callee = self._of_a_library(node.func)
        if callee is not None and _for_library(callee, self._has_special_operands) is callee:
            return node
        asking, method = copy.copy(node), node.func
        asking.func = self._asking(method)
        owner = method.value if isinstance(method, ast.Attribute) and callee is None else None
        if not isinstance(owner, ast.Name) or getattr(method, "attr", "") in _REPLACED_METHODS:
            return asking
        # The call is written twice, which calls among its arguments would multiply.
        if any(isinstance(x, ast.Call) and x is not node for x in ast.walk(node)):
            return asking
        is_plain = ast.parse(f"{owner.id}.__class__ in {_PLAIN}", mode="eval").body
        for each in ast.walk(is_plain):
            ast.copy_location(each, owner)
        return ast.copy_location(ast.IfExp(is_plain, node, asking), node)

    def visit_Compare(self, node: ast.Compare) -> ast.Compare:
        self.generic_visit(node)
        right = node.comparators[0]
        name = getattr(right, "attr", getattr(right, "id", None))
        if isinstance(node.ops[0], ast.Is | ast.IsNot) and name == "masked":
            node.left = self._asking(node.left, "as_masked_array")
        return node

    def _as_it_is(self, node: ast.AST) -> ast.AST:
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = visit_ClassDef = _as_it_is

    def _asking(self, node: ast.expr, question: str = "replacement_for") -> ast.expr:
        hook = ast.Attribute(ast.Name(_HOOK, ast.Load()), question, ast.Load())
        return ast.copy_location(ast.Call(hook, [node], []), node)

    def _of_a_library(self, node: ast.expr) -> Any:
        """What a name such as ``len`` or ``np.fft.fft`` means. None for any other expression."""
        if isinstance(node, ast.Attribute):
            module = self._of_a_library(node.value)
            return vars(module).get(node.attr) if isinstance(module, ModuleType) else None
        if not isinstance(node, ast.Name) or node.id in self._own:
            return None
        if node.id not in self._globals:
            return vars(builtins).get(node.id)
        found = self._globals[node.id]
        is_module = isinstance(found, ModuleType)
        return found if is_module and author_of_module(found.__name__) <= Author.LIBRARY else None


#: By the code, its file and the kind of operands. It is the code itself if that runs as it is.
_new_codes: LRU[tuple[CodeType, str, bool], CodeType] = LRU(1024)


def _new_code(function: FunctionType, has_special_operands: bool) -> CodeType:
    code = function.__code__
    if (new := _new_codes.get(key := (code, code.co_filename, has_special_operands))) is None:
        new, asking = code, _Asking(function, has_special_operands)
        with contextlib.suppress(NoSource):
            asking.generic_visit((source := source_of(function)).tree)
            # Not the names of the old code, in which pytest may have rewritten the assertions.
            if _REFLECTIVE.isdisjoint((own := compiled(source, code, [_HOOK, _PLAIN])).co_names):
                new = own
        _new_codes[key] = new
    return new


class Callees:
    """What runs in place of each function that the user's code calls, its own included.

    ``has_special_operands`` tells whether any operand holds integers or may be masked.
    """

    as_masked_array = staticmethod(as_masked_array)

    def __init__(self, function: Callable[..., Any], has_special_operands: bool) -> None:
        self._has_special_operands = has_special_operands
        self._package = _module_of(getattr(function, "func", function)).partition(".")[0]
        # It is bounded, since a function may be made anew for each item.
        self._kept_for = functools.lru_cache(maxsize=256)(self._made_for)

    def replacement_for(self, callee: Any) -> Any:
        kind = type(callee)
        if kind is BuiltinFunctionType and type(callee.__self__) is not ModuleType:
            return _for_method(callee)
        return self._kept_for(callee) if kind in _HASHED_BY_IDENTITY else self._made_for(callee)

    def _made_for(self, callee: Any) -> Any:
        if isinstance(callee, functools.partial):
            inner = self.replacement_for(callee.func)
            return functools.partial(inner, *callee.args, **callee.keywords)
        if isinstance(callee, MethodType):
            if not self._is_users(callee.__func__):
                return callee
            return MethodType(self.replacement_for(callee.__func__), callee.__self__)
        if self._is_users(callee):
            return self._rewritten(callee)
        if type(callee) is type and callee.__new__ is object.__new__:
            is_users = self._is_users(callee.__init__)  # type: ignore[misc]
            return functools.partial(self._instance, callee) if is_users else callee
        if self._is_users(own := getattr(type(callee), "__call__", None)):  # noqa: B004
            return MethodType(self.replacement_for(own), callee)
        return _for_library(callee, self._has_special_operands)

    def _is_users(self, function: Any) -> bool:
        return is_users_function(function, self._package)

    def _rewritten(self, function: FunctionType) -> Any:
        if (code := _new_code(function, self._has_special_operands)) == function.__code__:
            return function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        cells |= {_HOOK: CellType(self), _PLAIN: CellType(_PLAIN_CLASSES)}
        closure = tuple(cells[name] for name in code.co_freevars)
        new = FunctionType(
            code, function.__globals__, function.__name__, function.__defaults__, closure
        )
        new.__kwdefaults__ = function.__kwdefaults__
        return new

    def _instance(self, kind: type, /, *arguments: Any, **keywords: Any) -> Any:
        instance: Any = object.__new__(kind)
        # The __init__ of a dataclass has no source, so it must find the rewritten method itself.
        attributes = getattr(instance, "__dict__", {})
        if hasattr(kind, "__post_init__"):
            attributes["__post_init__"] = self.replacement_for(instance.__post_init__)
        self.replacement_for(instance.__init__)(*arguments, **keywords)
        attributes.pop("__post_init__", None)
        return instance


def _for_method(method: BuiltinFunctionType) -> Any:
    if method.__name__ == "astype":
        return functools.partial(_converted, method)
    if method.__name__ == "argsort" and isinstance(method.__self__, np.ndarray):
        return functools.partial(stable_argsort, method.__self__)
    return method


def _for_library(callee: Any, has_special_operands: bool) -> Any:
    module = _module_of(callee)
    own = (type(callee) in _ROUTINES and module and with_our_rules(callee)) or callee
    if callee is np.argsort:
        own = stable_argsort
    if not has_special_operands:
        return own
    is_vectorized = hasattr(type(callee), "traced_parts")
    knows_masks = f"{module}.".startswith("numpy.ma.") or (
        type(callee) in _ROUTINES and record_of(callee).masks is Masks.OMITTED
    )
    if callee is isinstance or is_vectorized or knows_masks:
        return functools.partial(_on_masked_arrays, callee)
    is_function = isinstance(callee, (*_ROUTINES, type))
    if is_function and module.partition(".")[0] in ("numpy", "scipy", "dasklinalg"):
        return functools.partial(_as_in_a_kernel, callee, own)
    return callee


def _module_of(x: Any) -> str:
    return module if isinstance(module := getattr(x, "__module__", None), str) else ""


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

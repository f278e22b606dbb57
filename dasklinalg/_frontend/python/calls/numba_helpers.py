"""Functions under ``numba.njit``. Their source is traced, with the meaning that Numba gives it.

Numba is never imported. Its numbers differ from Python's in these ways: Python's floats are float64
beside float32 too, truth values add up, `math` gives NaN and Inf where it would raise, and only the
``error_model`` decides whether to divide by zero raises.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from dasklinalg._common.authors import is_users
from dasklinalg._frontend.python.calls.functions import as_written, run
from dasklinalg._frontend.python.control.branches import for_each_kind, in_each_case
from dasklinalg._frontend.python.control.special import call
from dasklinalg._frontend.python.merging.boxes import PYTHON_NUMBERS, is_same
from dasklinalg._frontend.python.merging.places import Variable
from dasklinalg._frontend.python.merging.uncertain import (
    ARITHMETIC,
    Alternatives,
    ArrayOrNumber,
    resolved,
)
from dasklinalg._frontend.python.objects.items import current
from dasklinalg._frontend.python.rewriting.source import numba_source
from dasklinalg._frontend.python.state.function_trace import the_function_trace
from dasklinalg._frontend.tracers.integers import bounds_of
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import Array, Value, name_of

#: NumPy's function for each of `math` that raises outside its domain, or where it overflows.
_NEVER_RAISING: dict[Any, np.ufunc] = {
    **{getattr(math, x): getattr(np, x) for x in ("sqrt", "log", "log2", "log10", "log1p", "exp")},
    **{getattr(math, x): getattr(np, x) for x in ("expm1", "sin", "cos", "tan", "sinh", "cosh")},
    **{getattr(math, f"a{x}"): getattr(np, f"arc{x}") for x in ("sin", "cos", "cosh", "tanh")},
    math.pow: np.power,
}
_DIVISIONS = "truediv", "floordiv", "mod"


def call_like_numba(dispatcher: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    function, options = dispatcher.py_func, getattr(dispatcher, "targetoptions", {})
    if options.get("forceobj"):
        return call(function, *arguments, **keywords)
    if getattr(dispatcher, "locals", None):
        refuse(
            f"{function.__name__}, whose locals have Numba's types,", "Convert them in its code."
        )
    _check_frozen_values(dispatcher)
    bound = inspect.signature(function).bind(*arguments, **keywords)
    bound.apply_defaults()
    arguments, returned = _as_declared(dispatcher, list(map(current, bound.args)))
    hooks = _hooks(raises=options.get("error_model") != "numpy")
    # Compiled code sets no flag of NumPy's.
    with np.errstate(all="ignore"):
        result = run(as_written(function), arguments, bound.kwargs, hooks)
    return _for_python(result if returned is None else call(returned.type, result))


def _check_frozen_values(dispatcher: Any) -> None:
    """Numba has compiled in the globals and the closure as they were then, and we read them now."""
    function = dispatcher.py_func
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    now = function.__globals__ | {name: Variable(cell).original for name, cell in cells}
    for version in getattr(dispatcher, "overloads", {}).values():
        # A version from Numba's cache on disk has no statements.
        blocks = getattr(getattr(version, "type_annotation", None), "blocks", {})
        for read in (vars(x).get("value") for block in blocks.values() for x in block.body):
            if type(read).__name__ not in ("Global", "FreeVar") or read.name not in now:
                continue
            # Numba swaps some functions, such as prange, for its own.
            is_frozen = numba_source(read.value) or not callable(read.value)
            if is_frozen and not is_same(read.value, now[read.name]):
                refuse(
                    f"{function.__name__}, which Numba compiled for another value of {read.name},",
                    "Pass that value as an argument, or call its recompile().",
                )


def _as_declared(dispatcher: Any, arguments: list[Any]) -> tuple[list[Any], np.dtype[Any] | None]:
    """The arguments as explicit signatures convert them, and the dtype of a returned number."""
    if getattr(dispatcher, "_can_compile", True):
        return arguments, None
    signatures = dispatcher.nopython_signatures
    for signature in signatures:
        dtypes = [_dtype_of(getattr(kind, "dtype", kind)) for kind in signature.args]
        pairs = list(zip(arguments, dtypes, strict=True))
        # Among several signatures, only an exact one is surely Numba's choice.
        exact = [(x, dtype) for x, dtype in pairs if np.ndim(x) or len(signatures) > 1]
        if all(dtype is not None and _dtype(x) == dtype for x, dtype in exact):
            converted = [x if d is None or _dtype(x) == d else call(d.type, x) for x, d in pairs]
            return converted, _dtype_of(signature.return_type)
    refuse(f"{dispatcher.py_func.__name__}, with dtypes that its signatures lack,", "Convert them.")


def _dtype_of(kind: Any) -> np.dtype[Any] | None:
    """None for any of Numba's types but a number."""
    return np.dtype(str(kind)) if str(kind) in np.sctypeDict else None


def _dtype(x: Any) -> Any:
    """None for what is neither a number nor an array."""
    return np.dtype(type(x)) if type(x) in PYTHON_NUMBERS else getattr(x, "dtype", None)


def _for_python(x: Any) -> Any:
    """Numba returns Python's own numbers."""
    if type(x) is tuple:
        return tuple(map(_for_python, x))
    if isinstance(x, Alternatives):
        return in_each_case(x, _for_python)
    return x.item() if isinstance(x, np.generic) or (isinstance(x, Array) and x.is_scalar) else x


def _hooks(raises: bool) -> SimpleNamespace:
    python = the_function_trace().interpreter.hooks

    def arithmetic(hook: Callable[..., Any], name: str, left: Any, right: Any) -> Any:
        if name in ARITHMETIC:
            if ArrayOrNumber in (type(left), type(right)):
                return for_each_kind(arithmetic, hook, name, left, right)
            left, right = _operands(name, current(resolved(left)), current(resolved(right)), raises)
        return hook(name, left, right)

    def unary(name: str, x: Any) -> Any:
        return python.unary(name, _of_numpy(x) if name == "invert" else x)

    def call_inside(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, BuiltinFunctionType) and (own := _NEVER_RAISING.get(function)):
            if len(arguments) != own.nin:
                refuse(f"{name_of(function)} with {len(arguments)} arguments, under Numba,")
            numbers = (
                call(float, x) if _dtype(x).kind in "biu" else x for x in map(resolved, arguments)
            )
            return python.call(own, *numbers)
        if type(function) is FunctionType and is_users(function.__code__.co_filename):
            # That is what ``register_jitable`` leaves.
            return run(function, arguments, keywords, hooks)
        return python.call(function, *arguments, **keywords)

    operators = {
        x: functools.partial(arithmetic, getattr(python, x)) for x in ("binary", "augmented")
    }
    hooks = SimpleNamespace(**vars(python) | operators | {"unary": unary, "call": call_inside})
    return hooks


def _operands(name: str, left: Any, right: Any, raises: bool) -> tuple[Any, Any]:
    """Those for which NumPy's operator gives what Numba's does for these."""
    if _dtype(left) is None or _dtype(right) is None:
        return left, right
    if np.ndim(left) or np.ndim(right):
        return _beside_an_array(left), _beside_an_array(right)
    if name not in ("and", "or", "xor"):
        left, right = (call(int, x) if _dtype(x).kind == "b" else x for x in (left, right))
    is_whole_power = name == "pow" and _dtype(right).kind in "iu"
    if raises and (name in _DIVISIONS or is_whole_power):
        is_by_zero = (left == 0) & (right < 0) if is_whole_power else right == 0
        fail_where(is_by_zero, ZeroDivisionError, "division by zero")
    if _dtype(left).kind in "iu" and _dtype(right).kind in "iu":
        # Counters and indices stay as they are, so that their bounds stay known.
        is_as_in_python = name != "pow" and (raises or name not in _DIVISIONS)
        if is_as_in_python or (is_whole_power and bounds_of(right)[0] >= 0):
            return left, right
    return _of_numpy(left), right if is_whole_power else _of_numpy(right)


def _beside_an_array(x: Any) -> Any:
    return _for_python(x) if _dtype(x).kind in "iu" else _of_numpy(x)


def _of_numpy(x: Any) -> Any:
    """One of Python's numbers, as NumPy's of the same value. Anything else is itself."""
    if isinstance(x, Value) and x.is_python is not False:
        return x.as_python(False)
    return np.array(x)[()] if type(x) in PYTHON_NUMBERS else x

"""Integer operands of the plain loop, whose arithmetic is a kernel's: in int64, and checked."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from dasklinalg._frontend.tracers.integers import is_far_from_floats
from dasklinalg._runtime.plain_loop.iterations import end_iteration

_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_UFUNCS_THAT_GROW = {
    *(np.add, np.subtract, np.multiply, np.power, np.square, np.negative, np.absolute),
    *(np.matmul, np.vecdot, np.left_shift),
}
#: These multiply or subtract without a ufunc, or after they have made plain arrays.
_FUNCTIONS_THAT_GROW = {
    *(np.dot, np.vdot, np.inner, np.outer, np.tensordot, np.einsum, np.cross, np.kron),
    *(np.convolve, np.correlate, np.polyval, np.ediff1d, np.trace, np.linalg.matrix_power),
}
_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "divmod", "pow", "lshift", "rshift")
_OPERATORS = [
    *(f"__{side}{name}__" for name in (*_BINARY, "and", "or", "xor") for side in ("", "r")),
    *("__neg__", "__abs__", "__invert__"),
]
_EXACT = {f"__{name}__": getattr(operator, name) for name in ("add", "sub", "mul")}
_EXACT |= {"__radd__": operator.add, "__rmul__": operator.mul}


def widening(value: Any) -> Any:
    """Integer arrays and NumPy scalars with that arithmetic, and all else as it is."""
    if type(value) is tuple:
        return tuple(map(widening, value))
    if type(value) in SCALAR_TYPES:
        return SCALAR_TYPES[type(value)](value)
    if type(value) is np.ndarray and value.dtype.kind in "iu":
        return value.view(Integers)
    return value


def holds_integers(value: Any) -> bool:
    """Whether any have that arithmetic."""
    if type(value) in (list, tuple):
        return any(map(holds_integers, value))
    return getattr(type(value), "__array_ufunc__", None) is _array_ufunc


def widening_list(value: Any) -> Any:
    """NumPy would make a plain array of a list of such numbers."""
    is_flat = type(value) is list and all(isinstance(x, np.integer) for x in value)
    return widening(np.array(value)) if is_flat and holds_integers(value) else value


def _is_integer(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iu"


def _plain(value: Any) -> Any:
    if isinstance(value, Integers):
        return value.view(np.ndarray)
    return np.asarray(value)[()] if isinstance(value, np.integer) else value


def _in_int64(value: Any) -> Any:
    return _fitted(_plain(value), np.dtype(np.int64)) if _is_integer(value) else _plain(value)


def _fitted(integers: Any, dtype: np.dtype[Any]) -> Any:
    cast = integers.astype(dtype, copy=False)
    if not np.can_cast(integers.dtype, dtype) and (cast != integers).any():
        end_iteration(OverflowError(f"an integer does not fit {dtype}"))
    return cast


def _checked(function: Callable[..., Any], inputs: list[Any], keywords: dict[str, Any]) -> Any:
    result = function(*inputs, **keywords)
    if _is_integer(result) and np.any(is_far_from_floats(result, function, inputs, **keywords)):
        end_iteration(OverflowError("an integer does not fit int64"))
    return result


def _array_ufunc(_: Any, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
    function = ufunc if method == "__call__" else getattr(ufunc, method)
    targets = keywords.pop("out", ())
    keywords = {key: _plain(value) for key, value in keywords.items()}
    is_users_choice = keywords.get("dtype") is not None or "casting" in keywords
    if method in ("at", "reduceat") or ufunc in _COMPARISONS or is_users_choice:
        keywords |= {"out": tuple(map(_plain, targets))} if targets else {}
        return widening(function(*map(_plain, inputs), **keywords))

    is_elementwise = method == "__call__" and targets
    where = keywords.pop("where", True) if is_elementwise else True
    wide = list(map(_in_int64, inputs))
    grows = ufunc in _UFUNCS_THAT_GROW and (ufunc is not np.left_shift or method == "__call__")
    result = _checked(function, wide, keywords) if grows else function(*wide, **keywords)
    if not targets:
        return widening(result)
    for target, values in zip(targets, result if ufunc.nout > 1 else [result], strict=True):
        if _is_integer(target) and _is_integer(values):
            values = _fitted(np.where(where, values, 0), target.dtype)
        np.copyto(_plain(target), values, where=where)
    return targets if ufunc.nout > 1 else targets[0]


def _array_function(_: Any, function: Any, types: Any, inputs: Any, keywords: Any) -> Any:
    if function in _FUNCTIONS_THAT_GROW and not keywords.keys() & {"out", "dtype"}:
        keywords = {key: _in_int64(value) for key, value in keywords.items()}
        # Only the arrays have a counterpart in floats, and not an axis or an exponent.
        wide = [int(x) if isinstance(x, np.integer) else _in_int64(x) for x in inputs]
        return widening(_checked(function, wide, keywords))
    # This runs NumPy's own implementation, and does not dispatch again.
    return widening(np.empty(0).__array_function__(function, (np.ndarray,), inputs, keywords))


class Integers(np.ndarray):
    __array_ufunc__ = _array_ufunc
    __array_function__: Any = _array_function

    def __getitem__(self, key: Any) -> Any:
        return widening(super().__getitem__(key))

    def __iter__(self) -> Iterator[Any]:
        return (self[number] for number in range(len(self)))

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)


def _scalar_operator(name: str) -> Callable[..., Any]:
    by_ufunc, exactly = getattr(NDArrayOperatorsMixin, name), _EXACT.get(name)

    def method(self: Any, *others: Any) -> Any:
        if exactly and (type(others[0]) is int or type(others[0]) in SCALAR_TYPES):
            # Python's own integers are many times as fast as the check by floats.
            numbers = int(self), int(others[0])
            if max(map(abs, (*numbers, result := exactly(*numbers)))) < 2**63:
                return SCALAR_TYPES[np.int64](result)
        # As in [0.0] * n.
        if name in ("__mul__", "__rmul__") and isinstance(others[0], list | tuple | str):
            return others[0] * int(self)
        return by_ufunc(self, *others)

    return method


def _scalar_types() -> dict[type, Any]:
    """A subclass of NumPy's scalar can still be a key, an index or a length."""
    methods: dict[str, Any] = {name: _scalar_operator(name) for name in _OPERATORS}
    methods |= {"__array_ufunc__": _array_ufunc, "__array_function__": _array_function}
    bases = {np.dtype(char).type for char in np.typecodes["AllInteger"]}
    ours = {base: type(base.__name__, (base,), methods) for base in bases}
    return ours | {own: own for own in ours.values()}


#: Ours, for each of NumPy's and of ours.
SCALAR_TYPES = _scalar_types()

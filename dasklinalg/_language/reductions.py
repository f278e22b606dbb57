"""Sums, extremes, statistics, norms and sorting along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dasklinalg._language.arranging import full, moved_last
from dasklinalg._language.constants import converted, lifted
from dasklinalg._language.elementwise import squared_magnitude
from dasklinalg._language.integers import checked, widened
from dasklinalg._language.values import Value, implements, record

#: What the reductions that have one give for no entries.
_NEUTRAL = {"sum": 0, "prod": 1, "largest": 0}


def _axes(a: Value, axis: Any) -> tuple[int, ...]:
    # NumPy lets a scalar be reduced along axis 0 or -1.
    is_all = axis is None or (not a.ndim and axis in (0, -1))
    return tuple(range(a.ndim) if is_all else sorted(normalize_axis_tuple(axis, a.ndim)))


def _count(a: Value, axis: Any) -> int:
    return math.prod(a.shape[i] for i in _axes(a, axis))


def _reduced(kind: str, a: Value, axis: Any, keepdims: bool, dtype: Any = None) -> Any:
    axes, dtype = _axes(a, axis), a.dtype if dtype is None else dtype
    shape = [length for i, length in enumerate(a.shape) if i not in axes]
    if _count(a, axis):
        result = record(kind, [moved_last(a, axes)], shape, dtype, len(axes))
    elif kind in _NEUTRAL:
        result = full(shape, _NEUTRAL[kind], dtype)
    else:
        raise ValueError(f"np.{kind} of an array of shape {a.shape} has no entry to give")
    kept = [1 if i in axes else length for i, length in enumerate(a.shape)]
    return result.reshape(kept) if keepdims else result


def _accumulating(a: Value, dtype: Any) -> Any:
    """In the dtype of a sum, which is wider for booleans and short integers."""
    (a,) = widened([a]) if dtype is None else [a]
    return a.astype(np.zeros(0, a.dtype).sum(dtype=dtype).dtype)


def _exactly(function: Callable[..., Any], a: Value, dtype: Any) -> Any:
    a = _accumulating(a, dtype)
    return checked(function(a), function, [a])


@implements(np.sum)
def _sum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return _exactly(lambda x: _reduced("sum", x, axis, keepdims), a, dtype)


@implements(np.prod)
def _prod(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return _exactly(lambda x: _reduced("prod", x, axis, keepdims), a, dtype)


@implements(np.max, np.amax)
def _max(a: Value, axis: Any = None, *, keepdims: bool = False, initial: Any = None) -> Any:
    largest = _reduced("max", a, axis, keepdims)
    return largest if initial is None else np.maximum(largest, initial)


@implements(np.min, np.amin)
def _min(a: Value, axis: Any = None, *, keepdims: bool = False, initial: Any = None) -> Any:
    least = _reduced("min", a, axis, keepdims)
    return least if initial is None else np.minimum(least, initial)


@implements(np.any)
def _any(a: Value, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduced("sum", converted(a, bool), axis, keepdims)


@implements(np.all)
def _all(a: Value, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduced("prod", converted(a, bool), axis, keepdims)


def largest_part(a: Value, axis: Any = None) -> Any:
    """The largest real or imaginary part in magnitude: finite only if all are."""
    return _reduced("largest", a, axis, False, np.finfo(a.dtype).dtype)


def _place_of(kind: str) -> Callable[..., Any]:
    def find(a: Value, axis: Any = None, *, keepdims: bool = False) -> Any:
        if axis is not None and a.ndim:
            return _reduced(kind, a, normalize_axis_index(axis, a.ndim), keepdims, np.intp)
        place = _reduced(kind, a.ravel(), 0, False, np.intp)
        return place.reshape((1,) * a.ndim) if keepdims else place

    return find


implements(np.argmax)(_place_of("argmax"))
implements(np.argmin)(_place_of("argmin"))


def first_place(mask: Any) -> Any:
    """The 1-based place of the first true entry of a vector, or 0: an info code."""
    return np.where(mask.any(), mask.argmax() + 1, 0).astype(np.int32)


def _averaging(a: Value, dtype: Any) -> Any:
    return a.astype(dtype or (a.dtype if a.dtype.kind in "fc" else np.float64))


def _divided(total: Any, count: Any) -> Any:
    return (total / count).astype(total.dtype)


@implements(np.mean)
def _mean(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    a = _averaging(a, dtype)
    return _divided(_reduced("sum", a, axis, keepdims), _count(a, axis))


@implements(np.var)
def _var(
    a: Value, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    a = _averaging(a, dtype)
    squares = squared_magnitude(a - _mean(a, axis, keepdims=True))
    return _divided(_reduced("sum", squares, axis, keepdims), max(_count(a, axis) - ddof, 0))


@implements(np.std)
def _std(
    a: Value, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(_var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def _along(kind: str, a: Value, axis: Any, dtype: Any = None) -> Any:
    if axis is None or not a.ndim:
        a, axis = a.ravel(), 0
    lines = a.swapaxes(axis, -1)
    return record(kind, [lines], lines.shape, dtype or a.dtype).swapaxes(axis, -1).copy()


@implements(np.cumsum)
def _cumsum(a: Value, axis: Any = None, dtype: Any = None) -> Any:
    return _exactly(lambda x: _along("cumsum", x, axis), a, dtype)


@implements(np.cumprod)
def _cumprod(a: Value, axis: Any = None, dtype: Any = None) -> Any:
    return _exactly(lambda x: _along("cumprod", x, axis), a, dtype)


@implements(np.argsort)
def _argsort(a: Value, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _along("argsort", a, axis, np.intp)


@implements(np.sort)
def _sort(a: Value, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _along("sort", a, axis)


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = _averaging(lifted(x), None)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise ValueError("Improper number of dimensions to norm.")
    if ord is None or (len(axes), ord) in ((1, 2), (2, "fro"), (2, "f")):
        norm = np.sqrt(squared_magnitude(x).sum(axes))
    else:
        norm = (_vector_norm if len(axes) == 1 else _matrix_norm)(moved_last(x, axes), ord)
    kept = [1 if i in axes else length for i, length in enumerate(x.shape)]
    return norm.reshape(kept) if keepdims else norm


def _vector_norm(x: Any, order: Any) -> Any:
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    if order == 0:
        return (x != 0).astype(x.real.dtype).sum(-1)
    if abs(order) == math.inf:
        return abs(x).max(-1) if order > 0 else abs(x).min(-1)
    return (abs(x) ** float(order)).sum(-1) ** (1 / float(order))


def _matrix_norm(x: Any, order: Any) -> Any:
    if order in ("nuc", 2, -2):
        return np.linalg.matrix_norm(x, ord=order)
    if order not in (1, -1, math.inf, -math.inf):
        raise ValueError("Invalid norm order for matrices.")
    sums = abs(x).sum(-2 if abs(order) == 1 else -1)
    return sums.max(-1) if order > 0 else sums.min(-1)

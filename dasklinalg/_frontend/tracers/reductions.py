"""Sums, extremes, statistics, norms and sorting along axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from dasklinalg._frontend.tracers.arranging import axes_of, full, moved_last
from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.elementwise import squared_magnitude
from dasklinalg._frontend.tracers.indexing import assigned_as
from dasklinalg._frontend.tracers.integers import checked, widened
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._frontend.tracers.padding import (
    at_first,
    left_out,
    with_last,
    with_losers,
    with_neutral,
    with_zeros,
)
from dasklinalg._frontend.tracers.pairs import in_tiles
from dasklinalg._frontend.tracers.ragged import Ragged, extents_of, filled, ragged
from dasklinalg._frontend.tracers.registry import Labels, Masks, Padding, implements
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import Value, emit

#: What the reductions that have one give for no entries.
_NEUTRAL = {"sum": 0, "prod": 1, "largest": 0}


def _reduction(*functions: Any, **fields: Any) -> Any:
    """`implements`, for a method that masked and labelled arrays have too. Theirs skips NaN."""
    skipping = getattr(np, f"nan{functions[0].__name__}")
    return implements(*functions, labels=Labels.REDUCED, skipping_nan=skipping, **fields)


def _axes(a: Value, axis: Any) -> tuple[int, ...]:
    # NumPy lets a scalar be reduced along axis 0 or -1.
    return () if not a.ndim and axis in (0, -1) else tuple(sorted(axes_of(a, axis)))


def _count(a: Value, axis: Any) -> int:
    return math.prod(a.shape[i] for i in _axes(a, axis))


def _reduced(kind: str, a: Value, axis: Any, keepdims: bool, dtype: Any = None, **mask: Any) -> Any:
    axes, dtype = _axes(a, axis), a.dtype if dtype is None else dtype
    shape = [length for i, length in enumerate(a.shape) if i not in axes]
    if _count(a, axis):
        result = emit(kind, [moved_last(a, axes)], shape, dtype, len(axes))
        result = in_tiles(result, a, axes, **mask) if mask else result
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


def _chosen(a: Any, where: Any, neutral: Any) -> Any:
    """With what changes nothing in place of the entries that ``where`` leaves out."""
    a = lifted(a)
    if where is True:
        return a
    where = lifted(where)
    if where.dtype.kind != "b":
        raise TypeError(f"where must hold booleans, not {where.dtype}")
    return np.where(np.broadcast_to(where, a.shape), a, lifted(neutral, a.dtype))


def _accumulation(kind: str, combine: np.ufunc) -> Callable[..., Any]:
    def accumulate(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        terms = _chosen(a, where, _NEUTRAL[kind])
        total = _exactly(lambda x: _reduced(kind, x, axis, keepdims, where=where), terms, dtype)
        return total if initial is None else combine(total, assigned_as(initial, total.dtype))

    return accumulate


def _extreme(kind: str, combine: np.ufunc) -> Callable[..., Any]:
    def find(
        a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Any:
        if initial is None:
            if where is not True:
                raise ValueError(f"np.{kind} has no identity, so it takes where only with initial")
            return _reduced(kind, a, axis, keepdims)
        initial = assigned_as(initial, lifted(a).dtype)
        a = _chosen(a, where, initial)
        if not _count(a, axis):
            return np.broadcast_to(initial, _reduced("sum", a, axis, keepdims).shape).copy()
        return combine(_reduced(kind, a, axis, keepdims, where=where, rest=initial), initial)

    return find


_reduction(np.sum, padding=left_out)(_accumulation("sum", np.add))
_reduction(np.prod, padding=left_out)(_accumulation("prod", np.multiply))
_reduction(np.max, np.amax, padding=with_losers(is_largest=True))(_extreme("max", np.maximum))
_reduction(np.min, np.amin, padding=with_losers(is_largest=False))(_extreme("min", np.minimum))


@implements(np.any, padding=left_out)
def _any(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    return _reduced("sum", _chosen(lifted(a, bool), where, False), axis, keepdims, where=where)


@implements(np.all, padding=left_out)
def _all(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    return _reduced("prod", _chosen(lifted(a, bool), where, True), axis, keepdims, where=where)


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


_reduction(np.argmax, padding=at_first(np.max))(_place_of("argmax"))
_reduction(np.argmin, padding=at_first(np.min))(_place_of("argmin"))


def first_place(mask: Any) -> Any:
    """The 1-based place of the first true entry of a vector, or 0: an info code."""
    return np.where(mask.any(), mask.argmax() + 1, 0).astype(np.int32)


def _averaging(a: Value, dtype: Any) -> Any:
    return a.astype(dtype or (a.dtype if a.dtype.kind in "fc" else np.float64))


def _divided(total: Any, count: Any) -> Any:
    return (total / count).astype(total.dtype)


def _count_chosen(a: Value, axis: Any, keepdims: bool, where: Any) -> Any:
    if where is True:
        return _count(a, axis)
    ones: Any = np.broadcast_to(lifted(where), a.shape).astype(a.real.dtype)
    return _reduced("sum", ones, axis, keepdims, where=where)


@_reduction(np.mean, padding=left_out)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    a = _averaging(lifted(a), dtype)
    total = _reduced("sum", _chosen(a, where, 0), axis, keepdims, where=where)
    return _divided(total, _count_chosen(a, axis, keepdims, where))


def centered(a: Value, axis: Any = None, where: Any = True) -> Any:
    """Less its mean, and exactly zero for a flat series.

    A sum of equal numbers is rounded, but not one of their distances from a number nearby.
    """
    axes = _axes(a, axis)
    if where is True and a.size:
        nearby = a[tuple(slice(1 if i in axes else None) for i in range(a.ndim))]
    else:
        nearby = _mean(a, axis, keepdims=True, where=where)
    return a - (nearby + _mean(a - nearby, axis, keepdims=True, where=where))


@_reduction(np.var, padding=left_out)
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    a = _averaging(lifted(a), dtype)
    if a.dtype.kind not in "fc":
        refuse(f"A variance in the dtype {a.dtype}", "Leave the dtype out, and convert the result.")
    freedom = _count_chosen(a, axis, keepdims, where) - ddof
    freedom = np.maximum(freedom, 0) if isinstance(freedom, Value) else max(freedom, 0)

    def summed(deviations: Value) -> Any:
        squares = _chosen(squared_magnitude(deviations), where, 0)
        return _reduced("sum", squares, axis, keepdims, where=where)

    if where is True:
        return _divided(summed(centered(a, axis)), freedom)
    # Centring a selection takes one more pass, which only a series that may be flat needs.
    mean, count = _mean(a, axis, keepdims=True, where=where), _count(a, axis)
    total = summed(a - mean)
    rounding = squared_magnitude(mean * (count * float(np.finfo(a.dtype).eps))) * count
    may_be_flat = (total <= rounding.reshape(total.shape)).any()
    (total,) = branch(may_be_flat, lambda: [summed(centered(a, axis, where))], [total])
    return _divided(total, freedom)


@_reduction(np.std, padding=left_out)
@functools.wraps(_var)
def _std(*arguments: Any, **options: Any) -> Any:
    return np.sqrt(_var(*arguments, **options))


def along_lines(kind: str, a: Value, axis: Any, dtype: Any = None, detail: Any = None) -> Any:
    if axis is None or not a.ndim:
        a, axis = a.ravel(), 0
    lines = a.swapaxes(axis, -1)
    return emit(kind, [lines], lines.shape, dtype or a.dtype, detail).swapaxes(axis, -1).copy()


@_reduction(np.cumsum, padding=with_neutral(0))
def _cumsum(a: Value, axis: Any = None, dtype: Any = None) -> Any:
    return _exactly(lambda x: along_lines("cumsum", x, axis), a, dtype)


@_reduction(np.cumprod, padding=with_neutral(1))
def _cumprod(a: Value, axis: Any = None, dtype: Any = None) -> Any:
    return _exactly(lambda x: along_lines("cumprod", x, axis), a, dtype)


@implements(np.argsort, padding=with_last(gives_places=True))
def _argsort(a: Value, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """It is always stable. NumPy's other kinds leave the order of ties open."""
    np.argsort([], kind=kind, stable=stable)  # It checks the arguments.
    return along_lines("argsort", a, axis, np.intp)


@implements(np.sort, padding=with_last(gives_places=False), masks=Masks.KEPT)
def _sort(a: Value, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    np.sort(np.zeros((0,) * a.ndim), axis, kind, stable=stable)  # It checks the arguments.
    return along_lines("sort", a, axis)


@implements(np.linalg.norm, padding=Padding.OWN)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = _averaging(any_length(x), None)
    axes = axes_of(x, axis)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise ValueError("Improper number of dimensions to norm.")
    if ord is None or (len(axes), ord) in ((2, "fro"), (2, "f")):
        norm = _vector_norm(x, 2, axes)
    elif len(axes) == 1:
        norm = _vector_norm(x, ord, axes)
    else:
        norm = _matrix_norm(moved_last(x, axes), ord)
    return np.expand_dims(norm, axes) if keepdims else norm


@implements(np.linalg.vector_norm, padding=Padding.OWN)
def _norm_of_entries(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = _averaging(x, None)
    axes = _axes(x, axis)
    norm = _vector_norm(x, 2 if ord is None else ord, axes)
    return np.expand_dims(norm, axes) if keepdims else norm


def _largest(magnitudes: Any, axes: tuple[int, ...]) -> Any:
    """Of no entries, it is zero."""
    return magnitudes.max(axes, initial=None if _count(magnitudes, axes) else 0)


def _vector_norm(x: Any, order: Any, axes: tuple[int, ...]) -> Any:
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    if order == 2:
        return np.sqrt(with_zeros(np.sum, squared_magnitude(x), axes))
    x, axes = moved_last(x, axes), tuple(range(x.ndim - len(axes), x.ndim))
    if order == 0:
        return with_zeros(np.sum, (x != 0).astype(x.real.dtype), axes)
    if abs(order) == math.inf:
        return with_zeros(_largest, abs(x), axes) if order > 0 else abs(x).min(axes)
    return with_zeros(np.sum, abs(x) ** float(order), axes) ** (1 / float(order))


def _matrix_norm(x: Any, order: Any) -> Any:
    if order == -2 and isinstance(x, Ragged):
        # Padding would add singular values of zero.
        return np.linalg.svdvals(x).min()
    if order in ("nuc", 2, -2):
        return ragged(np.linalg.matrix_norm(filled(x, 0), ord=order), extents_of(x)[:-2])
    if order not in (1, -1, math.inf, -math.inf):
        raise ValueError("Invalid norm order for matrices.")
    sums = with_zeros(np.sum, abs(x), (x.ndim - (2 if abs(order) == 1 else 1),))
    return with_zeros(_largest, sums, (sums.ndim - 1,)) if order > 0 else sums.min(-1)

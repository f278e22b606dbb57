"""Making arrays."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.aliasing import alias_set, note_copy
from dasklinalg._frontend.tracers.arranging import broadcast_to, is_contiguous, shaped_like
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.indexing import assigned_as, cast_for_assignment, holds_numbers
from dasklinalg._frontend.tracers.integers import INT64, bounds_of, is_one_integer
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    aligned,
    counting,
    data_of,
    lengths_in,
    parts,
    ragged,
    room_for,
)
from dasklinalg._frontend.tracers.registry import Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import Array, Value
from dasklinalg._library.common import number_or_array, on_axis, with_ndim


def _copy_in(order: Any, x: Any) -> Any:
    """The order in memory decides whether ``ravel`` and ``reshape`` give a view."""
    np.empty(0).copy(order or "K")  # It checks the order.
    return x.T.copy().T if order in ("F", "f") and x.ndim > 1 else x.copy()


@implements(
    np.array, padding=Padding.OWN, takes_sequences=True, masks=Masks.CONVERTED, makes_array=True
)
def _array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = None,
    subok: bool = False,
    ndmin: int = 0,
) -> Any:
    copy = None if copy is np._CopyMode.IF_NEEDED else copy if copy is None else bool(copy)
    x = given = any_length(object)
    if dtype is not None and x.dtype != dtype:
        # Unlike an array or a lone number of NumPy's, these are converted one by one.
        are_listed = isinstance(object, list | tuple) or getattr(x, "is_python", False) is True
        is_checked = are_listed and x.dtype.kind == "f" and np.dtype(dtype).kind in "iu"
        if is_checked and holds_numbers(object):
            x = assigned_as(object, np.dtype(dtype))
        x = x.astype(dtype, copy=False)
    if (
        order in ("C", "F")
        and isinstance(x, Value)
        and not is_contiguous(x.T if order == "F" else x)
    ):
        x = _copy_in(order, x)
    if copy is False and (x is not given or isinstance(object, list | tuple)):
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return with_ndim(_copy_in(order, x) if copy else x, ndmin)


@implements(
    np.asarray,
    np.asanyarray,
    padding=Padding.OWN,
    takes_sequences=True,
    masks=Masks.CONVERTED,
    makes_array=True,
)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return _array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray, padding=Padding.OWN, masks=Masks.CONVERTED)
def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return _array(a, dtype, copy=not (isinstance(a, Value) and is_contiguous(a)), ndmin=1)


@implements(np.asfortranarray, padding=Padding.OWN, masks=Masks.CONVERTED)
def _asfortranarray(a: Any, dtype: Any = None) -> Any:
    return _array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.copy, padding=Padding.OWN, masks=Masks.CONVERTED, makes_array=True)
def _copy(a: Any, order: Any = None) -> Any:
    return _copy_in(order, a)


def _at_least(ndim: int, *arrays: Any) -> Any:
    found = tuple(with_ndim(x, ndim) for x in arrays)
    return found if len(found) > 1 else found[0]


implements(np.atleast_1d, padding=Padding.OWN, masks=Masks.KEPT)(functools.partial(_at_least, 1))
implements(np.atleast_2d, padding=Padding.OWN, masks=Masks.KEPT)(functools.partial(_at_least, 2))


@implements(np.full, padding=Padding.OWN, takes_sequences=True)
def full_of(shape: Any, fill_value: Any, dtype: Any = None, order: Any = None) -> Any:
    """``np.full``, which NumPy would not hand to us."""
    capacities, extents = room_for(shape)
    value = lifted(fill_value)
    value = value if dtype is None else cast_for_assignment(value, np.dtype(dtype), False)
    return ragged(_copy_in(order, np.broadcast_to(value, capacities)), extents)


@implements(np.zeros, np.empty, padding=Padding.OWN, takes_sequences=True)
def _zeros(shape: Any, dtype: Any = float, order: Any = None) -> Any:
    return full_of(shape, 0, dtype or float, order)


@implements(np.ones, padding=Padding.OWN, takes_sequences=True)
def _ones(shape: Any, dtype: Any = float, order: Any = None) -> Any:
    return full_of(shape, 1, dtype or float, order)


@implements(np.full_like, padding=Padding.OWN, makes_array=True)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    data, extents = parts(a)
    if shape is not None:
        return full_of(shape, fill_value, dtype or data.dtype)
    return ragged(full_of(data.shape, fill_value, dtype or data.dtype), extents)


@implements(np.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (counting(N)[:, None] + k == counting(N if M is None else M)).astype(dtype)


@implements(np.identity)
def _identity(n: Any, dtype: Any = None) -> Any:
    return _eye(n, dtype=dtype or float)


@implements(np.arange)
def _arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    if stop is None:
        start, stop = 0, start
    if common_type(*map(number_or_array, (start, stop, step))).kind not in "iu":
        refuse("Ends or a step that are not integers", "Use np.linspace.")
    fail_where(step == 0, ZeroDivisionError, "division by zero")
    if holds_tracer([start, step]) or (start, step) != (0, 1):
        numbers = start + step * counting(np.maximum(-((start - stop) // step), 0))
    else:
        numbers = counting(stop if bounds_of(stop)[0] >= 0 else np.maximum(stop, 0))
    return numbers.astype(dtype or INT64)


with np.errstate(invalid="ignore"):
    #: Releases of NumPy differ in this.
    _REPEATS_INFINITE_ENDS = np.linspace(math.inf, math.inf, 3)[1] == math.inf


@implements(np.linspace)
def evenly_spaced(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    fail_where(num < 0, ValueError, "the number of samples must not be negative")
    start, stop = map(number_or_array, (start, stop))
    working = np.result_type(common_type(start, stop), 1.0)
    start, stop = lifted(start, working), lifted(stop, working)
    span, gaps = stop - start, lifted(num - endpoint, np.finfo(working).dtype)
    if _REPEATS_INFINITE_ENDS:
        span = np.where(start == stop, 0, span)
    step = span / np.maximum(gaps, 1)
    places = on_axis(any_length(counting(num)), 0, step.ndim + 1)
    numbers = places.astype(gaps.dtype) * step + start
    if endpoint:
        numbers = np.where((places == num - 1) & (places > 0), stop, numbers)
    if dtype is not None:
        numbers = (np.floor(numbers) if np.dtype(dtype).kind in "iu" else numbers).astype(dtype)
    numbers = np.moveaxis(numbers, 0, axis)
    return (numbers, np.where(gaps > 0, step, math.nan)) if retstep else numbers


@implements(np.logspace)
def _logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None
) -> Any:
    if np.ndim(base):
        refuse("Several bases", "Raise them to the powers of np.linspace.")
    powers = np.power(base, evenly_spaced(start, stop, num, endpoint))
    return powers if dtype is None else powers.astype(dtype)


@implements(np.meshgrid)
def _meshgrid(*vectors: Any, indexing: str = "xy", sparse: bool = False) -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(vectors)))
    if indexing == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    grids = [
        lifted(x).reshape([-1 if i == axis else 1 for i in range(len(axes))])
        for x, axis in zip(vectors, axes, strict=True)
    ]
    shape = np.broadcast_shapes(*(grid.shape for grid in grids))
    return tuple((x if sparse else np.broadcast_to(x, shape)).copy() for x in grids)


@implements(np.broadcast_arrays, padding=Padding.OWN)
def _broadcast_arrays(*args: Any) -> Any:
    arrays, extents = aligned(given := [_asarray(x) for x in args])
    for x, original in zip(arrays, map(data_of, given), strict=True):
        if x is not original:
            note_copy(x, original)
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    arrays = [x.copy().as_array() if x.is_scalar else x for x in arrays]
    return tuple(ragged(x if x.shape == shape else broadcast_to(x, shape), extents) for x in arrays)


def _broadcast_length(first: Any, second: Any) -> Any:
    if is_one_integer(first, second) or is_one_integer(second, 1):
        return first
    if is_one_integer(first, 1):
        return second
    is_clash = (first != second) & (first != 1) & (second != 1)
    fail_where(is_clash, ValueError, "the shapes cannot be broadcast to a single shape")
    fixed = [x for x in (first, second) if not holds_tracer(x)]
    return fixed[0] if fixed else np.where(first == 1, second, first).as_python()


@implements(np.broadcast_shapes, takes_sequences=True)
def _broadcast_shapes(*args: Any) -> tuple[Any, ...]:
    axes = itertools.zip_longest(*(lengths_in(shape)[::-1] for shape in args), fillvalue=1)
    return tuple(functools.reduce(_broadcast_length, lengths) for lengths in axes)[::-1]


class _Broadcast:
    """The lengths of an ``np.broadcast``, which is what libraries make one for."""

    def __init__(self, shape: tuple[Any, ...], count: int) -> None:
        self.shape, self.size, self.numiter = shape, math.prod(shape), count
        self.ndim = self.nd = len(shape)

    def __iter__(self) -> Any:
        refuse("Iterating an np.broadcast of the data", "Use np.broadcast_arrays.")

    iters = index = reset = property(__iter__)
    __next__ = __iter__


@implements(np.broadcast, padding=Padding.OWN)
def _broadcast(*arrays: Any) -> _Broadcast:
    return _Broadcast(_broadcast_shapes(*map(np.shape, arrays)), len(arrays))


@implements(np.diagflat)
def _diagflat(v: Any, k: int = 0) -> Any:
    return np.diag(v.ravel(), k)


def _triangle_indices(function: Any, n: Any, k: Any = 0, m: Any = None) -> Any:
    """Those of the largest triangle, of which the ones inside the lengths count."""
    if holds_tracer(k):
        refuse("A diagonal that depends on the data", "Compare two np.arange, and take np.nonzero.")
    lengths = [np.maximum(x, 0) for x in (n, n if m is None else m)]
    most_rows, most_columns = room_for(lengths)[0]
    rows, columns = (lifted(x) for x in function(most_rows, k, most_columns))
    extent = Extent((rows < lengths[0]) & (columns < lengths[1]))
    return ragged(rows, [extent]), ragged(columns, [extent])


for _of_length in np.triu_indices, np.tril_indices:
    implements(_of_length)(functools.partial(_triangle_indices, _of_length))


def _of_its_shape(function: Any, arr: Any, *others: Any, **options: Any) -> Any:
    return function(shaped_like(arr), *others, **options)


for _function in np.triu_indices_from, np.tril_indices_from, np.diag_indices_from:
    implements(_function)(functools.partial(_of_its_shape, _function))


@implements(np.iscomplexobj, padding=Padding.OWN)
def _iscomplexobj(x: Any) -> bool:
    return bool(x.dtype.kind == "c")


@implements(np.isrealobj, padding=Padding.OWN)
def _isrealobj(x: Any) -> bool:
    return not _iscomplexobj(x)


@implements(np.may_share_memory, np.shares_memory, padding=Padding.OWN)
def _shares_memory(a: Any, b: Any) -> Any:
    if a is b and np.ndim(a):
        return a.size > 0
    if not alias_set(data_of(a)).keys().isdisjoint(alias_set(data_of(b))):
        refuse("Two parts of one array", "Compare their indices.")
    return False


@implements(np.can_cast, padding=Padding.OWN)
def _can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(from_.dtype, to, casting)


@implements(np.result_type, padding=Padding.OWN)
def _result_type(*things: Any) -> Any:
    return np.result_type(*(x.dtype if isinstance(x, Array) else x for x in things))

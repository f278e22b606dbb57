"""Making arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._language.arranging import is_contiguous
from dasklinalg._language.constants import any_length, holds_stand_in, lifted, positions
from dasklinalg._language.elementwise import common_type
from dasklinalg._language.indexing import cast_for_assignment
from dasklinalg._language.integers import INT64
from dasklinalg._language.ragged import Extent, parts, ragged
from dasklinalg._language.values import Array, Value, implements
from dasklinalg._library.common import floating, for_any_length, number_or_array


@for_any_length(np.array)
def _array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = None, ndmin: int = 0
) -> Any:
    x = any_length(object)
    x = (
        x.copy()
        if copy and dtype is None
        else x
        if dtype is None
        else x.astype(dtype, copy=bool(copy))
    )
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


@for_any_length(np.asarray, np.asanyarray)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return _array(a, dtype, copy=copy)


@for_any_length(np.ascontiguousarray)
def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return _array(a, dtype, copy=not (isinstance(a, Value) and is_contiguous(a)), ndmin=1)


@for_any_length(np.copy)
def _copy(a: Any, order: Any = None) -> Any:
    return a.copy()


@for_any_length(np.atleast_1d)
def _atleast_1d(*arrays: Any) -> Any:
    found = tuple(_array(x, copy=False, ndmin=1) for x in arrays)
    return found if len(found) > 1 else found[0]


@for_any_length(np.atleast_2d)
def _atleast_2d(*arrays: Any) -> Any:
    found = tuple(_array(x, copy=False, ndmin=2) for x in arrays)
    return found if len(found) > 1 else found[0]


def _capacity_and_extent(length: Any) -> tuple[int, Extent | None]:
    if not isinstance(length, Value):
        return length, None
    if length.dtype.kind not in "iu":
        raise TypeError("a length must be an integer")
    extent = Extent.of_length(lifted(length, INT64))
    return extent.capacity, extent


@for_any_length(np.full, takes_sequences=True)
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = None) -> Any:
    lengths = list(map(_capacity_and_extent, shape if isinstance(shape, tuple | list) else [shape]))
    value = lifted(fill_value)
    value = value if dtype is None else cast_for_assignment(value, np.dtype(dtype))
    data = np.broadcast_to(value, [capacity for capacity, _ in lengths]).copy()
    return ragged(data, [extent for _, extent in lengths])


@for_any_length(np.zeros, np.empty, takes_sequences=True)
def _zeros(shape: Any, dtype: Any = float, order: Any = None) -> Any:
    return _full(shape, 0, dtype or float)


@for_any_length(np.ones, takes_sequences=True)
def _ones(shape: Any, dtype: Any = float, order: Any = None) -> Any:
    return _full(shape, 1, dtype or float)


@for_any_length(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    data, extents = parts(a)
    if shape is not None:
        return _full(shape, fill_value, dtype or data.dtype)
    value = lifted(fill_value).astype(dtype or data.dtype)
    return ragged(np.broadcast_to(value, data.shape).copy(), extents)


def _counting(length: Any) -> Any:
    capacity, extent = _capacity_and_extent(length)
    return ragged(extent.ranks if extent else positions(capacity, INT64), [extent])


@implements(np.eye, np.identity)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (_counting(N)[:, None] + k == _counting(N if M is None else M)).astype(dtype)


@implements(np.arange)
def _arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    if common_type(*map(number_or_array, (start, stop, step))).kind not in "iu":
        count = np.ceil((stop - start) / step).astype(INT64)
    elif holds_stand_in([start, step]) or (start, step) != (0, 1):
        count = np.maximum(-((start - stop) // step), 0)
    else:
        return _counting(stop).astype(dtype or INT64)
    numbers = start + step * _counting(count)
    return numbers if dtype is None else numbers.astype(dtype)


@implements(np.linspace)
def _linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, retstep: bool = False
) -> Any:
    start, stop = map(number_or_array, (start, stop))
    step = (
        floating(stop - start) / np.maximum(num - endpoint, 1).astype(float)
        if holds_stand_in(num)
        else floating(stop - start) / max(num - endpoint, 1)
    )
    places = _counting(num)[(slice(None), *[None] * step.ndim)]
    numbers = places.astype(step.real.dtype) * step + start
    numbers = np.where((places == num - 1) & (places > 0), stop, numbers) if endpoint else numbers
    return (numbers, step) if retstep else numbers


@implements(np.logspace)
def _logspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    return np.power(base, _linspace(start, stop, num, endpoint))


@implements(np.meshgrid)
def _meshgrid(*vectors: Any, indexing: str = "xy", sparse: bool = False) -> Any:
    axes = list(range(len(vectors)))
    if indexing == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    grids = [
        lifted(x).reshape([-1 if i == axis else 1 for i in range(len(axes))])
        for x, axis in zip(vectors, axes, strict=True)
    ]
    shape = np.broadcast_shapes(*(grid.shape for grid in grids))
    return tuple((x if sparse else np.broadcast_to(x, shape)).copy() for x in grids)


@for_any_length(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2:
        raise ValueError("np.fill_diagonal takes a matrix here")
    places = _counting(a.shape[0] if holds_stand_in(a.shape) else min(a.shape))
    a[places, places] = val


@for_any_length(np.copyto)
def _copyto(dst: Any, src: Any, where: Any = True) -> None:
    dst[...] = src if where is True else np.where(where, src, dst)


@implements(np.put)
def _put(a: Any, ind: Any, v: Any) -> None:
    a.flat[ind] = v


@for_any_length(np.iscomplexobj)
def _iscomplexobj(x: Any) -> bool:
    return bool(x.dtype.kind == "c")


@for_any_length(np.isrealobj)
def _isrealobj(x: Any) -> bool:
    return not _iscomplexobj(x)


@for_any_length(np.result_type)
def _result_type(*things: Any) -> Any:
    return np.result_type(*(x.dtype if isinstance(x, Array) else x for x in things))

"""Shapes and reductions, for arrays whose lengths depend on the data."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dasklinalg._language.bounds import range_of
from dasklinalg._language.constants import any_length, holds_stand_in
from dasklinalg._language.elementwise import squared_magnitude
from dasklinalg._language.ragged import (
    FOR_RAGGED,
    Extent,
    Ragged,
    entrywise,
    filled,
    for_ragged,
    matched,
    packed,
    parts,
    ragged,
    validity,
)
from dasklinalg._language.recording import refuse
from dasklinalg._language.status import fail_where
from dasklinalg._language.values import VOCABULARY
from dasklinalg._library.building import full_like
from dasklinalg._library.common import floating, for_any_length

_function: Any
for _function in np.shape, np.ndim:
    FOR_RAGGED[_function] = VOCABULARY[_function]
for_ragged(np.swapaxes)(lambda a, axis1, axis2: a.transpose(_swapped(a.ndim, axis1, axis2)))
for_ragged(np.matrix_transpose, np.linalg.matrix_transpose)(lambda x: x.swapaxes(-1, -2))
for_ragged(np.size)(lambda a, axis=None: a.size if axis is None else a.shape[axis])
for_ragged(np.zeros_like, np.empty_like)(
    lambda a, dtype=None, **others: full_like(a, 0, dtype, **others)
)
for_ragged(np.ones_like)(lambda a, dtype=None, **others: full_like(a, 1, dtype, **others))
for_ragged(np.astype)(lambda x, dtype, **others: Ragged(x.data.astype(dtype, **others), x.extents))
for_ragged(np.real)(lambda val: Ragged(val.data.real, val.extents))
for_ragged(np.imag)(lambda val: Ragged(val.data.imag, val.extents))
for_ragged(np.angle)(functools.partial(entrywise, np.angle))
for_ragged(np.clip)(
    lambda a, a_min=None, a_max=None, *, min=None, max=None: entrywise(
        np.clip, a, min if a_min is None else a_min, max if a_max is None else a_max
    )
)
for_ragged(np.where)(
    lambda condition, *choices: (
        entrywise(np.where, condition, *choices) if choices else np.nonzero(condition)
    )
)


def _swapped(ndim: int, first: int, second: int) -> list[int]:
    order = list(range(ndim))
    order[first], order[second] = order[second], order[first]
    return order


@for_ragged(np.transpose)
def _transpose(a: Ragged, axes: Any = None) -> Any:
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return Ragged(a.data.transpose(list(order)), [a.extents[axis] for axis in order])


@for_ragged(np.ravel)
def _ravel(a: Ragged, order: str = "C") -> Any:
    a = a.T if order == "F" else a
    if (
        a.data.size in a.data.shape
        and len(own := list(filter(None, a.extents))) == 1
        and own[0].capacity == a.data.size
    ):
        return Ragged(a.data.ravel(), own)
    return Ragged(
        a.data.ravel(), [Extent(np.broadcast_to(validity(a.extents), a.data.shape).flatten())]
    )


@for_ragged(np.reshape)
def _reshape(a: Ragged, shape: Any) -> Any:
    shape = tuple(shape) if isinstance(shape, list | tuple) else (shape,)
    is_open = [holds_stand_in(length) or length == -1 for length in shape]
    if sum(is_open) != 1 or any(n != 1 for n, own in zip(shape, is_open, strict=True) if not own):
        return a.fixed().reshape(shape)
    if holds_stand_in(length := shape[is_open.index(True)]):
        fail_where(a.size != length, ValueError, "the array has not the size of that shape")
    return a.ravel()[tuple(slice(None) if own else None for own in is_open)]


@for_ragged(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Ragged):
        return (
            _ravel(arrays)
            if arrays.ndim == 2 and axis in (0, None)
            else np.concatenate(list(arrays), axis)
        )
    arrays = [any_length(x).ravel() if axis is None else any_length(x) for x in arrays]
    axis = normalize_axis_index(axis or 0, arrays[0].ndim)
    for other in set(range(arrays[0].ndim)) - {axis}:
        arrays = matched(arrays, [other] * len(arrays))
    found = list(map(parts, arrays))
    extents = list(found[0][1])
    if any(own[axis] for _, own in found):
        masks = [
            own[axis].valid if own[axis] else np.ones(data.shape[axis], bool) for data, own in found
        ]
        extents[axis] = Extent(np.concatenate(masks))
    return ragged(np.concatenate([data for data, _ in found], axis, dtype=dtype), extents)


@for_ragged(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Ragged):
        return FOR_RAGGED[np.moveaxis](arrays, 0, axis).astype(dtype or arrays.dtype)
    return _concatenate([np.expand_dims(any_length(x), axis) for x in arrays], axis, dtype=dtype)


@for_ragged(np.diag)
def _diag(v: Ragged) -> Any:
    return Ragged(np.diag(v.data), v.extents * 2) if v.ndim == 1 else v.diagonal()


@for_ragged(np.diagonal, np.linalg.diagonal)
def _diagonal(a: Ragged) -> Any:
    rows, columns = a.extents
    if not (rows and rows.is_same(columns)):
        places = np.arange(np.minimum(*a.shape))
        return a[places, places]
    return Ragged(a.data.diagonal(), [rows])


for_ragged(np.trace, np.linalg.trace)(lambda a: a.diagonal().sum())


@for_any_length(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    a, b = any_length(a1), any_length(a2)
    if a.ndim != b.ndim:
        return False
    same_lengths = [m == n for m, n in zip(a.shape, b.shape, strict=True)]
    if not holds_stand_in(same_lengths):
        return all(same_lengths) and (a == b).all().as_python()
    common = tuple(slice(np.minimum(m, n)) for m, n in zip(a.shape, b.shape, strict=True))
    return (np.all(any_length(same_lengths)) & (a[common] == b[common]).all()).as_python()


def _axes(a: Ragged, axis: Any) -> tuple[int, ...]:
    return normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)


def _left(a: Ragged, axes: tuple[int, ...], keepdims: bool) -> list[Extent | None]:
    return [None if i in axes else x for i, x in enumerate(a.extents) if keepdims or i not in axes]


def _worst(dtype: np.dtype[Any], function: Any) -> Any:
    """What no entry loses against."""
    ends = (-math.inf, math.inf) if dtype.kind in "fc" else range_of(dtype)
    return ends["min" in function.__name__]


def _check_not_empty(a: Ragged, axes: tuple[int, ...]) -> None:
    is_empty = math.prod(a.shape[i] for i in axes) == 0
    fail_where(is_empty, ValueError, "an array without entries has no largest or least")


def _reducing(function: Any, neutral: int | None) -> Callable[..., Any]:
    def reduce(
        a: Ragged, axis: Any = None, *others: Any, keepdims: bool = False, **keywords: Any
    ) -> Any:
        axes = _axes(a, axis)
        if neutral is None and "initial" not in keywords:
            _check_not_empty(a, axes)
        data = filled(
            a,
            _worst(a.dtype, function) if neutral is None else neutral,
            None if a.dtype.kind in "iu" else axes,
        )
        return ragged(
            function(data, axes, *others, keepdims=keepdims, **keywords), _left(a, axes, keepdims)
        )

    return reduce


for _function, _neutral in (np.sum, 0), (np.any, 0), (np.prod, 1), (np.all, 1):
    FOR_RAGGED[_function] = _reducing(_function, _neutral)
for _function in np.max, np.amax, np.min, np.amin:
    FOR_RAGGED[_function] = _reducing(_function, None)


def _placing(function: Any, extreme: Any) -> Callable[..., Any]:
    def find(a: Ragged, axis: Any = None, *, keepdims: bool = False) -> Any:
        a, axis = (a.ravel(), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
        is_extreme = (a == extreme(a, axis, keepdims=True)) | np.isnan(a)
        place, extent = (
            filled(is_extreme, False, [axis]).argmax(axis, keepdims=keepdims),
            a.extents[axis],
        )
        place = extent.ranks[place] if extent and not extent.is_packed else place
        return ragged(place, _left(a, (axis,), keepdims))

    return find


FOR_RAGGED.update({np.argmax: _placing(np.argmax, np.max), np.argmin: _placing(np.argmin, np.min)})


def _count(a: Any, axis: Any) -> Any:
    return math.prod(a.shape[i] for i in _axes(a, axis))


@for_ragged(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    a = floating(a) if dtype is None else a.astype(dtype)
    return a.sum(axis, keepdims=keepdims) / _count(a, axis)


@for_ragged(np.var)
def _var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    squares = squared_magnitude(a - _mean(a, axis, dtype, keepdims=True))
    freedom = np.maximum(_count(a, axis) - ddof, 0)
    return (squares.sum(axis, keepdims=keepdims) / freedom).astype(squares.dtype)


@for_ragged(np.std)
def _std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(_var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def _running(function: Any, neutral: int) -> Callable[..., Any]:
    def accumulate(a: Ragged, axis: Any = None, dtype: Any = None) -> Any:
        a, axis = (a.ravel(), 0) if axis is None else (a, axis)
        return Ragged(function(filled(a, neutral), axis, dtype), a.extents)

    return accumulate


FOR_RAGGED.update({np.cumsum: _running(np.cumsum, 0), np.cumprod: _running(np.cumprod, 1)})


def _ordering(function: Any) -> Callable[..., Any]:
    def order(a: Ragged, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
        a, axis = (a.ravel(), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
        # A stable sort leaves what does not count behind its equals only if it starts there.
        a = packed(a, axis) if function is np.argsort else a
        last = {"f": math.nan, "c": complex(math.nan, math.nan)}.get(a.dtype.kind)
        data = function(filled(a, range_of(a.dtype)[1] if last is None else last, [axis]), axis)
        extents = list(a.extents)
        if (own := extents[axis]) and not own.is_packed:
            extents[axis] = Extent.first(own.count, own.capacity)
        return Ragged(data, extents)

    return order


FOR_RAGGED.update({function: _ordering(function) for function in (np.sort, np.argsort)})


@for_ragged(np.linalg.norm)
def _norm(x: Ragged, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if not isinstance(ord, str) and ord is not None and ord < 0:
        refuse("A negative order, for an array whose length depends on the data,")
    axes = _axes(x, axis)
    return ragged(np.linalg.norm(filled(x, 0, axes), ord, axis, keepdims), _left(x, axes, keepdims))

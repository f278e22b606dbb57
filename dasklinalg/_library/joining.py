"""Joining, repeating and moving entries."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from dasklinalg._language.constants import any_length, holds_stand_in, lifted
from dasklinalg._language.recording import refuse
from dasklinalg._language.values import implements
from dasklinalg._library.common import cut, for_any_length


def _with_ndim(x: Any, ndim: int) -> Any:
    x = any_length(x)
    return x[(None,) * (ndim - x.ndim)] if x.ndim < ndim else x


@for_any_length(np.hstack, takes_sequences=True)
def _hstack(tup: Any, *, dtype: Any = None) -> Any:
    arrays = [_with_ndim(x, 1) for x in tup]
    return np.concatenate(arrays, int(arrays[0].ndim > 1), dtype=dtype)


@for_any_length(np.vstack, takes_sequences=True)
def _vstack(tup: Any, *, dtype: Any = None) -> Any:
    if not isinstance(tup, list | tuple):
        return (
            tup[:, None].copy()
            if tup.ndim == 1
            else tup.reshape(-1, *tup.shape[2:]).copy()
            if tup.ndim > 2
            else tup.copy()
        )
    return np.concatenate([_with_ndim(x, 2) for x in tup], dtype=dtype)


@for_any_length(np.column_stack, takes_sequences=True)
def _column_stack(tup: Any) -> Any:
    if not isinstance(tup, list | tuple) and tup.ndim == 2:
        return tup.T.copy()
    arrays = [_with_ndim(x, 1) for x in tup]
    return np.concatenate([x[:, None] if x.ndim == 1 else x for x in arrays], 1)


@for_any_length(np.block, takes_sequences=True)
def _block(arrays: Any) -> Any:
    def depth(x: Any) -> int:
        return 1 + depth(x[0]) if isinstance(x, list) else 0

    def most_axes(x: Any) -> int:
        return max(map(most_axes, x)) if isinstance(x, list) else np.ndim(x)

    def joined(x: Any) -> Any:
        return np.concatenate(list(map(joined, x)), -depth(x)) if depth(x) else _with_ndim(x, ndim)

    ndim = max(depth(arrays), most_axes(arrays))
    return joined(arrays).copy()


@for_any_length(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate([any_length(arr), any_length(values)], axis)


@for_any_length(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, axis = (any_length(arr).ravel(), 0) if axis is None else (any_length(arr), axis)
    if np.ndim(obj) or holds_stand_in(obj):
        refuse("Several places, or one that depends on the data", "Use np.concatenate.")
    new = np.moveaxis(_with_ndim(values, arr.ndim), 0, axis).astype(arr.dtype)
    shape = list(arr.shape)
    shape[axis] = new.shape[axis]
    return np.concatenate(
        [cut(arr, axis, None, obj), np.full(shape, new), cut(arr, axis, obj)], axis
    )


@for_any_length(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    arr, axis = (any_length(arr).ravel(), 0) if axis is None else (any_length(arr), axis)
    length = arr.shape[axis]
    if not holds_stand_in([obj, length]):
        return np.take(arr, np.delete(np.arange(length), obj), axis)
    if not isinstance(obj, slice) and not np.ndim(obj) and isinstance(length, int):
        gone, places = lifted(np.arange(length))[obj], np.arange(length - 1)
        return np.take(arr, places + (places >= gone), axis)
    is_kept = np.full(length, lifted(True))
    is_kept[obj] = False
    return arr[(*[slice(None)] * normalize_axis_index(axis, arr.ndim), is_kept)]


@for_any_length(np.expand_dims)
def _expand_dims(a: Any, axis: Any) -> Any:
    new = normalize_axis_tuple(axis, a.ndim + np.size(axis))
    return a[tuple(None if i in new else slice(None) for i in range(a.ndim + len(new)))]


@for_any_length(np.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Any:
    ones = [i for i, length in enumerate(a.shape) if isinstance(length, int) and length == 1]
    axes = ones if axis is None else normalize_axis_tuple(axis, a.ndim)
    if not set(axes) <= set(ones):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a[tuple(0 if i in axes else slice(None) for i in range(a.ndim))]


@for_any_length(np.moveaxis)
def _moveaxis(a: Any, source: Any, destination: Any) -> Any:
    source, destination = (normalize_axis_tuple(x, a.ndim) for x in (source, destination))
    order = [axis for axis in range(a.ndim) if axis not in source]
    for place, axis in sorted(zip(destination, source, strict=True)):
        order.insert(place, axis)
    return a.transpose(order)


@for_any_length(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if i in axes else 1) for i in range(m.ndim))]


for_any_length(np.flipud)(lambda m: _flip(m, 0))
for_any_length(np.fliplr)(lambda m: _flip(m, 1))


@for_any_length(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = any_length(a)
    if axis is None and a.ndim != 1:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    axes = np.atleast_1d(axis or 0)
    shifts = list(shift) if np.ndim(shift) else [shift] * len(axes)
    for own, by in zip(np.broadcast_to(axes, len(shifts)).tolist(), shifts, strict=True):
        length = a.shape[own]
        if holds_stand_in([by, length]):
            a = np.take(a, (np.arange(length) - by) % np.maximum(length, 1), own)
        else:
            border = -by % max(length, 1)
            a = np.concatenate([cut(a, own, border), cut(a, own, None, border)], own)
    return a


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    counts = np.atleast_1d(reps).tolist()
    x = _with_ndim(A, len(counts))
    counts = [1] * (x.ndim - len(counts)) + counts
    pairs = list(zip(counts, x.shape, strict=True))
    spread = np.broadcast_to(x[(None, slice(None)) * x.ndim], tuple(itertools.chain(*pairs)))
    return spread.reshape(list(map(math.prod, pairs))).copy()


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = (lifted(a).ravel(), 0) if axis is None else (lifted(a), axis)
    if holds_stand_in(repeats):
        refuse("Counts that depend on the data")
    return np.take(a, np.repeat(np.arange(a.shape[axis]), repeats), axis)


@implements(np.kron)
def _kron(a: Any, b: Any) -> Any:
    ndim = max(np.ndim(a), np.ndim(b))
    a, b = _with_ndim(a, ndim), _with_ndim(b, ndim)
    product = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return product.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    array = lifted(array)
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        refuse(f"The mode {mode!r}")
    values = np.broadcast_to(lifted(constant_values, array.dtype), (array.ndim, 2))
    for axis, own in enumerate(widths):
        if mode == "constant":
            shapes = ((*array.shape[:axis], n, *array.shape[axis + 1 :]) for n in own)
            before, after = map(np.broadcast_to, values[axis], shapes)
            array = np.concatenate([x for x in (before, array, after) if x.size], axis)
        elif any(own):
            array = np.take(array, np.pad(np.arange(array.shape[axis]), own, mode), axis)  # type: ignore[call-overload]
    return array.copy()


@implements(np.array_split)
def _array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    pieces = np.array_split(np.arange(ary.shape[axis]), indices_or_sections)
    return [cut(ary, axis, *((int(x[0]), int(x[-1]) + 1) if len(x) else (0, 0))) for x in pieces]


@implements(np.split)
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    np.split(np.arange(ary.shape[axis]), indices_or_sections)  # It checks that they are equal.
    return _array_split(ary, indices_or_sections, axis)


@implements(sliding_window_view)
def windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    axes = (
        range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    )
    for own, width in zip(axes, np.atleast_1d(window_shape).tolist(), strict=True):
        places = sliding_window_view(np.arange(x.shape[own]), width)
        x = np.moveaxis(np.take(x, places, own), own + 1, -1)
    return np.broadcast_to(x, x.shape)

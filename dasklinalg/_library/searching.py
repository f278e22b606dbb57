"""Finding entries, and taking those that were found."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._language.constants import any_length, known_array, lifted
from dasklinalg._language.elementwise import common_type
from dasklinalg._language.integers import INT64
from dasklinalg._language.ragged import Extent, Ragged, filled, parts
from dasklinalg._language.status import fail_where
from dasklinalg._library.building import counting
from dasklinalg._library.common import (
    for_any_length,
    indexed,
    number_or_array,
    on_axis,
    with_axis,
)


@for_any_length(np.take)
def _take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, axis = with_axis(a, axis)
    if (indices := known_array(indices)).dtype.kind == "b":
        indices = indices.astype(INT64)
    if mode == "wrap":
        indices = np.remainder(indices, a.shape[axis])
    elif mode == "clip":
        indices = np.clip(indices, 0, a.shape[axis] - 1)
    elif mode != "raise":
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    return indexed(a, axis, indices).copy()


def key_along_axis(arr: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    if np.ndim(indices) != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    key = [on_axis(counting(length), i, arr.ndim) for i, length in enumerate(arr.shape)]
    key[axis] = indices
    return tuple(key)


@for_any_length(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, axis = with_axis(arr, axis)
    return arr[key_along_axis(arr, indices, axis)]


@for_any_length(np.compress)
def _compress(condition: Any, a: Any, axis: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return _take(a, np.flatnonzero(condition), axis)


@for_any_length(np.extract)
def _extract(condition: Any, arr: Any) -> Any:
    return _take(arr, np.flatnonzero(condition))


@for_any_length(np.nonzero)
def _nonzero(a: Any) -> tuple[Any, ...]:
    data, extents = parts(a)
    extent, found = Extent(filled(a.astype(bool), False).ravel().copy()), []
    for axis, own in enumerate(extents):
        indices = own.ranks if own else np.arange(data.shape[axis])
        spread = np.broadcast_to(on_axis(lifted(indices), axis, data.ndim), data.shape)
        found.append(Ragged(spread.ravel().copy(), [extent]))
    return tuple(found)


@for_any_length(np.flatnonzero)
def _flatnonzero(a: Any) -> Any:
    return _nonzero(a.ravel())[0]


@for_any_length(np.argwhere)
def _argwhere(a: Any) -> Any:
    return np.stack(_nonzero(a), 1)


@for_any_length(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.astype(bool).sum(axis, keepdims=keepdims)


@for_any_length(np.ix_)
def _ix(*vectors: Any) -> tuple[Any, ...]:
    found = []
    for axis, vector in enumerate(map(any_length, vectors)):
        places = _nonzero(vector)[0] if vector.dtype.kind == "b" else vector
        found.append(on_axis(places, axis, len(vectors)))
    return tuple(found)


@for_any_length(np.unravel_index, takes_sequences=True)
def _unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    left, found = any_length(indices), []
    is_outside = np.any((left < 0) | (left >= math.prod(shape)))
    fail_where(is_outside, ValueError, "an index is out of bounds for that shape")
    for length in reversed(shape):
        found.append(left % length)
        left = left // length
    return tuple(reversed(found))


@for_any_length(np.ravel_multi_index, takes_sequences=True)
def _ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    flat: Any = 0
    for index, length in zip(map(any_length, multi_index), dims, strict=True):
        is_outside = np.any((index < 0) | (index >= length))
        fail_where(is_outside, ValueError, "invalid entry in coordinates array")
        flat = flat * length + index
    return flat


@for_any_length(np.choose, takes_sequences=True)
def _choose(a: Any, choices: Any) -> Any:
    index, choices = any_length(a), list(choices)
    is_outside = np.any((index < 0) | (index >= len(choices)))
    fail_where(is_outside, ValueError, "invalid entry in choice array")
    return _select([index == i for i in range(len(choices))], choices, choices[-1])


@for_any_length(np.select, takes_sequences=True)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    dtype = common_type(*map(number_or_array, [*choicelist, default]))
    result = any_length(default).astype(dtype)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, choice, result)
    return result


@for_any_length(np.isin)
def _isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    found = (any_length(element)[..., None] == any_length(test_elements).ravel()).any(-1)
    return ~found if invert else found

"""Finding entries, and taking those that were found."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import check_castable, with_axis
from dasklinalg._frontend.tracers.constants import any_length, known_array, lifted
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.indexing import holds_numbers
from dasklinalg._frontend.tracers.integers import INT64
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    Ragged,
    counting,
    filled,
    lengths_in,
    packed,
    parts,
    ragged,
)
from dasklinalg._frontend.tracers.registry import Labels, Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._library.bisection import count_before, entries_at
from dasklinalg._library.common import check_lengths, indexed, number_or_array, on_axis
from dasklinalg._library.delegation import entry_for_entry

#: Sorting and bisection take as long as so many comparisons for each entry of either array.
_COMPARISONS_PER_ENTRY = 48
#: Of integers, which NumPy looks up in a table.
_LEAST_FOR_A_TABLE = 1024


def _integers(x: Any) -> Any:
    check_castable([x], INT64, "same_kind")
    return x


@implements(np.take, padding=Padding.OWN, masks=Masks.REARRANGED, labels=Labels.REARRANGED)
def _take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, axis = with_axis(a, axis)
    # Only an array of floats is an error, and not a list of them.
    is_listed, indices = holds_numbers(indices), known_array(indices)
    if indices.dtype.kind == "b" or (is_listed and isinstance(indices, np.ndarray)):
        indices = indices.astype(INT64)
    indices = _integers(indices)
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


@implements(np.take_along_axis, padding=Padding.OWN, masks=Masks.KEPT)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, axis = with_axis(arr, axis)
    return arr[key_along_axis(arr, indices, axis)]


@implements(np.compress, padding=Padding.OWN)
def _compress(condition: Any, a: Any, axis: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return _take(a, np.flatnonzero(condition), axis)


@implements(np.extract, padding=Padding.OWN)
def _extract(condition: Any, arr: Any) -> Any:
    return _take(arr, np.flatnonzero(condition))


@implements(np.nonzero, padding=Padding.OWN)
def _nonzero(a: Any) -> tuple[Any, ...]:
    if not a.ndim:
        raise ValueError("np.nonzero takes no number")
    data, extents = parts(a)
    extent, found = Extent(filled(a.astype(bool), False).ravel().copy()), []
    for axis, own in enumerate(extents):
        indices = own.ranks if own else np.arange(data.shape[axis])
        spread = np.broadcast_to(on_axis(lifted(indices), axis, data.ndim), data.shape)
        found.append(Ragged(spread.ravel().copy(), [extent]))
    return tuple(found)


@implements(np.flatnonzero, padding=Padding.OWN)
def _flatnonzero(a: Any) -> Any:
    return _nonzero(a.ravel())[0]


@implements(np.argwhere, padding=Padding.OWN)
def _argwhere(a: Any) -> Any:
    return np.stack(_nonzero(a), 1) if a.ndim else _argwhere(a[None])[:, :0]


@implements(np.count_nonzero, padding=Padding.OWN)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.astype(bool).sum(axis, keepdims=keepdims)


@implements(np.ix_, padding=Padding.OWN)
def _ix(*vectors: Any) -> tuple[Any, ...]:
    found = []
    for axis, vector in enumerate(map(any_length, vectors)):
        if vector.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        places = _nonzero(vector)[0] if vector.dtype.kind == "b" else vector
        found.append(on_axis(places, axis, len(vectors)))
    return tuple(found)


@implements(np.unravel_index, padding=Padding.OWN, takes_sequences=True)
def _unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    left, shape, found = _integers(any_length(indices)), lengths_in(shape), []
    is_outside = np.any((left < 0) | (left >= math.prod(shape)))
    fail_where(is_outside, ValueError, "an index is out of bounds for that shape")
    for length in reversed(shape):
        found.append(left % length)
        left = left // length
    return tuple(reversed(found))


@implements(np.ravel_multi_index, padding=Padding.OWN, takes_sequences=True)
def _ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    flat: Any = 0
    for index, length in zip(map(any_length, multi_index), lengths_in(dims), strict=True):
        is_outside = np.any((_integers(index) < 0) | (index >= length))
        fail_where(is_outside, ValueError, "invalid entry in coordinates array")
        flat = flat * length + index
    return flat


@implements(np.choose, padding=Padding.OWN, takes_sequences=True)
def _choose(a: Any, choices: Any) -> Any:
    index, choices = _integers(any_length(a)), list(choices)
    is_outside = np.any((index < 0) | (index >= len(choices)))
    fail_where(is_outside, ValueError, "invalid entry in choice array")
    return _select([index == i for i in range(len(choices))], choices, choices[-1])


@implements(np.select, padding=Padding.OWN, takes_sequences=True)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if not len(condlist):
        raise ValueError("select with an empty condition list is not possible")
    if any(any_length(condition).dtype.kind != "b" for condition in condlist):
        raise TypeError("the conditions of np.select must be booleans")
    dtype = common_type(*map(number_or_array, [*choicelist, default]))
    result = any_length(default).astype(dtype)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, choice, result)
    return result


@implements(np.isin, padding=Padding.OWN)
def _isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Any:
    (values, extents), tests = parts(element), known_array(test_elements).ravel()
    kinds, count = {values.dtype.kind, tests.dtype.kind}, len(parts(tests)[0])
    if values.size * count <= _COMPARISONS_PER_ENTRY * (values.size + count):
        found = (values[..., None] == any_length(tests)).any(-1)
    elif "c" in kinds or ("f" not in kinds and values.size + count >= _LEAST_FOR_A_TABLE):
        found = entry_for_entry(np.isin, values, [tests], bool)
    else:
        ordered = packed(any_length(np.sort(tests)), 0)
        places = count_before(ordered, values)
        found = (entries_at(ordered, places) == values) & (places < ordered.size)
    return ragged(~found if invert else found, extents)


@implements(np.lexsort, padding=Padding.OWN, takes_sequences=True)
def _lexsort(keys: Any, axis: int = -1) -> Any:
    """A stable sort by each key in turn, so the last one counts most."""
    first, *others = (any_length(keys[i]) for i in range(len(keys)))
    order = np.argsort(first, axis)
    for key in others:
        check_lengths(key.shape, first.shape, "all keys need to be the same shape")
        by_key = np.argsort(np.take_along_axis(key, order, axis), axis)
        order = np.take_along_axis(order, by_key, axis)
    return order

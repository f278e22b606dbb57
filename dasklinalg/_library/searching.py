"""Finding entries, and taking those that were found."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from dasklinalg._language.arranging import full
from dasklinalg._language.constants import any_length, lifted
from dasklinalg._language.graph import Reach
from dasklinalg._language.integers import INT64, assume, unchecked
from dasklinalg._language.parts import Part
from dasklinalg._language.ragged import Extent, Ragged, filled, packed, parts, ragged
from dasklinalg._language.status import fail_where
from dasklinalg._language.values import implements
from dasklinalg._library.common import floating, for_any_length, on_axis, refuse_options

#: Up to this length, comparing with every entry is quicker than bisection.
_LONGEST_COUNTED = 48


@for_any_length(np.take)
def _take(a: Any, indices: Any, axis: Any = None, mode: str = "raise") -> Any:
    a, axis = (any_length(a).ravel(), 0) if axis is None else (any_length(a), axis)
    if mode != "raise":
        indices = (
            np.remainder(indices, a.shape[axis])
            if mode == "wrap"
            else np.clip(indices, 0, a.shape[axis] - 1)
        )
    return a[(*[slice(None)] * normalize_axis_index(axis, a.ndim), indices)].copy()


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, axis = (lifted(arr).ravel(), 0) if axis is None else (lifted(arr), axis)
    key = [on_axis(np.arange(n), i, arr.ndim) for i, n in enumerate(arr.shape)]
    key[axis] = indices
    return arr[tuple(key)]


@for_any_length(np.nonzero)
def _nonzero(a: Any) -> tuple[Any, ...]:
    data, extents = parts(a)
    extent, found = Extent(filled(a.astype(bool), False).ravel().copy()), []
    for axis, own in enumerate(extents):
        indices = own.ranks if own else np.arange(data.shape[axis])
        spread = np.broadcast_to(on_axis(lifted(indices), axis, data.ndim), data.shape)
        found.append(Ragged(spread.ravel().copy(), [extent]))
    return tuple(found)


for_any_length(np.flatnonzero)(lambda a: _nonzero(a.ravel())[0])
for_any_length(np.argwhere)(lambda a: np.stack(_nonzero(a), 1))


@for_any_length(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.astype(bool).sum(axis, keepdims=keepdims)


@for_any_length(np.ix_)
def _ix(*vectors: Any) -> tuple[Any, ...]:
    found = []
    for axis, vector in enumerate(map(any_length, vectors)):
        places = _nonzero(vector)[0] if vector.dtype.kind == "b" else vector
        found.append(places[tuple(slice(None) if i == axis else None for i in range(len(vectors)))])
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


@for_any_length(np.select, takes_sequences=True)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


def _entries(vector: Any, places: Any) -> Any:
    """A place that is out of range gives some entry."""
    return Part(places.shape, (Reach(0),), (places,)).taken_from(vector)


def _count_before(a: Any, v: Any, side: str) -> Any:
    """For a sorted vector, perhaps ragged, and for values of a fixed shape."""

    def is_before(entry: Any, value: Any) -> Any:
        return (entry < value if side == "left" else entry <= value) | np.isnan(value) & (
            ~np.isnan(entry) | (side == "right")
        )

    data, (extent,) = parts(a)
    if len(data) <= _LONGEST_COUNTED:
        before = is_before(data, v[..., None])
        return (before & extent.valid if extent else before).sum(-1)
    data, count = parts(packed(a, 0))[0], full(v.shape, 0, INT64)
    for level in reversed(range(len(data).bit_length())):
        further = unchecked("add", count, 1 << level)
        holds = (further <= a.shape[0]) & is_before(
            _entries(data, unchecked("subtract", further, 1)), v
        )
        count = np.where(holds, further, count)
    return assume(count, 0, len(data))


@for_any_length(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    values, extents = parts(v)
    return ragged(_count_before(any_length(a), values, side), extents)


@for_any_length(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins, side = any_length(bins), "left" if right else "right"
    falling = bins.shape[0] - _searchsorted(bins[::-1], x, side)
    return np.where(bins[0] > bins[-1], falling, _searchsorted(bins, x, side))


@for_any_length(np.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    refuse_options(period=period is not None)
    (x, extents), xp, fp = (
        parts(floating(x).astype(float)),
        floating(xp).astype(float),
        floating(fp),
    )
    fp, count = fp.astype(np.result_type(fp.dtype, float)), xp.shape[0]
    fail_where(count != fp.shape[0], ValueError, "fp and xp are not of the same length")
    fail_where(count == 0, ValueError, "the array of sample points is empty")
    xp, fp = packed(xp, 0), packed(fp, 0)
    reached = _count_before(xp, x, "right")
    low = np.maximum(reached - 1, 0)
    high = np.minimum(reached, count - 1)
    x0, x1, y0, y1 = (_entries(parts(y)[0], place) for y in (xp, fp) for place in (low, high))
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # As in NumPy, an infinite end is tried from the other side.
    y = np.where(np.isnan(y), np.where(y0 == y1, y0, slope * (x - x1) + y1), y)
    y = np.where(x == x0, y0, y)
    y = np.where(reached == 0, y0 if left is None else left, y)
    y = np.where((reached == count) & (x > x0), y0 if right is None else right, y)
    return ragged(np.where(np.isnan(x), x, y), extents)


@for_any_length(np.isin)
def _isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    found = (any_length(element)[..., None] == any_length(test_elements).ravel()).any(-1)
    return ~found if invert else found


@for_any_length(np.unique)
def _unique(ar: Any, *, return_counts: bool = False) -> Any:
    ordered = np.sort(ar.ravel())
    data, (extent,) = parts(ordered)
    is_new = np.concatenate([[True], (data[1:] != data[:-1]) & ~np.isnan(data[:-1])])
    is_new = ragged(is_new, [extent])
    if not return_counts:
        return ordered[is_new]
    return ordered[is_new], np.diff(np.append(np.flatnonzero(is_new), ordered.shape[0]))


@for_any_length(np.partition)
def _partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    return np.sort(a, axis)


@for_any_length(np.argpartition)
def _argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    return np.argsort(a, axis)

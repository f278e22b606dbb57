"""The functions that write to their first argument."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import check_castable
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.indexing import assigned_as
from dasklinalg._frontend.tracers.ragged import Ragged, counting, parts
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import Array
from dasklinalg._library.common import number_or_array
from dasklinalg._library.searching import key_along_axis


def _is_empty(values: Any) -> bool:
    return not parts(values)[0].size


def _cycled(values: Any, count: Any) -> Any:
    """So many of the values, which start over when they run out."""
    if not np.ndim(values):
        return values
    flat = any_length(values).ravel()
    return flat[counting(count) % np.maximum(flat.size, 1)]


@implements(np.fill_diagonal, padding=Padding.OWN, writes_first=True)
def _fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2:
        refuse("An array that is not a matrix", "Assign to a[i, i, i] with i = np.arange(len(a)).")
    count = np.minimum(*a.shape)
    if not _is_empty(val):
        a[counting(count), counting(count)] = _cycled(assigned_as(val, a.dtype), count)


@implements(np.copyto, padding=Padding.OWN, writes_first=True)
def _copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    dtype = common_type(number_or_array(src), dst)
    if not np.can_cast(dtype, dst.dtype, "same_kind"):
        raise TypeError(f"np.copyto cannot cast {dtype} to {dst.dtype}")
    if any_length(where).dtype.kind != "b":
        raise TypeError("where must hold booleans")
    dst[...] = src if where is True else np.where(where, src, dst)


@implements(np.put, writes_first=True)
def _put(a: Any, ind: Any, v: Any) -> None:
    places = np.ravel(ind)
    if places.size and not _is_empty(v):
        a.flat[places] = _cycled(assigned_as(v, a.dtype), places.size)


def _checked_mask(a: Any, mask: Any, values: Any) -> Any:
    mask = any_length(mask).astype(bool)
    fail_where(a.size != mask.size, ValueError, "the mask and the array differ in size")
    if isinstance(values, np.ndarray) or (isinstance(values, Array) and not values.is_scalar):
        check_castable([values], a.dtype, "safe")
    return mask if isinstance(a, Ragged) else mask.reshape(a.shape)


@implements(np.putmask, padding=Padding.OWN, takes_sequences=True, writes_first=True)
def _putmask(a: Any, mask: Any, values: Any) -> None:
    mask = _checked_mask(a, mask, values)
    if not _is_empty(values):
        values = assigned_as(values, a.dtype)
        a[mask] = _cycled(values, a.size)[mask.ravel()] if values.ndim else values


@implements(np.place, padding=Padding.OWN, takes_sequences=True, writes_first=True)
def _place(arr: Any, mask: Any, vals: Any) -> None:
    mask = _checked_mask(arr, mask, vals)
    is_lacking = mask.any() & (any_length(vals).size == 0)
    fail_where(is_lacking, ValueError, "Cannot insert from an empty array!")
    if not _is_empty(vals):
        arr[mask] = _cycled(assigned_as(vals, arr.dtype), np.count_nonzero(mask))


@implements(np.put_along_axis, writes_first=True)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    if axis is None:
        arr, axis = arr.flat, 0
    arr[key_along_axis(arr, indices, axis)] = values

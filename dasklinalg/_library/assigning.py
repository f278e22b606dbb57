"""The functions that write to their first argument."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._language.constants import any_length
from dasklinalg._language.elementwise import common_type
from dasklinalg._language.recording import refuse
from dasklinalg._language.values import implements
from dasklinalg._library.building import counting
from dasklinalg._library.common import check_lengths, for_any_length, number_or_array
from dasklinalg._library.searching import key_along_axis


def _cycled(values: Any, count: Any) -> Any:
    """So many of the values, which start over when they run out."""
    if not np.ndim(values):
        return values
    flat = any_length(values).ravel()
    return flat[counting(count) % np.maximum(flat.size, 1)]


@for_any_length(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2:
        refuse("An array that is not a matrix")
    count = np.minimum(*a.shape)
    a[counting(count), counting(count)] = _cycled(val, count)


@for_any_length(np.copyto)
def _copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    dtype = common_type(number_or_array(src), dst)
    if not np.can_cast(dtype, dst.dtype, "same_kind"):
        raise TypeError(f"np.copyto cannot cast {dtype} to {dst.dtype}")
    dst[...] = src if where is True else np.where(where, src, dst)


@implements(np.put)
def _put(a: Any, ind: Any, v: Any) -> None:
    places = np.ravel(ind)
    a.flat[places] = _cycled(v, places.size)


@for_any_length(np.putmask)
def _putmask(a: Any, mask: Any, values: Any) -> None:
    mask = any_length(mask).astype(bool)
    check_lengths(a.shape, mask.shape, "the mask and the array differ in shape")
    if np.ndim(values):
        values = _cycled(values, a.size)[mask.ravel()]
    a[mask] = values


@implements(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    arr[key_along_axis(arr, indices, axis)] = values

"""Joining, splitting and repeating."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import joined_as, with_axis
from dasklinalg._frontend.tracers.constants import WEAK_TYPES, any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.indexing import assigned_as, cast_for_assignment
from dasklinalg._frontend.tracers.ragged import Ragged, counting
from dasklinalg._frontend.tracers.registry import Labels, Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.building import full_of
from dasklinalg._library.common import cut, indexed, with_ndim


@implements(np.hstack, padding=Padding.OWN, takes_sequences=True)
def _hstack(tup: Any, *, dtype: Any = None) -> Any:
    if not isinstance(tup, list | tuple) and tup.ndim <= 2:
        return joined_as(tup.ravel(), dtype)
    arrays = [with_ndim(x, 1) for x in tup]
    return np.concatenate(arrays, int(arrays[0].ndim > 1), dtype=dtype)


@implements(np.vstack, padding=Padding.OWN, takes_sequences=True)
def _vstack(tup: Any, *, dtype: Any = None) -> Any:
    if not isinstance(tup, list | tuple) and tup.ndim <= 2:
        return joined_as(tup[:, None] if tup.ndim == 1 else tup, dtype)
    return np.concatenate([with_ndim(x, 2) for x in tup], dtype=dtype)


@implements(np.column_stack, padding=Padding.OWN, takes_sequences=True)
def _column_stack(tup: Any) -> Any:
    if not isinstance(tup, list | tuple) and tup.ndim == 2:
        return tup.T.copy()
    arrays = [with_ndim(x, 1) for x in tup]
    return np.concatenate([x[:, None] if x.ndim == 1 else x for x in arrays], 1)


@implements(np.dstack, padding=Padding.OWN, takes_sequences=True)
def _dstack(tup: Any) -> Any:
    arrays = [with_ndim(x, 2) for x in tup]
    return np.concatenate([x[..., None] if x.ndim == 2 else x for x in arrays], 2)


@implements(np.block, padding=Padding.OWN, takes_sequences=True)
def _block(arrays: Any) -> Any:
    def depth(x: Any) -> int:
        if isinstance(x, tuple):
            raise TypeError("only lists can arrange the blocks of np.block")
        depths = set(map(depth, x)) if isinstance(x, list) else {-1}
        if len(depths) != 1:
            raise ValueError("the lists of np.block must be equally deep, and not empty")
        return 1 + depths.pop()

    def most_axes(x: Any) -> int:
        return max(map(most_axes, x)) if isinstance(x, list) else np.ndim(x)

    def joined(x: Any) -> Any:
        return np.concatenate(list(map(joined, x)), -depth(x)) if depth(x) else with_ndim(x, ndim)

    ndim = max(depth(arrays), most_axes(arrays))
    return joined(arrays).copy()


@implements(np.append, padding=Padding.OWN)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate([any_length(arr), any_length(values)], axis)


@implements(np.insert, padding=Padding.OWN)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, axis = with_axis(arr, axis)
    shape = None if isinstance(obj, slice) else np.shape(obj)
    if holds_tracer(shape) or shape not in ((), (1,)) or any_length(obj).dtype.kind == "b":
        refuse("Anything but one place", "Use np.concatenate.")
    obj, length = obj[0] if shape else obj, arr.shape[axis]
    fail_where((obj < -length) | (obj > length), IndexError, "the place is out of bounds")
    new = with_ndim(assigned_as(values, arr.dtype), arr.ndim)
    # As in indexing, a place in a list keeps its axis where a bare one loses it.
    new = new if shape else np.moveaxis(new, 0, axis)
    count = new.shape[axis]
    block = full_of((*arr.shape[:axis], count, *arr.shape[axis + 1 :]), 0, arr.dtype)
    block[...] = new
    if not holds_tracer(obj):
        return np.concatenate([cut(arr, axis, None, obj), block, cut(arr, axis, obj)], axis)
    first, places = np.where(obj < 0, obj + length, obj), counting(length + count)
    later = np.where(places < first + count, places - first + length, places - count)
    return np.take(
        np.concatenate([arr, block], axis), np.where(places < first, places, later), axis
    )


@implements(np.delete, padding=Padding.OWN, masks=Masks.KEPT)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    arr, axis = with_axis(arr, axis)
    length = arr.shape[axis]
    if not holds_tracer([obj, length]):
        return np.take(arr, np.delete(np.arange(length), obj), axis)
    if not isinstance(obj, slice) and not np.ndim(obj) and isinstance(length, int):
        gone, places = lifted(np.arange(length))[obj], np.arange(length - 1)
        return np.take(arr, places + (places >= gone), axis)
    is_kept = full_of(length, True)
    is_kept[obj] = False
    return indexed(arr, axis, is_kept)


@implements(np.tile, padding=Padding.OWN, masks=Masks.REARRANGED)
def _tile(A: Any, reps: Any) -> Any:
    counts = np.atleast_1d(reps).tolist()
    x = with_ndim(A, len(counts))
    if isinstance(x, Ragged):
        for axis, count in enumerate(counts, -len(counts)):
            x = np.concatenate([x] * count or [cut(x, axis, 0, 0)], axis)
        return x
    counts = [1] * (x.ndim - len(counts)) + counts
    pairs = list(zip(counts, x.shape, strict=True))
    spread = np.broadcast_to(x[(None, slice(None)) * x.ndim], tuple(itertools.chain(*pairs)))
    return spread.reshape(list(map(math.prod, pairs))).copy()


@implements(np.repeat, padding=Padding.OWN, masks=Masks.REARRANGED, labels=Labels.REARRANGED)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    if holds_tracer(repeats):
        refuse("Counts that depend on the data", "Append to a list in a loop.")
    length = a.shape[axis]
    if holds_tracer(length):
        if np.size(repeats) != 1:
            refuse("A count for each entry of a selection", "Repeat first, and select then.")
        count = int(np.ravel(repeats)[0])
        return np.take(a, counting(length * count) // count, axis)
    return np.take(a, np.repeat(np.arange(length), repeats), axis)


@implements(np.kron)
def _kron(a: Any, b: Any) -> Any:
    ndim = max(np.ndim(a), np.ndim(b))
    a, b = with_ndim(a, ndim), with_ndim(b, ndim)
    product = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return product.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


def _sources(places: Any, length: Any, mode: str) -> Any:
    """The entries that places beyond the ends of an axis repeat."""
    if mode == "edge":
        return np.clip(places, 0, length - 1)
    if mode == "wrap":
        return places % length
    # The way back has the ends again, or not.
    period = 2 * length if mode == "symmetric" else np.maximum(2 * length - 2, 1)
    phase = places % period
    return np.where(phase < length, phase, period - phase - (mode == "symmetric"))


def _padding(values: Any, dtype: np.dtype[Any]) -> Any:
    if values is None or type(values) in WEAK_TYPES:
        return lifted(0 if values is None else values, dtype)
    values = lifted(values)
    return cast_for_assignment(values, dtype) if values.dtype.kind == "f" else values.astype(dtype)


@implements(np.pad, padding=Padding.OWN)
def _pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = None) -> Any:
    x = any_length(array)
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        refuse(f"The mode {mode!r}", "Compute the margins, and join them with np.concatenate.")
    if mode != "constant" and constant_values is not None:
        raise ValueError(f"the mode {mode!r} takes no constant_values")
    if holds_tracer(pad_width) or isinstance(pad_width, dict):
        refuse("Widths from the data or in a dictionary", "Give fixed pairs, and slice the result.")
    if np.min(pad_width) < 0:
        raise ValueError("the widths must not be negative")
    values = np.broadcast_to(_padding(constant_values, x.dtype), (x.ndim, 2))
    for axis, (before, after) in enumerate(np.broadcast_to(pad_width, (x.ndim, 2)).tolist()):
        if not (before or after):
            continue
        if mode == "constant":
            first, last = (
                full_of((*x.shape[:axis], width, *x.shape[axis + 1 :]), value)
                for width, value in zip((before, after), values[axis], strict=True)
            )
            x = np.concatenate([first, x, last], axis)
        else:
            length = x.shape[axis]
            fail_where(length == 0, ValueError, "only a constant can pad an empty axis")
            x = np.take(x, _sources(counting(before + length + after) - before, length, mode), axis)
    return x.copy()


@implements(np.array_split, masks=Masks.KEPT)
def _array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if np.ndim(indices_or_sections):
        borders = list(indices_or_sections)
    else:
        pieces = np.array_split(np.arange(ary.shape[axis]), indices_or_sections)
        borders = list(itertools.accumulate(map(len, pieces[:-1])))
    return [cut(lifted(ary), axis, *ends) for ends in itertools.pairwise([None, *borders, None])]


@implements(np.split, masks=Masks.KEPT)
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if not np.ndim(indices_or_sections) and ary.shape[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return _array_split(ary, indices_or_sections, axis)


@implements(np.hsplit)
def _hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split(ary, indices_or_sections, int(ary.ndim > 1))


@implements(np.vsplit)
def _vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if ary.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return _split(ary, indices_or_sections)

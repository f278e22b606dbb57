"""``reduce``, ``accumulate``, ``outer`` and ``at`` of ufuncs."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.aliasing import writable
from dasklinalg._frontend.tracers.arranging import axes_of, with_axis
from dasklinalg._frontend.tracers.constants import any_length, lifted, positions
from dasklinalg._frontend.tracers.integers import INT64
from dasklinalg._frontend.tracers.ragged import filled, packed, parts, ragged, validity
from dasklinalg._frontend.tracers.registry import Padding, implementation_of, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.unknown_ufuncs import call_ufunc
from dasklinalg._frontend.tracers.values import Array
from dasklinalg._library.building import full_of
from dasklinalg._library.common import cut, indexed
from dasklinalg._library.counts import bin_totals

_REDUCTIONS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.fmax: np.nanmax,
    np.fmin: np.nanmin,
    np.logical_and: np.all,
    np.logical_or: np.any,
}
_ACCUMULATIONS: dict[np.ufunc, Any] = {np.add: np.cumsum, np.multiply: np.cumprod}
#: Short integers stay short in these.
_CLOSED = (np.maximum, np.minimum, np.fmax, np.fmin, np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_ASSOCIATIVE = (
    *_REDUCTIONS,
    np.logical_xor,
    np.bitwise_and,
    np.bitwise_or,
    np.bitwise_xor,
    np.logaddexp,
    np.hypot,
)
#: A longer accumulation is a loop.
_LONGEST_WRITTEN_OUT = 32


def _in_dtype_of(ufunc: np.ufunc, array: Any, dtype: Any) -> Any:
    """The dtype in which the results are operands again."""
    x = any_length(array)
    if dtype is None and x.dtype.kind in "iu" and ufunc not in _CLOSED:
        x = x.astype(INT64)
    dtype = np.dtype(dtype or ufunc.reduce(np.ones(1, x.dtype), keepdims=True).dtype)
    # What a ufunc of Python objects gives is held as float64.
    return x.astype(np.float64 if dtype.kind == "O" else dtype)


@dataclass(frozen=True)
class _Accumulation:
    """``accumulate`` as a generalized ufunc, of lines and the counts of their entries."""

    __self__: Any
    __name__ = "accumulate"
    signature = "(n),()->(n)"

    def __call__(self, lines: np.ndarray, counts: np.ndarray) -> np.ndarray:
        shape = np.broadcast_shapes(lines.shape[:-1], counts.shape)
        lines, counts = (
            np.broadcast_to(lines, shape + lines.shape[-1:]),
            np.broadcast_to(counts, shape),
        )
        results = np.zeros(lines.shape, self.__self__.accumulate(lines[..., :0], -1).dtype)
        for count in np.unique(counts):
            chosen = counts == count, slice(count)
            results[chosen] = self.__self__.accumulate(lines[chosen], -1)
        return results


def _by_callback(ufunc: Any, x: Any, axis: int) -> Any:
    """One callback does the whole of it, where one for each entry would be slow."""
    lines = x.swapaxes(axis, -1)
    (data, extents), counts = parts(lines), lifted(lines.shape[-1], INT64).copy()
    if (valid := validity(extents[:-1])) is not None:
        counts = np.where(valid, counts, 0)
    return (
        ragged(call_ufunc(_Accumulation(ufunc), [data, counts]), extents).swapaxes(axis, -1).copy()
    )


@like_a_users
def _one_after_the_other(ufunc: np.ufunc, rows: Any) -> Any:
    results, so_far = rows.copy(), rows[0]
    for i in range(1, len(rows)):
        so_far = ufunc(so_far, rows[i])
        results[i] = so_far
    return results


def _scanned(ufunc: np.ufunc, x: Any, axis: int) -> Any:
    if x.shape[axis] > _LONGEST_WRITTEN_OUT:
        return np.moveaxis(_one_after_the_other(ufunc, np.moveaxis(x, axis, 0)), 0, axis).copy()
    if ufunc not in _ASSOCIATIVE:
        return np.stack(list(itertools.accumulate(np.moveaxis(x, axis, 0), ufunc)), axis)
    # Each round doubles the stretch that an entry covers, so the steps are few.
    for level in range((x.shape[axis] - 1).bit_length()):
        reach = 1 << level
        combined = ufunc(cut(x, axis, None, -reach), cut(x, axis, reach))
        x = np.concatenate([cut(x, axis, None, reach), combined], axis)
    return x


@implements(np.ufunc.accumulate, padding=Padding.OWN)
def _accumulate(ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None) -> Any:
    if not np.ndim(array):
        raise TypeError("cannot accumulate on a scalar")
    if axis is None and np.ndim(array) > 1:
        raise ValueError("accumulate does not allow multiple axes")
    if ufunc in _ACCUMULATIONS:
        return _ACCUMULATIONS[ufunc](any_length(array), axis, dtype)
    x, axis = with_axis(_in_dtype_of(ufunc, array, dtype), axis)
    x = packed(x, axis)
    if implementation_of(ufunc) is None:
        return _by_callback(ufunc, x, axis)
    return ragged(_scanned(ufunc, filled(x, 1), axis), parts(x)[1])


@implements(np.ufunc.reduce, padding=Padding.OWN)
def _reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = _in_dtype_of(ufunc, array, dtype)
    if ufunc in _REDUCTIONS:
        options = {} if initial is None else {"initial": initial}
        options |= {} if where is True else {"where": where}
        return _REDUCTIONS[ufunc](x, axis, keepdims=keepdims, **options).astype(x.dtype)
    if where is not True:
        refuse("The keyword where", "Select the entries first.")
    axes = axes_of(x, axis)
    is_in_any_order = ufunc in _ASSOCIATIVE or ufunc.identity is not None
    if len(axes) > 1 and (not is_in_any_order or initial is not None):
        refuse("Several axes", "Reduce one after the other.")
    start = ufunc.identity if initial is None else initial
    for own in axes:
        if start is not None:
            first = full_of((*x.shape[:own], 1, *x.shape[own + 1 :]), start).astype(x.dtype)
            x = np.concatenate([first, x], own)
        fail_where(x.shape[own] == 0, ValueError, f"{ufunc.__name__} of no entries has no value")
        x = indexed(_accumulate(ufunc, x, own), own, [-1])
    return x if keepdims else np.squeeze(x, axes)[()].copy()


@implements(np.ufunc.outer, padding=Padding.OWN)
def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    return ufunc(any_length(a)[(..., *[None] * np.ndim(b))], any_length(b))


@like_a_users
def _in_turn(ufunc: np.ufunc, entries: Any, places: Any, values: Any) -> None:
    for i in range(len(places)):
        entries[places[i]] = ufunc(entries[places[i]], values[i])


@implements(np.ufunc.at, padding=Padding.OWN, takes_sequences=True)
def _at(ufunc: np.ufunc, a: Any, indices: Any, b: Any) -> None:
    a = lifted(a) if isinstance(a, Array) else writable(a)
    places = positions(a.size, INT64).reshape(a.shape)[indices]
    values = np.broadcast_to(any_length(b), places.shape).ravel()
    if ufunc is np.add and a.dtype.kind in "if" and np.can_cast(values.dtype, a.dtype, "same_kind"):
        a += bin_totals(places.ravel(), values, a.size).reshape(a.shape)
    else:
        _in_turn(ufunc, entries := a.flatten(), places.ravel(), values)
        a[...] = entries.reshape(a.shape)

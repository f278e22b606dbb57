"""Reductions and sorting, for arrays whose lengths depend on the data."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.bounds import range_of
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.ragged import (
    FOR_RAGGED,
    Extent,
    Ragged,
    filled,
    for_ragged,
    packed,
    parts,
    ragged,
    stretched,
    validity,
)
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import axes_of, with_axis


def _left(extents: Any, axes: tuple[int, ...], keepdims: bool) -> list[Extent | None]:
    """The extents that a reduction along these axes leaves."""
    return [None if i in axes else x for i, x in enumerate(extents) if keepdims or i not in axes]


def _reduce(
    function: Any,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    where: Any = True,
    **options: Any,
) -> Any:
    """The places that do not count are left out as ``where`` leaves places out."""
    axes = axes_of(a := any_length(a), axis)
    (data, extents), where = parts(a), where if where is True else any_length(where)
    for back in range(1, min(np.ndim(where), a.ndim) + 1):
        where = stretched(where, where.ndim - back, extents[-back] or data.shape[-back])
    where = where if where is True else parts(where)[0]
    valid = validity(extents)
    if valid is not None:
        where = valid if where is True else valid & where
    if dtype is not None:
        options["dtype"] = dtype
    result = function(data, axes, keepdims=keepdims, where=where, **options)
    return ragged(result, _left(extents, axes, keepdims))


def _extreme(
    function: Any, a: Any, axis: Any = None, *, initial: Any = None, **options: Any
) -> Any:
    if initial is None:
        if "where" in options:
            raise ValueError("an extreme has no identity, so it takes where only with initial")
        is_empty = math.prod(a.shape[i] for i in axes_of(a, axis)) == 0
        fail_where(is_empty, ValueError, "an array without entries has no largest or least")
        least, most = _ends_of(a.dtype)
        initial = least if function in (np.max, np.amax) else most
    return _reduce(function, a, axis, initial=initial, **options)


def _ends_of(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind == "c":
        return complex(-math.inf, -math.inf), complex(math.inf, math.inf)
    return (-math.inf, math.inf) if dtype.kind == "f" else range_of(dtype)


def _place_of(extreme: Any, a: Ragged, axis: Any = None, *, keepdims: bool = False) -> Any:
    if axis is None and a.ndim > 1:
        place = _place_of(extreme, a.ravel())
        return place.reshape((1,) * a.ndim) if keepdims else place
    a, axis = with_axis(a, axis)
    is_extreme = (a == extreme(a, axis, keepdims=True)) | np.isnan(a)
    place = filled(is_extreme, False, [axis]).argmax(axis, keepdims=keepdims)
    if (extent := a.extents[axis]) and not extent.is_packed:
        place = extent.ranks[place]
    return ragged(place, _left(a.extents, (axis,), keepdims))


_function: Any
for _function in np.sum, np.prod, np.any, np.all, np.mean, np.var, np.std:
    FOR_RAGGED[_function] = functools.partial(_reduce, _function)
for _function in np.max, np.amax, np.min, np.amin:
    FOR_RAGGED[_function] = functools.partial(_extreme, _function)
FOR_RAGGED[np.argmax] = functools.partial(_place_of, np.max)
FOR_RAGGED[np.argmin] = functools.partial(_place_of, np.min)


@for_ragged(np.cumsum)
def _cumsum(a: Ragged, axis: Any = None, dtype: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    return Ragged(np.cumsum(filled(a, 0), axis, dtype), a.extents)


@for_ragged(np.cumprod)
def _cumprod(a: Ragged, axis: Any = None, dtype: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    return Ragged(np.cumprod(filled(a, 1), axis, dtype), a.extents)


def sorted_last(dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "c":
        return complex(math.nan, math.nan)
    return math.nan if dtype.kind == "f" else range_of(dtype)[1]


@for_ragged(np.sort)
def _sort(a: Ragged, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    extents = list(a.extents)
    if (extent := extents[axis]) and not extent.is_packed:
        extents[axis] = Extent.first(extent.count, extent.capacity)
    return Ragged(
        np.sort(filled(a, sorted_last(a.dtype), [axis]), axis, kind, stable=stable), extents
    )


@for_ragged(np.argsort)
def _argsort(a: Ragged, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    a, axis = with_axis(a, axis)
    # A stable sort leaves what does not count behind its equals only if it starts there.
    a = packed(a, axis)
    data = filled(a, sorted_last(a.dtype), [axis])
    return Ragged(np.argsort(data, axis, kind, stable=stable), a.extents)


def _norm_by(function: Any, x: Ragged, ord: Any, axis: Any, keepdims: bool) -> Any:
    if not isinstance(ord, str) and ord is not None and ord < 0:
        refuse(
            "A negative order, for an array whose length depends on the data,",
            "Write it with abs, sum and min.",
        )
    axes = axes_of(x, axis)
    norm = function(filled(x, 0, axes), ord=ord, axis=axis, keepdims=keepdims)
    return ragged(norm, _left(x.extents, axes, keepdims))


@for_ragged(np.linalg.norm)
def _norm(x: Ragged, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    return _norm_by(np.linalg.norm, x, ord, axis, keepdims)


@for_ragged(np.linalg.vector_norm)
def _vector_norm(x: Ragged, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    return _norm_by(np.linalg.vector_norm, x, ord, axis, keepdims)

"""Padding rules that several functions share. See `registry.PaddingRule`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import axes_of, with_axis
from dasklinalg._frontend.tracers.bounds import range_of
from dasklinalg._frontend.tracers.constants import any_length, literal
from dasklinalg._frontend.tracers.integers import INT64, assume
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    along,
    extents_of,
    filled,
    packed,
    parts,
    ragged,
    stretched,
    validity,
)
from dasklinalg._frontend.tracers.registry import PaddingRule
from dasklinalg._frontend.tracers.status import fail_where


def same_places(function: Any, x: Any, *others: Any, **options: Any) -> Any:
    """For a function of each entry of its first argument."""
    data, extents = parts(x)
    return ragged(function(data, *others, **options), extents)


def _left(extents: Any, axes: Sequence[int], keepdims: bool) -> list[Extent | None]:
    """The extents that a reduction along these axes leaves."""
    return [None if i in axes else x for i, x in enumerate(extents) if keepdims or i not in axes]


def left_out(
    reduce: Any, a: Any, axis: Any, *others: Any, keepdims: bool, where: Any, **options: Any
) -> Any:
    """For a reduction, whose keyword ``where`` leaves out the places that do not count."""
    axes = axes_of(a := any_length(a), axis)
    (data, extents), where = parts(a), where if where is True else any_length(where)
    for back in range(1, min(np.ndim(where), a.ndim) + 1):
        where = stretched(where, where.ndim - back, extents[-back] or data.shape[-back])
    where = where if where is True else parts(where)[0]
    valid = validity(extents)
    if valid is not None:
        where = valid if where is True else valid & where
    result = reduce(data, axes, *others, keepdims=keepdims, where=where, **options)
    return ragged(result, _left(extents, axes, keepdims))


def with_zeros(reduce: Any, a: Any, axes: Sequence[int]) -> Any:
    """For a reduction of magnitudes, to which zeros add nothing."""
    return ragged(reduce(filled(a, 0, axes), axes), _left(extents_of(a), axes, False))


def _ends_of(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind == "c":
        return complex(-math.inf, -math.inf), complex(math.inf, math.inf)
    return (-math.inf, math.inf) if dtype.kind == "f" else range_of(dtype)


def with_losers(is_largest: bool) -> PaddingRule:
    """For an extreme: pad with the value that loses against any other."""

    def rule(find: Any, a: Any, axis: Any, *, initial: Any, where: Any, **options: Any) -> Any:
        if initial is None and where is True:
            is_empty = math.prod(a.shape[i] for i in axes_of(a, axis)) == 0
            fail_where(is_empty, ValueError, "an array without entries has no largest or least")
            initial = _ends_of(a.dtype)[not is_largest]
        return left_out(find, a, axis, initial=initial, where=where, **options)

    return rule


def at_first(extreme: Any) -> PaddingRule:
    """For the place of an extreme, which no padding may take even by a tie."""

    def rule(find: Any, a: Any, axis: Any, *, keepdims: bool) -> Any:
        if axis is None and a.ndim > 1:
            place = rule(find, a.ravel(), 0, keepdims=False)
            return place.reshape((1,) * a.ndim) if keepdims else place
        a, axis = with_axis(a, axis)
        is_extreme = (a == extreme(a, axis, keepdims=True)) | np.isnan(a)
        is_extreme = filled(is_extreme, False, [axis])
        if extent := a.extents[axis]:
            ranks, last = along(extent.ranks, axis, a.ndim), extent.capacity - 1
            place = np.where(is_extreme, ranks, literal(last, INT64)).min(axis, keepdims=keepdims)
            place = assume(place, 0, last)
        else:
            place = is_extreme.argmax(axis, keepdims=keepdims)
        return ragged(place, _left(a.extents, (axis,), keepdims))

    return rule


def with_neutral(term: int) -> PaddingRule:
    """For a running total: pad with the term that leaves it as it is."""

    def rule(accumulate: Any, a: Any, axis: Any, *others: Any) -> Any:
        a, axis = with_axis(a, axis)
        return ragged(accumulate(filled(a, term), axis, *others), a.extents)

    return rule


def sorted_last(dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "c":
        return complex(math.nan, math.nan)
    return math.nan if dtype.kind == "f" else range_of(dtype)[1]


def with_last(gives_places: bool) -> PaddingRule:
    """For a sort: pad with the value that is sorted last."""

    def rule(sort: Any, a: Any, axis: Any, *others: Any, **options: Any) -> Any:
        a, axis = with_axis(a, axis)
        # A stable sort leaves the padding behind its equals only if it starts there.
        a = packed(a, axis) if gives_places else a
        extents = list(a.extents)
        if (extent := extents[axis]) and not extent.is_packed:
            extents[axis] = Extent.first(extent.count, extent.capacity)
        data = filled(a, sorted_last(a.dtype), [axis])
        return ragged(sort(data, axis, *others, **options), extents)

    return rule

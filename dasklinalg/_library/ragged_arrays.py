"""Shapes, for arrays whose lengths depend on the data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dasklinalg._frontend.tracers.aliasing import view
from dasklinalg._frontend.tracers.arranging import joined_as
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer
from dasklinalg._frontend.tracers.ragged import (
    FOR_RAGGED,
    Extent,
    Ragged,
    entrywise,
    for_ragged,
    matched,
    parts,
    ragged,
    validity,
)
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import VOCABULARY
from dasklinalg._library.building import counting
from dasklinalg._library.common import for_any_length, on_axis

FOR_RAGGED.update({function: VOCABULARY[function] for function in (np.shape, np.ndim, np.clip)})


@for_ragged(np.size)
def _size(a: Ragged, axis: Any = None) -> Any:
    return a.size if axis is None else a.shape[axis]


@for_ragged(np.astype)
def _astype(x: Ragged, dtype: Any, **options: Any) -> Any:
    return Ragged(x.data.astype(dtype, **options), x.extents)


@for_ragged(np.real)
def _real(val: Ragged) -> Any:
    return Ragged(val.data.real, val.extents)


@for_ragged(np.imag)
def _imag(val: Ragged) -> Any:
    return Ragged(val.data.imag, val.extents)


@for_ragged(np.angle)
def _angle(z: Ragged, deg: bool = False) -> Any:
    return Ragged(np.angle(z.data, deg), z.extents)


@for_ragged(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    return entrywise(np.where, condition, *choices) if choices else np.nonzero(condition)


@for_ragged(np.swapaxes)
def _swapaxes(a: Ragged, axis1: int, axis2: int) -> Any:
    order = list(range(a.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return _transpose(a, order)


@for_ragged(np.matrix_transpose, np.linalg.matrix_transpose)
def _matrix_transpose(x: Ragged) -> Any:
    return _swapaxes(x, -1, -2)


@for_ragged(np.transpose)
def _transpose(a: Ragged, axes: Any = None) -> Any:
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return Ragged(a.data.transpose(list(order)), [a.extents[axis] for axis in order])


@for_ragged(np.ravel)
def _ravel(a: Ragged, order: str = "C") -> Any:
    if order not in ("C", "F"):
        refuse(f"The order {order!r}", "There is no memory here: give 'C' or 'F'.")
    a = a.T if order == "F" else a
    first, *others = filter(None, a.extents)
    if not others and first.capacity == a.data.size:
        return Ragged(a.data.ravel(), [first])
    valid = np.broadcast_to(validity(a.extents), a.data.shape)
    return Ragged(a.data.ravel(), [Extent(valid.flatten())])


@for_ragged(np.reshape)
def _reshape(a: Ragged, shape: Any) -> Any:
    """To a shape in which one length is -1 or depends on the data."""
    shape = tuple(shape) if isinstance(shape, list | tuple) else (shape,)
    open_axes = [i for i, length in enumerate(shape) if holds_tracer(length) or length == -1]
    if len(open_axes) != 1:
        return a.fixed().reshape(shape)
    (axis,) = open_axes
    before, length, after = shape[:axis], shape[axis], shape[axis + 1 :]
    others = math.prod(before + after)
    fits = a.size == length * others if holds_tracer(length) else a.size % others == 0
    fail_where(np.logical_not(fits), ValueError, "the array has not the size of that shape")
    if others == 1:
        return on_axis(a.ravel(), axis, len(shape))
    if not any(a.extents[1:]) and math.prod(a.shape[1:]) == others and not axis:
        return Ragged(a.data.reshape(-1, *after), [a.extents[0], *[None] * len(after)])
    return a.fixed().reshape([-1 if i == axis else n for i, n in enumerate(shape)])


@for_ragged(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Ragged):
        if arrays.ndim != 2 or axis not in (0, None):
            return np.concatenate(list(arrays), axis, dtype=dtype)
        fail_where(arrays.shape[0] == 0, ValueError, "need at least one array to concatenate")
        return joined_as(_ravel(arrays), dtype)
    arrays = [any_length(x).ravel() if axis is None else any_length(x) for x in arrays]
    axis = normalize_axis_index(axis or 0, arrays[0].ndim)
    for other in set(range(arrays[0].ndim)) - {axis}:
        arrays = matched(arrays, [other] * len(arrays))
    found = list(map(parts, arrays))
    extents = list(found[0][1])
    if any(own[axis] for _, own in found):
        masks = [
            own[axis].valid if own[axis] else np.ones(data.shape[axis], bool) for data, own in found
        ]
        extents[axis] = Extent(np.concatenate(masks))
    return ragged(np.concatenate([data for data, _ in found], axis, dtype=dtype), extents)


@for_ragged(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Ragged):
        fail_where(arrays.shape[0] == 0, ValueError, "need at least one array to stack")
        return np.moveaxis(joined_as(arrays, dtype), 0, axis)
    return _concatenate([np.expand_dims(any_length(x), axis) for x in arrays], axis, dtype=dtype)


@for_ragged(np.diag)
def _diag(v: Ragged) -> Any:
    return Ragged(np.diag(v.data), v.extents * 2) if v.ndim == 1 else v.diagonal()


@for_ragged(np.diagonal, np.linalg.diagonal)
def _diagonal(a: Ragged) -> Any:
    if a.ndim != 2:
        refuse("A stack of matrices whose lengths depend on the data", "Write a loop over it.")
    rows, columns = a.extents
    if rows and rows.is_same(columns):
        return Ragged(a.data.diagonal(), [rows])
    places = counting(np.minimum(*a.shape))
    return Ragged(view(a.data, lambda: a[places, places].data, None), places.extents)


@for_ragged(np.trace, np.linalg.trace)
def _trace(a: Ragged) -> Any:
    return _diagonal(a).sum()


@for_any_length(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    a, b = any_length(a1), any_length(a2)
    if a.ndim != b.ndim:
        return False
    lengths = list(zip(a.shape, b.shape, strict=True))
    common = tuple(slice(np.minimum(m, n)) for m, n in lengths)
    a, b = a[common], b[common]
    is_equal = ((a == b) | np.isnan(a) & np.isnan(b) if equal_nan else a == b).all()
    for m, n in lengths:
        is_equal &= m == n
    return is_equal.as_python()

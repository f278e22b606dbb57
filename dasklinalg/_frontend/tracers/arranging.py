"""Shapes: views, joining, diagonals and triangles."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dasklinalg._frontend.tracers.aliasing import (
    Recast,
    View,
    note_copy,
    owners,
    strides_of,
    view,
    write,
)
from dasklinalg._frontend.tracers.constants import (
    any_length,
    holds_tracer,
    known_array,
    lifted,
    literal,
    positions,
)
from dasklinalg._frontend.tracers.integers import INT64, unchecked
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    Ragged,
    along,
    counting,
    data_of,
    extents_of,
    lengths_in,
    loop_depth,
    matched,
    packed,
    ragged,
    resized,
    room_for,
    stretched,
    validity,
)
from dasklinalg._frontend.tracers.registry import Labels, Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import Array, Value, emit
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.graph import Reach, Shape

_OTHER_SIZE = "the array has not the size of that shape"
#: An entry that is found by its index takes about so many times as long as one that is copied.
_SLOWNESS_OF_INDEXING = 8

implements(np.shape, padding=Padding.OWN)(lambda a: a.shape)
implements(np.ndim, padding=Padding.OWN)(lambda a: a.ndim)


def axes_of(x: Any, axis: Any) -> tuple[int, ...]:
    """For functions to which no axis means all."""
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def with_axis(x: Any, axis: int | None) -> tuple[Any, int]:
    """For functions to which no axis means the flattened array."""
    x = any_length(x)
    return (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))


def shaped_like(x: Value) -> np.ndarray[Any, Any]:
    """An array without memory, on which NumPy can check arguments and work out a shape."""
    return np.broadcast_to(np.False_, x.shape)


@implements(np.size, padding=Padding.OWN)
def _size(a: Any, axis: Any = None) -> Any:
    np.size(shaped_like(data_of(a)), axis)  # It checks the axis.
    return functools.reduce(operator.mul, [a.shape[i] for i in axes_of(a, axis)] or [1])


@implements(np.reshape, padding=Padding.OWN, masks=Masks.REARRANGED, takes_sequences=True)
def _reshape(a: Any, shape: Any, order: str = "C", *, copy: Any = None) -> Any:
    if copy is not None:
        found = _reshape(a, shape, order)
        if not copy and owners(data_of(found)).keys() != owners(data_of(a)).keys():
            raise ValueError("Unable to avoid creating a copy while reshaping.")
        return found.copy() if copy else found
    shape = lengths_in(shape) if isinstance(a, Ragged) else shaped_like(a).reshape(shape).shape
    if order == "F":
        return a.T.reshape(shape[::-1]).T
    if order != "C":
        refuse(f"The order {order!r}", "There is no memory here: give 'C' or 'F'.")
    if isinstance(a, Ragged):
        return _with_one_open_length(a, shape)
    return reshaped(a, shape) if _keeps_memory(a, shape) else _read_as(a, shape).copy()


def _keeping_selected_axes(a: Ragged, shape: tuple[Any, ...]) -> Any:
    """For a shape such as ``(len(a), -1)``, which regroups only the other axes. Else None."""
    old = [i for i, extent in enumerate(a.extents) if extent]
    new = [i for i, length in enumerate(shape) if holds_tracer(length)]
    if [a.shape[i].number for i in old] != [shape[i].number for i in new]:
        return None
    sources = dict(zip(new, old, strict=True))
    lengths = [a.data.shape[sources[i]] if i in sources else x for i, x in enumerate(shape)]
    data = a.data.reshape(lengths)
    if any(math.prod(data.shape[:i]) != math.prod(a.data.shape[:j]) for i, j in sources.items()):
        return None
    if -1 in lengths:
        fail_where(a.size == 0, ValueError, _OTHER_SIZE)
    return Ragged(data, [a.extents[sources[i]] if i in sources else None for i in range(data.ndim)])


def _with_one_open_length(a: Ragged, shape: tuple[Any, ...]) -> Any:
    """All axes that the data select go into the one whose length is -1 or depends on the data."""
    open_axes = [i for i, length in enumerate(shape) if holds_tracer(length) or length == -1]
    if len(open_axes) != 1:
        kept = _keeping_selected_axes(a, shape)
        return a.fixed().reshape(shape) if kept is None else kept
    (axis,) = open_axes
    before, after = shape[:axis], shape[axis + 1 :]
    outer, inner = math.prod(before), math.prod(after)
    if not outer * inner:
        return a.fixed().reshape(shape)
    selected = [i for i, extent in enumerate(a.extents) if extent]
    first, end, capacities = selected[0], selected[-1] + 1, a.data.shape
    leading, trailing = math.prod(capacities[:first]), math.prod(capacities[end:])
    is_cut_across = leading % outer or trailing % inner
    if holds_tracer(shape[axis]):
        fail_where(a.size != shape[axis] * (outer * inner), ValueError, _OTHER_SIZE)
    elif is_cut_across:
        fail_where(a.size % (outer * inner) != 0, ValueError, _OTHER_SIZE)
    if is_cut_across and outer == 1:
        rows = -(-a.data.size // inner)
        data = resized(packed(a.ravel(), 0).data, 0, rows * inner).reshape(*before, rows, *after)
        note_copy(data, a.data)
        own = Extent.first(a.size // inner, rows, a.is_window and rows * inner == a.data.size)
        return Ragged(data, [own if i == axis else None for i in range(len(shape))])
    if is_cut_across:
        return a.fixed().reshape(*before, -1, *after)
    joined, extent = (leading // outer, *capacities[first:end], trailing // inner), a.extents[first]
    if len(selected) > 1 or math.prod(joined) != capacities[first]:
        valid = validity([None, *a.extents[first:end], None])
        extent = Extent(np.broadcast_to(valid, joined).flatten())
    data = a.data.reshape(*before, math.prod(joined), *after)
    return Ragged(data, [extent if i == axis else None for i in range(len(shape))])


def _read_as(a: Value, shape: Shape) -> Any:
    return a if shape == a.shape else emit("reshape", [a], shape, a.dtype)


class Reshaped(Recast):
    """Reshaping copies all entries. So a loop that changes them takes a few from the base."""

    def part_of_base(self, part: Part | None) -> Part | None:
        """None where that does not pay."""
        if part is None or not loop_depth(self.base):
            return None
        if self.size <= max(LONGEST_WHOLE_AXIS, _SLOWNESS_OF_INDEXING * math.prod(part.shape)):
            return None
        flat = literal(0, INT64)
        for reach, index, length in zip(part.reaches, part.indices, self.shape, strict=True):
            place = reach.start if index is None else unchecked("add", index, reach.start)
            if reach.axis is not None:
                offsets = unchecked("multiply", positions(part.shape[reach.axis]), reach.step)
                place = unchecked("add", place, along(offsets, reach.axis, len(part.shape)))
            flat = unchecked("add", unchecked("multiply", flat, length), place)
        indices: list[Any] = []
        for length in self.base.shape[:0:-1]:
            indices.insert(0, unchecked("remainder", flat, length))
            flat = unchecked("floor_divide", flat, length)
        return Part(part.shape, (Reach(0),) * self.base.ndim, (flat, *indices))

    def write(self, part: Part | None, values: Value, mask: Any) -> None:
        if in_base := self.part_of_base(part):
            write(self.base, in_base, values, mask)
        else:
            super().write(part, values, mask)


def reshaped(a: Value, shape: Shape, is_array: bool = False) -> Any:
    """A view, even where NumPy needs a copy. Without axes it is a number, unless ``is_array``."""
    long_axes = [axis for axis, length in enumerate(shape) if length != 1]
    if [shape[axis] for axis in long_axes] != [length for length in a.shape if length != 1]:
        return Reshaped(a, lambda: _read_as(a, shape), lambda new: _read_as(new, a.shape))
    axes = iter(long_axes)
    reaches = [Reach(0) if length == 1 else Reach(0, 1, next(axes)) for length in a.shape]
    return (View if is_array else view)(a, lambda: _read_as(a, shape), Part.of(shape, reaches))


def _keeps_memory(a: Value, shape: Shape) -> bool:
    """NumPy's rule: axes can be joined or cut anew only where their strides line up."""
    old = [(n, stride) for n, stride in zip(a.shape, strides_of(a), strict=True) if n != 1]
    cuts, size = set(itertools.accumulate(shape, operator.mul)), 1
    for (length, stride), (next_length, next_stride) in itertools.pairwise(old):
        size *= length
        if size not in cuts and stride != next_length * next_stride:
            return False
    return True


def is_contiguous(a: Value) -> bool:
    long_strides = [s for n, s in zip(a.shape, strides_of(a), strict=True) if n != 1]
    return _keeps_memory(a, (a.size,)) and long_strides[-1:] in ([], [1])


@implements(np.ravel, padding=Padding.OWN, masks=Masks.REARRANGED)
def _ravel(a: Any, order: str = "C") -> Any:
    order = "C" if order in ("K", "A") and a.ndim < 2 else order
    flat = _reshape(a, -1, order)
    return flat if is_contiguous(data_of(a.T if order == "F" else a)) else flat.copy()


implements(np.ndarray.flat)(lambda a: reshaped(a.fixed(), (a.size,)))


@implements(np.transpose, padding=Padding.OWN, masks=Masks.REARRANGED, labels=Labels.REARRANGED)
def _transpose(a: Any, axes: Any = None) -> Any:
    x, extents = data_of(a), extents_of(a)
    shape = shaped_like(x).transpose(axes).shape
    order = tuple(range(x.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, x.ndim)
    is_kept = order == tuple(range(x.ndim))
    part = Part.of(shape, (Reach(0, 1, order.index(axis)) for axis in range(x.ndim)))
    turned = view(x, lambda: x if is_kept else emit("transpose", [x], shape, x.dtype, order), part)
    return ragged(turned, [extents[axis] for axis in order])


@implements(np.swapaxes, padding=Padding.OWN, masks=Masks.REARRANGED)
def _swapaxes(a: Value, axis1: int, axis2: int) -> Any:
    order = list(range(a.ndim))
    i, j = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    order[i], order[j] = j, i
    return _transpose(a, order)


@implements(
    np.matrix_transpose, np.linalg.matrix_transpose, padding=Padding.OWN, masks=Masks.REARRANGED
)
def _matrix_transpose(x: Value) -> Any:
    return _swapaxes(x, -1, -2)


def moved_last(a: Value, axes: Sequence[int]) -> Any:
    return _transpose(a, [*(axis for axis in range(a.ndim) if axis not in axes), *axes])


def adjoint(a: Any) -> Any:
    return a.conj().mT


def hermitian_from_lower(a: Any) -> Any:
    places = positions(len(a))
    mirrored = np.where(places[:, None] >= places, a, adjoint(a))
    if a.dtype.kind != "c":
        return mirrored
    return np.where(identity(len(a), len(a), bool), a.real, mirrored)


def broadcast_to(array: Any, shape: Any) -> Any:
    array = lifted(array)
    shape = np.broadcast_to(shaped_like(array), shape).shape
    return view(array, lambda: spread(array, shape), None)


@implements(np.broadcast_to, padding=Padding.OWN, takes_sequences=True)
def _broadcast_to(array: Any, shape: Any) -> Any:
    given = x = any_length(array)
    capacities, extents = room_for(shape)
    for back in range(1, min(x.ndim, len(extents)) + 1):
        x = stretched(x, x.ndim - back, extents[-back] or capacities[-back])
    if (data := data_of(x)) is not data_of(given):
        note_copy(data, data_of(given))
    shape = np.broadcast_to(shaped_like(data), capacities).shape
    found = View(data, lambda: spread(data, shape))
    found.is_read_only = True
    return ragged(found, extents)


def spread(x: Value, shape: Shape) -> Any:
    """`broadcast_to` for a shape that is known to fit, and not as a view."""
    return x if shape == x.shape else emit("broadcast", [x], shape, x.dtype)


def full(shape: Any, number: complex, dtype: Any) -> Any:
    return broadcast_to(literal(number, dtype), shape).copy()


def _like(number: int, a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    capacities, extents = (data_of(a).shape, extents_of(a)) if shape is None else room_for(shape)
    return ragged(full(capacities, number, a.dtype if dtype is None else dtype), extents)


for _function, _number in (np.zeros_like, 0), (np.empty_like, 0), (np.ones_like, 1):
    implements(_function, padding=Padding.OWN, makes_array=True)(functools.partial(_like, _number))


def identity(rows: int, columns: int, dtype: Any) -> Any:
    return (positions(rows)[:, None] == positions(columns)).astype(dtype)


def check_castable(arrays: Sequence[Any], dtype: Any, rule: Any) -> None:
    for own in dict.fromkeys(x.dtype for x in arrays):
        if not np.can_cast(own, dtype, rule):
            error = TypeError(f"cannot cast from {own} to {np.dtype(dtype)} by the rule {rule!r}")
            # NumPy raises this too, so a handler may take it, unlike a TypeError of our own.
            if not the_trace().catch(lifted(True), error):
                raise error


def joined_as(x: Any, dtype: Any) -> Any:
    """A copy in the dtype that a joining function is given, which may not be of a lesser kind."""
    return x.astype(x.dtype if dtype is None else dtype, casting="same_kind")


@implements(np.concatenate, padding=Padding.OWN, takes_sequences=True)
def _concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    # A long list has become one array, whose rows need not be taken one by one.
    if isinstance(arrays, Array) and arrays.ndim > 1:
        if axis is None:
            return _stack(arrays, dtype=dtype).ravel()
        axis = normalize_axis_index(axis, arrays.ndim - 1)
        joined = (*arrays.shape[1 : axis + 1], -1, *arrays.shape[axis + 2 :])
        if not holds_tracer(joined):
            return _stack(arrays, axis, dtype=dtype).reshape(joined)
    parts = [known_array(part) for part in arrays]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        parts, axis = [part.ravel() for part in parts], 0
    dtype = np.result_type(*(part.dtype for part in parts)) if dtype is None else dtype
    check_castable(parts, dtype, "same_kind")
    parts = [any_length(part, dtype) for part in parts]
    if not all(part.ndim for part in parts):
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, parts[0].ndim)
    parts, extents = _end_to_end(parts, axis)
    shapes = [part.shape for part in parts]
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"np.concatenate: the shapes {shapes} differ beside axis {axis}")
    shape = list(shapes[0])
    shape[axis] = sum(own[axis] for own in shapes)
    # Kernels have no empty arrays.
    parts = [part for part in parts if part.size] or parts
    return ragged(emit("concatenate", parts, shape, dtype, axis), extents)


def _end_to_end(arrays: list[Any], axis: int) -> tuple[list[Any], list[Extent | None]]:
    """Their data, with the same places beside that axis, and the extents of them all joined."""
    ndim = arrays[0].ndim
    if any(x.ndim != ndim for x in arrays) or not any(isinstance(x, Ragged) for x in arrays):
        return list(map(data_of, arrays)), []
    for other in set(range(ndim)) - {axis}:
        arrays = matched(arrays, [other] * len(arrays))
    extents, joined = list(extents_of(arrays[0])), [extents_of(x)[axis] for x in arrays]
    if any(joined):
        pairs = zip(joined, arrays, strict=True)
        masks = [own.valid if own else np.ones(x.shape[axis], bool) for own, x in pairs]
        is_window = all(own.is_window for own in joined if own)
        extents[axis] = Extent(np.concatenate(masks), is_window=is_window)
    return list(map(data_of, arrays)), extents


@implements(np.stack, padding=Padding.OWN, takes_sequences=True)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Array):
        order = list(range(1, arrays.ndim))
        order.insert(normalize_axis_index(axis, arrays.ndim), 0)
        fail_where(arrays.shape[0] == 0, ValueError, "need at least one array to join")
        return joined_as(_transpose(arrays, order), dtype)
    parts = [known_array(part) for part in arrays]
    if len(shapes := {part.shape for part in parts if not isinstance(part, Ragged)}) > 1:
        raise ValueError(f"all input arrays must have the same shape, but have {sorted(shapes)}")
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    return _concatenate([_with_new_axis(part, axis) for part in parts], axis, dtype=dtype)


def _with_new_axis(x: Any, axis: int) -> Any:
    data, extents = data_of(x), extents_of(x)
    data = data.reshape((*data.shape[:axis], 1, *data.shape[axis:]))
    return ragged(data, (*extents[:axis], None, *extents[axis:]))


@implements(np.diagonal, padding=Padding.OWN, masks=Masks.REARRANGED)
def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    shape = shaped_like(data_of(a)).diagonal(offset, axis1, axis2).shape
    matrices = moved_last(a, normalize_axis_tuple((axis1, axis2), a.ndim))
    shifted = matrices[..., max(0, -offset) :, max(0, offset) :] if offset else matrices
    *stack, rows, columns = extents_of(shifted)
    if rows.is_same(columns) if rows else not columns:
        entries = view(
            data_of(a), lambda: emit("diagonal", [data_of(shifted)], shape, a.dtype), None
        )
        return ragged(entries, [*stack, rows])
    places = counting(np.minimum(*shifted.shape[-2:]))
    entries = view(data_of(a), lambda: shifted[..., places, places].data, None)
    return Ragged(entries, [*stack, *places.extents])


@implements(np.linalg.diagonal, padding=Padding.OWN)
def _last_diagonal(x: Value, *, offset: int = 0) -> Any:
    return _diagonal(x, offset, -2, -1)


def _offsets(a: Any) -> Any:
    """For each entry, the number of the diagonal that it lies on."""
    axes = [*zip(data_of(a).shape, extents_of(a), strict=True)] * 2
    columns, rows = (
        Ragged(extent.ranks, [extent]) if extent else positions(length)
        for length, extent in (axes[-1], axes[-2])
    )
    return columns - rows[:, None]


def _diagonal_number(k: Any) -> Any:
    return k if isinstance(k, Value) else int(k)


@implements(np.diag, padding=Padding.OWN)
def _diag(v: Any, k: int = 0) -> Any:
    if v.ndim == 2:
        return _diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    whole = packed(_concatenate([v, full(abs(k), 0, v.dtype)]), 0) if k else v
    padded = data_of(whole)
    entries = padded[:, None] if k >= 0 else padded
    matrix: Any = np.where(_offsets(padded) == int(k), entries, literal(0, v.dtype))
    if not k:
        the_trace().diagonals[matrix.number] = padded.copy()
    return ragged(matrix, extents_of(whole) * 2)


def diagonal_entries(x: Value) -> Any:
    """None unless the matrix is known to have no others."""
    return the_trace().diagonals.get(x.number)


@implements(np.tril, padding=Padding.OWN)
def _tril(m: Any, k: Any = 0) -> Any:
    return np.where(_offsets(m) <= _diagonal_number(k), m, literal(0, m.dtype))


@implements(np.triu, padding=Padding.OWN)
def _triu(m: Any, k: Any = 0) -> Any:
    return np.where(_offsets(m) >= _diagonal_number(k), m, literal(0, m.dtype))

"""Shapes: views, joining, diagonals and triangles."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dasklinalg._frontend.tracers.aliasing import Recast, View, strides_of, view
from dasklinalg._frontend.tracers.constants import known_array, lifted, literal, positions
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import VOCABULARY, Value, emit, implements
from dasklinalg._ir.graph import Reach, Shape

VOCABULARY.update({np.shape: operator.attrgetter("shape"), np.ndim: operator.attrgetter("ndim")})


def shaped_like(x: Value) -> np.ndarray[Any, Any]:
    """An array without memory, on which NumPy can check arguments and work out a shape."""
    return np.broadcast_to(np.False_, x.shape)


@implements(np.size)
def _size(a: Value, axis: Any = None) -> int:
    return np.size(shaped_like(a), axis)


@implements(np.reshape)
def _reshape(a: Value, shape: Any, order: str = "C") -> Any:
    shape = shaped_like(a).reshape(shape).shape
    if order == "F":
        return a.T.reshape(shape[::-1]).T
    if order != "C":
        refuse(f"The order {order!r}", "There is no memory here: give 'C' or 'F'.")
    return reshaped(a, shape) if _keeps_memory(a, shape) else _read_as(a, shape).copy()


def _read_as(a: Value, shape: Shape) -> Any:
    return a if shape == a.shape else emit("reshape", [a], shape, a.dtype)


def reshaped(a: Value, shape: Shape, is_array: bool = False) -> Any:
    """A view, even where NumPy needs a copy. Without axes it is a number, unless ``is_array``."""
    long_axes = [axis for axis, length in enumerate(shape) if length != 1]
    if [shape[axis] for axis in long_axes] != [length for length in a.shape if length != 1]:
        return Recast(a, lambda: _read_as(a, shape), lambda new: _read_as(new, a.shape))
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


@implements(np.ravel)
def _ravel(a: Value, order: str = "C") -> Any:
    flat = _reshape(a, -1, order)
    return flat if is_contiguous(a.T if order == "F" else a) else flat.copy()


@implements(np.transpose)
def _transpose(a: Value, axes: Any = None) -> Any:
    shape = shaped_like(a).transpose(axes).shape
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    is_kept = order == tuple(range(a.ndim))
    part = Part.of(shape, (Reach(0, 1, order.index(axis)) for axis in range(a.ndim)))
    return view(a, lambda: a if is_kept else emit("transpose", [a], shape, a.dtype, order), part)


@implements(np.swapaxes)
def _swapaxes(a: Value, axis1: int, axis2: int) -> Any:
    order = list(range(a.ndim))
    i, j = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    order[i], order[j] = j, i
    return _transpose(a, order)


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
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


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Any:
    array = lifted(array)
    shape = np.broadcast_to(shaped_like(array), shape).shape
    return view(array, lambda: spread(array, shape), None)


def spread(x: Value, shape: Shape) -> Any:
    """`broadcast_to` for a shape that is known to fit, and not as a view."""
    return x if shape == x.shape else emit("broadcast", [x], shape, x.dtype)


def full(shape: Any, number: complex, dtype: Any) -> Any:
    return broadcast_to(literal(number, dtype), shape).copy()


@implements(np.zeros_like, np.empty_like)
def _zeros_like(a: Value, dtype: Any = None, *, shape: Any = None) -> Any:
    return full(a.shape if shape is None else shape, 0, a.dtype if dtype is None else dtype)


@implements(np.ones_like)
def _ones_like(a: Value, dtype: Any = None, *, shape: Any = None) -> Any:
    return full(a.shape if shape is None else shape, 1, a.dtype if dtype is None else dtype)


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


@implements(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Value) and arrays.ndim > 1 and axis is not None:
        # A long list has become one array, whose rows need not be taken one by one.
        axis = normalize_axis_index(axis, arrays.ndim - 1)
        joined = (*arrays.shape[1 : axis + 1], -1, *arrays.shape[axis + 2 :])
        return _stack(arrays, axis, dtype=dtype).reshape(joined)
    parts = [known_array(part) for part in arrays]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        parts, axis = [part.ravel() for part in parts], 0
    dtype = np.result_type(*(part.dtype for part in parts)) if dtype is None else dtype
    check_castable(parts, dtype, "same_kind")
    parts = [lifted(part, dtype) for part in parts]
    shapes = [part.shape for part in parts]
    if () in shapes:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, parts[0].ndim)
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"np.concatenate: the shapes {shapes} differ beside axis {axis}")
    shape = list(shapes[0])
    shape[axis] = sum(own[axis] for own in shapes)
    # Kernels have no empty arrays.
    parts = [part for part in parts if part.size] or parts
    return emit("concatenate", parts, shape, dtype, axis)


@implements(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Value):
        order = list(range(1, arrays.ndim))
        order.insert(normalize_axis_index(axis, arrays.ndim), 0)
        return joined_as(arrays.transpose(order), dtype)
    parts = [known_array(part) for part in arrays]
    if len(shapes := {part.shape for part in parts}) > 1:
        raise ValueError(f"all input arrays must have the same shape, but have {sorted(shapes)}")
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    shape = (*parts[0].shape[:axis], 1, *parts[0].shape[axis:])
    return _concatenate([part.reshape(shape) for part in parts], axis, dtype=dtype)


@implements(np.diagonal)
def _diagonal(a: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    shape = shaped_like(a).diagonal(offset, axis1, axis2).shape
    matrices = moved_last(a, normalize_axis_tuple((axis1, axis2), a.ndim))
    shifted = matrices[..., max(0, -offset) :, max(0, offset) :]
    return view(a, lambda: emit("diagonal", [shifted], shape, a.dtype), None)


@implements(np.linalg.diagonal)
def _last_diagonal(x: Value, *, offset: int = 0) -> Any:
    return _diagonal(x, offset, -2, -1)


def _offsets(a: Value) -> Any:
    """For each entry, the number of the diagonal that it lies on."""
    rows, columns = (a.shape * 2)[-2:]
    return positions(columns) - positions(rows)[:, None]


def _diagonal_number(k: Any) -> Any:
    return k if isinstance(k, Value) else int(k)


@implements(np.diag)
def _diag(v: Value, k: int = 0) -> Any:
    if v.ndim == 2:
        return _diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    padded: Any = _concatenate([v, full(abs(k), 0, v.dtype)]) if k else v
    entries = padded[:, None] if k >= 0 else padded
    matrix: Any = np.where(_offsets(padded) == int(k), entries, literal(0, v.dtype))
    if not k:
        the_trace().diagonals[matrix.number] = v.copy()
    return matrix


def diagonal_entries(x: Value) -> Any:
    """None unless the matrix is known to have no others."""
    return the_trace().diagonals.get(x.number)


@implements(np.tril)
def _tril(m: Any, k: Any = 0) -> Any:
    return np.where(_offsets(m) <= _diagonal_number(k), m, literal(0, m.dtype))


@implements(np.triu)
def _triu(m: Any, k: Any = 0) -> Any:
    return np.where(_offsets(m) >= _diagonal_number(k), m, literal(0, m.dtype))

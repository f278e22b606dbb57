"""Shapes: views, joining, diagonals and triangles."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dasklinalg._language.constants import known_array, lifted, literal, positions
from dasklinalg._language.values import VOCABULARY, Value, implements, record, refuse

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
    return (a if shape == a.shape else record("reshape", [a], shape, a.dtype)).as_view_of(a)


@implements(np.ravel)
def _ravel(a: Value, order: str = "C") -> Any:
    return _reshape(a, -1, order)


@implements(np.transpose)
def _transpose(a: Value, axes: Any = None) -> Any:
    shape = shaped_like(a).transpose(axes).shape
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    is_kept = order == tuple(range(a.ndim))
    return (a if is_kept else record("transpose", [a], shape, a.dtype, order)).as_view_of(a)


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
    spread = array if shape == array.shape else record("broadcast", [array], shape, array.dtype)
    return spread.as_view_of(array)


def full(shape: Any, number: complex, dtype: Any) -> Any:
    return broadcast_to(literal(number, dtype), shape).copy()


@implements(np.zeros_like)
def _zeros_like(a: Value, dtype: Any = None, *, shape: Any = None) -> Any:
    return full(a.shape if shape is None else shape, 0, a.dtype if dtype is None else dtype)


@implements(np.ones_like)
def _ones_like(a: Value, dtype: Any = None, *, shape: Any = None) -> Any:
    return full(a.shape if shape is None else shape, 1, a.dtype if dtype is None else dtype)


def identity(rows: int, columns: int, dtype: Any) -> Any:
    return (positions(rows)[:, None] == positions(columns)).astype(dtype)


@implements(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    parts = [known_array(part) for part in arrays]
    if axis is None:
        parts, axis = [part.ravel() for part in parts], 0
    dtype = np.result_type(*(part.dtype for part in parts)) if dtype is None else dtype
    parts = [lifted(part, dtype) for part in parts]
    shapes = [part.shape for part in parts]
    if () in shapes:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, parts[0].ndim)
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"np.concatenate: the shapes {shapes} differ beside axis {axis}")
    shape = list(shapes[0])
    shape[axis] = sum(own[axis] for own in shapes)
    return record("concatenate", parts, shape, dtype, axis)


@implements(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    parts = [known_array(part) for part in arrays]
    if len(shapes := {part.shape for part in parts}) > 1:
        raise ValueError(f"all input arrays must have the same shape, but have {sorted(shapes)}")
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    shape = (*parts[0].shape[:axis], 1, *parts[0].shape[axis:])
    return _concatenate([part.reshape(shape) for part in parts], axis, dtype=dtype)


@implements(np.diagonal)
def _diagonal(a: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    shape = shaped_like(a).diagonal(offset, axis1, axis2).shape
    planes = moved_last(a, normalize_axis_tuple((axis1, axis2), a.ndim))
    shifted = planes[..., max(0, -offset) :, max(0, offset) :]
    return record("diagonal", [shifted], shape, a.dtype).as_view_of(a)


@implements(np.linalg.diagonal)
def _last_diagonal(x: Value, *, offset: int = 0) -> Any:
    return _diagonal(x, offset, -2, -1)


def _offsets(a: Value) -> Any:
    """For each entry, the number of the diagonal that it lies on."""
    rows, columns = (a.shape * 2)[-2:]
    return positions(columns) - positions(rows)[:, None]


@implements(np.diag)
def _diag(v: Value, k: int = 0) -> Any:
    if v.ndim == 2:
        return _diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    padded: Any = _concatenate([v, full(abs(k), 0, v.dtype)]) if k else v
    entries = padded[:, None] if k >= 0 else padded
    return np.where(_offsets(padded) == int(k), entries, literal(0, v.dtype))


@implements(np.tril)
def _tril(m: Any, k: int = 0) -> Any:
    return np.where(_offsets(m) <= int(k), m, literal(0, m.dtype))


@implements(np.triu)
def _triu(m: Any, k: int = 0) -> Any:
    return np.where(_offsets(m) >= int(k), m, literal(0, m.dtype))

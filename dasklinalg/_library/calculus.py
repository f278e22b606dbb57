"""Differences and integrals of sampled values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from dasklinalg._frontend.tracers.arranging import axes_of, with_axis
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.ragged import moved, packed, parts
from dasklinalg._frontend.tracers.registry import Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.building import full_of
from dasklinalg._library.common import check_lengths, cut, floating, number_or_array, on_axis


@implements(np.diff, padding=Padding.OWN, masks=Masks.KEPT)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    a = any_length(a)
    if n == 0:
        return a
    axis = normalize_axis_index(axis, a.ndim)
    end_shape = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
    pieces = [x for x in (prepend, a, append) if x is not None]
    if len(pieces) > 1:
        a = np.concatenate([x if np.ndim(x) else full_of(end_shape, x) for x in pieces], axis)
    a = packed(a, axis)
    for _ in range(n):
        later, earlier = cut(a, axis, 1), cut(a, axis, None, -1)
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@implements(np.ediff1d, padding=Padding.OWN)
def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    flat = packed(any_length(ary).ravel(), 0)
    steps = flat[1:] - flat[:-1]
    pieces = [any_length(x).ravel() for x in (to_begin, steps, to_end) if x is not None]
    return np.concatenate(pieces, dtype=steps.dtype)


def _inner_slopes(f: Any, steps: Any) -> Any:
    central = f[..., 2:] - f[..., :-2]
    if not np.ndim(steps):
        return central / (2 * steps)
    h, k = steps[:-1], steps[1:]
    of_parabolas = (
        -k / (h * (h + k)) * f[..., :-2]
        + (k - h) / (h * k) * f[..., 1:-1]
        + h / (k * (h + k)) * f[..., 2:]
    )
    # With even steps, NumPy leaves out the middle value, and so a NaN there.
    return np.where((h == k).all(), central / (2 * h), of_parabolas)


def _end_slope(f: Any, steps: Any, edge_order: int, inwards: int) -> Any:
    """Of the line or the parabola through the values at one end."""
    places = [i if inwards > 0 else -1 - i for i in range(edge_order + 1)]
    y = [f[..., i] for i in places]
    h = [inwards * (steps[i] if np.ndim(steps) else steps) for i in places[:-1]]
    if edge_order == 1:
        return (y[1] - y[0]) / h[0]
    both = h[0] + h[1]
    return (
        -(h[0] + both) / (h[0] * both) * y[0]
        + both / (h[0] * h[1]) * y[1]
        - h[0] / (h[1] * both) * y[2]
    )


def _derivative(f: Any, axis: int, spacing: Any, edge_order: int) -> Any:
    f, steps = packed(f, axis).swapaxes(axis, -1), number_or_array(spacing)
    if np.ndim(steps):
        check_lengths(steps.shape, f.shape[-1:], "distances must match the length of their axis")
        steps = np.diff(floating(steps))
    fail_where(f.shape[-1] <= edge_order, ValueError, "the array is too short for a gradient")
    first, last = (_end_slope(f, steps, edge_order, inwards)[..., None] for inwards in (1, -1))
    slopes = np.concatenate([first, _inner_slopes(f, steps), last], -1).astype(f.dtype)
    return _with_length_of(f, slopes).swapaxes(axis, -1)


def _with_length_of(f: Any, x: Any) -> Any:
    """Without the room that joining has added to the last axis."""
    extent = parts(f)[1][-1]
    return moved(x, x.ndim - 1, extent) if extent else x


@implements(np.gradient, padding=Padding.OWN, masks=Masks.KEPT)
def _gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    if edge_order > 2:
        raise ValueError("edge_order must be 1 or 2")
    if edge_order not in (1, 2):
        refuse(f"edge_order={edge_order}", "Give 1 or 2.")
    # A small integer is compiled in, so the division by it becomes a product.
    f, spacings = floating(f), varargs or (1,)
    axes = axes_of(f, axis)
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    pairs = zip(axes, spacings, strict=True)
    found = tuple(_derivative(f, own, spacing, edge_order) for own, spacing in pairs)
    return found[0] if len(found) == 1 else found


@implements(np.trapezoid, getattr(np, "trapz", np.trapezoid), padding=Padding.OWN)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y, axis = with_axis(y, axis)
    if x is not None:
        x = any_length(x)
        dx = on_axis(np.diff(x), axis, y.ndim) if x.ndim == 1 else np.diff(x, axis=axis)
    y = packed(y, axis)
    return (dx * (cut(y, axis, 1) + cut(y, axis, None, -1)) / 2.0).sum(axis - y.ndim)


@implements(np.unwrap, padding=Padding.OWN)
def _unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * math.pi) -> Any:
    p = any_length(p)
    is_whole = common_type(p, number_or_array(period)).kind in "iu"
    x, half = (p, period // 2) if is_whole else (floating(p), period / 2)
    steps = np.diff(x, axis=axis)
    wrapped = np.remainder(steps + half, period) - half
    # A step of exactly half a period keeps its sign.
    is_tied = (wrapped == -half) & (steps > 0) & (2 * half == period)
    wrapped = np.where(is_tied, half, wrapped)
    is_kept = abs(steps) < (period / 2 if discont is None else discont)
    later = cut(x, axis, 1) + np.where(is_kept, 0, wrapped - steps).cumsum(axis)
    return np.concatenate([cut(x, axis, None, 1), later], axis)

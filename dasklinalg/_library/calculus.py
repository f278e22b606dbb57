"""Differences, integrals and convolutions of sampled values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from dasklinalg._language.constants import any_length, holds_stand_in, lifted
from dasklinalg._language.ragged import filled, packed
from dasklinalg._language.status import fail_where
from dasklinalg._library.common import cut, floating, for_any_length, number_or_array
from dasklinalg._library.joining import pad, windows

#: A longer kernel is a product with the windows, and not a sum of so many terms.
_MOST_TERMS = 15


@for_any_length(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = any_length(a)
    shape = list(a.shape)
    shape[axis := normalize_axis_index(axis, a.ndim)] = 1
    pieces = [
        x if np.ndim(x) else np.full(shape, lifted(x))
        for x in (prepend, a, append)
        if x is not None
    ]
    a = packed(np.concatenate(pieces, axis) if len(pieces) > 1 else a, axis)
    for _ in range(n):
        later, earlier = cut(a, axis, 1), cut(a, axis, None, -1)
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


def _derivative(f: Any, spacing: Any, edge_order: int) -> Any:
    """Along the last axis, by parabolas through three neighbours."""
    fail_where(f.shape[-1] <= edge_order, ValueError, "the array is too short for a gradient")
    if np.ndim(spacing):
        steps = np.diff(floating(spacing))
        h, k = steps[:-1], steps[1:]
        inner = (
            -k / (h * (h + k)) * f[..., :-2]
            + (k - h) / (h * k) * f[..., 1:-1]
            + h / (k * (h + k)) * f[..., 2:]
        )
    else:
        inner = (f[..., 2:] - f[..., :-2]) / (2 * spacing)
    ends = []
    for end, inwards in (0, 1), (-1, -1):
        y = [f[..., end + inwards * i] for i in range(edge_order + 1)]
        h, *further = (
            inwards * (steps[end + inwards * i] if np.ndim(spacing) else spacing)
            for i in range(edge_order)
        )
        slope = (y[1] - y[0]) / h
        if further:
            slope = slope - ((y[2] - y[1]) / further[0] - slope) * h / (h + further[0])
        ends.append(slope[..., None])
    return np.concatenate([ends[0], inner, ends[1]], -1).astype(f.dtype)


@for_any_length(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = floating(f)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = varargs or (1.0,)
    spacings = spacings * len(axes) if len(spacings) == 1 and not np.ndim(spacings[0]) else spacings
    found = tuple(
        _derivative(
            packed(f, own).swapaxes(own, -1), number_or_array(spacing), edge_order
        ).swapaxes(own, -1)
        for own, spacing in zip(axes, spacings, strict=True)
    )
    return found if len(found) > 1 else found[0]


@for_any_length(np.trapezoid, *[vars(np)[name] for name in ["trapz"] if name in vars(np)])
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = any_length(y)
    y = packed(np.moveaxis(y, axis, -1), y.ndim - 1)
    if x is not None:
        x = any_length(x)
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    return (dx * (y[..., 1:] + y[..., :-1]) / 2.0).sum(-1)


@for_any_length(np.unwrap)
def _unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * math.pi) -> Any:
    is_whole = p.dtype.kind in "iu" and isinstance(period, int)
    x, half = p if is_whole else floating(p), period // 2 if is_whole else period / 2
    steps = np.diff(x, axis=axis)
    wrapped = np.remainder(steps + half, period) - half
    if not (is_whole and period % 2):
        wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    is_kept = abs(steps) < (period / 2 if discont is None else discont)
    later = cut(x, axis, 1) + np.where(is_kept, 0, wrapped - steps).cumsum(axis)
    return np.concatenate([cut(x, axis, None, 1), later], axis)


def sliding_sums(x: Any, weights: Any) -> Any:
    """``weights @ x[..., i : i + len(weights)]``, for each ``i`` at which that fits."""
    count = x.shape[-1] - len(weights) + 1
    if len(weights) > _MOST_TERMS:
        return (windows(x, len(weights), -1) * weights).sum(-1)
    first, *others = (x[..., i : i + count] * weights[i] for i in range(len(weights)))
    return sum(others, first)


@for_any_length(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = np.atleast_1d(any_length(a), any_length(v))
    if holds_stand_in(v.shape) or (not holds_stand_in(a.shape) and len(a) < len(v)):
        a, v = v, a
    v, n = lifted(v), a.shape[0]
    m = len(v)
    fail_where(
        n < m if mode != "full" else n == 0, ValueError, "the series is shorter than its kernel"
    )
    ends = {"full": (0, m - 1), "same": ((m - 1) // 2, (m - 1) // 2), "valid": (m - 1, 0)}
    if mode not in ends:
        raise ValueError(f"mode must be one of {', '.join(ends)}, not {mode!r}")
    start, beyond = ends[mode]
    padded = pad(filled(packed(a, 0), 0), (m - 1 - start, beyond))
    return sliding_sums(padded, v[::-1])[: n + beyond - start]


@for_any_length(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = any_length(a), any_length(v)
    if not holds_stand_in([*a.shape, *v.shape]) and len(a) < len(v):
        return _correlate(v, a, mode)[::-1].conj().copy()
    return _convolve(a, v[::-1].conj(), mode)

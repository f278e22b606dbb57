"""Adding, dropping and turning axes, and moving entries along them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from dasklinalg._frontend.tracers.aliasing import view
from dasklinalg._frontend.tracers.arranging import axes_of, reshaped, shaped_like
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted, positions
from dasklinalg._frontend.tracers.indexing import cast_for_assignment
from dasklinalg._frontend.tracers.integers import INT64
from dasklinalg._frontend.tracers.ragged import Extent, counting, moved, packed, ragged
from dasklinalg._frontend.tracers.registry import Labels, Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._library.common import cut


@implements(np.expand_dims, padding=Padding.OWN, masks=Masks.REARRANGED)
def _expand_dims(a: Any, axis: Any) -> Any:
    new = normalize_axis_tuple(axis, a.ndim + np.size(axis))
    return a[tuple(None if i in new else slice(None) for i in range(a.ndim + len(new)))]


@implements(np.squeeze, padding=Padding.OWN, masks=Masks.REARRANGED, labels=Labels.REARRANGED)
def _squeeze(a: Any, axis: Any = None) -> Any:
    ones = [i for i, length in enumerate(a.shape) if isinstance(length, int) and length == 1]
    axes = ones if axis is None else normalize_axis_tuple(axis, a.ndim)
    for own in axes:
        fail_where(a.shape[own] != 1, ValueError, "only an axis of length 1 can be squeezed out")
        a = moved(a, own, 1)
    if axes and len(axes) == a.ndim:
        return reshaped(a, (), is_array=True)
    return a[tuple(0 if i in axes else slice(None) for i in range(a.ndim))]


@implements(np.moveaxis, padding=Padding.OWN, masks=Masks.REARRANGED)
def _moveaxis(a: Any, source: Any, destination: Any) -> Any:
    source, destination = (normalize_axis_tuple(x, a.ndim) for x in (source, destination))
    order = [axis for axis in range(a.ndim) if axis not in source]
    for place, axis in sorted(zip(destination, source, strict=True)):
        order.insert(place, axis)
    return a.transpose(order)


@implements(np.flip, padding=Padding.OWN, masks=Masks.REARRANGED)
def _flip(m: Any, axis: Any = None) -> Any:
    axes = axes_of(m, axis)
    return m[tuple(slice(None, None, -1 if i in axes else 1) for i in range(m.ndim))]


@implements(np.flipud, padding=Padding.OWN, masks=Masks.REARRANGED)
def _flipud(m: Any) -> Any:
    return _flip(m, 0)


@implements(np.fliplr, padding=Padding.OWN, masks=Masks.REARRANGED)
def _fliplr(m: Any) -> Any:
    return _flip(m, 1)


@implements(np.rot90, padding=Padding.OWN)
def _rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    first, second = normalize_axis_tuple(axes, m.ndim)
    for _ in range(k % 4):
        m = _flip(m, second).swapaxes(first, second)
    return m


def _rolled(a: Any, shift: Any, axis: int) -> Any:
    length = a.shape[normalize_axis_index(axis, a.ndim)]
    shift = cast_for_assignment(lifted(shift), INT64) if holds_tracer(shift) else int(shift)
    if holds_tracer([shift, length]):
        # A negative index counts from the end, so only the shift needs a division.
        return np.take(a, counting(length) - shift % np.maximum(length, 1), axis)
    border = -shift % max(length, 1)
    return np.concatenate([cut(a, axis, border), cut(a, axis, None, border)], axis)


@implements(np.roll, padding=Padding.OWN, masks=Masks.REARRANGED, labels=Labels.REARRANGED)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = any_length(a)
    if axis is None and a.ndim != 1:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    shifts = list(shift) if np.ndim(shift) else [shift]
    for own, i in np.broadcast(0 if axis is None else axis, np.arange(len(shifts))):
        a = _rolled(a, shifts[i], int(own))
    return a


def _of_selection(windows: Any, x: Any, window_shape: Any, axis: Any, **options: Any) -> Any:
    """The windows of the packed entries, of which those count that end in time."""
    if x.ndim != 1 or np.size(window_shape) != 1:
        return windows(x.fixed(), window_shape, axis, **options)
    (width,), data = np.ravel(window_shape).tolist(), packed(x, 0).data
    fail_where(x.size < width, ValueError, "window shape cannot be larger than input array shape")
    found = windows(data, width, axis, **options)
    return ragged(found, [Extent.first(np.maximum(x.size - width + 1, 0), len(found)), None])


@implements(sliding_window_view, padding=_of_selection)
def _windows(x: Any, window_shape: Any, axis: Any = None, *, writeable: bool = False) -> Any:
    """Even if they are ``writeable``, a write is refused."""
    sliding_window_view(shaped_like(x), window_shape, axis)  # It checks the arguments.
    axes = range(x.ndim) if axis is None else (np.atleast_1d(axis) % x.ndim).tolist()
    widths = np.atleast_1d(window_shape).tolist()

    def read() -> Any:
        windows = x
        for own, width in zip(axes, widths, strict=True):
            starts = positions(windows.shape[own] - width + 1, INT64)
            places = starts[:, None] + positions(width, INT64)
            windows = np.moveaxis(np.take(windows, places, own), own + 1, -1)
        return windows

    return view(x, read, None)

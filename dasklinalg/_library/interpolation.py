"""Straight lines between sampled values."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, known_array, lifted
from dasklinalg._frontend.tracers.elementwise import from_parts
from dasklinalg._frontend.tracers.execution_masks import only_where
from dasklinalg._frontend.tracers.integers import assume
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._frontend.tracers.ragged import filled, moved, packed, parts, ragged
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.values import emit
from dasklinalg._library.bisection import bisected, entries_at, one_by_one, places_in
from dasklinalg._library.common import in_double_precision, is_rejected
from dasklinalg._library.delegation import entry_for_entry, may_delegate

#: NumPy walks through up to so many points, and else looks this far from the place before.
_LONGEST_WALKED, _NEARBY = 4, 8
#: So values that are in order take it no bisection, which from so many on outweighs its call.
_LEAST_DELEGATED = 1024


def _walked(xp: Any, x: Any) -> Any:
    reached, goes_on = lifted(1), lifted(True)
    for i in range(1, min(_LONGEST_WALKED, len(parts(xp)[0]))):
        goes_on = goes_on & (i < xp.size) & (x >= entries_at(xp, i))
        reached = reached + goes_on
    return reached


def _bisected_from(guess: Any, xp: Any, x: Any) -> Any:
    def at(offset: int) -> Any:
        return entries_at(xp, guess + offset)

    is_near_below = (guess > _NEARBY) & (x >= at(-_NEARBY))
    is_near_above = (guess < xp.size - _NEARBY - 1) & (x < at(_NEARBY))
    low, high = guess + 2, np.where(is_near_above, guess + _NEARBY, xp.size)
    for offset in 2, 1, 0:
        low, high = (np.where(x < at(offset), guess + offset, end) for end in (low, high))
    is_below = (x < at(0)) & (x < at(-1))
    low = np.where(is_below, np.where(is_near_below, guess - _NEARBY, 0), low)
    return bisected(xp, x, operator.le, low, np.where(is_below, guess - 1, high))


def _reached_out_of_order(x: Any, xp: Any) -> Any:
    """How many of the points NumPy's search takes each value to have reached."""
    capacity = len(parts(xp)[0])

    def search(value: Any, earlier: Any, place: Any) -> Any:
        guess = np.maximum(np.minimum(assume(place, 0, capacity) - 1, xp.size - 3), 1)
        is_short = xp.size <= _LONGEST_WALKED
        reached = _walked(xp, value) if is_short is True else _bisected_from(guess, xp, value)
        if not isinstance(is_short, bool):
            reached = np.where(is_short, _walked(xp, value), reached)
        reached = np.where(value < entries_at(xp, 0), 0, reached)
        return np.where(value > entries_at(xp, xp.size - 1), xp.size, reached)

    return one_by_one(search, parts(x)[0], filled(~np.isnan(x), False), 0)


def _one_period(xp: Any, fp: Any, period: Any) -> tuple[Any, Any]:
    """The points in order, with the last of the period before and the first of the next."""
    xp = xp % period
    order = np.argsort(xp)
    xp, fp = xp[order], fp[order]
    return np.hstack([xp[-1:] - period, xp, xp[:1] + period]), np.hstack([fp[-1:], fp, fp[:1]])


def _on_line(x: Any, x0: Any, x1: Any, y0: Any, y1: Any) -> Any:
    if y0.dtype.kind == "c":
        # A complex product would spread the Inf of one part to the other.
        return from_parts(*(_on_line(x, x0, x1, f(y0), f(y1)) for f in (np.real, np.imag)))
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # As in NumPy, an infinite end is tried from the other side.
    y = np.where(np.isnan(y), np.where(y0 == y1, y0, slope * (x - x1) + y1), y)
    return np.where((x == x0) & (y != y0), y0, y)


def _searched(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> Any:
    """For the data of ``x``, from the number of points that each value has reached."""
    values, out_of_order = parts(x)[0], functools.partial(_reached_out_of_order, x)
    reached = places_in(xp, values, lambda point, x: ~(x < point), operator.le, out_of_order)
    xp, fp, count = packed(xp, 0), packed(fp, 0), xp.size
    neighbours = np.maximum(reached - 1, 0), np.minimum(reached, count - 1)
    x0, x1, y0, y1 = (entries_at(own, places) for own in (xp, fp) for places in neighbours)
    y = np.where(reached == 0, y0 if left is None else left, _on_line(values, x0, x1, y0, y1))
    y = np.where((reached == count) & (values > x0), y0 if right is None else right, y)
    return np.where(np.isnan(values) & (count > 1), values, y)


def _across_gaps(x: Any, y: Any, is_known: Any, left: Any, right: Any) -> Any:
    """``y`` with lines from each known place to the next. ``x`` increases."""

    def nearest(own: Any, step: int) -> Any:
        return emit("fill_forward", [own[::step], is_known[::step]], own.shape, own.dtype)[::step]

    # NaN is left where no known place lies on that side.
    x0, x1 = (nearest(np.where(is_known, x, np.nan), step) for step in (1, -1))
    y0, y1 = (nearest(y, step) for step in (1, -1))
    y = np.where(np.isnan(x0), y1 if left is None else left, _on_line(x, x0, x1, y0, y1))
    return np.where(np.isnan(x1), y0 if right is None else right, y)


def interp(x: np.ndarray, xp: np.ndarray, *others: Any) -> Any:
    """NumPy's, for values that may all be padding, beside a selection of no points."""
    return np.interp(x, xp, *others) if len(xp) else x


@implements(np.interp, padding=Padding.OWN)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = in_double_precision(x), known_array(xp), in_double_precision(fp)
    if xp.ndim != 1 or fp.ndim != 1:
        raise ValueError("xp and fp must be vectors")
    ends = [any_length(end).dtype for end in (left, right) if end is not None and period is None]
    if np.result_type(x.dtype, xp.dtype).kind == "c" or np.result_type(fp.dtype, *ends) != fp.dtype:
        raise TypeError("np.interp takes complex numbers only with a complex fp")
    xp = xp.astype(float)
    fail_where(xp.size != fp.size, ValueError, "fp and xp are not of the same length")
    is_asked = is_rejected(np.interp, (), (), ()) or x.size > 0
    fail_where((xp.size == 0) & is_asked, ValueError, "the array of sample points is empty")
    if period is not None:
        fail_where(period == 0, ValueError, "period must be a non-zero value")
        x, (xp, fp) = x % abs(period), _one_period(any_length(xp), fp, abs(period))
        left = right = None
    values, extents = parts(x)
    if values.size >= _LEAST_DELEGATED and len(parts(xp)[0]) and may_delegate():
        fp = packed(fp, 0)
        pairs = (left, 0), (right, fp.size - 1)
        ends = [entries_at(fp, i) if end is None else lifted(end, fp.dtype) for end, i in pairs]
        # What lies between the selected values would steer NumPy's search, but NaN does not.
        y = entry_for_entry(interp, filled(x, np.nan), [xp, fp, *ends], fp.dtype)
        return ragged(y, extents)
    points, (extent,) = parts(xp)
    if not extent or values.shape != points.shape or len(points) < 2:
        return ragged(_searched(x, xp, fp, left, right), extents)
    # To fill gaps, the points are selected from the very values, which then need no search.
    fills_gaps = (values == points).all() & (points[:-1] < points[1:]).all()
    with only_where(fills_gaps):
        y = _across_gaps(points, parts(moved(fp, 0, extent))[0], extent.valid, left, right)
    (y,) = branch(~fills_gaps, lambda: [_searched(x, xp, fp, left, right)], [y])
    return ragged(y, extents)

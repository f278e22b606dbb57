"""A slice of one axis, where the slice or the length of the axis may depend on the data."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.constants import holds_tracer, lifted, positions
from dasklinalg._frontend.tracers.integers import (
    INT64,
    as_index,
    assume,
    at_least_zero,
    bounds_of,
    distance,
    exactly_as,
    unchecked,
)
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.ragged import Extent, along, loop_depth
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.graph import Reach


class Cut(NamedTuple):
    """The places ``shift + start + step * arange(length)``."""

    start: int
    step: int
    length: int
    extent: Extent | None = None
    shift: Value | None = None

    def as_reach(self, axis: int, ndim: int) -> tuple[Reach, Any]:
        if self.shift is None or self.extent is None:
            return Reach(self.start, self.step, axis), self.shift
        # Its last places may lie beyond the array, so each is clamped by itself.
        offsets = unchecked("multiply", positions(self.length, INT64), self.step)
        return Reach(0), along(unchecked("add", offsets, self.shift), axis, ndim)


def cut(key: slice, extent: Extent | None, capacity: int) -> Cut:
    if extent is None and (not capacity or not holds_tracer(key)):
        chosen = range(capacity)[key if capacity else slice(None)]
        return Cut(chosen.start, chosen.step, len(chosen)) if chosen else Cut(0, 1, 0)
    step = 1 if key.step is None else operator.index(key.step)
    if not step:
        raise ValueError("slice step cannot be zero")
    if extent and key.start is None and key.stop is None and step == 1:
        return Cut(0, 1, capacity, extent)
    start, stop = (_integer(end) for end in (key.start, key.stop))
    length = extent.count if extent else capacity
    if step < 0:
        return _backwards(start, stop, step, extent, capacity)
    low, high = _clipped(start, 0, length), _clipped(stop, length, length)
    if (extent is None or extent.is_packed) and step == 1:
        window = None if extent else _window(start, stop, low, high, capacity)
        if window:
            return window
        if isinstance(low, int) or (isinstance(start, int) and 0 <= start < capacity):
            first = low if isinstance(low, int) else start
            room = max(min(capacity, bounds_of(high)[1]) - first, 0)
            if not room:
                return Cut(0, 1, 0)
            # A selection may be known to reach the end of the slice.
            if isinstance(high, int):
                return Cut(first, 1, room)
            is_window = isinstance(stop, int) and stop == first + room
            return Cut(first, 1, room, Extent.first(_between(first, high), room, is_window))
    if extent and extent.start is not None and step == 1 and _is_short(start, stop, capacity):
        own = Extent.first(_between(low, high), width := stop - (start or 0), True)
        return Cut(0, 1, width, own, lifted(extent.place_of(low), INT64))
    if extent is None or extent.start is not None:
        low, high = (_from_start(extent, end) for end in (low, high))
        whole = _side_by_side(low, high, capacity)
        if step == 1:
            return Cut(0, 1, capacity, whole)
        ranks, valid = positions(capacity, INT64), whole.valid
    else:
        ranks = extent.ranks
        valid = (ranks >= low) & (ranks < high) & extent.valid
        if loop_depth(low, high) > loop_depth(extent.valid):
            # This leaves out nothing more, but makes a span of it.
            first, last = (extent.place_of(lifted(x, INT64)) for x in (low, distance(1, high)))
            valid &= _side_by_side(first, unchecked("add", last, 1), capacity).valid
    valid = valid if step == 1 else valid & (unchecked("subtract", ranks, low) % step == 0)
    return Cut(0, 1, capacity, Extent(valid))


def _is_short(start: Any, stop: Any, capacity: int) -> bool:
    """Whether a slice has fixed ends, and so few places that a copy of them pays."""
    if not (isinstance(start, int | None) and isinstance(stop, int)) or the_trace().avoids_copies:
        return False
    return 0 <= (start or 0) < stop <= min(capacity // 2, LONGEST_WHOLE_AXIS)


def _from_start(extent: Extent | None, index: Any) -> Any:
    """The place of an index, where the places that count lie side by side."""
    return extent.place_of(index) if extent else index


def _side_by_side(low: Any, high: Any, capacity: int) -> Extent:
    places, low = positions(capacity, INT64), lifted(low, INT64)
    return Extent((places >= low) & (places < high), low, _between(low, high))


def _integer(end: Any) -> Any:
    if not holds_tracer(end):
        return end if end is None else operator.index(end)
    if (end := as_index(lifted(end), TypeError)).shape or end.dtype.kind not in "iu":
        raise TypeError("slice indices must be integers or None")
    return exactly_as(end, INT64).copy()


def _between(low: Any, high: Any) -> Any:
    return at_least_zero(distance(low, high))


def _clipped(end: Any, default: Any, length: Any, least: int = 0) -> Any:
    """As Python reads an end of a slice."""
    if end is None:
        return default
    if isinstance(end, int) and isinstance(length, int):
        return min(max(end + length * (end < 0), least), length + least)
    low, high = bounds_of(end)
    if low < 0:
        wrapped = unchecked("maximum", unchecked("add", end, length), least)
        end = wrapped if high < 0 else np.where(end < 0, wrapped, end)
        end = assume(end, least, max(high, bounds_of(length)[1]))
    if bounds_of(end)[1] <= bounds_of(length)[0] + least:
        return end
    return unchecked("minimum", end, unchecked("add", length, least) if least else length)


def _window(start: Any, stop: Any, low: Any, high: Any, capacity: int) -> Cut | None:
    """For ends that move together."""
    if not (isinstance(start, Value) and isinstance(stop, Value)):
        return None
    facts = the_trace().integers
    width = facts.most_apart(start.number, stop.number)
    is_window = width is not None
    # A slice that may be long takes less time where it lies.
    if width is None and bounds_of(stop)[0] >= 0:
        width = facts.widest(start.number, stop.number, the_trace().nodes)
        width = width if width and width <= min(capacity // 2, LONGEST_WHOLE_AXIS) else None
    if width is None or not 0 < width <= capacity:
        return None
    if low is start and high is stop and facts.apart(start.number, stop.number) == width:
        return Cut(0, 1, width, shift=start)
    if the_trace().avoids_copies:
        return None
    count = _between(low, high)
    if bounds_of(stop)[0] < 0:
        give_up_where(count > width, "the end of a moving slice is negative")
    count = unchecked("minimum", count, width)
    return Cut(0, 1, width, Extent.first(count, width, is_window), low)


def _backwards(start: Any, stop: Any, step: int, extent: Extent | None, capacity: int) -> Cut:
    length = extent.count if extent else capacity
    high, low = _clipped(start, length - 1, length, -1), _clipped(stop, -1, length, -1)
    if step == -1 and (extent is None or extent.start is not None):
        first, end = (distance(_from_start(extent, x), capacity - 1) for x in (high, low))
        return Cut(capacity - 1, -1, capacity, _side_by_side(first, end, capacity))
    ranks = extent.ranks if extent else positions(capacity, INT64)
    valid = (ranks <= high) & (ranks > low)
    valid = valid if step == -1 else valid & (unchecked("subtract", high, ranks) % -step == 0)
    valid = valid & extent.valid if extent else valid
    return Cut(capacity - 1, -1, capacity, Extent(valid[::-1].copy()))

"""Places in vectors that are meant to be sorted.

NumPy does not check the order. With a NaN at an end or an inversion, its answer depends on the very
entries that it looks at, and those on the value that it looked up before. So a vector that is out
of order is searched as NumPy does it, one value after the other.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import full
from dasklinalg._frontend.tracers.constants import any_length, known_array, lifted
from dasklinalg._frontend.tracers.integers import INT64, assume, unchecked
from dasklinalg._frontend.tracers.loops import branch, for_each
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import filled, packed, parts, ragged
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._ir.graph import Reach
from dasklinalg._library.common import is_rejected

#: Whether an entry goes before a value.
Order = Callable[[Any, Any], Any]

#: Up to this length, comparing with every entry is quicker than bisection.
_LONGEST_COUNTED = 48
#: One search in NumPy's way takes as long as checking the order of so many entries.
_CHECKS_PER_SEARCH = 512
#: In so long a vector a search is no loop, so that the cost model sees how little of it is read.
_LEAST_WRITTEN_OUT = 2048


def entries_at(vector: Any, places: Any) -> Any:
    """Of a packed vector. A place that is out of range gives some entry."""
    places = lifted(places, INT64)
    return Part(places.shape, (Reach(0),), (places,)).taken_from(parts(vector)[0])


def _is_less(entry: Any, value: Any) -> Any:
    # NaN is sorted last.
    return (entry < value) | np.isnan(value) & ~np.isnan(entry)


def _is_not_greater(entry: Any, value: Any) -> Any:
    return (entry <= value) | np.isnan(value)


def count_before(a: Any, values: Any, is_before: Order = _is_less) -> Any:
    """For a sorted vector, perhaps ragged, and for values of a fixed shape."""
    data, (extent,) = parts(a)
    if len(data) <= _LONGEST_COUNTED:
        before = is_before(data, values[..., None])
        return (before & extent.valid if extent else before).sum(-1)
    a, count = packed(any_length(a), 0), full(values.shape, 0, INT64)
    for level in reversed(range(len(data).bit_length())):
        further = unchecked("add", count, 1 << level)
        last = entries_at(a, unchecked("subtract", further, 1))
        count = np.where((further <= a.size) & is_before(last, values), further, count)
    return assume(count, 0, len(data))


def bisected(a: Any, value: Any, is_before: Order, low: Any, high: Any) -> Any:
    """Where halving the stretch from ``low`` to ``high`` of a packed vector ends."""
    capacity = len(parts(a)[0])

    def halved(iteration: Any, low: Any, high: Any) -> Any:
        middle = unchecked("right_shift", unchecked("add", low, high), 1)
        goes_up = is_before(entries_at(a, middle), value) & (low < high)
        return np.where(goes_up, unchecked("add", middle, 1), low), np.where(goes_up, high, middle)

    ends = [lifted(end, INT64) for end in (low, high)]
    if capacity < _LEAST_WRITTEN_OUT:
        return assume(for_each(capacity.bit_length(), halved, ends)[0], 0, capacity)
    for level in range(capacity.bit_length()):
        ends = halved(level, *ends)
    return assume(ends[0], 0, capacity)


def one_by_one(search: Callable[[Any, Any, Any], Any], values: Any, counts: Any, start: Any) -> Any:
    """``search(value, value before, place before)`` for each of the values that counts.

    The first comes after itself, at the place ``start``.
    """
    if not values.ndim:
        return search(values, values, lifted(start, INT64))
    flat, counts = values.ravel(), np.broadcast_to(counts, values.shape).ravel()

    def iteration(i: Any, places: Any, earlier: Any, earlier_place: Any) -> Any:
        value, is_counted = entries_at(flat, i), entries_at(counts, i)
        place = search(value, earlier, earlier_place)
        return (
            Part((), (Reach(0),), (i,)).put_into(places, place, None),
            np.where(is_counted, value, earlier),
            np.where(is_counted, place, earlier_place),
        )

    state = full(flat.shape, 0, INT64), entries_at(flat, counts.argmax()), lifted(start, INT64)
    return for_each(flat.size, iteration, state)[0].reshape(values.shape)


def _known_entries(a: Any) -> Any:
    """Of a constant vector, or of the one that a mask selects it from. None for any other."""
    if isinstance(a, np.ndarray):
        return a
    trace = the_trace()
    step = trace.nodes[parts(a)[0].number].step
    while step.kind in ("astype", "take"):
        source, *indices = (trace.nodes[i].step for i in step.inputs)
        is_in_place = [x.kind for x in indices] == ["positions"] and source.shape == step.shape
        if not (is_in_place or (step.kind == "astype" and np.can_cast(source.dtype, step.dtype))):
            return None
        step = source
    if step.kind == "positions":
        return np.arange(step.size)
    return trace.constants[step.detail] if step.kind == "constant" else None


def places_in(
    a: Any, values: Any, is_before: Order, is_in_order: Order, as_numpy: Callable[[Any], Any]
) -> Any:
    """`count_before` where all neighbours are in order, and else ``as_numpy`` of the vector."""
    capacity, known = len(parts(a)[0]), _known_entries(a)
    is_sorted = known is not None and is_in_order(known[:-1], known[1:]).all()
    if capacity < 2 or not values.size or is_sorted:
        return count_before(a, values, is_before)
    trace = the_trace()
    # In a loop, one check of the order may serve many searches.
    if values.size * _CHECKS_PER_SEARCH <= capacity and trace.scope is trace.top:
        return assume(as_numpy(packed(any_length(a), 0)).astype(INT64), 0, capacity)
    places, a = count_before(a, values, is_before), packed(any_length(a), 0)
    data, (extent,) = parts(a)
    is_inverted = ~is_in_order(data[:-1], data[1:])
    is_inverted = is_inverted & extent.valid[1:] if extent else is_inverted
    return assume(branch(is_inverted.any(), lambda: [as_numpy(a)], [places])[0], 0, capacity)


@functools.cache
def _resumes_its_search() -> bool:
    """Releases of NumPy differ in whether one value's search starts where the last one's ended."""
    return bool(np.searchsorted([0, 2, 0], [1, 2])[1] != np.searchsorted([0, 2, 0], 2))


def _resumed(a: Any, v: Any, is_before: Order) -> Any:
    def search(value: Any, earlier: Any, place: Any) -> Any:
        is_onwards, after = is_before(earlier, value), unchecked("add", place, 1)
        # Only the first value has a place beyond the vector before it.
        low = np.where(is_onwards & (place <= a.size), place, 0)
        high = np.where(is_onwards, a.size, np.minimum(after, a.size))
        return bisected(a, value, is_before, low, high)

    counts = filled(np.ones_like(v, bool), False)
    return one_by_one(search, parts(v)[0], counts, a.size + 1)


def _side_by_side(a: Any, v: Any, is_before: Order) -> Any:
    values = parts(v)[0]

    def halved(iteration: Any, base: Any, length: Any) -> Any:
        half = unchecked("right_shift", length, 1)
        middle = unchecked("add", base, half)
        goes_up = is_before(entries_at(a, middle), values)
        return np.where(goes_up, middle, base), unchecked("subtract", length, half)

    start = full(values.shape, 0, INT64), lifted(a.size, INT64)
    base = for_each(len(parts(a)[0]).bit_length(), halved, start)[0]
    return unchecked("add", base, is_before(entries_at(a, base), values))


def _has_been_sorted(a: Any) -> bool:
    if isinstance(a, np.ndarray):
        return False
    return the_trace().nodes[parts(a)[0].number].step.kind == "sort"


@implements(np.searchsorted, padding=Padding.OWN)
def _searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    a, v = known_array(a), any_length(v)
    if a.ndim != 1:
        raise ValueError("np.searchsorted takes a vector to search in")
    if sorter is not None:
        sorter = any_length(sorter)
        fail_where(sorter.size != a.size, ValueError, "sorter.size must equal a.size")
        a = any_length(a)[sorter]
    (values, extents), is_before = parts(v), _is_less if side == "left" else _is_not_greater
    if _has_been_sorted(a):
        return ragged(count_before(a, values, is_before), extents)
    search = _resumed if _resumes_its_search() else _side_by_side
    places = places_in(a, values, is_before, _is_not_greater, lambda a: search(a, v, is_before))
    return ragged(places, extents)


@implements(np.digitize, padding=Padding.OWN)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x, bins, side = any_length(x), known_array(bins), "left" if right else "right"
    if "c" in (x.dtype.kind, bins.dtype.kind):
        raise TypeError("np.digitize takes no complex numbers")
    earlier, later = bins[:-1], bins[1:]
    # The first step that is not level gives the direction, and one to or from NaN falls.
    is_first = (earlier != later) & ((earlier != later).cumsum() == 1)
    is_falling = (is_first & ~(earlier < later)).any()
    changes_direction = np.where(is_falling, (earlier < later).any(), (earlier > later).any())[()]
    if is_rejected(np.digitize, 0, (0, math.nan)):
        changes_direction |= np.isnan(bins).any() & (bins.size > 1)
    error = ValueError, "bins must be monotonically increasing or decreasing"
    missing_where(changes_direction & np.isnan(bins).any(), *error)
    fail_where(changes_direction, *error)
    places = _searchsorted(np.where(is_falling, bins[::-1], bins), x, side)
    return np.where(is_falling, bins.size - places, places)

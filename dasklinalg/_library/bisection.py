"""Places in sorted vectors, and interpolation between them."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from dasklinalg._language.arranging import full
from dasklinalg._language.constants import any_length
from dasklinalg._language.graph import Reach
from dasklinalg._language.integers import INT64, assume, unchecked
from dasklinalg._language.parts import Part
from dasklinalg._language.ragged import packed, parts, ragged
from dasklinalg._language.status import fail_where
from dasklinalg._library.common import for_any_length, in_double_precision

#: Up to this length, comparing with every entry is quicker than bisection.
_LONGEST_COUNTED = 48


def _entries(vector: Any, places: Any) -> Any:
    """A place that is out of range gives some entry."""
    return Part(places.shape, (Reach(0),), (places,)).taken_from(vector)


def _count_before(a: Any, v: Any, side: str) -> Any:
    """For a sorted vector, perhaps ragged, and for values of a fixed shape."""

    def is_before(entry: Any, value: Any) -> Any:
        # NaN is sorted last.
        if side == "left":
            return (entry < value) | np.isnan(value) & ~np.isnan(entry)
        return (entry <= value) | np.isnan(value)

    data, (extent,) = parts(a)
    if len(data) <= _LONGEST_COUNTED:
        before = is_before(data, v[..., None])
        return (before & extent.valid if extent else before).sum(-1)
    data, count = parts(packed(a, 0))[0], full(v.shape, 0, INT64)
    for level in reversed(range(len(data).bit_length())):
        further = unchecked("add", count, 1 << level)
        last = _entries(data, unchecked("subtract", further, 1))
        count = np.where((further <= a.size) & is_before(last, v), further, count)
    return assume(count, 0, len(data))


@for_any_length(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    a, (values, extents) = any_length(a), parts(v)
    return ragged(_count_before(a if sorter is None else a[sorter], values, side), extents)


@for_any_length(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins, side = any_length(bins), "left" if right else "right"
    is_falling, is_rising = (bins[1:] < bins[:-1]).any(), (bins[1:] > bins[:-1]).any()
    fail_where(is_falling & is_rising, ValueError, "bins must be monotonic")
    from_the_end = bins.size - _searchsorted(bins[::-1], x, side)
    return np.where(is_falling, from_the_end, _searchsorted(bins, x, side))


def _one_period(xp: Any, fp: Any, period: Any) -> tuple[Any, Any]:
    """The points in order, with the last of the period before and the first of the next."""
    xp = xp % period
    order = np.argsort(xp)
    xp, fp = xp[order], fp[order]
    return np.hstack([xp[-1] - period, xp, xp[0] + period]), np.hstack([fp[-1], fp, fp[0]])


@functools.cache
def _needs_no_points_for_nothing() -> bool:
    """Releases of NumPy differ in this."""
    try:
        return np.interp([], [], []).size == 0
    except ValueError:
        return False


@for_any_length(np.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = map(in_double_precision, (x, xp, fp))
    if xp.ndim != 1 or fp.ndim != 1:
        raise ValueError("xp and fp must be vectors")
    fail_where(xp.size != fp.size, ValueError, "fp and xp are not of the same length")
    is_asked = x.size > 0 if _needs_no_points_for_nothing() else True
    fail_where((xp.size == 0) & is_asked, ValueError, "the array of sample points is empty")
    if period is not None:
        fail_where(period == 0, ValueError, "period must be a non-zero value")
        x, (xp, fp) = x % abs(period), _one_period(xp, fp, abs(period))
    (x, extents), xp, fp, count = parts(x), packed(xp, 0), packed(fp, 0), xp.size
    reached = _count_before(xp, x, "right")
    neighbours = np.maximum(reached - 1, 0), np.minimum(reached, count - 1)
    x0, x1 = (_entries(parts(xp)[0], places) for places in neighbours)
    y0, y1 = (_entries(parts(fp)[0], places) for places in neighbours)
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # As in NumPy, an infinite end is tried from the other side.
    y = np.where(np.isnan(y), np.where(y0 == y1, y0, slope * (x - x1) + y1), y)
    y = np.where((x == x0) & (y != y0), y0, y)
    y = np.where(reached == 0, y0 if left is None else left, y)
    y = np.where((reached == count) & (x > x0), y0 if right is None else right, y)
    return ragged(np.where(np.isnan(x) & (count > 1), x, y), extents)

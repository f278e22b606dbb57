"""What SciPy's piecewise polynomials do in C. Their Python is traced.

The coefficients have the axes power, piece and column, with the highest power first.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.interpolate

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.ragged import packed, parts, ragged, taken
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._library.bisection import count_before, entries_at
from dasklinalg._library.common import private


def _derivative(c: Any, offsets: Any, order: int) -> Any:
    """Of each piece, at its own offset. The order -1 gives the integral from its start."""
    total, power = np.zeros_like(c[0]), offsets[:, None] if order < 0 else None
    for degree in range(max(order, 0), len(c)):
        term = c[-1 - degree] if power is None else c[-1 - degree] * power
        total = total + (term / (degree + 1) if order < 0 else term * math.perm(degree, order))
        power = offsets[:, None] if power is None else power * offsets[:, None]
    return total


def _rising(breaks: Any, *others: Any) -> list[Any]:
    """All negated if the breakpoints fall."""
    falls = breaks[-1] < breaks[0]
    return [np.where(falls, -x, x) for x in (breaks, *others)]


def values(c: Any, breaks: Any, x: Any, order: int, extrapolates: bool) -> Any:
    if order < 0:
        raise ValueError("the order of a derivative cannot be negative")
    c, breaks, (x, extents) = packed(any_length(c), 1), packed(any_length(breaks), 0), parts(x)
    rising, along = _rising(breaks, x)
    piece = np.clip(count_before(rising, along, np.less_equal) - 1, 0, breaks.size - 2)
    own = [taken(row, piece, 0) for row in parts(c)[0]]
    y = _derivative(own, x - entries_at(breaks, piece), order)
    is_known = ~np.isnan(x) if extrapolates else (rising[0] <= along) & (along <= rising[-1])
    return ragged(np.where(is_known[:, None], y, math.nan), (*extents, None))


def _integral(c: Any, breaks: Any, low: Any, high: Any, extrapolates: bool) -> Any:
    c, breaks = any_length(c), any_length(breaks)
    fail_where(np.logical_not(low <= high), ValueError, "the bounds must be in order")
    starts, ends = breaks[:-1], breaks[1:]
    least, most = np.minimum(starts, ends), np.maximum(starts, ends)
    first, last = least.min(), most.max()
    # The outer pieces go on for ever.
    least, most = np.where(least == first, -math.inf, least), np.where(most == last, math.inf, most)
    to_high, to_low = (_derivative(c, np.clip(x, least, most) - starts, -1) for x in (high, low))
    total = np.where(((low <= most) & (least <= high))[:, None], to_high - to_low, 0).sum(0)
    return total if extrapolates else np.where((first <= low) & (high <= last), total, math.nan)


@implements(*private(scipy.interpolate, "_ppoly.evaluate"), padding=Padding.OWN)
@like_a_users
def _evaluate(c: Any, x: Any, xp: Any, dx: int, extrapolate: bool, out: Any) -> None:
    out[...] = values(c, x, xp, dx, extrapolate)


@implements(*private(scipy.interpolate, "_ppoly.integrate"), padding=Padding.OWN)
@like_a_users
def _integrate(c: Any, x: Any, a: Any, b: Any, extrapolate: bool, out: Any) -> None:
    out[...] = _integral(c, x, a, b, extrapolate)


@implements(*private(scipy.interpolate, "_ppoly.fix_continuity"), padding=Padding.OWN)
@like_a_users
def _fix_continuity(c: Any, x: Any, order: int) -> None:
    """Each piece of an antiderivative starts where the one before it ends."""
    for degree in range(order, -1, -1):
        start = c[-1 - degree, :1].copy()
        c[-1 - degree] = 0
        gains = _derivative(c[:, :-1], np.diff(x)[:-1], degree) / math.factorial(degree)
        c[-1 - degree] = np.cumsum(np.concatenate([start, gains]), 0)


@implements(*private(scipy.interpolate, "_interpolate._PPolyBase._ensure_c_contiguous"))
def _ensure_c_contiguous(polynomial: Any) -> None:
    """Only the code in C cares for the order in memory."""

"""A search along a line for a step that meets the weak Wolfe conditions, one trial at a time.

Unlike the strong conditions, these can be met across a kink.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.problem import LeastSquares

#: Wolfe's: the share of its promise that a step must keep, and of the slope it may leave.
_DECREASE, _CURVATURE = 1e-4, 0.9
_MOST_TRIALS = 40
#: The rounding errors of a number, beside it.
NOISE = 16 * DOUBLE_EPS


class Point(NamedTuple):
    x: Any
    value: Any
    gradient: Any

    def is_finite(self) -> Any:
        return np.isfinite(self.value) & np.isfinite(self.gradient).all()


class Search(NamedTuple):
    direction: Any
    #: Of the step that is to be tried next.
    length: Any
    #: Steps up to the first length are too short, and those from the second on are too long.
    short: Any
    long: Any
    #: The point at ``short``.
    lowest: Point
    trials: Any
    #: Whether it has met a point at which the function is not finite.
    is_walled: Any


def search_from(here: Point, direction: Any, length: Any) -> Search:
    zero = np.zeros_like(here.value)[()]
    return Search(direction, length, zero, zero + math.inf, here, zero, zero != 0)


def is_blocked(problem: LeastSquares, x: Any, way: Any) -> Any:
    """For each parameter, whether it is on a bound that lies that way."""
    if problem.lower is None:
        return np.zeros_like(x, bool)
    return (way < 0) & (x <= problem.lower) | (way > 0) & (x >= problem.upper)


def next_trial(problem: LeastSquares, x: Any, search: Search) -> tuple[Any, Search]:
    """The step ends exactly on the first bound in its way."""
    direction, length = search.direction, search.length
    if problem.lower is None:
        return x + length * direction, search
    ends = np.where(direction < 0, problem.lower, problem.upper)
    room = np.where(direction == 0, math.inf, (ends - x) / direction)
    length = np.minimum(length, room.min())
    trial = problem.clipped(np.where(room <= length, ends, x + length * direction))
    return trial, search._replace(length=length)


@like_a_users
def narrowed(search: Search, here: Point, there: Point, is_stopped: Any) -> tuple[Search, Any, Any]:
    """After a trial: also whether its step will do, and whether no other is worth trying."""
    direction, length, short, long, lowest, trials, is_walled = search
    slope, new_slope = here.gradient @ direction, there.gradient @ direction
    gain = here.value - there.value
    # Where rounding hides the gain, the slopes tell it, as in Hager and Zhang's search.
    may_gain = (gain >= -NOISE * abs(here.value)) & (new_slope < -slope / 2)
    is_lower = ((gain > -_DECREASE * length * slope) | may_gain) & there.is_finite()
    is_near = (abs(there.x - lowest.x) <= NOISE * abs(there.x)).all()
    if is_lower:
        # Ahead lies the zero of the secant through the slopes.
        growth = np.where(new_slope > slope, np.clip(slope / (slope - new_slope), 2, 10), 10)
        lowest, short = there, length
        length = np.where(long < math.inf, (short + long) / 2, length * growth)[()]
    else:
        # Behind lies the least of the parabola through the lowest point, its slope and this value.
        fall = -(lowest.gradient @ direction) * (length - short)
        share = np.minimum(fall / (2 * (there.value - lowest.value + fall)), 0.5)
        long, is_walled = length, is_walled | ~there.is_finite()
        length = short + (long - short) * np.fmax(share, 0.1)
    is_good = is_lower & ((new_slope >= _CURVATURE * slope) | is_stopped)
    is_spent = is_near & ~is_lower | (trials >= _MOST_TRIALS)
    return Search(direction, length, short, long, lowest, trials + 1, is_walled), is_good, is_spent

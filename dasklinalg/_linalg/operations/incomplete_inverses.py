"""The inverses of the incomplete gamma and beta functions, and the quantiles that they give.

In the logarithm of the point, or of its odds, the logarithm of either tail is concave for any
parameters. So Newton's method, here with two more orders, finds where the smaller tail is as given.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.rules import detached, order
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.loops import iterate
from dasklinalg._linalg.operations.incomplete import (
    Tail,
    gamma_tail,
    log_of_students_peak,
    tail_at_odds,
    valid_freedom,
)
from dasklinalg._linalg.operations.special import log_rising, ndtri

#: After a step of this share of the tail's own scale, what is left is below the rounding.
_LAST_STEP = 2e-4
#: Beyond this logarithm of the point, the leading power of a tail is all of it.
_EXTREME = 660
_MOST_STEPS = 50


def _log_of(level: Any, other: Any) -> Any:
    """Of two levels that add up to 1, the smaller has the digits."""
    return np.where(level < other, np.log(level), np.log1p(-other))


def _by_cube_roots(a: Any, b: Any, lower: Any, upper: Any) -> Any:
    """About the logarithm of the quantile of Fisher's ratio, by Paulson's normal approximation.

    For an infinite ``b`` it is Wilson and Hilferty's. It is infinite where it has no answer.
    """
    z = np.copysign(ndtri(np.minimum(lower, upper)), lower - upper)
    u, v = (np.minimum(1 / (9 * x), 0.5) for x in (a, b))
    radius = np.sqrt((1 - u) ** 2 * v + (1 - v) ** 2 * u - z * z * (u * v))
    root = ((1 - u) * (1 - v) + z * radius) / ((1 - v) ** 2 - z * z * v)
    return np.where(root > 0, 3 * np.log(root), z * math.inf)


def _root_of_point(
    at: Callable[[Any, Any], tuple[Tail, Any, Any]], start: Any, lower: Any, upper: Any
) -> Any:
    """The square root of the solution, which overflows later, from a guess of its logarithm.

    ``at(point, is_upper)`` gives the tail, and two derivatives of the logarithm of the density.
    """
    is_upper, wanted = upper < lower, np.log(np.minimum(lower, upper))

    def improve(root: Any, is_open: Any) -> list[Any]:
        tail, first, second = at(np.where(is_open, root * root, math.nan), is_upper)
        slope = np.where(is_upper, -tail.hazard, tail.hazard)
        newton, bend = (wanted - tail.logarithm) / slope, first - slope
        # This step is exact for an exponential, which the upper tail of gamma tends to.
        w = np.maximum(bend * newton, -0.8)
        step = newton * np.where(abs(w) < 1e-5, 1 - w * (1 / 2 - w / 3), np.log1p(w) / w)
        twist = (second - slope * bend) * (step * step)
        step = np.where(abs(twist) < 1, step * (1 - twist / 6), step)
        size = np.maximum(abs(step) * np.maximum(abs(bend), 1), np.sqrt(abs(twist)))
        root = np.where(is_open, root + root * np.expm1(np.clip(step, -50, 50) / 2), root)
        is_open = is_open & (size > _LAST_STEP) & (abs(step) > 1e-15)
        return [is_open.any(), root, is_open]

    is_open, root = abs(start) < _EXTREME, np.exp(start / 2)
    root = np.where(is_open, detached(root), root)
    root, is_open = iterate(_MOST_STEPS, improve, [root, is_open], is_open.any())
    root = np.where(lower == 0, 0, np.where(upper == 0, math.inf, root))
    return np.where((lower >= 0) & (upper >= 0) & ~is_open, root, math.nan)


def _gamma_quantile(a: Any, lower: Any, upper: Any) -> Any:
    least = (_log_of(lower, upper) + log_rising(1.0, a)) / a
    start = np.maximum(least, np.log(a) + _by_cube_roots(a, math.inf, lower, upper))
    # The approximation is not for tiny parameters, whose bound is nearly the answer.
    start = np.where(np.isfinite(least) & (least < -_EXTREME), least, start)
    at = lambda x, is_upper: (gamma_tail(a, x, is_upper), a - x, -x)  # noqa: E731
    return np.where(a > 0, np.square(_root_of_point(at, start, lower, upper)), math.nan)


def _root_of_odds(a: Any, b: Any, lower: Any, upper: Any) -> Any:
    def at(odds: Any, is_upper: Any) -> tuple[Tail, Any, Any]:
        y = 1 / (1 + odds)
        return tail_at_odds(a, b, odds, is_upper), (a - b * odds) * y, -(a + b) * y * (odds * y)

    # The leading powers of the two tails bound the solution.
    both = np.stack(np.broadcast_arrays(a, b), -1)
    logs = log_rising(1.0, both) - log_rising(both[..., ::-1], both)
    logs = np.where(np.isfinite(logs), logs, math.nan)
    least, most = (
        (_log_of(lower, upper) + logs[..., 0]) / a,
        -(_log_of(upper, lower) + logs[..., 1]) / b,
    )
    start = np.fmin(np.fmax(np.log(a / b) + _by_cube_roots(a, b, lower, upper), least), most)
    start = np.where(least < -_EXTREME, least, np.where(most > _EXTREME, most, start))
    is_valid = (np.minimum(a, b) > 0) & (np.maximum(a, b) < math.inf)
    return np.where(is_valid, _root_of_point(at, start, lower, upper), math.nan)


def gammaincinv(a: Any, p: Any) -> Any:
    return _gamma_quantile(a, p, 1 - p)


def gammainccinv(a: Any, q: Any) -> Any:
    return _gamma_quantile(a, 1 - q, q)


def chdtri(freedom: Any, q: Any) -> Any:
    return 2 * gammainccinv(freedom / 2, q)


def betaincinv(a: Any, b: Any, p: Any) -> Any:
    odds = np.square(_root_of_odds(a, b, p, 1 - p))
    return np.where(odds == math.inf, 1, odds / (1 + odds))


def fdtri(m: Any, n: Any, p: Any) -> Any:
    return np.square(_root_of_odds(m / 2, n / 2, p, 1 - p)) * (n / m)


def stdtrit(freedom: Any, p: Any) -> Any:
    freedom, inside = valid_freedom(freedom), 2 * p - 1
    root = _root_of_odds(lifted(0.5), freedom / 2, abs(inside), 2 * np.minimum(p, 1 - p))
    found = np.copysign(root * np.sqrt(freedom), inside)
    if order():
        found = np.where(inside == 0, (p - 0.5) / np.exp(log_of_students_peak(freedom)), found)
    return found

"""A root between two points: by bisection, or by Brent's method, which interpolates if it can."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.status import missing_where


class Crossing(NamedTuple):
    x: Any
    has_converged: Any
    #: Beside those at the two ends.
    evaluations: Any


def _defined_at(f: Callable[[Any], Any], x: Any) -> Any:
    value = f(x)
    missing_where(np.isnan(value), ValueError, "the function's value is NaN")
    return value


@like_a_users
def root_between(
    method: Callable[..., Crossing], f: Callable[[Any], Any], a: Any, b: Any, *limits: Any
) -> Crossing:
    """The limits are ``xtol``, ``rtol`` and ``maxiter``."""
    fa, fb = _defined_at(f, a), _defined_at(f, b)
    if (fa == 0) | (fb == 0):
        return Crossing(np.where(fa == 0, a, b)[()], True, 0)
    if np.sign(fa) == np.sign(fb):
        raise ValueError("f(a) and f(b) must have different signs")
    return method(f, a, b, fa, fb, *limits)


@like_a_users
def by_bisection(
    f: Callable[[Any], Any], a: Any, b: Any, fa: Any, fb: Any, xtol: Any, rtol: Any, maxiter: int
) -> Crossing:
    width = b - a
    for iteration in range(maxiter):
        width = width / 2
        middle = a + width
        value = _defined_at(f, middle)
        if (value == 0) | (abs(width) < xtol + rtol * abs(middle)):
            return Crossing(middle, True, iteration + 1)
        if (value > 0) == (fa > 0):
            a = middle
    return Crossing(a, False, maxiter)


@like_a_users
def by_brent(
    f: Callable[[Any], Any], a: Any, b: Any, fa: Any, fb: Any, xtol: Any, rtol: Any, maxiter: int
) -> Crossing:
    """``b`` is the best point so far, ``a`` the one before, and ``c`` lies across the root."""
    c, fc, step, earlier = a, fa, b - a, b - a
    for iteration in range(maxiter):
        if (fb > 0) == (fc > 0):
            c, fc, step, earlier = a, fa, b - a, b - a
        if abs(fc) < abs(fb):
            a, b, c, fa, fb, fc = b, c, b, fb, fc, fb
        tolerance, half = (xtol + rtol * abs(b)) / 2, (c - b) / 2
        if fb == 0 or abs(half) < tolerance:
            return Crossing(b, True, iteration)

        if a == c:
            guess = -fb * ((b - a) / (fb - fa))
        else:
            # Inverse quadratic interpolation, in ratios of the values.
            q, r, s = fa / fc, fb / fc, fb / fa
            guess = (
                -s * (2 * half * q * (q - r) - (b - a) * (r - 1)) / ((q - 1) * (r - 1) * (s - 1))
            )
        is_safe = (abs(earlier) > tolerance) & (abs(fb) < abs(fa))
        if is_safe & (2 * abs(guess) < np.minimum(abs(earlier), 3 * abs(half) - tolerance)):
            earlier, step = step, guess
        else:
            earlier = step = half

        a, fa = b, fb
        b = b + np.where(abs(step) > tolerance, step, np.copysign(tolerance, half))
        fb = _defined_at(f, b)
    return Crossing(b, False, maxiter)

"""Brent's method for a root between two points: interpolation where it is safe, else bisection."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.status import missing_where


def _defined_at(f: Callable[[Any], Any], x: Any) -> Any:
    value = f(x)
    missing_where(np.isnan(value), ValueError, "the function's value is NaN")
    return value


@like_a_users
def root_between(
    f: Callable[[Any], Any], a: Any, b: Any, xtol: Any, rtol: Any, maxiter: int
) -> Any:
    """``b`` is the best point so far, ``a`` the one before, and ``c`` lies across the root."""
    fa, fb = _defined_at(f, a), _defined_at(f, b)
    if fa == 0:
        return a
    if np.sign(fa) == np.sign(fb):
        raise ValueError("f(a) and f(b) must have different signs")
    c, fc, step, earlier = a, fa, b - a, b - a
    for _ in range(maxiter):
        if (fb > 0) == (fc > 0):
            c, fc, step, earlier = a, fa, b - a, b - a
        if abs(fc) < abs(fb):
            a, b, c, fa, fb, fc = b, c, b, fb, fc, fb
        tolerance, half = (xtol + rtol * abs(b)) / 2, (c - b) / 2
        if fb == 0 or abs(half) < tolerance:
            return b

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
    raise RuntimeError(f"brentq has not converged in {maxiter} iterations")

"""The step of a linear model, within a radius and between bounds."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.triangles import (
    Triangle,
    length_of,
    solved,
    solved_transposed,
    triangularized,
)

_MOST_DAMPINGS = 10
#: How much of the way to a bound a step goes, unless the step before was stopped by it too. On a
#: bound, a model often degenerates.
_APPROACH = 0.9


def _damped(upper: Any, side: Any, damping: Any) -> Triangle:
    rows = np.sqrt(damping) * np.eye(len(side))
    columns, b = np.concatenate([upper.T, rows], 1), np.concatenate([side, np.zeros_like(side)])
    return triangularized(columns, b, first_rows=len(side) + 1)


@like_a_users
def step_within(radius: Any, linear: Triangle) -> tuple[Any, Any]:
    """The step, and the damping that brings it to the radius, by Newton's method from zero."""
    factor, step, damping = linear.upper, -solved(*linear), np.zeros_like(radius)[()]
    size = length_of(step)
    for _ in range(_MOST_DAMPINGS):
        if not size > 1.1 * radius:
            break
        slope = np.square(solved_transposed(factor, step * (1 / size))).sum()
        damping = damping + (size / radius - 1) / slope
        factor, reached = _damped(linear.upper, linear.reached, damping)
        step = -solved(factor, reached)
        size = length_of(step)
    return step, damping


@like_a_users
def _step_between(low: Any, high: Any, step: Any, linear: Triangle, damping: Any) -> Any:
    """Go along the step to the first bound, hold that parameter, and solve for the others."""
    taken, is_free = np.zeros_like(step), np.ones_like(step, bool)
    while ((step < low) | (step > high)).any():
        allowed = np.clip(step, low, high)
        shares = np.where(allowed == step, math.inf, (allowed - taken) / (step - taken))
        is_stopped = ~(shares > shares.min())
        taken = np.where(is_stopped, allowed, taken + shares.min() * (step - taken))
        is_free = is_free & ~is_stopped
        side = linear.reached + linear.upper @ np.where(is_free, 0, taken)
        free = -solved(*_damped(np.where(is_free, linear.upper, 0), side, damping))
        step = np.where(is_free, free, taken)
    return step


def bounded(
    x: Any,
    bounds: tuple[Any, Any],
    units: Any,
    step: Any,
    linear: Triangle,
    damping: Any,
    was_stopped: Any,
) -> tuple[Any, Any, Any]:
    """The step, where it leads, and which parameters a bound has stopped."""
    (lower, upper), reach = bounds, np.where(was_stopped, 1, _APPROACH) / units
    low, high = (np.where(units == 0, 0, (end - x) * reach) for end in bounds)
    step = _step_between(low, high, step, linear, damping)
    is_stopped = (step == np.where(step < 0, low, high)) & (step != 0)
    # Rounding must not leave it just short of the bound.
    trial = np.where(was_stopped & is_stopped, np.where(step < 0, lower, upper), x + step * units)
    return step, np.clip(trial, lower, upper), is_stopped

"""The method of Levenberg and Marquardt as a trust region, after Moré, with active bounds.

A step is measured by how far it would move the model if each parameter acted alone, and every
test compares such lengths with that of the residuals. So no unit decides anything.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._dtypes import DOUBLE_EPS
from dasklinalg._fits.linearization import Local, Problem, linearized
from dasklinalg._fits.triangles import (
    Triangle,
    inverse_or_zero,
    length_of,
    retriangularized,
    solved,
    solved_transposed,
    triangularized,
)
from dasklinalg._python.functions import like_a_users

CONVERGED, NOT_CONVERGED, BAD_START = 0, 1, 2

#: Where the linear model fails, short steps that promise and gain less than this end the fit too.
_STALL = 1e-8
_FIRST_RADIUS = 100
#: How much of the way to a bound a step goes, unless the step before was stopped by it too. On a
#: bound, a model often degenerates.
_APPROACH = 0.9
_MOST_DAMPINGS = 10


class Settings(NamedTuple):
    loss: str
    f_scale: Any
    max_nfev: int
    #: A fit has converged if a full step promises less than this share of the cost.
    tolerance: float = 1e-12


class Minimum(NamedTuple):
    x: Any
    code: Any
    local: Local
    #: The greatest length that each column of the Jacobian has had.
    scales: Any
    evaluations: Any


def rounding_of(x: Any, local: Local, level: Any) -> Any:
    """About the length of the rounding errors in the residuals."""
    return DOUBLE_EPS * (level + (abs(x) * local.norms).sum())


def _damped(upper: Any, side: Any, damping: Any) -> Triangle:
    rows = np.sqrt(damping) * np.eye(len(side))
    columns, b = np.concatenate([upper.T, rows], 1), np.concatenate([side, np.zeros_like(side)])
    return triangularized(columns, b, first_rows=len(side) + 1)


@like_a_users
def _step_within(radius: Any, linear: Triangle) -> tuple[Any, Any]:
    """The step, and the damping that brings it to the radius, by Newton's method from zero."""
    factor, step, damping = linear.upper, -solved(*linear), np.zeros_like(radius)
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


@like_a_users
def minimize(problem: Problem, x: Any, refusal: Any, level: Any, settings: Settings) -> Minimum:
    """A ``refusal`` other than 0 is the code. ``level`` is about the length of the data."""
    lower, upper, zero = problem.lower, problem.upper, np.zeros_like(x[0])
    here = Local(np.zeros_like(np.outer(x, x)), np.zeros_like(x), zero + math.inf, np.zeros_like(x))
    trial, scales, was_stopped = x, np.zeros_like(x), np.zeros_like(x, bool)
    radius = size = damping = slope = zero
    code: Any
    start = x
    promise, code, evaluations = zero + 1, np.where(refusal == 0, NOT_CONVERGED, refusal), 0

    for turn in range(settings.max_nfev):
        if refusal != 0:
            break
        is_first = (x == start).all()
        there, evaluations = linearized(problem, trial), turn + 1
        gain = 1 - np.square(there.length / here.length)
        ratio = gain / promise
        if ratio > 1e-4:
            x, here, scales = trial, there, np.maximum(scales, there.norms)
        elif turn == 0:
            code = BAD_START
            break
        else:
            was_stopped = np.zeros_like(was_stopped)

        if turn == 0:
            radius = (
                _FIRST_RADIUS
                * here.length
                * np.maximum(length_of(scales * x * inverse_or_zero(here.length)), 1)
            )
        elif not ratio > 0.25:
            # To the least of the parabola through what is known along the step.
            share = np.where(gain >= 0, 0.5, np.fmax(slope / (2 * slope - gain), 0.1))
            radius = share * np.minimum(radius, np.where(is_first, 1, 10) * size)
        elif ratio >= 0.75 or damping == 0:
            radius = 2 * size

        # From here on, in units in which the residuals and the columns have about the length 1.
        unit, units = inverse_or_zero(here.length), inverse_or_zero(scales)
        linear = Triangle(here.upper * units, here.reached * unit)
        if lower is not None:
            gradient = linear.reached @ linear.upper
            is_held = (x <= lower) & (gradient > 0) | (x >= upper) & (gradient < 0)
            linear = retriangularized(np.where(is_held, 0, linear.upper), linear.reached)

        floor = rounding_of(x, here, level) * unit
        if np.square(linear.reached).sum() <= settings.tolerance + floor:
            code = CONVERGED
            break
        if damping > 0 and np.maximum(promise, abs(gain)) <= _STALL + floor and ratio < 0.75:
            code = CONVERGED
            break

        step, damping = _step_within(radius * unit, linear)
        if lower is not None:
            reach = np.where(was_stopped, 1, _APPROACH) * scales * unit
            low, high = (np.where(scales == 0, 0, (end - x) * reach) for end in (lower, upper))
            step = _step_between(low, high, step, linear, damping)
        trial = x + step * here.length * units
        if lower is not None:
            is_low, is_high = (step == low) & (step < 0), (step == high) & (step > 0)
            trial = np.where(
                was_stopped & is_low, lower, np.where(was_stopped & is_high, upper, trial)
            )
            trial, was_stopped = np.clip(trial, lower, upper), is_low | is_high

        change = linear.upper @ step
        slope, size = -(linear.reached @ change), length_of(step) * here.length
        promise = 2 * slope - change @ change
    return Minimum(x, code, here, scales, evaluations)

"""A minimum by BFGS, with active bounds and a line search for the weak Wolfe conditions.

The gradient vanishes at a saddle too, and may be wrong at a tie, in a special case or through a
solver of the function's own. So an end stands only if descents from either side of it get no lower.
Where the function makes decisions, those descents use differences.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.confirmation import irregular
from dasklinalg._linalg.fits.linearization import central, magnitudes_of
from dasklinalg._linalg.fits.problem import LeastSquares
from dasklinalg._linalg.fits.triangles import length_of

#: SciPy's numbers for the status.
CONVERGED, TOO_LONG, NO_PROGRESS, NOT_FINITE = range(4)
#: No step gains anything, though the gradient is not small: at a kink, or because of rounding.
_STALLED, _GOING = 4, 5

#: Wolfe's: the share of its promise that a step must keep, and of the slope it may leave.
_DECREASE, _CURVATURE = 1e-4, 0.9
_MOST_TRIALS = 40
#: As shares of the function's magnitude: its rounding errors, and what is not worth another step.
_NOISE, _NEGLIGIBLE = 16 * DOUBLE_EPS, 1e-11
#: Beside each parameter: the step of a difference, and the way to the start of a confirmation.
_DIFFERENCE, _NUDGE = 1e-6, 1e-3
#: A search whose end has been beaten so often is creeping along a ridge, or has no bottom.
_MOST_ENDS = 12


class Objective(NamedTuple):
    #: Its first residual is the value to be minimized.
    problem: LeastSquares
    #: From a point to the value and the gradient. None if only differences can tell.
    derivatives: Callable[[Any], tuple[Any, Any]] | None
    may_mislead: bool
    #: Of the differences, if the user has chosen them.
    steps: Any


class Limits(NamedTuple):
    gtol: Any
    ftol: Any
    most_iterations: Any
    most_evaluations: Any


class Point(NamedTuple):
    x: Any
    value: Any
    gradient: Any


class End(NamedTuple):
    point: Point
    #: The estimate of the Hessian's inverse.
    inverse: Any
    status: Any
    iterations: Any
    evaluations: Any
    #: The value from which the search has begun.
    top: Any


@like_a_users
def _point_at(objective: Objective, x: Any, sizes: Any, is_differenced: Any) -> Point:
    """Differences also stand in for derivatives that are not finite, as a root's at zero."""
    problem = objective.problem
    if objective.derivatives:
        value, gradient = objective.derivatives(x)
    else:
        value, gradient = problem.at(x)[0], x * math.nan
    is_sound = np.isfinite(gradient) & ~is_differenced
    if np.isfinite(value) & ~is_sound.all():
        steps = objective.steps
        steps = _DIFFERENCE * np.maximum(abs(x), sizes) if steps is None else steps
        slopes = central(problem._replace(function=_first_of(problem)), x, value[None], steps)[0]
        gradient = np.where(is_sound, gradient, slopes[:, 0])
        if problem.lower is not None:
            gradient = np.where(problem.lower == problem.upper, 0, gradient)
    return Point(x, value, gradient)


def _first_of(problem: LeastSquares) -> Callable[[Any], Any]:
    return lambda x: problem.at(x)[:1]


def _is_blocked(problem: LeastSquares, x: Any, way: Any) -> Any:
    if problem.lower is None:
        return np.zeros_like(x, bool)
    return (way < 0) & (x <= problem.lower) | (way > 0) & (x >= problem.upper)


@like_a_users
def _direction(problem: LeastSquares, here: Point, inverse: Any) -> Any:
    """Newton's, for the parameters that no bound holds. The others are swept out of the inverse."""
    direction = -(inverse @ here.gradient)
    if problem.lower is not None:
        is_pressed = _is_blocked(problem, here.x, -here.gradient)
        is_free, is_due = np.ones_like(is_pressed), _is_blocked(problem, here.x, direction)
        while (is_pressed | is_due).any():
            is_next = np.arange(len(here.x)) == np.argmax(2 * is_pressed + is_due)
            row = np.where(is_next[:, None], inverse, 0).sum(axis=0)
            inverse = inverse - row[:, None] * (row / np.where(is_next, row, 0).sum())
            is_free, is_pressed = is_free & ~is_next, is_pressed & ~is_next
            direction = np.where(is_free, -(inverse @ np.where(is_free, here.gradient, 0)), 0)
            is_due = _is_blocked(problem, here.x, direction)
    return direction


def _along(problem: LeastSquares, x: Any, direction: Any, length: Any) -> tuple[Any, Any]:
    """The point and the length of its step, which ends exactly on the first bound in its way."""
    if problem.lower is None:
        return x + length * direction, length
    ends = np.where(direction < 0, problem.lower, problem.upper)
    room = np.where(direction == 0, math.inf, (ends - x) / direction)
    length = np.minimum(length, room.min())
    return problem.clipped(np.where(room <= length, ends, x + length * direction)), length


def _updated(inverse: Any, step: Any, change: Any, is_fresh: Any) -> Any:
    """By the formula of BFGS, if the function has curved upwards."""
    curvature = step @ change
    # The identity is a poor start if it is below the true inverse, or so far above that it cancels.
    least = curvature / (change @ change)
    scaled = inverse * np.where(is_fresh, np.clip(1, least, 1e6 * least), 1)
    image, unit = scaled @ change, step / curvature
    half = unit[:, None] * (unit * ((curvature + change @ image) / 2) - image)
    new = scaled + (half + half.T)
    return np.where((curvature > 0) & np.isfinite(new).all(), new, inverse)


def _magnitude(value: Any, top: Any) -> Any:
    """A minimum of zero has none of its own, so it borrows some from the way down."""
    return abs(value) + 1e-3 * np.minimum(abs(top - value), 1)


@like_a_users
def _descend(
    objective: Objective, start: End, sizes: Any, is_differenced: Any, limits: Limits
) -> End:
    """Each iteration of the loop evaluates one point, so no lane waits for another's search."""
    problem, identity = objective.problem, np.eye(len(sizes))
    here, inverse, status, iterations, evaluations, top = start
    trial, direction, is_fresh = here.x, np.zeros_like(sizes), (inverse == identity).all()
    # Steps up to ``short`` are known to be too short, and those from ``long`` on too long.
    length = short = long = slope = np.zeros_like(top)[()]
    trials, lowest, is_walled = np.zeros_like(status)[()], here, np.zeros_like(is_fresh)[()]

    for _ in range(limits.most_evaluations):
        there, evaluations = _point_at(objective, trial, sizes, is_differenced), evaluations + 1
        is_first, new_slope = trials == 0, there.gradient @ direction
        is_finite = np.isfinite(there.value) & np.isfinite(there.gradient).all()
        gain, noise = here.value - there.value, _NOISE * abs(here.value)
        # Where rounding hides the gain, the slopes tell it, as in Hager and Zhang's search.
        is_lower = (gain > -_DECREASE * length * slope) | (gain >= -noise) & (
            new_slope < -slope / 2
        )
        is_lower = is_lower & is_finite
        is_stopped = _is_blocked(problem, trial, direction).any()
        is_taken = is_first | is_lower & ((new_slope >= _CURVATURE * slope) | is_stopped)
        if is_lower | is_first:
            lowest, short = there, length
        else:
            long, is_walled = length, is_walled | ~is_finite
        is_spent = (trials >= _MOST_TRIALS) | (abs(trial - lowest.x) <= _NOISE * abs(trial)).all()
        is_spent = is_spent & ~is_lower | (trials >= _MOST_TRIALS)

        if is_taken | is_spent:
            gain, before, here = here.value - lowest.value, here, lowest
            top = np.where(np.isnan(top), here.value, top)[()]
            steepness = _steepness(problem, here)
            has_stalled = ~is_first & ~(is_taken & is_stopped) & ~(gain > noise)
            has_stalled = has_stalled & ~(is_taken & (steepness < _steepness(problem, before) / 2))
            # An estimate that has led nowhere gets one more chance as the identity.
            is_reset = has_stalled & ~is_fresh & (steepness > limits.gtol) & ~is_taken
            if is_reset:
                inverse, is_fresh = identity + np.zeros_like(inverse), is_reset
            elif ~is_first:
                step, change = here.x - before.x, here.gradient - before.gradient
                inverse = _updated(inverse, step, change, is_fresh)
                is_fresh, iterations = (inverse == identity).all(), iterations + 1
            direction = _direction(problem, here, inverse)
            slope, magnitude = here.gradient @ direction, _magnitude(here.value, top)

            is_last = iterations >= limits.most_iterations
            is_level = (abs(slope) <= _NEGLIGIBLE * magnitude) & (~is_fresh | (steepness == 0))
            is_slow = (np.maximum(gain, abs(slope)) < limits.ftol * magnitude) & ~is_stopped
            has_stalled = has_stalled & ~is_reset | is_slow & ~is_first & ~is_fresh
            status = np.select(
                [
                    is_first & ~is_finite,
                    (steepness <= limits.gtol) & (is_level | is_last | has_stalled),
                    has_stalled,
                    is_last,
                ],
                [NOT_FINITE, CONVERGED, np.where(is_walled, NO_PROGRESS, _STALLED), TOO_LONG],
                _GOING,
            )[()]
            if status != _GOING:
                break
            # The first step is no longer than about 1, and a later one expects the last one's gain.
            expected = np.where(is_fresh, length_of(direction) / 2, np.where(gain > noise, gain, 0))
            length = np.where(expected > 0, np.minimum(2.02 * expected / abs(slope), 1), 1)[()]
            short, long, trials = 0 * length, length + math.inf, 0 * trials
            is_walled = is_walled & is_reset
        elif long == math.inf:
            length = (
                length
                * np.where(new_slope > slope, np.clip(slope / (slope - new_slope), 2, 10), 10)[()]
            )
        else:
            # To the least of the parabola through the lowest point, its slope and this value.
            fall = -(lowest.gradient @ direction) * (long - short)
            share = np.clip(fall / (2 * (there.value - lowest.value + fall)), 0.1, 0.5)
            length = short + (long - short) * np.where(is_lower, 0.5, np.fmax(share, 0.1))[()]
        (trial, length), trials = _along(problem, here.x, direction, length), trials + 1
    status = np.where(status == _GOING, TOO_LONG, status)[()]
    return End(here, inverse, status, iterations, evaluations, top)


def _steepness(problem: LeastSquares, point: Point) -> Any:
    return np.where(_is_blocked(problem, point.x, -point.gradient), 0, abs(point.gradient)).max()


def _start_at(x: Any, inverse: Any, evaluations: Any, top: Any) -> End:
    zero = np.zeros_like(x[0], np.int64)[()]
    point = Point(x, x[0] * math.nan, np.zeros_like(x))
    return End(point, inverse, zero + _GOING, zero, zero + evaluations, top)


@like_a_users
def confirmed_minimum(objective: Objective, x: Any, limits: Limits) -> End:
    problem, identity = objective.problem, np.eye(len(x)) + np.zeros_like(x)
    # Where the guess says nothing of a parameter's magnitude, or may overstate it, that is 1.
    sizes = np.minimum(magnitudes_of(x), 1)
    best = start = _start_at(problem.clipped(x), identity, 0, x[0] * math.nan)
    ends = sides = np.zeros_like(best.status)[()]

    while sides <= 2:
        found = _descend(objective, start, sizes, (ends > 0) & objective.may_mislead, limits)
        margin = np.maximum(limits.ftol, 100 * _NEGLIGIBLE) * _magnitude(best.point.value, best.top)
        # A slope that the user takes for level may go on for ever, as that of exp(-x) does.
        margin = (
            margin
            + np.minimum(limits.gtol, _steepness(problem, best.point))
            * abs(found.point.x - best.point.x).sum()
        )
        if (ends == 0) | (found.point.value < best.point.value - margin):
            best = found._replace(iterations=best.iterations + found.iterations)
            ends, sides = ends + 1, 0 * sides
        has_ended = (best.status == CONVERGED) | (best.status == _STALLED)
        sides = np.where(has_ended & (ends <= _MOST_ENDS), sides + 1, 3)[()]

        nudge = _NUDGE * np.maximum(abs(best.point.x), sizes) * irregular(len(x))
        nudged = problem.inwards(best.point.x, np.where(sides == 1, nudge, -nudge))
        # At a kink the estimate has shrunk to nothing.
        inverse = np.where(best.status == CONVERGED, best.inverse, identity)
        start = _start_at(nudged, inverse, found.evaluations, best.top)

    is_long = (best.iterations > limits.most_iterations) & (ends > 1)
    status = np.select(
        [ends > _MOST_ENDS, is_long, best.status == _STALLED],
        [NO_PROGRESS, TOO_LONG, CONVERGED],
        best.status,
    )
    return best._replace(status=status[()], evaluations=start.evaluations)

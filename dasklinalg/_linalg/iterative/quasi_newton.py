"""A minimum by BFGS, with active bounds.

The gradient vanishes at a saddle too, and may be wrong at a tie, in a special case or through a
solver of the function's own. So an end stands only if descents from either side of it get no lower.
Where the function makes decisions, those descents use differences.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.confirmation import irregular
from dasklinalg._linalg.fits.linearization import central, magnitudes_of
from dasklinalg._linalg.fits.problem import LeastSquares
from dasklinalg._linalg.iterative.line_search import (
    NOISE,
    Point,
    is_blocked,
    narrowed,
    next_trial,
    search_from,
)

#: SciPy's numbers for the status.
CONVERGED, TOO_LONG, NO_PROGRESS, NOT_FINITE = range(4)
#: No step gains anything, though the gradient is not small: at a kink, or because of rounding.
_STALLED, _GOING = 4, 5

#: A step is not worth taking if it promises less than this share of the function's magnitude.
_NEGLIGIBLE = 1e-11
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


class End(NamedTuple):
    point: Point
    #: The estimate of the Hessian's inverse, and whether no step has shaped it yet.
    inverse: Any
    is_fresh: Any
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
        steps = _DIFFERENCE * _units(x, sizes) if steps is None else steps
        slopes = central(problem._replace(function=_first_of(problem)), x, value[None], steps)[0]
        gradient = np.where(is_sound, gradient, slopes[:, 0])
        if problem.lower is not None:
            gradient = np.where(problem.lower == problem.upper, 0, gradient)
    return Point(x, value, gradient)


def _first_of(problem: LeastSquares) -> Callable[[Any], Any]:
    return lambda x: problem.at(x)[:1]


@like_a_users
def _direction(problem: LeastSquares, here: Point, inverse: Any) -> Any:
    """Newton's, for the parameters that no bound holds. The others are swept out of the inverse."""
    direction = -(inverse @ here.gradient)
    if problem.lower is not None:
        is_pressed = is_blocked(problem, here.x, -here.gradient)
        is_free, is_due = np.ones_like(is_pressed), is_blocked(problem, here.x, direction)
        while (is_pressed | is_due).any():
            is_next = np.arange(len(here.x)) == np.argmax(2 * is_pressed + is_due)
            row = np.where(is_next[:, None], inverse, 0).sum(axis=0)
            inverse = inverse - row[:, None] * (row / np.where(is_next, row, 0).sum())
            is_free, is_pressed = is_free & ~is_next, is_pressed & ~is_next
            direction = np.where(is_free, -(inverse @ np.where(is_free, here.gradient, 0)), 0)
            is_due = is_blocked(problem, here.x, direction)
    return direction


def _updated(inverse: Any, is_fresh: Any, before: Point, after: Point) -> tuple[Any, Any]:
    """By the formula of BFGS, if the function has curved upwards."""
    step, change = after.x - before.x, after.gradient - before.gradient
    curvature, image = step @ change, inverse @ change
    # A fresh estimate is a poor start if it is too small, or so large that it would cancel.
    least = curvature / (change @ image)
    factor = np.where(is_fresh, np.clip(1, least, 1e6 * least), 1)
    image, unit = image * factor, step / curvature
    half = unit[:, None] * (unit * ((curvature + change @ image) / 2) - image)
    new = inverse * factor + (half + half.T)
    is_sound = (curvature > 0) & np.isfinite(new).all()
    return np.where(is_sound, new, inverse), is_fresh & ~is_sound


def _units(x: Any, sizes: Any) -> Any:
    return np.maximum(abs(x), sizes)


def _steepness(problem: LeastSquares, point: Point) -> Any:
    return np.where(is_blocked(problem, point.x, -point.gradient), 0, abs(point.gradient)).max()


def _magnitude(value: Any, top: Any) -> Any:
    """A minimum of zero has none of its own, so it borrows some from the way down."""
    return abs(value) + 1e-3 * np.minimum(abs(top - value), 1)


def _first_length(promise: Any, gain: Any, is_fresh: Any) -> Any:
    """A first step goes about one unit at most, and a later one expects the last one's gain."""
    expected = np.where(is_fresh, np.sqrt(promise) / 2, gain)
    return np.where(expected > 0, np.minimum(2.02 * expected / promise, 1), 1)[()]


@like_a_users
def _descend(
    objective: Objective, start: End, sizes: Any, is_differenced: Any, limits: Limits
) -> End:
    """Each iteration of the loop evaluates one point, so no lane waits for another's search."""
    problem = objective.problem
    here, inverse, is_fresh, status, iterations, evaluations, top = start
    trial, search = here.x, search_from(here, np.zeros_like(sizes), np.zeros_like(top)[()])

    for _ in range(limits.most_evaluations):
        there, evaluations = _point_at(objective, trial, sizes, is_differenced), evaluations + 1
        is_first = np.isnan(here.value)
        is_stopped = is_blocked(problem, trial, search.direction).any()
        search, is_good, is_spent = narrowed(search, here, there, is_stopped)
        if is_first | is_good | is_spent:
            before, here = here, there if is_first else search.lowest
            top = np.where(np.isnan(top), here.value, top)[()]
            gain, steepness = before.value - here.value, _steepness(problem, here)
            gain = np.where(gain > NOISE * abs(here.value), gain, 0)
            is_nearer = is_good & (is_stopped | (steepness < _steepness(problem, before) / 2))
            has_stalled = ~(is_first | is_nearer) & (gain == 0)
            if has_stalled & ~(is_good | is_fresh) & (steepness > limits.gtol):
                # The estimate may be what has led nowhere.
                inverse = np.diag(np.square(_units(here.x, sizes)))
                is_fresh, has_stalled = ~is_fresh, ~has_stalled
            elif ~is_first:
                inverse, is_fresh = _updated(inverse, is_fresh, before, here)
                iterations = iterations + 1

            direction = _direction(problem, here, inverse)
            promise, magnitude = abs(here.gradient @ direction), _magnitude(here.value, top)
            is_level = (promise <= _NEGLIGIBLE * magnitude) & ~is_fresh | (steepness == 0)
            is_slow = np.maximum(gain, promise) < limits.ftol * magnitude
            has_stalled = has_stalled | is_slow & ~(is_first | is_fresh | is_stopped)
            is_last = iterations >= limits.most_iterations
            is_done = (steepness <= limits.gtol) & (is_level | is_last | has_stalled)
            status = np.select(
                [~here.is_finite(), is_done, has_stalled & search.is_walled, has_stalled, is_last],
                [NOT_FINITE, CONVERGED, NO_PROGRESS, _STALLED, TOO_LONG],
                _GOING,
            )[()]
            if status != _GOING:
                break
            search = search_from(here, direction, _first_length(promise, gain, is_fresh))
        trial, search = next_trial(problem, here.x, search)
    status = np.where(status == _GOING, TOO_LONG, status)[()]
    return End(here, inverse, is_fresh, status, iterations, evaluations, top)


def _start_at(x: Any, inverse: Any, is_fresh: Any, evaluations: Any, top: Any) -> End:
    zero = np.zeros_like(x[0], np.int64)[()]
    point = Point(x, x[0] * math.nan, np.zeros_like(x))
    return End(point, inverse, is_fresh | (zero != 0), zero + _GOING, zero, zero + evaluations, top)


@like_a_users
def confirmed_minimum(objective: Objective, x: Any, limits: Limits) -> End:
    # Where the guess says nothing of a parameter's magnitude, or may overstate it, that is 1.
    problem, sizes = objective.problem, np.minimum(magnitudes_of(x), 1)
    best = start = _start_at(problem.clipped(x), np.diag(np.ones_like(x)), True, 0, x[0] * math.nan)
    # How many ends have been the best, and which side of the last is to be tried.
    ends = side = np.zeros_like(best.status)[()]

    while side <= 2:
        found = _descend(objective, start, sizes, (ends > 0) & objective.may_mislead, limits)
        margin = np.maximum(limits.ftol, 100 * _NEGLIGIBLE) * _magnitude(best.point.value, best.top)
        if (ends == 0) | (found.point.value < best.point.value - margin):
            best = found._replace(iterations=best.iterations + found.iterations)
            ends, side = ends + 1, 0 * side
        has_ended = (best.status == CONVERGED) | (best.status == _STALLED)
        side = np.where(has_ended & (ends <= _MOST_ENDS), side + 1, 3)[()]

        units = _units(best.point.x, sizes)
        nudge = units * np.where(side == 1, _NUDGE, -_NUDGE) * irregular(len(x))
        # At a kink the estimate has shrunk to nothing, and one that has misled may do so again.
        is_fresh = best.is_fresh | (best.status != CONVERGED) | (ends > 1)
        inverse = np.where(is_fresh, np.diag(np.square(units)), best.inverse)
        nudged = problem.inwards(best.point.x, nudge)
        start = _start_at(nudged, inverse, is_fresh, found.evaluations, best.top)

    status = np.select(
        [ends > _MOST_ENDS, best.iterations > limits.most_iterations, best.status == _STALLED],
        [NO_PROGRESS, TOO_LONG, CONVERGED],
        best.status,
    )
    return best._replace(status=status[()], evaluations=start.evaluations)

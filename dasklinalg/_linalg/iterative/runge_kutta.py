"""Embedded Runge-Kutta pairs, with the step control of Hairer, Nørsett and Wanner, as in SciPy.

No derivative flows through the choice of a step. So the derivative of a solution is what the same
steps give for the equations of its sensitivity. Under `jacobian` the steps are kept short enough
for those too, which matters where the solution itself is at rest.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.derivatives.rules import detached, with_tangent_error
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.elementwise import exponent_of, ldexp
from dasklinalg._frontend.tracers.limits import give_up_where

_SAFETY, _LEAST_FACTOR, _MOST_FACTOR = 0.9, 0.2, 10


class Tableau(NamedTuple):
    """Butcher's, in which the end of a step is one more stage."""

    #: A row for each stage, and then for each that only the interpolant needs.
    weights: Any
    nodes: Any
    #: The weights of the error. With a second row, they are those of DOP853's two estimates.
    errors: Any
    error_order: int
    #: The interpolant is ``y + h * x * (c[0] + u * (c[1] + x * (c[2] + u * ...)))``, for these rows
    #: times the slopes as ``c``. ``u`` is ``1 - x`` in DOP853, and else ``x``.
    interpolant: Any


class Integration(NamedTuple):
    slope: Callable[[Any, Any], Any]
    tableau: Tableau
    start: Any
    end: Any
    rtol: Any
    atol: Any
    #: None to have it chosen.
    first_step: Any
    max_step: Any


class Solution(NamedTuple):
    #: A row for each time, of which so many count.
    times: Any
    states: Any
    filled: Any
    success: Any
    evaluations: Any


def _mean_square(x: Any) -> Any:
    return (x * x.conj()).real.sum(axis=-1) / x.shape[-1]


def _first_step(problem: Integration, y: Any, slope: Any, sign: Any) -> Any:
    """From a step of Euler's method, which shows how fast the slope changes."""
    scale, span = problem.atol + abs(y) * problem.rtol, abs(problem.end - problem.start)
    size, speed = np.sqrt(_mean_square(y / scale)), np.sqrt(_mean_square(slope / scale))
    step = np.minimum(np.where((size < 1e-5) | (speed < 1e-5), 1e-6, 0.01 * size / speed), span)
    later = problem.slope(problem.start + step * sign, y + step * sign * slope)
    rate = np.fmax(speed, np.sqrt(_mean_square((later - slope) / scale)) / step)
    allowed = (0.01 / rate) ** (1 / (problem.tableau.error_order + 1))
    allowed = np.where(rate <= 1e-15, np.maximum(1e-6, step * 1e-3), allowed)
    return np.minimum(100 * step, np.fmin(allowed, span))


def _spacing(t: Any, sign: Any) -> Any:
    """To the next number in that direction."""
    size = abs(t) * np.where(t * sign < 0, 1 - 2.0**-53, 1)
    return ldexp(np.ones_like(t), exponent_of(np.maximum(size, 1e-290)) - 52)


@like_a_users
def _with_stages(
    problem: Integration, slopes: Any, stages: range, t: Any, y: Any, h: Any
) -> tuple[Any, Any]:
    """The slopes with these too, and the state at the last."""
    weights, nodes, state = problem.tableau.weights, problem.tableau.nodes, y
    for stage in stages:
        state = y + (weights[stage] @ slopes) * h
        slopes[stage] = problem.slope(t + nodes[stage] * h, state)
    return slopes, state


def _error(problem: Integration, slopes: Any, h: Any, y: Any, state: Any) -> Any:
    """Of the step from ``y`` to ``state``, as a share of what is allowed."""
    errors = (problem.tableau.errors @ slopes) * h
    shares = abs(errors) / (problem.atol + np.maximum(abs(y), abs(state)) * problem.rtol)
    squares = _mean_square(with_tangent_error(shares, errors, state * problem.rtol, problem.atol))
    if len(squares) == 1:
        return np.sqrt(squares[0])
    return np.where((squares == 0).all(), 0, squares[0] / np.sqrt(squares[0] + 0.01 * squares[1]))


def _interpolated(tableau: Tableau, coefficients: Any, x: Any) -> Any:
    total, other = 0, x if len(tableau.errors) == 1 else 1 - x
    for power in reversed(range(len(coefficients))):
        total = (total + coefficients[power]) * (other if power % 2 else x)
    return total


@like_a_users
def integrated(problem: Integration, y: Any, times: Any, count: Any) -> Solution:
    """At the first ``count`` of the times. Without those, it gives up to so many of its steps."""
    tableau, t, end = problem.tableau, problem.start, problem.end
    stages, sign = tableau.errors.shape[1], np.where(end < t, -1.0, 1.0)[()]
    slope, is_dense = problem.slope(t, y), times is not None
    size = (
        _first_step(problem, y, slope, sign) if problem.first_step is None else problem.first_step
    )
    size, filled = detached(size)[()], np.zeros_like(t, int)[()]
    evaluations = filled + 1 + ((t != end) & (problem.first_step is None))
    states = np.full_like(y, np.nan, shape=(len(times) if is_dense else count, len(y)))
    if not is_dense:
        times = np.zeros_like(t, shape=count)
        times[0], states[0], filled = t, y, filled + 1
    was_rejected = has_failed = np.zeros_like(t, bool)[()]
    is_going, longest = ~has_failed, detached(problem.max_step)

    while is_going:
        least = 10 * _spacing(detached(t), sign)
        if not was_rejected:
            size = np.where(size > longest, longest, np.maximum(size, least))[()]
        has_failed = ~(size >= least) & (t != end)
        if has_failed:
            break
        later = np.where(sign * (t + size * sign - end) < 0, t + size * sign, end)[()]
        h, slopes = later - t, np.zeros_like(y, shape=(len(tableau.nodes), len(y)))
        slopes[0] = slope
        slopes, state = _with_stages(problem, slopes, range(1, stages), t, y, h)
        evaluations = evaluations + np.where(h == 0, 0, stages - 1)[()]
        error = np.where(h == 0, 0, detached(_error(problem, slopes[:stages], h, y, state)))
        factor = np.fmax(_SAFETY * error ** (-1 / (tableau.error_order + 1)), _LEAST_FACTOR)
        size = detached(abs(h)) * np.minimum(factor, np.where(was_rejected, 1, _MOST_FACTOR))
        was_rejected = ~(error < 1)
        if was_rejected:
            continue

        if not is_dense:
            give_up_where(filled >= count, f"solve_ivp without t_eval keeps up to {count:,} times")
            times[filled], states[filled], filled = later, state, filled + 1
        elif _is_due(times, filled, count, later, sign):
            slopes, _ = _with_stages(problem, slopes, range(stages, len(slopes)), t, y, h)
            coefficients = (tableau.interpolant @ slopes) * h
            evaluations = evaluations + (len(slopes) - stages)
            for _ in range(len(times)):
                states[filled] = y + _interpolated(tableau, coefficients, (times[filled] - t) / h)
                filled = filled + 1
                if not _is_due(times, filled, count, later, sign):
                    break
        t, y, slope, is_going = later, state, slopes[stages - 1].copy(), later != end
    return Solution(times, states, filled, ~has_failed, evaluations)


def _is_due(times: Any, place: Any, count: Any, t: Any, sign: Any) -> Any:
    return (place < count) & (sign * times[np.minimum(place, len(times) - 1)] <= sign * t)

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
from dasklinalg._fits.triangles import Triangle, inverse_or_zero, length_of, retriangularized
from dasklinalg._fits.trust_region import bounded, step_within
from dasklinalg._python.functions import like_a_users

CONVERGED, NOT_CONVERGED, BAD_START = 0, 1, 2

#: Where the linear model fails, steps that promise and gain less than this share of the cost end
#: the fit, unless one parameter alone promises `_STEEP`.
_STALL, _STEEP = 1e-8, 1e-6
#: A column has faded if it has shrunk so far, and its parameter has no more effect than this.
_FADED = 1e-8
#: The first radius, beside the length of the parameters: MINPACK's, and that of a second try.
_BOLD, _CAUTIOUS = 100, 0.2


class Settings(NamedTuple):
    loss: str
    f_scale: Any
    max_nfev: int
    #: A fit has converged if a full step promises less than this share of the cost.
    tolerance: float = 1e-12


class Start(NamedTuple):
    x: Any
    boldness: Any
    #: The parameters that stay as they are until the others have converged.
    is_parked: Any
    evaluations: Any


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


def has_faded(x: Any, local: Local, scales: Any) -> Any:
    """As the rate of a decay does once it is so fast that only the first point sees it."""
    return (local.norms <= _FADED * scales) & (abs(x) * local.norms <= _FADED * local.length)


def _nowhere(x: Any) -> Local:
    """What any finite point is better than."""
    zeros = np.zeros_like(x)
    return Local(np.zeros_like(zeros, shape=x.shape * 2), zeros, zeros[0] + math.inf, zeros)


def _unit_free(local: Local, units: Any) -> Triangle:
    return Triangle(local.upper * units, local.reached * inverse_or_zero(local.length))


def _gradient(linear: Triangle) -> Any:
    return (linear.upper.T * linear.reached).sum(axis=1)


def _next_radius(radius: Any, size: Any, gain: Any, ratio: Any, slope: Any, damping: Any) -> Any:
    # After a poor step, to the least of the parabola through what is known along it.
    share = np.where(gain >= 0, 0.5, np.fmax(slope / (2 * slope - gain), 0.1))
    after_good = np.where((ratio >= 0.75) | (damping == 0), 2 * size, radius)
    return np.where(ratio > 0.25, after_good, share * np.minimum(radius, 10 * size))


def _at_kink(is_free: Any, gradient: Any, jumps: Any) -> Any:
    """The parameter whose slope jumps most along the step, if any does."""
    jumps = np.where(is_free & (jumps > abs(gradient) / 2), jumps, 0)
    return (jumps == jumps.max()) & (jumps > 0)


@like_a_users
def _descend(problem: Problem, start: Start, level: Any, settings: Settings) -> Minimum:
    x, boldness, is_parked, spent = start
    here, trial, scales, was_stopped = _nowhere(x), x, np.zeros_like(x), np.zeros_like(is_parked)
    radius = size = damping = slope = np.zeros_like(x[0])
    promise, length_at_parking = slope + 1, np.where(is_parked.any(), math.inf, 0)
    code, is_going = np.zeros_like(spent, np.int32), spent < settings.max_nfev

    while is_going:
        # Try the step, and adapt the radius to how well it has kept its promise.
        before, there, spent = here, linearized(problem, trial), spent + 1
        gain = 1 - np.square(there.length / here.length)
        ratio, is_first = gain / promise, here.length == math.inf
        radius = _next_radius(radius, size, gain, ratio, slope, damping)
        if ratio > 1e-4:
            x, here, scales = trial, there, np.maximum(scales, there.norms)
        was_stopped = was_stopped & (ratio > 1e-4)

        unit, units = inverse_or_zero(here.length), inverse_or_zero(scales)
        linear, floor = _unit_free(here, units), rounding_of(x, here, level) * unit
        gradient, is_held = _gradient(linear), has_faded(x, here, scales) & (scales > 0)
        if problem.lower is not None:
            is_held = is_held | np.where(gradient > 0, x <= problem.lower, x >= problem.upper)

        is_stuck = False
        if (np.maximum(promise, abs(gain)) <= _STALL + floor) & ~(ratio >= 0.75) & (damping > 0):
            is_free = ~(is_held | is_parked)
            if (is_free & (np.square(gradient) > _STEEP + floor)).any():
                # The others may get on without a parameter that sits at a kink of the model.
                jumps = abs(
                    _gradient(_unit_free(there, units)) - _gradient(_unit_free(before, units))
                )
                is_at_kink = _at_kink(is_free, gradient, jumps)
                if is_at_kink.any():
                    is_parked, radius, length_at_parking = (
                        is_parked | is_at_kink,
                        here.length,
                        here.length,
                    )
                is_stuck = ~is_at_kink.any() & ~(promise > floor)
            else:
                is_parked = is_parked | is_free
        if (is_held | is_parked).any():
            upper = np.where(is_held | is_parked, 0, linear.upper)
            linear = retriangularized(upper, linear.reached)

        is_done = np.square(linear.reached).sum() <= settings.tolerance + floor
        if is_done & (length_at_parking > here.length * (1 + _STALL)):
            # The others have moved, so a parked parameter may have to as well.
            is_parked, length_at_parking = np.zeros_like(is_parked), np.zeros_like(radius)
            is_done, radius = np.zeros_like(is_done), here.length
        if is_first:
            radius = (
                boldness * np.maximum(length_of(scales * x * unit), boldness / _BOLD) * here.length
            )

        # The next step, and what the linear model promises for it.
        step, damping = step_within(np.where(is_done, math.inf, radius * unit), linear)
        units = units * here.length
        if problem.lower is None:
            trial = x + step * units
        else:
            bounds = problem.lower, problem.upper
            step, trial, was_stopped = bounded(x, bounds, units, step, linear, damping, was_stopped)
        change, last_size, last_promise = (linear.upper * step).sum(axis=1), size, promise
        slope, size = -(linear.reached * change).sum(), length_of(step) * here.length
        promise = 2 * slope - np.square(change).sum()
        radius = np.where(is_first & (size > 0), np.minimum(radius, size), radius)

        # Where full steps shrink this fast, the next one ends the fit without a look at it.
        is_fast = (
            (size < 0.1 * last_size) & (abs(ratio - 1) < 0.1) & (promise < 0.01 * last_promise)
        )
        is_full = (damping == 0) & ~(was_stopped | is_parked).any() & (promise > 0) & ~is_done
        if is_fast & is_full & (promise * promise <= settings.tolerance * last_promise):
            x, here = trial, here._replace(length=here.length * (1 - promise / 2))
            is_done = ~is_done

        has_started = here.length < math.inf
        code = np.where(has_started, np.where(is_done, CONVERGED, NOT_CONVERGED), BAD_START).astype(
            code.dtype
        )
        is_going = has_started & ~(is_done | is_stuck) & (spent < settings.max_nfev)
    return Minimum(x, code, here, scales, spent)


def _second_start(problem: Problem, x: Any, first: Minimum) -> Start:
    """With short steps. What has ended on a bound waits just inside it, while the others settle.

    So a peak whose height has gone to zero can still move to where the data want one.
    """
    is_parked = np.zeros_like(x, bool)
    if problem.lower is not None:
        is_on_bound = (first.x == problem.lower) | (first.x == problem.upper)
        # Those whose bound has made another's column vanish have kept their own.
        is_parked = is_on_bound & (first.local.norms > 0) & (first.local.norms == 0).any()
    x = np.where(is_parked, first.x + (x - first.x) / 100, x)
    return Start(x, np.full_like(x[0], _CAUTIOUS), is_parked, first.evaluations)


@like_a_users
def minimize(problem: Problem, x: Any, refusal: Any, level: Any, settings: Settings) -> Minimum:
    """A ``refusal`` other than 0 is the code. ``level`` is about the length of the data.

    A bold step can land where the model has lost a parameter, and is flat. The fit then starts
    again, and the better end counts.
    """
    spent = np.zeros_like(refusal, np.float64)
    best = Minimum(x, refusal.astype(np.int32), _nowhere(x), np.zeros_like(x), spent)
    start, is_wanted = (
        Start(x, np.full_like(x[0], _BOLD), np.zeros_like(x, bool), spent),
        refusal == 0,
    )
    while is_wanted:
        found, is_first = _descend(problem, start, level, settings), start.evaluations == 0
        is_better = (found.local.length < best.local.length * (1 - _STALL)) | (
            best.code != CONVERGED
        )
        if is_first | (found.code == CONVERGED) & is_better:
            best = found
        is_lost = (abs(found.local.upper.diagonal()) <= _FADED * found.scales).any()
        is_inexact = found.local.length > 100 * rounding_of(found.x, found.local, level)
        is_doubtful = np.where(
            found.code == CONVERGED, is_lost & is_inexact, found.code == NOT_CONVERGED
        )
        is_wanted = is_first & is_doubtful & (found.evaluations < settings.max_nfev)
        start = _second_start(problem, x, found)
    return best

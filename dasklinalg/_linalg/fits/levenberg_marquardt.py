"""The method of Levenberg and Marquardt as a trust region, after Moré, with active bounds.

A step is measured by how far it would move the model if each parameter acted alone, and every
test compares such lengths with that of the residuals. So no unit decides anything.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.linearization import Local, linearized
from dasklinalg._linalg.fits.problem import LeastSquares
from dasklinalg._linalg.fits.triangles import Triangle, inverse_or_zero, length_of, retriangularized
from dasklinalg._linalg.fits.trust_region import bounded, step_within

CONVERGED, NOT_CONVERGED, BAD_START = 0, 1, 2
#: The linear model promises more, but no step gains it: at a minimum, or near a saddle.
STALLED = 10
#: These only interrupt a fit: the first guess is of another magnitude than the data; the slope of a
#: parameter jumps; no step is long enough to gain anything that rounding would let be seen.
FAR_OFF, AT_KINK, STUCK = 11, 12, 13

#: Where the linear model fails, steps that promise and gain less than this share of the cost end
#: the fit, unless one parameter alone promises `_STEEP`.
STALL, _STEEP = 1e-8, 1e-6
#: Beside each parameter. No longer step shows a kink.
_SHORT = 1e-4
#: A ratio of the model to the data, or the inverse.
_FAR_OFF = 30
#: A column has faded if it has shrunk so far, and its parameter has no more effect than this.
FADED = 1e-8
#: Where all data are zero, the model and its rounding errors shrink together. This ends that.
_NOTHING = 1e-150
#: The first radius, beside the length of the parameters: MINPACK's, and that of a second try.
BOLD, CAUTIOUS = 100, 0.2


class Settings(NamedTuple):
    loss: str
    f_scale: Any
    max_nfev: int
    #: A fit has converged if a full step promises less than this share of the cost.
    tolerance: float = 1e-12


class Start(NamedTuple):
    x: Any
    boldness: Any
    #: The parameters that stay as they are.
    is_parked: Any
    evaluations: Any


class Minimum(NamedTuple):
    x: Any
    code: Any
    local: Local
    #: The greatest length that each column of the Jacobian has had, and that its own part has.
    scales: Any
    pivots: Any
    evaluations: Any


def noise_of(x: Any, local: Local, level: Any) -> Any:
    """About the length of the rounding errors in the residuals."""
    return DOUBLE_EPS * (level + (abs(x) * local.norms).sum()) + np.where(level == 0, _NOTHING, 0)


def has_faded(x: Any, local: Local, scales: Any) -> Any:
    """As the rate of a decay does once it is so fast that only the first point sees it."""
    return (local.norms <= FADED * scales) & (abs(x) * local.norms <= FADED * local.length)


def nowhere(x: Any) -> Local:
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


def _at_kink(slopes: Any, jumps: Any) -> Any:
    """The free parameter whose slope jumps most along the step or, if none does, the steepest."""
    jumps = np.where((slopes > 0) & (jumps > slopes / 2), jumps, 0)
    scores = np.where(jumps.max() > 0, jumps, slopes)
    return scores == scores.max()


@like_a_users
def descend(
    problem: LeastSquares, start: Start, level: Any, settings: Settings
) -> tuple[Minimum, Any]:
    """Where it ends, and the parameters to park if the code asks for that.

    ``level`` is about the length of the data, or 0 if that is not known.
    """
    x, boldness, is_parked, spent = start
    here, trial, scales = nowhere(x), x, np.zeros_like(x)
    pivots = scales
    was_stopped = is_to_park = np.zeros_like(is_parked)
    radius = size = damping = slope = np.zeros_like(spent)[()]
    promise, code = slope + 1, np.full_like(spent, NOT_CONVERGED, np.int32)[()]
    is_going = spent < settings.max_nfev

    while is_going:
        # Try the step, and adapt the radius to how well it has kept its promise.
        before, there, spent = here, linearized(problem, trial), spent + 1
        gain = 1 - np.square(there.length / here.length)
        ratio, is_first = gain / promise, here.length == math.inf
        radius = _next_radius(radius, size, gain, ratio, slope, damping)
        is_short = (abs(trial - x) <= _SHORT * abs(x)).all()
        if ratio > 1e-4:
            x, here, scales = trial, there, np.maximum(scales, there.norms)
            pivots = np.maximum(pivots, there.upper.diagonal())
        was_stopped = was_stopped & (ratio > 1e-4)

        unit, units = inverse_or_zero(here.length), inverse_or_zero(scales)
        linear, floor = _unit_free(here, units), noise_of(x, here, level) * unit
        extent = length_of(scales * x * unit)
        is_held = is_parked | has_faded(x, here, scales) & (scales > 0)
        if problem.lower is not None:
            is_held = is_held | np.where(
                _gradient(linear) > 0, x <= problem.lower, x >= problem.upper
            )
        if is_held.any():
            linear = retriangularized(np.where(is_held, 0, linear.upper), linear.reached)

        is_done = np.square(linear.reached).sum() <= settings.tolerance + floor
        if not here.length < math.inf:
            code = np.full_like(code, BAD_START)[()]
        elif is_done:
            code = np.full_like(code, CONVERGED)[()]
        elif (spent == 1) & ((extent < 1 / _FAR_OFF) | (level > 0) & (level * unit < 1 / _FAR_OFF)):
            code = np.full_like(code, FAR_OFF)[()]
        elif (promise <= STALL + floor) & ~(ratio >= 0.75) & (damping > 0):
            slopes, is_level = abs(_gradient(linear)), abs(gain) <= STALL + floor
            if (np.square(slopes.max()) <= _STEEP + floor) & (is_level | is_short):
                code = np.full_like(code, STALLED)[()]
            elif is_level & ~(promise > floor):
                code = np.full_like(code, STUCK)[()]
            elif is_short:
                jumps = _gradient(_unit_free(there, units)) - _gradient(_unit_free(before, units))
                code, is_to_park = np.full_like(code, AT_KINK)[()], _at_kink(slopes, abs(jumps))

        # The next step, and what the linear model promises for it.
        radius = np.where(
            is_first, boldness * np.maximum(extent, boldness / BOLD) * here.length, radius
        )
        step, damping = step_within(
            np.where(code == NOT_CONVERGED, radius * unit, math.inf), linear
        )
        units = units * here.length
        if problem.lower is None:
            trial = x + step * units
        else:
            bounds = problem.lower, problem.upper
            step, trial, was_stopped = bounded(x, bounds, units, step, linear, damping, was_stopped)
        change, last_size, last_promise = (linear.upper * step).sum(axis=1), size, promise
        slope, size = -(linear.reached * change).sum(), length_of(step) * here.length
        promise = 2 * slope - np.square(change).sum()
        radius = np.where(is_first, np.minimum(radius, size), radius)

        # Where full steps shrink this fast, the next one ends the fit without a look at it.
        is_fast = (
            (size < 0.1 * last_size) & (abs(ratio - 1) < 0.1) & (promise < 0.01 * last_promise)
        )
        is_full = (damping == 0) & ~was_stopped.any() & (promise > 0) & (code == NOT_CONVERGED)
        if is_fast & is_full & (promise * promise <= settings.tolerance * last_promise):
            x, here = trial, here._replace(length=here.length * (1 - promise / 2))
            code = np.full_like(code, CONVERGED)[()]
        is_going = (code == NOT_CONVERGED) & (spent < settings.max_nfev)
    return Minimum(x, code, here, scales, pivots, spent), is_to_park

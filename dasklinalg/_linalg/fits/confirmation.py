"""Whether the end of a descent is a minimum. Derivatives alone cannot tell.

They vanish at a saddle and on a plateau too. At a tie, in a special case or through a solver of the
model's own, they need not even say how the model changes.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.derivatives.functions import Differentiable
from dasklinalg._frontend.derivatives.smoothness import Roughness
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.levenberg_marquardt import CONVERGED, FADED, Minimum, noise_of
from dasklinalg._linalg.fits.linearization import weighted
from dasklinalg._linalg.fits.problem import LeastSquares
from dasklinalg._linalg.fits.triangles import length_of, unit_of

#: A length of the residuals is lower than another if it is so by this share.
_GAIN = 5e-8
#: A parameter has next to no effect if a change by its own magnitude moves the residuals by less
#: than this share of their length.
_WEAK = 1e-5
#: A column all but depends on earlier ones if less than this share of it is its own.
_NEARLY_DEPENDENT = 1e-6
#: A nudge is at most this share of a parameter, and moves the residuals by at most this share.
_NUDGE = 0.02
#: Derivatives are tested with this step beside the parameters, and may be off by that share.
_TEST_STEP, _TEST_TOLERANCE = 1e-4, 2e-3
#: A parameter without effect is tried at its first guess times the powers of this, up to that one.
_RUNG, _RUNGS = 1.5, 56
#: Changes of the length, as shares of it: one that is as good as none, and the most that is faint.
_LEVEL, _FAINT = 1e-6, 1e-4
#: A point sees a parameter, or a column adds to the others, from this share on.
_SEEN = 1e-3
#: The residuals of a poor fit, beside the data.
_UNEXPLAINED = 0.1
#: A parameter that runs away outgrows its guess by this factor, or its guess and the data by that.
_FAR, _CANCELLING = 1e4, 30


def irregular(count: int) -> Any:
    """Factors of about 1 that no symmetry of a model shares."""
    places = np.arange(count)
    return (1 - places * (math.sqrt(5) - 1) / 2 % 1 / 2) * np.where(places % 3 == 1, -1, 1)


def is_exact(found: Minimum, level: Any) -> Any:
    return found.local.length <= 100 * noise_of(found.x, found.local, level)


def length_to_beat(found: Minimum, level: Any) -> Any:
    return found.local.length * (1 - _GAIN) - 10 * noise_of(found.x, found.local, level)


def is_weak(found: Minimum, norms: Any, sizes: Any) -> Any:
    return np.maximum(abs(found.x), sizes) * norms <= _WEAK * found.local.length


def _is_degenerate(found: Minimum) -> Any:
    return abs(found.local.upper.diagonal()) <= _NEARLY_DEPENDENT * found.local.norms


def is_evident(problem: LeastSquares, found: Minimum, guess: Any, sizes: Any) -> Any:
    """Full steps are repelled by a saddle. So where they converge with every parameter in play, and
    none has been held at its guess by a symmetry, there is a minimum."""
    norms = found.local.norms
    has_stayed = abs(found.x - guess) * norms <= _NEARLY_DEPENDENT * found.local.length
    is_idle = is_weak(found, norms, sizes) | (norms <= FADED * found.scales)
    if problem.roughness is Roughness.KINKED and problem.lower is not None:
        # On a bound, the derivative may be that of the side beyond it.
        is_idle = is_idle | (found.x == problem.lower) | (found.x == problem.upper)
    return (found.code == CONVERGED) & ~(has_stayed | is_idle | _is_degenerate(found)).any()


def nudged(problem: LeastSquares, found: Minimum, sizes: Any, sign: Any) -> Any:
    """A point nearby that is off every bound, tie and special value."""
    reach = np.fmin(np.maximum(abs(found.x), sizes), found.local.length / found.local.norms)
    return problem.inwards(found.x, sign * reach * (_NUDGE * irregular(len(sizes))))


def _values_and_change(problem: LeastSquares, x: Any, step: Any) -> tuple[Any, Any]:
    """The residuals, and what the derivatives that a descent uses make of the step."""
    if isinstance(problem.function, Differentiable):
        return problem.function.along(x, step)
    values = problem.at(x)
    return values, (problem.at(x + step * _TEST_STEP) - values) / _TEST_STEP


@like_a_users
def is_misled(problem: LeastSquares, found: Minimum, sizes: Any, level: Any) -> Any:
    """Whether the derivatives fail to predict a short step in all parameters, either way."""
    x, norms = found.x, found.local.norms
    reach = np.maximum(abs(x), sizes)
    # Each parameter gets the same say, as far as rounding allows.
    effect = np.where(is_weak(found, norms, sizes), math.inf, reach * norms).min()
    step = np.fmin(reach, effect / norms) * (_TEST_STEP * irregular(len(x)))
    step = problem.inwards(x, step) - x
    values, change = _values_and_change(problem, x, step)
    noise = 10 * noise_of(x, found.local, level) * np.sqrt(len(values))

    share, is_off = np.ones_like(effect), np.ones_like(effect, bool)
    while is_off & (abs(share) > 1e-3):
        point = x + share * step
        error = abs(problem.at(problem.clipped(point)) - values - share * change).sum()
        is_right = error <= _TEST_TOLERANCE * abs(share * change).sum() + noise
        is_off = ~(is_right & (problem.clipped(point) == point).all())
        share = np.where(share > 0, -share, share / -100)
    return is_off


def _length_at(problem: LeastSquares, x: Any, unit: Any) -> Any:
    residuals = problem.at(x)
    if problem.loss:
        return weighted(problem, residuals, is_final=False)[2]
    return length_of(residuals * (1 / unit)) * unit


class Survey(NamedTuple):
    #: The lowest point that has been seen.
    x: Any
    is_lower: Any
    #: Whether the model only tends to a limit as a parameter goes on for ever.
    is_asymptote: Any


@like_a_users
def surveyed(problem: LeastSquares, found: Minimum, is_lost: Any, sizes: Any, level: Any) -> Survey:
    """Try each parameter that has no effect nearby at every magnitude, with either sign.

    A cost that is level from here to infinity may still be least, as for a ceiling that the data
    never reach. Such a plateau has an edge, whereas an asymptote sets in by faint changes.
    """
    x, length, lowest = found.x, found.local.length, length_to_beat(found, level)
    best, unit, noise = x, unit_of(length), 100 * noise_of(x, found.local, level)
    is_faint, is_alone = np.zeros_like(length, bool)[()], is_lost.sum() == 1
    is_open_below = is_open_above = is_lost
    if problem.lower is not None:
        is_open_below = is_lost & (problem.lower == -math.inf)
        is_open_above = is_lost & (problem.upper == math.inf)

    # The factor 0 stands for the end itself, whose length a descent may only have forecast.
    factor, first = np.zeros_like(length)[()], _RUNG**-_RUNGS
    while is_lost.any():
        is_tried = (np.arange(len(x)) == is_lost.argmax()) & (factor != 0)
        point = problem.clipped(np.where(is_tried, factor * sizes, x))
        there = _length_at(problem, point, unit)
        best, lowest = np.where(there < lowest, point, best), np.fmin(there, lowest)
        length = np.where(factor == 0, there, length)
        change = abs(there - length)
        is_faint = is_faint | (change > noise) & (change < _FAINT * length)
        is_open_below = is_open_below & ((point >= x) | (change <= _LEVEL * length))
        is_open_above = is_open_above & ((point <= x) | (change <= _LEVEL * length))
        is_last = factor * first <= -1
        is_lost = is_lost & ~(is_tried & is_last)
        factor = np.where(
            is_last | (factor == 0), first, np.where(factor > 0, -factor, -_RUNG * factor)
        )
    is_asymptote = is_faint & (is_open_below | is_open_above).any()
    # Where several have faded together, a better value of one leaves the others arbitrary.
    return Survey(best, (best != x).any() & (is_alone | ~is_asymptote), is_asymptote)


def rests_on_a_tail(problem: LeastSquares, found: Minimum, sizes: Any, level: Any) -> Any:
    """As a peak does that has left the data or shrunk between two points. Too few of them still
    see it to tell its parameters apart, and only a limit takes it off the others altogether.

    A spare term that takes up one outlier ends so too, but leaves little of the data unexplained.
    """
    norms = found.local.norms
    own = np.where(norms > 0, found.local.upper.diagonal() / norms, 1)
    step = np.where(own == own.min(), _TEST_STEP * np.maximum(abs(found.x), sizes), 0)
    change = abs(_values_and_change(problem, found.x, problem.inwards(found.x, step) - found.x)[1])
    shares = change / change.max(initial=0)
    has_tail = ((shares > 0) & (shares < _LEVEL)).any()
    is_stranded = (own.min() < _SEEN) & ((shares > _SEEN).sum() < len(own)) & has_tail
    return is_stranded & (found.local.length > _UNEXPLAINED * level)


def has_run_away(found: Minimum, sizes: Any, level: Any) -> Any:
    """Along a valley, in which parameters stand in for each other ever better.

    They fade, as those of ``a * t / (b + t)`` do to make it a line. Or their terms cancel, as those
    of ``a * exp(-k * t) + c`` do to the same end.
    """
    x, norms, is_degenerate = abs(found.x), found.local.norms, _is_degenerate(found)
    is_loose = is_degenerate.any() | is_weak(found, norms, sizes)
    has_faded = (x > _FAR * sizes) & (norms * _FAR < found.scales) & is_loose
    cancels = (x > _CANCELLING * sizes) & (x * norms > _CANCELLING * level) & (level > 0)
    is_cut_short = (found.code != CONVERGED) | (found.local.upper.diagonal() == 0)
    has_collapsed = (
        is_degenerate & is_cut_short & (found.pivots > 100 * _NEARLY_DEPENDENT * found.scales)
    )
    return has_faded.any() | cancels.any() & has_collapsed.any()

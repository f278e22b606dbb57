"""A fit as a series of descents. Most need one; these are the ways out of what stops the others.

- If the first guess is far from the data in magnitude, any step in the model's shape would be wild.
  So the linear parameters go first.
- A parameter at a kink of the model is parked, so that the others get on without it.
- A bold step can land where the model has lost a parameter, and is flat. The fit then starts again
  with short steps, and the better end counts.
- If the derivatives turn out not to say how the model changes, all starts again without them.
- An end that may be a saddle or a tie stands only if descents from either side of it get no lower.
- One on a plateau stands only if no other value of the parameters that it has lost is better.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits import confirmation
from dasklinalg._linalg.fits.levenberg_marquardt import (
    AT_KINK,
    BAD_START,
    BOLD,
    CAUTIOUS,
    CONVERGED,
    FADED,
    FAR_OFF,
    NOT_CONVERGED,
    STALL,
    STALLED,
    STUCK,
    Minimum,
    Settings,
    Start,
    descend,
    nowhere,
)
from dasklinalg._linalg.fits.linearization import magnitudes_of
from dasklinalg._linalg.fits.problem import LeastSquares

NO_EFFECT, RUN_AWAY = 4, 5

#: Where an attempt starts: at the guess, there again, on one side of the best end so far, on its
#: other side, or at a lower point far from it.
_FIRST, _SECOND, _ONE_SIDE, _OTHER_SIDE, _ELSEWHERE, _NONE = range(6)
#: A fit whose end has been beaten so often is creeping along a valley.
_MOST_ENDS = 10
#: The most evaluations, per parameter and one more, of a descent that tests an end.
_CONFIRMING = 50


def _has_ended(found: Minimum) -> Any:
    return (found.code == CONVERGED) | (found.code == STALLED)


def _is_doubtful(found: Minimum, level: Any) -> Any:
    has_lost_one = (abs(found.local.upper.diagonal()) <= FADED * found.scales).any()
    is_inexact = ~confirmation.is_exact(found, level)
    return np.where(_has_ended(found), has_lost_one & is_inexact, found.code != BAD_START)


def _start_at(x: Any, evaluations: int) -> Start:
    zero = np.zeros_like(x[0])
    return Start(x, zero + BOLD, np.zeros_like(x, bool), zero + evaluations)


def _unfinished(x: Any, code: Any) -> Minimum:
    zeros = np.zeros_like(x)
    return Minimum(x, code.astype(np.int32), nowhere(x), zeros, zeros, zeros[0])


def _continued(found: Minimum, before: Minimum, goes_on: Any) -> Minimum:
    """If it only goes on from the end before, it has that one's past too."""
    return found._replace(
        scales=np.maximum(found.scales, np.where(goes_on, before.scales, 0)),
        pivots=np.maximum(found.pivots, np.where(goes_on, before.pivots, 0)),
    )


def _second_start(problem: LeastSquares, x: Any, first: Minimum) -> Start:
    """A parameter whose bound has made others vanish waits just inside it, while those settle.

    So a peak whose height has gone to zero can still move to where the data want one.
    """
    is_parked = np.zeros_like(x, bool)
    if problem.lower is not None:
        is_on_bound = (first.x == problem.lower) | (first.x == problem.upper)
        is_parked = is_on_bound & (first.local.norms > 0) & (first.local.norms == 0).any()
    x = np.where(is_parked, first.x + (x - first.x) / 100, x)
    return Start(x, np.full_like(x[0], CAUTIOUS), is_parked, first.evaluations)


@like_a_users
def minimize(
    problem: LeastSquares, x: Any, refusal: Any, level: Any, settings: Settings
) -> tuple[Minimum, Any]:
    """The end, and whether it has needed differences. A ``refusal`` other than 0 is the code."""
    best, start = _unfinished(x, refusal), _start_at(x, 0)
    is_nonlinear = problem.is_nonlinear(len(x))
    attempt, ends = np.where(refusal == 0, _FIRST, _NONE), np.zeros_like(refusal)[()]
    sizes, norms_nearby = magnitudes_of(x), np.zeros_like(x)
    length_at_parking, is_differenced = np.full_like(x[0], math.inf)[()], problem.is_differenced
    spent = max(settings.max_nfev - _CONFIRMING * (len(x) + 1), 1)

    while attempt != _NONE:
        own = problem._replace(is_differenced=is_differenced)
        found, is_at_kink = descend(own, start, level, settings)
        start = start._replace(x=found.x, evaluations=found.evaluations)
        has_gained = found.local.length < length_at_parking * (1 - STALL)
        if found.code == FAR_OFF:
            start = start._replace(is_parked=start.is_parked | is_nonlinear)
        elif found.code == AT_KINK:
            start = start._replace(is_parked=start.is_parked | is_at_kink)
            length_at_parking = found.local.length
        elif _has_ended(found) & start.is_parked.any() & has_gained:
            start = start._replace(is_parked=np.zeros_like(is_at_kink))
        elif (
            problem.may_mislead
            and ~is_differenced & (found.code != BAD_START) & (attempt <= _SECOND)
            and confirmation.is_misled(problem, found, sizes, level)
        ):
            start, attempt = _start_at(x, 0), np.full_like(attempt, _FIRST)
            length_at_parking, is_differenced = np.full_like(x[0], math.inf), ~is_differenced
        else:
            was_parked = _has_ended(found) & start.is_parked.any()
            found = found._replace(code=np.where(was_parked, STALLED, found.code))
            is_lower = found.local.length < confirmation.length_to_beat(best, level)
            is_better = np.where(
                attempt == _SECOND, _has_ended(found) & (is_lower | ~_has_ended(best)), is_lower
            )
            if is_better | (attempt == _FIRST):
                best = _continued(found, best, (attempt == _ONE_SIDE) | (attempt == _OTHER_SIDE))
                ends, norms_nearby = ends + 1, found.local.norms
            elif attempt > _SECOND:
                norms_nearby = np.maximum(norms_nearby, found.scales)

            is_settled = confirmation.is_evident(problem, best, x, sizes)
            is_settled = is_settled | confirmation.is_exact(best, level)
            length_at_parking = np.full_like(x[0], math.inf)[()]
            if (attempt == _FIRST) & _is_doubtful(found, level):
                start, attempt = _second_start(problem, x, found), attempt + 1
            elif is_settled | ~_has_ended(best) | (ends > _MOST_ENDS):
                attempt = np.full_like(attempt, _NONE)[()]
            elif is_better | (attempt < _OTHER_SIDE):
                attempt = np.where(is_better | (attempt < _ONE_SIDE), _ONE_SIDE, _OTHER_SIDE)
                sign = np.where(attempt == _ONE_SIDE, 1, -1)
                start = _start_at(confirmation.nudged(problem, best, sizes, sign), spent)
            else:
                is_lost = confirmation.is_weak(best, norms_nearby, sizes) & (best.scales > 0).any()
                survey = confirmation.surveyed(problem, best, is_lost, sizes, level)
                is_lower = survey.is_lower & (attempt != _ELSEWHERE)
                start, attempt = _start_at(survey.x, spent), np.where(is_lower, _ELSEWHERE, _NONE)
                is_limit = confirmation.rests_on_a_tail(problem, best, sizes, level)
                is_limit = is_limit | survey.is_asymptote
                best = best._replace(code=np.where(is_limit, RUN_AWAY, best.code))
    return best._replace(code=_final_code(best, ends, sizes, level)), is_differenced


def _final_code(best: Minimum, ends: Any, sizes: Any, level: Any) -> Any:
    is_idle = (best.scales == 0).all() & (best.local.length > 0)
    code = np.where(is_idle, NO_EFFECT, np.where(ends > _MOST_ENDS, NOT_CONVERGED, CONVERGED))
    code = np.where(confirmation.has_run_away(best, sizes, level), RUN_AWAY, code)
    return np.where(_has_ended(best), code, np.where(best.code == STUCK, NOT_CONVERGED, best.code))

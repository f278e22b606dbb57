"""A fit as a series of descents. Most need one; these are the ways out of what stops the others.

- If the first guess is far from the data in magnitude, any step in the model's shape would be wild.
  So the linear parameters go first.
- A parameter at a kink of the model is parked, so that the others get on without it.
- A bold step can land where the model has lost a parameter, and is flat. The fit then starts again
  with short steps, and the better end counts.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._fits.levenberg_marquardt import (
    AT_KINK,
    BAD_START,
    BOLD,
    CAUTIOUS,
    CONVERGED,
    FADED,
    FAR_OFF,
    NOT_CONVERGED,
    STALL,
    STUCK,
    Minimum,
    Settings,
    Start,
    descend,
    nowhere,
    rounding_of,
)
from dasklinalg._fits.linearization import Problem
from dasklinalg._python.functions import like_a_users


def _is_doubtful(found: Minimum, level: Any) -> Any:
    has_lost_one = (abs(found.local.upper.diagonal()) <= FADED * found.scales).any()
    is_inexact = found.local.length > 100 * rounding_of(found.x, found.local, level)
    return np.where(found.code == CONVERGED, has_lost_one & is_inexact, found.code != BAD_START)


def _second_start(problem: Problem, x: Any, first: Minimum) -> Start:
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
def minimize(problem: Problem, x: Any, refusal: Any, level: Any, settings: Settings) -> Minimum:
    """A ``refusal`` other than 0 is the code."""
    zero, is_nonlinear = np.zeros_like(x[0]), problem.is_nonlinear(len(x))
    best = Minimum(x, refusal.astype(np.int32), nowhere(x), np.zeros_like(x), zero)
    start, is_wanted = Start(x, zero + BOLD, np.zeros_like(x, bool), zero), refusal == 0
    length_at_parking = zero + math.inf

    while is_wanted:
        found, is_at_kink = descend(problem, start, level, settings)
        start = start._replace(x=found.x, evaluations=found.evaluations)
        has_gained = found.local.length < length_at_parking * (1 - STALL)
        if found.code == FAR_OFF:
            start = start._replace(is_parked=start.is_parked | is_nonlinear)
        elif found.code == AT_KINK:
            start = start._replace(is_parked=start.is_parked | is_at_kink)
            length_at_parking = found.local.length
        elif (found.code == CONVERGED) & start.is_parked.any() & has_gained:
            start = start._replace(is_parked=np.zeros_like(is_at_kink))
        else:
            is_first = best.evaluations == 0
            is_better = (found.local.length < best.local.length * (1 - STALL)) | (
                best.code != CONVERGED
            )
            if is_first | (found.code == CONVERGED) & is_better:
                best = found
            is_wanted = is_first & _is_doubtful(found, level)
            start, length_at_parking = _second_start(problem, x, found), zero + math.inf
    return best._replace(code=np.where(best.code == STUCK, NOT_CONVERGED, best.code))

"""Non-negative least squares by the active-set method of Lawson and Hanson, with masks for sets."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._dtypes import DOUBLE_EPS
from dasklinalg._fits.triangles import MANY, length_of, retriangularized, solved
from dasklinalg._python.functions import like_a_users

#: A start from all columns is given up for one from none if its terms exceed their sum so far.
_MOST_CANCELLED = 1e6
#: The factor by which the errors of the gradient must stand to shrink.
_WORTH_REFINING = 100


@like_a_users
def non_negative(upper: Any, b: Any, units: Any, most_solutions: int) -> tuple[Any, Any]:
    """The solution for an upper triangular or wide matrix, and whether it has been reached.

    The columns have been divided by ``units``, which still decide between equally good solutions.
    """
    rows, n = upper.shape
    norms, length, precision = length_of(upper, axis=0), length_of(b), 4 * n * DOUBLE_EPS
    x, gradient, left = np.zeros_like(norms), np.zeros_like(norms), b
    rounding = blur = precision * length
    entering = is_futile = np.zeros_like(norms, bool)
    # From zero, the first turns drop all that come out negative, which is most of the work.
    is_passive, is_refining = np.full_like(entering, rows == n), np.zeros_like(length, bool)

    for _ in range(most_solutions):
        side = np.where(is_refining, left, b)
        z = solved(*retriangularized(np.where(is_passive, upper, 0), side, MANY), MANY)
        residuals = side - upper @ z
        is_negative, has_entered = is_passive & ~(z > 0), entering.any()
        # The terms of a step cancel as far as its columns depend on each other.
        terms, effect = (abs(z - x) * norms).sum(), length_of(residuals - left)
        # A gradient within rounding of zero may hide a gain, which only the solution shows.
        is_unsure = (entering & (gradient <= blur * norms)).any()
        has_not_gained = is_unsure & ~(length_of(residuals) < length - rounding)
        is_dependent = has_entered & (precision * terms > effect)
        if is_refining:
            gradient, blur = residuals @ upper, precision * length
        elif (entering & is_negative).any() | has_not_gained | is_dependent:
            is_passive, is_futile = is_passive & ~entering, is_futile | entering
        elif is_negative.any():
            shares = np.where(is_negative, np.where(x > 0, x / (x - z), 0), math.inf)
            is_passive = is_passive & (shares > shares.min())
            x = np.where(is_passive, x + shares.min() * (z - x), 0)
            entering = np.zeros_like(entering)
            continue
        elif ~has_entered & ~(x > 0).any() & (terms > _MOST_CANCELLED * effect):
            is_passive = np.zeros_like(is_passive)
            continue
        else:
            x, left, gradient, length = z, residuals, residuals @ upper, length_of(residuals)
            is_futile, blur = np.zeros_like(is_futile), rounding

        is_candidate = ~is_passive & ~is_futile & (gradient > -blur * norms)
        if not (is_candidate.any() & (length > rounding)):
            return x, True
        # Near an exact fit, the residuals' errors along the passive columns drown the gradient.
        # One more projection takes those out.
        is_drowned = ~(is_candidate & (gradient > blur * norms)).any()
        is_refining = is_drowned & (blur > _WORTH_REFINING * precision * length)
        steepest = np.where(is_candidate, gradient * units, -math.inf).argmax()
        entering = (np.arange(n) == steepest) & ~is_refining
        is_passive = is_passive | entering
    return x, False

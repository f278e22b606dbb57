"""Non-negative least squares by the active-set method of Lawson and Hanson, with masks for sets."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._dtypes import DOUBLE_EPS
from dasklinalg._fits.triangles import MANY, length_of, retriangularized, solved
from dasklinalg._python.functions import like_a_users


@like_a_users
def non_negative(upper: Any, b: Any, units: Any, most_solutions: int) -> tuple[Any, Any]:
    """The solution for an upper triangular or wide matrix, and whether it has been reached.

    The columns have been divided by ``units``, which still decide between equally good solutions.
    """
    rows, n = upper.shape
    norms, rounding = length_of(upper, axis=0), 4 * n * DOUBLE_EPS * length_of(b)
    x, gradient, length = np.zeros_like(norms), np.zeros_like(norms), length_of(b)
    entering = is_futile = np.zeros_like(norms, bool)
    # From zero, the first turns drop all that come out negative, which is most of the work.
    is_passive = np.full_like(entering, rows == n)

    for _ in range(most_solutions):
        z = solved(*retriangularized(np.where(is_passive, upper, 0), b, MANY), MANY)
        residuals = b - upper @ z
        is_negative = is_passive & ~(z > 0)
        # A gradient within rounding of zero may hide a gain, which only the solution shows.
        is_unsure = (entering & (gradient <= rounding * norms)).any()
        has_not_gained = is_unsure & ~(length_of(residuals) < length - rounding)
        if (entering & is_negative).any() | has_not_gained:
            is_passive, is_futile = is_passive & ~entering, is_futile | entering
        elif is_negative.any():
            shares = np.where(is_negative, np.where(x > 0, x / (x - z), 0), math.inf)
            is_passive = is_passive & (shares > shares.min())
            x = np.where(is_passive, x + shares.min() * (z - x), 0)
            entering = np.zeros_like(entering)
            continue
        else:
            x, gradient, length = z, residuals @ upper, length_of(residuals)
            is_futile = np.zeros_like(is_futile)

        is_candidate = ~is_passive & ~is_futile & (gradient > -rounding * norms)
        if not (is_candidate.any() & (length > rounding)):
            return x, True
        entering = np.arange(n) == np.where(is_candidate, gradient * units, -math.inf).argmax()
        is_passive = is_passive | entering
    return x, False

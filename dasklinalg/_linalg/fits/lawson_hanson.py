"""Non-negative least squares by the active-set method of Lawson and Hanson, with masks for sets."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.triangles import FEW, MANY, length_of, retriangularized, solved

#: The terms of a solution are huge if they exceed the right side by this factor.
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
    x, gradient = np.zeros_like(norms), np.zeros_like(norms)
    rounding = blur = precision * length
    huge = _MOST_CANCELLED * length
    entering = is_futile = np.zeros_like(norms, bool)
    # From zero, the first iterations drop all that come out negative, which is most of the work.
    is_passive = np.full_like(entering, rows == n)
    is_refining: Any = False
    is_unsure, is_first_fit = np.zeros_like(length, bool)[()], np.ones_like(length, bool)[()]

    for _ in range(most_solutions):
        side = b - upper @ x if is_refining else b
        z = solved(*retriangularized(np.where(is_passive, upper, 0), side, MANY), MANY)
        residuals = side - upper @ z
        is_negative, left, terms = is_passive & ~(z > 0), length_of(residuals), abs(z) @ norms
        # A gradient within rounding of zero may hide a gain, which only the solution shows.
        has_not_gained = is_unsure & ~(left < length - rounding)
        # Huge terms that cancel may owe their gain to rounding errors in dependent columns.
        is_noise = (terms > huge) & (np.square(precision * terms) > (length - left) * length)
        if is_refining:
            gradient, blur = residuals @ upper, precision * length
        elif (entering & (is_negative | has_not_gained | is_noise)).any():
            is_passive, is_futile = is_passive & ~entering, is_futile | entering
        elif is_negative.any() | is_first_fit & (terms > huge):
            shares = np.where(is_negative, np.where(x > 0, x / (x - z), 0), math.inf)
            # Where none is negative, all go: the search starts again from no column.
            is_passive = is_passive & (shares > shares.min())
            x = np.where(is_passive, x + shares.min() * (z - x), 0)
            entering = np.zeros_like(entering)
            continue
        else:
            x, gradient, length = z, residuals @ upper, left
            is_futile, blur = np.zeros_like(is_futile), rounding
            is_first_fit = np.zeros_like(is_first_fit)[()]

        is_candidate = ~is_passive & ~is_futile & (gradient > -blur * norms)
        if not (is_candidate.any() & (length > rounding)):
            return x, True
        entering = np.arange(n) == np.where(is_candidate, gradient * units, -math.inf).argmax()
        is_unsure = (entering & (gradient <= blur * norms)).any()
        # Near an exact fit, the residuals' errors along the passive columns drown the gradient.
        # One more projection takes those out. A few columns are as soon tried one by one.
        if n > FEW:
            is_refining = is_unsure & (blur > _WORTH_REFINING * precision * length)
            entering = entering & ~is_refining
        is_passive = is_passive | entering
    return x, False

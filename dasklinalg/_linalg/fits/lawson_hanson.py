"""Non-negative least squares by the active-set method of Lawson and Hanson, with masks for sets."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.passive_columns import NONE, FreshQR, UpdatedQR
from dasklinalg._linalg.fits.triangles import FEW, MANY, length_of

#: The terms of a solution are huge if they exceed the right side by this factor.
_MOST_CANCELLED = 1e6
#: The factor by which the errors of the gradient must stand to shrink.
_WORTH_REFINING = 100


def shares_to_zero(x: Any, z: Any, is_negative: Any) -> Any:
    """How much of the way from ``x`` to ``z`` each entry can go."""
    return np.where(is_negative, np.where(x > 0, x / (x - z), 0), math.inf)


@like_a_users
def non_negative(a: Any, b: Any, units: Any, most_solutions: int) -> tuple[Any, Any]:
    """The solution, and whether it has been reached. Up to `MANY` columns, ``a`` is triangular.

    The columns have been divided by ``units``, which still decide between equally good solutions.
    """
    rows, n = a.shape
    norms, length, precision = length_of(a, axis=0), length_of(b), 4 * n * DOUBLE_EPS
    x, gradient = np.zeros_like(norms), np.zeros_like(norms)
    rounding = blur = precision * length
    huge = _MOST_CANCELLED * length
    places = np.arange(n)
    entering: Any = np.full_like(length, NONE, np.int64)[()]
    # From zero, the first iterations drop all that come out negative, which is most of the work
    # for a few columns. Many are cheaper to add one by one.
    is_passive = np.full_like(norms, rows == n <= MANY, bool)
    factors = FreshQR(a, b) if n <= MANY else UpdatedQR(a, b, norms)
    is_refining: Any = False
    is_unsure, is_first_fit = np.zeros_like(length, bool)[()], np.ones_like(length, bool)[()]
    is_found: Any = False

    for _ in range(most_solutions):
        z, residuals = factors.fit(is_passive, entering, x, is_refining)
        is_negative, left, terms = is_passive & ~(z > 0), length_of(residuals), abs(z) @ norms
        # A gradient within rounding of zero may hide a gain, which only the solution shows.
        has_not_gained = is_unsure & ~(left < length - rounding)
        # Huge terms that cancel may owe their gain to rounding errors in dependent columns.
        is_noise = (terms > huge) & (np.square(precision * terms) > (length - left) * length)
        is_futile = (places == entering) & (is_negative | has_not_gained | is_noise)
        is_new = np.logical_not(is_futile.any() | is_refining)
        if is_new & (is_negative.any() | is_first_fit & (terms > huge)):
            shares = shares_to_zero(x, z, is_negative)
            # Where none is negative, all go: the search starts again from no column.
            # Updated factors lose one column at a time, so ties stay for later, at zero.
            is_passive &= shares > shares.min() if n <= MANY else places != shares.argmin()
            x[:] = np.where(is_passive, x + shares.min() * (z - x), 0)
            entering = NONE
            continue
        # A futile column has the gradient -Inf, and so is not tried again until x has changed.
        gradient[:] = np.where(
            is_new | is_refining & (gradient > -math.inf),
            residuals @ a,
            np.where(is_futile, -math.inf, gradient),
        )
        x[:], length = np.where(is_new, z, x), np.where(is_new, left, length)
        blur = np.where(is_new, rounding, np.where(is_refining, precision * length, blur))
        is_first_fit = is_first_fit & ~is_new

        is_candidate = ~is_passive & (gradient > -blur * norms)
        if not (is_candidate.any() & (length > rounding)):
            is_found = True
            break
        entering = np.where(is_candidate, gradient * units, -math.inf).argmax()
        is_unsure = ((places == entering) & (gradient <= blur * norms)).any()
        # Near an exact fit, the residuals' errors along the passive columns drown the gradient.
        # One more projection takes those out. A few columns are as soon tried one by one.
        if n > FEW:
            is_refining = is_unsure & (blur > _WORTH_REFINING * precision * length)
            entering = np.where(is_refining, NONE, entering)
        is_passive[:] = is_passive & ~is_futile | (places == entering)
    return x, is_found

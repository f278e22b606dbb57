"""Whether a fit in single precision has three digits, by the perturbation theory of least squares.

QR gives the exact fit of columns and data that are each off by about eps times their length. Those
errors are independent from row to row, so their effects are taken as a root mean square.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._common.dtypes import SINGLE_EPS
from dasklinalg._frontend.tracers.elementwise import squared_magnitude, times_real

#: Up to this condition number, once the columns are scaled, single precision keeps half its digits.
SAFE_CONDITION = 1 / math.sqrt(SINGLE_EPS)

#: Three digits, with room for an error that is a few times its usual size.
_MARGIN = 2000 * SINGLE_EPS
#: A coefficient may be near zero by chance. Its digits then count from this share of its
#: standard error.
_INSIGNIFICANT = 1 / 8


def lacks_digits(
    norms: Any, sensitivities: Any, x: Any, whole_x: Any, residuals: Any, freedom: Any
) -> Any:
    """Whether any coefficient or residual does.

    ``norms`` are of the design's columns, and ``sensitivities`` of the rows of its pseudo-inverse.
    ``x`` are the solutions for right sides whose offsets were taken off, with these ``residuals``
    as norms. ``whole_x`` are those with the offsets, in the same units.
    """
    # All in squares, which spares the roots.
    terms = squared_magnitude(times_real(x, norms[:, None])).sum(axis=0)
    residuals = residuals * residuals
    noise = residuals * (1 / np.maximum(freedom, 1))
    errors = (terms + noise * np.square(norms * sensitivities).sum()) * _MARGIN**2
    least = squared_magnitude(times_real(whole_x, 1 / sensitivities[:, None])).min(axis=0)
    in_coefficients = errors > np.maximum(least, noise * _INSIGNIFICANT**2)
    in_residuals = (freedom > 0) & (residuals < terms * _MARGIN**2)
    return (in_coefficients | in_residuals).any()

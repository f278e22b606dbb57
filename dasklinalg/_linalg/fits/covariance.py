"""The covariance of fitted parameters, and which of them the data do not determine."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._linalg.fits.linearization import Local
from dasklinalg._linalg.fits.triangles import identity_like, inverse_or_zero, solved

#: The least part that a column has in a dependence, beside the largest.
_INVOLVED = 1e-5


def covariance(local: Local, deviation: Any, dependent: float, is_idle: Any) -> Any:
    """Inf in the rows and columns of parameters that are idle, or that others can stand in for."""
    units, identity = inverse_or_zero(local.norms), identity_like(local.upper)
    upper = local.upper * units
    is_void = upper.diagonal() == 0
    inverse = solved(upper + np.where(is_void, identity, 0), identity)
    # Its column j combines the first j columns of the Jacobian into a unit vector, or into nothing.
    largest = abs(inverse).max(axis=0)
    is_void = is_void | ~(largest * dependent < 1)
    is_lost = (is_void & (abs(inverse) >= _INVOLVED * largest)).any(axis=1) | is_idle
    root = np.where(is_void, 0, inverse) * (deviation * units)[:, None]
    return np.where(is_lost | is_lost[:, None], math.inf, (root * root[:, None]).sum(axis=-1))

"""The compiled core of `gaussian_kde`, whose own Python is traced."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.stats as theirs

from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import missing_where
from dasklinalg._library.common import private
from dasklinalg._library.linear_algebra import ours
from dasklinalg._linalg import solve_triangular

#: Cython has made one for each dtype.
_CORES = private(theirs, "_kde.gaussian_kernel_estimate")


@implements(*(core[x] for core in _CORES for x in ("float", "double")), padding=Padding.OWN)
def _sum_of_kernels(points: Any, weights: Any, places: Any, factor: Any, dtype: Any) -> Any:
    """Points and places are rows, and the factor is Cholesky's of the kernel's covariance."""
    factor, places = lifted(factor, float), any_length(places)
    missing_where(~np.isfinite(places).all(), ValueError, "the points hold NaN or Inf")
    whitening = ours(solve_triangular, factor, np.eye(len(factor)), lower=True).T
    apart = (places @ whitening)[:, None] - any_length(points) @ whitening
    volume = (math.sqrt(2 * math.pi) * factor.diagonal()).prod()
    return (np.exp(-np.square(apart).sum(-1) / 2) @ any_length(weights) / volume).astype(dtype)

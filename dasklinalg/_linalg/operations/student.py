"""The tails of Student's t distribution, on tracers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import positions

#: Beyond this ``t**2``, the tail is worked out directly. Before it, the tail is over 1 %.
_TAIL_SQUARE = 6.25
#: Pairs of terms with which both continued fractions reach 1e-13 for any degrees of freedom.
_PAIRS = 20
#: From here on, five terms of Stirling's series give the ratio of gamma functions to 1e-16.
_SHIFT = 16
_STIRLING = (-1 / 8, 1 / 192, -1 / 640, 17 / 14336, -31 / 18432)


def _gamma_ratio(a: Any) -> Any:
    """``gamma(a + 1/2) / gamma(a)``."""
    steps, far = a + positions(_SHIFT, a.dtype), a + _SHIFT
    series, inverse_square = 0, 1 / (far * far)
    for coefficient in reversed(_STIRLING):
        series = series * inverse_square + coefficient
    return np.sqrt(far) * np.exp(series / far) * (steps.prod() / (steps + 0.5).prod())


def _gauss_terms(alpha: Any, gamma: Any, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The odd and even ``k`` of ``2F1(alpha, 1; gamma; w) = 1 / (1 - k1 w / (1 - k2 w / ...))``."""
    j = positions(_PAIRS, dtype)
    middle = gamma + 2 * j
    odd = (alpha + j) * (gamma - 1 + j) / ((middle - 1) * middle)
    return odd, (j + 1) * (gamma - alpha + j) / (middle * (middle + 1))


def two_sided_p_values(t: Any, freedom: Any) -> Any:
    """For a vector ``t``. It is an incomplete beta function, or one less the other one."""
    t, a = t.astype(np.float64), freedom.astype(np.float64) / 2
    ratio, is_tail = t * t / (2 * a), t * t > _TAIL_SQUARE
    y = 1 / (1 + 1 / ratio)
    argument = np.where(is_tail, -1 / ratio, y)
    odd, even = (
        np.where(is_tail, for_tail[:, None], for_centre[:, None]) * argument
        for for_tail, for_centre in zip(
            _gauss_terms(0.5, a + 1, t.dtype), _gauss_terms(a + 0.5, 1.5, t.dtype), strict=True
        )
    )
    # From the far end, as a ratio, which spares the divisions.
    above = below = np.ones_like(t)
    for j in reversed(range(_PAIRS)):
        below = above - even[j] * below
        above = below - odd[j] * above
    common = np.exp(-a * np.log1p(ratio)) * (_gamma_ratio(a) / math.sqrt(math.pi)) * (below / above)
    return np.where(is_tail, common / (a * np.sqrt(y)), 1 - 2 * common * np.sqrt(y))

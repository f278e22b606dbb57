"""M-estimation by iteratively reweighted least squares, with the scale from the median residual."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.triangles import MANY, by_cholesky, length_of, solved, triangularized

#: The median magnitude of a standard normal variable.
_QUARTILE = 0.6744897501960817
#: These lose 5 % of efficiency on normal noise.
_HUBER, _BISQUARE = 1.345, 4.685

_TOLERANCE = 1e-8
MOST_ITERATIONS = 2000
#: Few fits take longer. Those cycle, or their scale creeps, so it then takes strides of its own.
_PLAIN_ITERATIONS = 40


class Norm(NamedTuple):
    """Functions of the residuals over the scale."""

    #: ``psi(z) / z``
    weight: Callable[[Any], Any]
    psi_slope: Callable[[Any], Any]
    #: Whether far rows lose all their say.
    redescends: bool = False


def _bisquare_slope(z: Any) -> Any:
    square = np.minimum(np.square(z * (1 / _BISQUARE)), 1)
    return (1 - square) * (1 - 5 * square)


NORMS = {
    "huber": Norm(
        lambda z: _HUBER / np.maximum(abs(z), _HUBER),
        lambda z: np.where(abs(z) <= _HUBER, 1.0, 0.0),
    ),
    "bisquare": Norm(
        lambda z: np.square(np.maximum(1 - np.square(z * (1 / _BISQUARE)), 0)),
        _bisquare_slope,
        redescends=True,
    ),
}


class Estimate(NamedTuple):
    x: Any
    residuals: Any
    #: Zero if most of the rows are fitted exactly, which is to within `rounding`.
    scale: Any
    rounding: Any
    has_converged: Any


@like_a_users
def reweighted(columns: Any, b: Any, is_gap: Any, count: Any, x: Any, norm: Norm) -> Estimate:
    """From the least-squares solution ``x``. ``b`` is zero in the gaps."""
    # Among many zeros, the fit and its rounding errors would shrink together for ever.
    least = np.where(b == 0, 1, abs(b)).min() * 1e-12
    sizes, scale = (
        length_of(np.where(is_gap, 0, columns), axis=1) / np.sqrt(count),
        np.zeros_like(least)[()],
    )
    residuals, rounding, change = b, least, least + math.inf
    drift, stride, waited = scale, scale + 1, 0
    for iteration in range(MOST_ITERATIONS):
        residuals = np.where(is_gap, 0, b - x @ columns)
        noise = 4 * DOUBLE_EPS * (sizes * abs(x)).sum()
        rounding = noise + least
        found = np.nanmedian(np.where(is_gap, math.nan, abs(residuals))) * (1 / _QUARTILE)
        if found <= rounding and iteration > 0:
            return Estimate(x, residuals, np.zeros_like(scale)[()], rounding, True)
        if np.maximum(change, abs(found - scale)) <= _TOLERANCE * found + noise:
            return Estimate(x, residuals, found, rounding, True)
        if iteration < _PLAIN_ITERATIONS:
            scale = np.maximum(found, rounding)
        elif change <= 0.01 * abs(found - scale) + noise or waited > _PLAIN_ITERATIONS:
            # Longer for as long as it keeps its direction, and shorter after each reversal.
            before, drift = drift, np.log(found / scale)
            stride = np.where(
                before * drift > 0, np.minimum(2 * stride, 2 / abs(drift)), stride / 4
            )
            scale, waited = np.maximum(scale * np.exp(stride * drift), rounding), 0
        else:
            waited += 1
        weights = np.where(is_gap, 0, norm.weight(residuals * (1 / scale)))
        # This is only a correction, so its own errors do not reach the result.
        weighted = columns * weights
        gram = np.concatenate([weighted @ columns.T, (weighted @ residuals)[:, None]], axis=1)
        (upper, reached), is_trusted = by_cholesky(gram, MANY)
        if not is_trusted:
            upper, reached = triangularized(
                columns * np.sqrt(weights), residuals * np.sqrt(weights)
            )
        x, change = x + solved(upper, reached, MANY), length_of(reached) / np.sqrt(count)
    return Estimate(x, residuals, scale, rounding, False)

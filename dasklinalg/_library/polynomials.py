"""Polynomials, in both of NumPy's orders of coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial import polynomial as ascending

from dasklinalg._language.constants import lifted
from dasklinalg._language.status import fail_where
from dasklinalg._language.values import implements
from dasklinalg._library.common import floating, for_any_length, number_or_array, refuse_options


@for_any_length(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x = number_or_array(x)
    value = np.zeros_like(x)
    for coefficient in lifted(p.coeffs if isinstance(p, np.poly1d) else p):
        value = value * x + coefficient
    return value


@for_any_length(ascending.polyval)
def _ascending_polyval(x: Any, c: Any) -> Any:
    c = floating(c)
    return _polyval(c[(slice(None, None, -1), ..., *[None] * np.ndim(x) * (c.ndim > 1))], x)


@for_any_length(np.vander)
def _vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    x = x.astype(np.result_type(x.dtype, int))
    powers = [np.ones_like(x)]
    for _ in range((len(x) if N is None else N) - 1):
        powers.append(powers[-1] * x)
    return np.stack(powers if increasing else powers[::-1], -1)


@for_any_length(np.polyfit)
def _polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    refuse_options(full=full)
    x, y, count = floating(x), floating(y), int(deg) + 1
    fail_where(x.shape[0] == 0, TypeError, "expected non-empty vector for x")
    design = _vander(x, count)
    if w is not None:
        w = floating(w)
        design, y = design * w[:, None], y * (w[:, None] if y.ndim == 2 else w)
    scales = np.sqrt((design * design.conj()).real.sum(0))
    design = design / np.where(scales == 0, 1, scales)
    rcond = x.shape[0] * float(np.finfo(x.dtype).eps) if rcond is None else rcond
    fit: Any = np.linalg.lstsq(design, y, rcond)
    coefficients = (fit.x.T / scales).T
    if not cov:
        return coefficients
    unscaled = np.linalg.inv(design.T @ design) / np.outer(scales, scales)
    if cov == "unscaled":
        return coefficients, unscaled if y.ndim == 1 else unscaled[..., None] * np.ones(1)
    fail_where(x.shape[0] <= count, ValueError, "there are too few points to scale the covariance")
    variances = fit.residuals / (x.shape[0] - count)
    return coefficients, (unscaled if y.ndim == 1 else unscaled[..., None]) * variances


@for_any_length(ascending.polyfit)
def _ascending_polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None
) -> Any:
    return _polyfit(x, y, deg, rcond, full, w)[::-1].copy()


@implements(np.polyder)
def _polyder(p: Any, m: int = 1) -> Any:
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


class _Polynomial:
    """What a function needs of ``np.poly1d``: to be called."""

    def __init__(self, coefficients: Any) -> None:
        self._coefficients = lifted(coefficients).copy()

    def __call__(self, x: Any) -> Any:
        return _polyval(self._coefficients, x)

    def deriv(self, m: int = 1) -> _Polynomial:
        return _Polynomial(_polyder(self._coefficients, m))


implements(np.poly1d)(lambda c_or_r: _Polynomial(c_or_r))

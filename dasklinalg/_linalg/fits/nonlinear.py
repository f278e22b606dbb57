"""Nonlinear least squares for one series: from a user's function to a minimum and its code."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.derivatives.functions import Differentiable, result_of
from dasklinalg._frontend.derivatives.rules import detached
from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.ragged import Ragged
from dasklinalg._frontend.tracers.refusals import at_one_line
from dasklinalg._frontend.tracers.trace import active_trace
from dasklinalg._linalg.fits.calls import Causes
from dasklinalg._linalg.fits.levenberg_marquardt import (
    BAD_START,
    NOT_CONVERGED,
    Minimum,
    Settings,
    has_faded,
    noise_of,
)
from dasklinalg._linalg.fits.linearization import Local, linearized
from dasklinalg._linalg.fits.problem import LOSSES, LeastSquares
from dasklinalg._linalg.fits.restarts import NO_EFFECT, RUN_AWAY, minimize
from dasklinalg._linalg.fits.triangles import identity_like, inverse_or_zero, solved

#: The least part that a column has in a dependence, beside the largest.
_INVOLVED = 1e-5

OUT_OF_BOUNDS = 3

CAUSES: Causes = {
    NOT_CONVERGED: (RuntimeError, "the fit has not converged in max_nfev evaluations"),
    BAD_START: (ValueError, "the model is not finite at the first guess, or sigma is zero"),
    OUT_OF_BOUNDS: (
        ValueError,
        "the first guess is outside the bounds, or a lower bound is not below its upper one",
    ),
    NO_EFFECT: (RuntimeError, "no parameter changes the model; it needs a nearer first guess"),
    RUN_AWAY: (
        RuntimeError,
        "a parameter runs away, or has no effect any more; it needs a nearer first guess or bounds",
    ),
}


def _covariance(local: Local, deviation: Any, dependent: float, is_idle: Any) -> Any:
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


def default_evaluations(parameters: int) -> int:
    """SciPy's, though there most of them go into differences."""
    return 200 * (parameters + 1)


def in_double(x: Any) -> Any:
    return (any_length(x) if active_trace() else np.asarray(x)).astype(np.float64)


def problem_of(
    residuals: Callable[[Any], Any], x: Any, lower: Any, upper: Any, settings: Settings
) -> LeastSquares:
    function = Differentiable(residuals, x) if active_trace() else _total(residuals)
    if lower is not None:
        lower, upper = (np.broadcast_to(in_double(end), x.shape) for end in (lower, upper))
    return LeastSquares(function, lower, upper, LOSSES[settings.loss], settings.f_scale)


def _total(residuals: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """As in a kernel, a step to where the model raises is one too far. The first must not be."""
    first: list[Any] = []

    def or_nan(x: Any) -> Any:
        if not first:
            first.append(residuals(x))
            return first[0]
        try:
            return residuals(x)
        except (ArithmeticError, ValueError):
            return first[0] * math.nan

    return or_nan


def minimum_of(
    function: str, problem: LeastSquares, x: Any, settings: Settings, level: Any, is_missing: Any
) -> tuple[Minimum, LeastSquares]:
    """The problem comes back with the derivatives that have served."""
    code = np.where(is_missing | ~np.isfinite(x).all(), NON_FINITE, 0)
    if problem.lower is not None:
        lower, upper = problem.lower, problem.upper
        is_wrong = ((x < lower) | (x > upper) | (lower >= upper)).any()
        code = np.where((np.isnan(lower) | np.isnan(upper)).any(), NON_FINITE, code)
        code = np.where((code == 0) & is_wrong, OUT_OF_BOUNDS, code)
    # A plain function is still to be run, at lines of its own.
    with at_one_line() if active_trace() else contextlib.nullcontext():
        found, is_differenced = minimize(problem, x, code, level, settings)
    # The iterations taken are no guide to how the minimum moves: a good guess takes none.
    x = detached(found.x, function) if active_trace() else found.x
    return found._replace(x=x), problem._replace(is_differenced=is_differenced)


def _model_values(f: Callable[..., Any], xdata: Any, y: Any, parameters: Any) -> Any:
    if active_trace():
        values = result_of(f, xdata, *parameters)
    else:
        values = np.asarray(f(xdata, *parameters))
    if values.dtype.kind == "c":
        raise TypeError(
            "curve_fit: the model must be real. Join its two parts, and those of ydata."
        )
    is_fixed = not isinstance(values, Ragged) and not isinstance(y, Ragged)
    if values.ndim > 1 or (is_fixed and values.size not in (1, y.size)):
        raise ValueError(
            f"curve_fit: the model gives the shape {values.shape} for a series of shape {y.shape}. "
            "Series lie along the last axis of ydata, and share xdata. If each has its own, call "
            "curve_fit in a vectorized function."
        )
    return values


def fitted_curve(
    f: Callable[..., Any],
    xdata: Any,
    y: Any,
    p0: Any,
    sigma: Any,
    lower: Any,
    upper: Any,
    is_gap: Any,
    absolute_sigma: bool,
    settings: Settings,
) -> tuple[Any, Any, Any]:
    """The parameters, their covariance and the code. ``is_gap`` may be None."""
    weights, n = None if sigma is None else 1 / sigma, len(p0)
    if active_trace():
        hooks.outer(xdata)

    def counted(x: Any) -> Any:
        x = x if weights is None else x * weights
        return x if is_gap is None else np.where(is_gap, 0, x)

    def residuals(parameters: Any) -> Any:
        return counted(_model_values(f, xdata, y, parameters) - y)

    count = y.shape[0] if is_gap is None else (~is_gap).sum()
    is_lost = ~np.isfinite(y) if sigma is None else ~np.isfinite(y) | np.isnan(sigma)
    is_missing = (is_lost if is_gap is None else is_lost & ~is_gap).any() | (count < n)
    level = abs(counted(y)).max(initial=0) * np.sqrt(count)
    problem = problem_of(residuals, p0, lower, upper, settings)
    found, problem = minimum_of("curve_fit", problem, p0, settings, level, is_missing)

    local = linearized(problem, found.x, is_final=True) if problem.loss else found.local
    deviation = 1 if absolute_sigma else local.length / np.sqrt(count - n)
    # Such as the rate of a decay whose height has turned out to be rounding error.
    is_idle = abs(found.x) * local.norms <= 100 * noise_of(found.x, local, level)
    is_idle = is_idle & (local.norms <= 1e-10 * found.scales) | has_faded(
        found.x, local, found.scales
    )
    is_idle = is_idle | (count == n) & (not absolute_sigma)
    return found.x, _covariance(local, deviation, problem.dependent, is_idle), found.code

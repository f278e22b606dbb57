"""`curve_fit`, `least_squares` and `nnls`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize as theirs

from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.derivatives.functions import Differentiable, result_of
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.ragged import filled, matched, parts, ragged
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import missing_where, the_status
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import with_ndim
from dasklinalg._library.heeding import heed, new_flag
from dasklinalg._library.solving import implements_solver, refuse_others
from dasklinalg._linalg.fits import curve_fit, nnls, nonlinear
from dasklinalg._linalg.fits.calls import real_array, report
from dasklinalg._linalg.fits.levenberg_marquardt import BAD_START, NOT_CONVERGED
from dasklinalg._linalg.fits.linearization import augmented_jacobian, sound_columns, weighted
from dasklinalg._linalg.fits.nonlinear import Settings, in_double
from dasklinalg._linalg.fits.restarts import NO_EFFECT, RUN_AWAY
from dasklinalg._linalg.fits.triangles import length_of

#: These choose a way to the minimum, and ours is always the same.
_ABOUT_THE_WAY = ("method", "jac", "x_scale")
_TOLERANCES, _SCIPYS_TOLERANCE = ("ftol", "xtol", "gtol"), 1e-8
#: The codes for which ``least_squares`` only says that it has had no success.
_UNSUCCESSFUL = NOT_CONVERGED, NO_EFFECT, RUN_AWAY
_NOT_FINITE = "array must not contain infs or NaNs"


def _settings(
    function: str,
    count: int,
    loss: Any = "linear",
    f_scale: Any = 1.0,
    max_nfev: Any = None,
    **others: Any,
) -> Settings:
    refuse_others(others, (*_ABOUT_THE_WAY, *_TOLERANCES))
    if callable(loss):
        refuse("A function for the option loss")
    settings = curve_fit.settings_of(function, loss, f_scale, max_nfev, count)
    wanted = min(others.get(name) or _SCIPYS_TOLERANCE for name in _TOLERANCES)
    return settings._replace(tolerance=0.0) if wanted < _SCIPYS_TOLERANCE else settings


def _check_count(y: Any, parameters: int, is_bounded: bool, method: Any) -> None:
    """Too few points are missing data. Only SciPy's method "lm" raises for them."""
    points = y.shape[0]
    missing_where(points == 0, ValueError, "`ydata` must not be empty!")
    if method == "lm" or (method is None and not is_bounded):
        text = "The number of func parameters must not exceed the number of data points"
        missing_where(points < parameters, TypeError, text)
    elif holds_tracer(points) or points < parameters:
        the_status().mark_missing(lifted(points < parameters, bool))


def _ends(function: str, bounds: Any, count: int) -> tuple[Any, Any]:
    ends = curve_fit.ends_of(function, bounds, count)
    return ends if ends[0] is None else (in_double(ends[0]), in_double(ends[1]))


@implements_solver(theirs.curve_fit)
def _curve_fit(
    f: Callable[..., Any],
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    check_finite: Any = None,
    bounds: Any = (-math.inf, math.inf),
    method: Any = None,
    jac: Any = None,
    *,
    nan_policy: Any = None,
    maxfev: Any = None,
    **options: Any,
) -> Any:
    if nan_policy not in (None, "raise", "omit"):
        raise ValueError("nan_policy must be None, 'raise' or 'omit'")
    y, p0 = (
        in_double(real_array("curve_fit", "ydata", ydata)),
        curve_fit.vector("curve_fit", "p0", p0),
    )
    sigma = None if sigma is None else in_double(sigma)
    if y.ndim != 1 or (sigma is not None and sigma.ndim > 1):
        refuse("A matrix for ydata" if y.ndim != 1 else "A covariance matrix for sigma")
    x = xdata
    if isinstance(x, list | tuple | np.ndarray) or holds_tracer(x):
        x = in_double(x) if holds_tracer(x) else np.asarray(x, np.float64)
    if nan_policy == "omit":
        x = any_length(x)
        is_kept = ~(np.isnan(y) | np.isnan(x).any(axis=tuple(range(x.ndim - 1))))
        x, y = x[..., is_kept], y[is_kept]
        sigma = sigma if sigma is None or not sigma.ndim else sigma[is_kept]
    elif isinstance(x, np.ndarray) or holds_tracer(x):
        y = np.where(np.isfinite(x).all() | (check_finite is False), y, math.nan)

    count = curve_fit.parameter_count(f, p0)
    lower, upper = _ends("curve_fit", bounds, count)
    start = in_double(curve_fit.first_guess(count, lower, upper) if p0 is None else p0)
    settings = _settings("curve_fit", count, **{"max_nfev": maxfev or None} | options)
    missing_where(~np.isfinite(y).all(), ValueError, _NOT_FINITE)
    _check_count(y, count, lower is not None, method)
    popt, pcov, code = nonlinear.fitted_curve(
        f, x, y, start, sigma, lower, upper, None, absolute_sigma, settings
    )
    missing_where((code == NON_FINITE) & (y.shape[0] >= count), ValueError, _NOT_FINITE)
    report(code, nonlinear.CAUSES)
    return tuple(np.where(code == 0, z, math.nan) for z in (popt, pcov))


class _LeastSquaresResult(NamedTuple):
    x: Any
    cost: Any
    fun: Any
    jac: Any
    code: Any
    flag: Any

    @property
    def success(self) -> Any:
        heed(self.flag)
        return (self.code == 0).as_python()

    def __getitem__(self, key: Any) -> Any:
        return getattr(self, key) if isinstance(key, str) else tuple.__getitem__(self, key)

    def __getattr__(self, name: str) -> Any:
        if name in "grad optimality active_mask nfev njev status message".split():  # noqa: SIM905
            refuse(f"The field {name} of least_squares", "It has x, cost, fun, jac and success.")
        raise AttributeError(name)


@implements_solver(theirs.least_squares)
def _least_squares(
    fun: Callable[..., Any],
    x0: Any,
    jac: Any = None,
    bounds: Any = (-math.inf, math.inf),
    method: Any = None,
    *,
    args: Any = (),
    kwargs: Any = None,
    **options: Any,
) -> Any:
    start = with_ndim(in_double(real_array("least_squares", "x0", x0)), 1).fixed()
    if start.ndim > 1:
        raise ValueError("x0 must have at most 1 dimension")

    def residuals(x: Any) -> Any:
        values = with_ndim(result_of(fun, x, *args, **kwargs or {}), 1)
        if values.ndim > 1 or values.dtype.kind == "c":
            raise ValueError("fun must return a real number or vector")
        return values.astype(np.float64)

    settings = _settings("least_squares", len(start), **options)
    lower, upper = _ends("least_squares", bounds, len(start))
    problem = nonlinear.problem_of(residuals, start, lower, upper, settings)
    found, problem = nonlinear.minimum_of("least_squares", problem, start, settings, 0, np.False_)
    flag = new_flag()
    is_excused = (flag != 0) & np.isin(found.code, _UNSUCCESSFUL)
    is_missing = (found.code == NON_FINITE) | (found.code == BAD_START)
    missing_where(is_missing, ValueError, "Residuals are not finite in the initial point.")
    report(np.where(is_excused | is_missing, 0, found.code), nonlinear.CAUSES)

    x = np.where(is_missing, math.nan, found.x)
    augmented = augmented_jacobian(problem, x)
    values, columns = augmented[-1].copy(), sound_columns(problem, x, augmented)
    length = length_of(values)
    if problem.loss:
        roots, _, length = weighted(problem, values, is_final=True)
        columns = columns * roots
    assert isinstance(problem.function, Differentiable)
    rows = problem.function.extents
    jacobian = ragged(columns.T.copy(), [*rows, None])
    cost = length * length / 2
    return _LeastSquaresResult(x, cost, ragged(values, rows), jacobian, found.code, flag)


@implements(theirs.nnls, padding=Padding.OWN)
def _nnls(A: Any, b: Any, maxiter: Any = None, **options: Any) -> Any:
    refuse_others(options)
    a, b = (any_length(real_array("nnls", name, x)) for name, x in (("A", A), ("b", b)))
    if b.ndim == 2 and parts(b)[0].shape[1] == 1:
        b = b[:, 0]
    if (a.ndim, b.ndim) != (2, 1):
        raise ValueError("nnls takes a matrix and a vector")
    a, b = matched([a, b], [0, 0])
    whole, side = filled(a, 0), filled(b, 0)
    if len(whole) != len(side):
        raise ValueError(f"nnls: the shapes {whole.shape} and {side.shape} do not fit")
    most = nnls.most_solutions(maxiter or None, whole.shape[1])
    x, rnorm, code = nnls.solution(whole, side, most)
    missing_where(code == NON_FINITE, ValueError, _NOT_FINITE)
    report(code, nnls.CAUSES)
    return ragged(x, parts(a)[1][1:]), rnorm.as_python()

"""SciPy's ``curve_fit`` for stacks of series."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.common import ArrayLike, BackendName, OnError, look_up
from dasklinalg._common.devices import to_host
from dasklinalg._common.dtypes import working_dtype
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._inputs.forms import Tracer, nan_filled
from dasklinalg._inputs.labels import check_pairing
from dasklinalg._linalg.fits.calls import Fit, count_option, public_fit, real_array, report
from dasklinalg._linalg.fits.nonlinear import (
    CAUSES,
    Settings,
    default_evaluations,
    fitted_curve,
    in_double,
)
from dasklinalg._linalg.fits.problem import LOSSES
from dasklinalg._linalg.operations.designs import OMITS_NAN


class CurveFitResult(NamedTuple):
    popt: Any
    pcov: Any


def parameter_names(f: Callable[..., Any]) -> list[str] | None:
    """Those that the model takes by position after the first. None if it takes any number."""
    parameters = inspect.signature(f).parameters.values()
    if any(x.kind is x.VAR_POSITIONAL for x in parameters):
        return None
    return [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)][
        1:
    ]


def check_model(f: Any) -> None:
    if not callable(f):
        raise TypeError(f"curve_fit: f must be a function, not {type(f).__name__}")


def parameter_count(f: Callable[..., Any], p0: Any) -> int:
    check_model(f)
    if p0 is None:
        if not (names := parameter_names(f)):
            raise ValueError("curve_fit: the signature of f names no parameters, so p0 is needed")
        return len(names)
    if not (count := p0.shape[-1]) > 0:
        raise ValueError(f"curve_fit: p0 must be (..., n) with n > 0, but has shape {p0.shape}")
    try:
        inspect.signature(f).bind(*[None] * (count + 1))
    except TypeError as error:
        raise TypeError(
            f"curve_fit: f does not take the {count} parameters on the last axis of p0: {error}"
        ) from None
    except ValueError:
        pass  # It has no signature.
    return int(count)


def _is_known(x: Any) -> bool:
    return isinstance(x, np.ndarray) and not np.ma.isMaskedArray(x)


def vector(function: str, name: str, value: Any) -> Any:
    """With a last axis. None stays."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        raise TypeError(
            f"{function}: {name} is an array here. dasklinalg.xarray takes a dictionary."
        )
    if isinstance(value, list | tuple):
        if any(entry is None for entry in value):
            raise TypeError(f"{function}: {name} cannot hold None. For no bound, give an infinity.")
        if len({np.ndim(entry) for entry in value}) > 1:
            raise ValueError(
                f"{function}: {name} mixes numbers and arrays. Put the parameters along the last "
                "axis, as by np.stack(np.broadcast_arrays(...), axis=-1)."
            )
    array = real_array(function, name, value)
    return array if array.ndim else array[None]


def pair_of_bounds(function: str, bounds: Any) -> tuple[Any, Any]:
    if bounds is None:
        return -math.inf, math.inf
    if hasattr(bounds, "lb"):
        return bounds.lb, bounds.ub
    if not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(f"{function}: bounds must be the pair (lower, upper)")
    return bounds[0], bounds[1]


def ends_of(function: str, bounds: Any, count: int) -> tuple[Any, Any]:
    """The lower and the upper bounds, or None for both if they bound nothing."""
    lower, upper = (vector(function, "bounds", end) for end in pair_of_bounds(function, bounds))
    for end in lower, upper:
        if end is None or end.shape[-1] not in (1, count):
            raise ValueError(
                f"{function}: each bound must be a number or have the {count} parameters along its "
                f"last axis, but one is {getattr(end, 'shape', None)}"
            )
    is_shared = all(_is_known(end) and end.ndim == 1 for end in (lower, upper))
    if is_shared and (lower == -math.inf).all() and (upper == math.inf).all():
        return None, None
    return lower, upper


def settings_of(function: str, loss: Any, f_scale: Any, max_nfev: Any, count: int) -> Settings:
    look_up(function, "loss", loss, LOSSES)
    if not isinstance(f_scale, Tracer):
        if np.ndim(f_scale) or not 0 < f_scale < math.inf:
            raise ValueError(
                f"{function}: f_scale must be one positive number, not {f_scale!r}. To scale each "
                "series, use sigma."
            )
        f_scale = float(f_scale)
    most = count_option(function, "max_nfev", max_nfev, default_evaluations(count))
    return Settings(loss, f_scale, most)


def first_guess(count: int, lower: Any, upper: Any) -> Any:
    """SciPy's: 1, or else inside the bounds."""
    ones = np.ones(count)
    if lower is None:
        return ones
    has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
    lower, upper = np.where(has_lower, lower, 0), np.where(has_upper, upper, 0)
    one_sided = np.where(has_lower, lower + 1, np.where(has_upper, upper - 1, ones))
    return np.where(has_lower & has_upper, lower / 2 + upper / 2, one_sided)


def _one_series(
    f: Callable[..., Any],
    xdata: Any,
    ydata: Any,
    count: int,
    omits: bool,
    absolute_sigma: bool,
    settings: Settings,
    dtype: np.dtype[Any],
    p0: Any = None,
    sigma: Any = None,
    lower: Any = None,
    upper: Any = None,
) -> CurveFitResult:
    y, p0 = in_double(ydata), in_double(first_guess(count, lower, upper) if p0 is None else p0)
    sigma = None if sigma is None else in_double(sigma)
    x = xdata if xdata.dtype == np.float64 else xdata.astype(np.float64)
    is_gap = np.isnan(y) if sigma is None else np.isnan(y) | np.isnan(sigma)
    if x.ndim and x.shape[-1] == len(y) and (isinstance(x, Tracer) or np.isnan(x).any()):
        lacks_x = np.isnan(x).reshape(math.prod(x.shape[:-1]), len(y)).any(axis=0)
        is_gap, y = is_gap | lacks_x, y if omits else np.where(lacks_x, math.nan, y)
    arguments = p0, sigma, lower, upper, is_gap if omits else None, absolute_sigma, settings
    popt, pcov, code = fitted_curve(f, x, y, *arguments)
    report(code, CAUSES)
    return CurveFitResult(*(np.where(code == 0, z, math.nan).astype(dtype) for z in (popt, pcov)))


def _check_sigma(sigma: Any, y: Any) -> None:
    if sigma.shape[-1] not in (1, y.shape[-1]):
        raise ValueError(f"curve_fit: sigma {sigma.shape} does not fit ydata {y.shape}")
    is_square = sigma.shape[-2:] == y.shape[-1:] * 2 and y.shape[-1] > 1
    if is_square and y.shape[-2:] != sigma.shape[-2:] and 1 not in y.shape[-2:]:
        raise ValueError(
            "curve_fit: sigma holds deviations, and cannot be a covariance matrix. Multiply the "
            "model and ydata by the inverse of its Cholesky factor."
        )


@public_fit
def curve_fit(
    f: Callable[..., Any],
    xdata: ArrayLike,
    ydata: ArrayLike,
    p0: ArrayLike = None,
    sigma: ArrayLike = None,
    absolute_sigma: bool = False,
    bounds: Any = (-math.inf, math.inf),
    *,
    loss: Literal["linear", "soft_l1", "huber", "cauchy", "arctan"] = "linear",
    f_scale: float = 1.0,
    nan_policy: Literal["omit", "propagate"] = "omit",
    max_nfev: int | None = None,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName | Literal["python"] = None,
) -> Any:
    """Fit a model to each series by nonlinear least squares, as ``scipy.optimize.curve_fit`` does.

    Parameters
    ----------
    f : callable
        The model ``f(x, *params)``, as you would write it for SciPy. It may use whatever
        `vectorize` supports. With ``backend="python"``, the fits run in a plain Python loop, and
        the model may be any function.
    xdata : (m,) or (k, m) array_like
        The predictor, which all series share. The model receives all of it, as float64, even if a
        series has gaps.
    ydata : (..., m) array_like
        Real observations.
    p0 : (..., n) array_like, optional
        The first guess. By default, each parameter starts at 1. With bounds it starts midway
        between them, or at a distance of 1 from its only bound, as in SciPy.
    sigma : (..., m) array_like, optional
        The standard deviations of the observations.
    absolute_sigma : bool
        If false, ``pcov`` is scaled by the sum of the squared weighted residuals per degree of
        freedom.
    bounds : pair of (..., n) array_like or numbers
        The lower and the upper bounds of the parameters.
    loss : {"linear", "soft_l1", "huber", "cauchy", "arctan"}
        The loss functions of ``scipy.optimize.least_squares``. All but ``"linear"`` give outliers
        less weight.
    f_scale : float
        The residual, in units of ``sigma``, at which a loss starts to flatten.
    nan_policy : {"omit", "propagate"}
        Whether each series drops the points that have a NaN in ``xdata``, ``ydata`` or ``sigma``.
    max_nfev : int, optional
        The limit on the evaluations of the model and its derivatives. The default is
        ``200 * (n + 1)``. Evaluations that only test whether the result is a minimum do not count.

    Returns
    -------
    popt : (..., n) dask array
        The parameters at a local minimum of the cost.
    pcov : (..., n, n) dask array
        The covariance of the parameters. It is Inf in the rows and columns of parameters that the
        data do not determine. Without ``absolute_sigma``, all of it is Inf if a series has exactly
        as many points as parameters.

    Notes
    -----
    A series with fewer points than parameters is missing data. A fit fails with one of these info
    codes:

    - 1: the fit has not converged within ``max_nfev`` evaluations.
    - 2: the model is not finite at ``p0``, or an entry of ``sigma`` is zero.
    - 3: ``p0`` is outside the bounds, or a lower bound is not below its upper bound.
    - 4: no parameter changes the model at ``p0``.
    - 5: a parameter grows without limit, or has lost its effect on the model.

    The method is Levenberg-Marquardt, in double precision. Derivatives are exact. If they do not
    predict how the model changes, as when the model contains a bisection, finite differences
    replace them. If the fit ends at what may be a saddle point or a plateau, it is tested from
    other starting points.

    The results are float32 if ``xdata`` and ``ydata`` are both float32 or float16, and otherwise
    float64.

    Examples
    --------
    >>> import numpy as np, dasklinalg as dl
    >>> def decay(t, height, rate):
    ...     return height * np.exp(-rate * t)
    >>> series = [[8, 4, 2, 1], [27, 9, np.nan, 1]]
    >>> dl.curve_fit(decay, [0, 1, 2, 3], series).popt.compute().round(3)
    array([[ 8.   ,  0.693],
           [27.   ,  1.099]])
    """
    x, y = real_array("curve_fit", "xdata", xdata), real_array("curve_fit", "ydata", ydata)
    if not y.ndim or y.shape[-1] == 0:
        raise ValueError(f"curve_fit: ydata must be (..., m) with m > 0, but has shape {y.shape}")
    x_axes = [*(f"k{axis}" for axis in range(x.ndim - 1)), "m"][: x.ndim]
    check_pairing("curve_fit", [("xdata", xdata, x_axes), ("ydata", ydata, "m")])
    guess, deviations = vector("curve_fit", "p0", p0), vector("curve_fit", "sigma", sigma)
    count = parameter_count(f, guess)
    lower, upper = ends_of("curve_fit", bounds, count)
    _check_start(guess, lower, upper)
    options = {
        "f": f,
        "count": count,
        "omits": look_up("curve_fit", "nan_policy", nan_policy, OMITS_NAN),
        "absolute_sigma": bool(absolute_sigma),
        "settings": settings_of("curve_fit", loss, f_scale, max_nfev, count),
        "dtype": working_dtype(x, y),
    }
    operands: dict[str, tuple[Any, Any]] = {"ydata": (ydata, "m")}
    if deviations is not None:
        _check_sigma(deviations, y)
        is_full = deviations.shape[-1] > 1
        operands["sigma"] = (sigma, "m") if is_full else (deviations[..., 0], "")
    if guess is not None:
        operands["p0"] = (p0 if count > 1 else guess), "n"
    if lower is not None:
        operands |= {"lower": (lower, ["low"]), "upper": (upper, ["high"])}
    if isinstance(x, Tracer):
        options["xdata"] = x
    elif is_in_memory(x):
        # As a plain array, which the model may hand to any library.
        options["xdata"] = _own_copy(x)
    else:
        operands["xdata"] = x, [f"k{axis}" for axis in range(x.ndim)]
    policy = Policy(on_error, return_info, backend)
    return Fit(_one_series, operands, options, ["n", "nn"], policy, CAUSES)


def _own_copy(x: Any) -> Any:
    copy = np.array(nan_filled(x) if np.ma.isMaskedArray(x) else to_host(x), np.float64)
    copy.flags.writeable = False
    return copy


def _check_start(p0: Any, lower: Any, upper: Any) -> None:
    """What would fail every series is a mistake in the call."""
    if lower is None or not all(_is_known(x) and x.ndim == 1 for x in (lower, upper)):
        return
    for place in np.flatnonzero(lower >= upper):
        raise ValueError(
            f"curve_fit: the lower bound of parameter {place} is not below its upper one"
        )
    for place in (
        np.flatnonzero((p0 < lower) | (p0 > upper)) if _is_known(p0) and p0.ndim == 1 else ()
    ):
        raise ValueError(f"curve_fit: p0[{place}] is {p0[place]}, which is outside the bounds")

"""The formula behind a method of a distribution, for a location of 0 and a scale of 1.

It is SciPy's own, traced, unless that would be slow or would need a callback.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats as theirs

from dasklinalg._frontend.python.control.special import call, followed
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._linalg.operations.incomplete import log_of_students_peak, valid_freedom
from dasklinalg._linalg.operations.special import gammaln, log_rising, ndtr

_ROOT_OF_TWO_PI = math.sqrt(2 * math.pi)
#: These look in a table or integrate.
_NOT_FORMULAS = "rv_histogram", "rv_sample", "studentized_range_gen"
_PLAIN_LOOP = 'Vectorize a function that calls it, and call that with backend="python".'


def private(family: Any, name: str) -> Any:
    """A part of the protocol between SciPy's classes and its distributions.

    Anyone else's formulas may not take entries of NaN.
    """
    is_scipys = type(family).__module__.startswith("scipy.stats.") and hasattr(family, name)
    if not is_scipys or type(family).__name__ in _NOT_FORMULAS:
        refuse(f"A distribution of the class {type(family).__name__}", _PLAIN_LOOP)
    return getattr(family, name)


def _standardized(x: Any, loc: Any, scale: Any) -> Any:
    # One scale mostly serves many values, and a quotient takes as long as the exponential.
    return (x - loc) * (1 / scale)


def _log_of_gauss(*arguments: Any) -> Any:
    return -np.square(_standardized(*arguments)) / 2


#: These take the location and the scale too.
NORMAL: dict[str, Callable[..., Any]] = {
    "pdf": lambda x, m, s: np.exp(_log_of_gauss(x, m, s)) * (1 / _ROOT_OF_TWO_PI / s),
    "logpdf": lambda x, m, s: _log_of_gauss(x, m, s) - np.log(_ROOT_OF_TWO_PI * s),
    "cdf": lambda x, m, s: ndtr(_standardized(x, m, s)),
    "sf": lambda x, m, s: ndtr(-_standardized(x, m, s)),
}


def _times_log(factor: Any, logarithm: Any) -> Any:
    return np.where(factor == 0, 0, factor * logarithm)


def _student(z: Any, df: Any) -> Any:
    df = valid_freedom(df)
    return log_of_students_peak(df) - (df + 1) / 2 * np.log1p(z * z * (1 / df))


def _fisher(z: Any, dfn: Any, dfd: Any) -> Any:
    a, b = dfn / 2, dfd / 2
    least, most = np.minimum(a, b), np.maximum(a, b)
    constant = log_rising(most, least) - gammaln(least) + a * np.log(a / b)
    return constant + _times_log(a - 1, np.log(z)) - (a + b) * np.log1p(z * (a / b))


def _weibull(z: Any, c: Any) -> Any:
    logarithm = np.log(z)
    return np.log(c) + _times_log(c - 1, logarithm) - np.exp(c * logarithm)


def _extreme_value(z: Any, c: Any) -> Any:
    logarithm = np.log1p(-c * z)
    # The second term of the limit gives its slope in the shape.
    reduced = np.where(c == 0, -z * (1 + c * z / 2), logarithm * (1 / c))
    found = reduced - np.exp(reduced) - logarithm
    return np.where(np.isfinite(found), found, np.where((c == 1) & (z == 1), 0, -math.inf))


#: A fit works these out hundreds of times.
_LOG_DENSITIES: dict[type, Callable[..., Any]] = {
    type(theirs.t): _student,
    type(theirs.f): _fisher,
    type(theirs.weibull_min): _weibull,
    type(theirs.genextreme): _extreme_value,
}


def _refuse_search(*arguments: Any) -> None:
    refuse("A distribution for which SciPy integrates, sums or searches", _PLAIN_LOOP)


# What a distribution inherits if it has no formula.
_inherited = [
    getattr(x, y, None)
    for x in (theirs.rv_continuous, theirs.rv_discrete)
    for y in ("_cdf", "_ppf")
]
implements(*filter(None, _inherited))(_refuse_search)


def _log_of_tail(tail: Callable[..., Any], other: Callable[..., Any], *arguments: Any) -> Any:
    found = tail(*arguments)
    return np.where(found < 0.5, np.log(found), np.log1p(-other(*arguments)))


def formula(family: Any, method: str) -> Callable[..., Any]:
    """A function of the point and the shape parameters."""
    if (own := _LOG_DENSITIES.get(type(family))) and method == "logpdf":
        return own
    # Weibull's density would magnify the rounding of the exponent.
    if own and method == "pdf" and own is not _weibull:
        return lambda *arguments: np.exp(own(*arguments))
    method_of_family = private(family, f"_{method}")
    is_inherited = method_of_family.__func__ is getattr(theirs.rv_continuous, f"_{method}", None)
    if is_inherited and method in ("logcdf", "logsf"):
        # SciPy would ask for the median, to tell which tail is the smaller.
        tails = ("cdf", "sf") if method == "logcdf" else ("sf", "cdf")
        return functools.partial(_log_of_tail, *(formula(family, x) for x in tails))
    return followed(method_of_family)


def _apply_where(
    cond: Any, args: Any, f1: Any, f2: Any = None, /, *, fill_value: Any = None, xp: Any = None
) -> Any:
    """SciPy's helper would select, and so give each entry a copy of the parameters."""
    args = args if isinstance(args, tuple) else (args,)
    found = np.where(cond, call(f1, *args), fill_value if f2 is None else call(f2, *args))
    return np.broadcast_arrays(found, *args)[0].copy()


def _lazy_where(cond: Any, arrays: Any, f: Any, fillvalue: Any = None, f2: Any = None) -> Any:
    return _apply_where(cond, tuple(arrays), f, f2, fill_value=fillvalue)


def _lazy_select(condlist: Any, choicelist: Any, arrays: Any, default: Any = 0) -> Any:
    for condition, function in zip(condlist, choicelist, strict=True):
        default = _lazy_where(condition, arrays, function, default)
    return default


# Each release of SciPy has some of these helpers.
_names = vars(sys.modules[type(theirs.norm).__module__])
for _helper, _own in (
    (getattr(_names.get("xpx"), "apply_where", None), _apply_where),
    (_names.get("_lazywhere"), _lazy_where),
    (_names.get("_lazyselect"), _lazy_select),
):
    if _helper:
        implements(_helper, padding=Padding.OWN, takes_sequences=True)(_own)

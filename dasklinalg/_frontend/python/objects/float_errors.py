"""Failing the items in which a step overflows or is invalid, where the plain loop would raise."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.python.state.function_trace import the_function_trace, the_paths
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.registry import is_ufunc, record_of
from dasklinalg._frontend.tracers.status import fail_where, the_status
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.unknown_ufuncs import is_called_back
from dasklinalg._frontend.tracers.values import Array, name_of

_DIVISIONS = np.divide, np.floor_divide, np.remainder, np.fmod
_WITH_POLES = np.log, np.log2, np.log10, np.log1p, np.arctanh
_UNDERFLOWING = np.multiply, np.divide, np.square, np.power, np.reciprocal, np.exp, np.exp2
#: Their results show all that their steps have met.
_SUMS = frozenset({"sum", "mean", "cumsum", "diff", "trace", "dot", "matmul", "prod", "std", "var"})
#: These do no arithmetic, or keep NumPy's error state from it. A distribution fills in its NaN
#: and Inf, which raises no flag.
_QUIET = frozenset(
    "array asarray asanyarray copy astype stack hstack vstack column_stack concatenate append "  # noqa: SIM905
    "reshape ravel flatten transpose squeeze atleast_1d atleast_2d take flip roll diag tile repeat "
    "where clip sort argsort nonzero flatnonzero count_nonzero any all max min argmax argmin item "
    "tolist fill zeros ones full empty zeros_like ones_like full_like empty_like shape size ndim "
    "real imag interp searchsorted inv solve cholesky eigh eigvalsh svd qr lstsq float64 "
    "float32 pdf logpdf cdf logcdf sf logsf ppf isf pmf logpmf stats".split()
)


def with_float_errors(function: Any, given: Sequence[Any], compute: Callable[[], Any]) -> Any:
    """The result of ``compute``, which applies the function to what is given."""
    settings = the_function_trace().error_settings
    # A callback runs under the error state itself.
    if not settings.may_matter() or _is_called_back(function):
        return compute()
    name, gaps = getattr(function, "__name__", ""), the_trace().gaps
    is_numpys = isinstance(function, np.ufunc) and getattr(np, name, None) is function
    is_quiet = name in _QUIET or getattr(function, "__module__", None) in ("math", "builtins")
    flags = {} if is_quiet else settings.of_flags()
    is_exact = (is_numpys or name in _SUMS) and not gaps.are_followed
    others = [] if is_exact or is_quiet else [*flags.values(), *settings.of_library(function)]
    if awaited := [x.error for x in others if x.is_awaited]:
        refuse(
            f"{name_of(function)}, where a handler waits for its {type(awaited[0]).__name__},",
            "Test its result with np.isfinite.",
        )
    given = given[: function.nin] if is_numpys else given
    # An operation in place is about to change them.
    inputs = [any_length(x).copy() for x in given if flags and _is_numeric(x)]
    with settings.inside_a_library():
        result = compute()
    if inputs and isinstance(result, Array) and not gaps.are_followed:
        is_entrywise = is_numpys and function.signature is None
        raised = _flags_of(function if is_entrywise else None, inputs, result)
        for flag, (error, _) in flags.items():
            if flag in raised and (is_python := getattr(result, "is_python", False)) is not True:
                is_raised = np.any(raised[flag]) & np.logical_not(is_python)
                if is_exact or the_paths().may_be_caught(error):
                    fail_where(is_raised, type(error), str(error))
                else:
                    the_status().fail(lifted(is_raised, bool), the_status().fault_of(error))
    return result


def _is_called_back(function: Any) -> bool:
    """Whether it is a ufunc that we have no steps for, or a method of one."""
    owner = getattr(function, "__self__", function)
    return is_ufunc(owner) and is_called_back(record_of(owner))


def _is_numeric(x: Any) -> bool:
    is_array = isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biufc"
    return is_array or isinstance(x, float | complex) or type(x) is int or holds_tracer(x)


def _flags_of(ufunc: np.ufunc | None, inputs: Sequence[Any], result: Any) -> dict[str, Any]:
    """Entry by entry for a ufunc, and else for the result as a whole."""

    def for_all(test: Callable[[Any], Any]) -> Any:
        return functools.reduce(
            operator.and_, (test(x) if ufunc else test(x).all() for x in inputs)
        )

    if result.dtype.kind not in "fc":
        return {"divide": inputs[1] == 0} if ufunc in _DIVISIONS else {}
    are_finite = for_all(np.isfinite)
    is_infinite = np.isinf(result) & are_finite
    flags = {"invalid": np.isnan(result) & for_all(lambda x: ~np.isnan(x))}
    if ufunc in (*_DIVISIONS, np.reciprocal, np.power, np.float_power):
        is_pole = inputs[ufunc in _DIVISIONS] == 0
        flags |= {"divide": is_infinite & is_pole, "over": is_infinite & ~is_pole}
    else:
        flags["divide" if ufunc in _WITH_POLES else "over"] = is_infinite
    if ufunc in _UNDERFLOWING:
        is_tiny = abs(result) < np.finfo(result.dtype).tiny
        flags["under"] = is_tiny & are_finite & for_all(lambda x: x != 0)
    return flags

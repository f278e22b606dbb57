"""Of `scipy.integrate`: `solve_ivp`. The rules for sampled values are traced as SciPy has them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.integrate as theirs
from scipy.optimize import OptimizeResult

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.ragged import Extent, packed, parts, ragged
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._library.common import in_double_precision
from dasklinalg._library.solving import (
    MESSAGE,
    as_number,
    implements_solver,
    method_among,
    refuse_others,
    returned_by,
)
from dasklinalg._linalg.iterative.runge_kutta import Integration, Tableau, integrated

_METHODS = "RK45", "RK23", "DOP853"
#: Without ``t_eval``, each item has room for so many, and takes the time to fill it.
_MOST_KEPT_STEPS = 10_000


@functools.cache
def _tableau(method: str) -> Tableau:
    pair = getattr(theirs, method)
    rows = [*pair.A, pair.B, *getattr(pair, "A_EXTRA", ())]
    weights = np.array([np.pad(row, (0, len(rows) - len(row))) for row in rows])
    nodes = np.array([*pair.C, 1, *getattr(pair, "C_EXTRA", ())])
    if method != "DOP853":
        return Tableau(weights, nodes, pair.E[None], pair.error_estimator_order, pair.P.T)
    # Its interpolant begins with Hermite's cubic through the two ends.
    whole, (first, last) = weights[pair.n_stages], np.eye(len(rows))[[0, pair.n_stages]]
    interpolant = np.array([whole, first - whole, 2 * whole - first - last, *pair.D])
    errors = np.array([pair.E5, pair.E3])
    return Tableau(weights, nodes, errors, pair.error_estimator_order, interpolant)


def _checked_times(t_eval: Any, start: Any, end: Any) -> Any:
    if (times := any_length(t_eval)).ndim != 1:
        raise modelled(ValueError("t_eval must be a vector"))
    times = packed(times, 0)
    is_outside = (times < np.minimum(start, end)) | (times > np.maximum(start, end))
    fail_where(is_outside.any(), ValueError, "t_eval is not within t_span")
    missing_where(np.isnan(times).any(), ValueError, "t_eval holds NaN")
    is_unsorted = (np.diff(times) * np.sign(end - start) <= 0).any() & (start != end)
    fail_where(is_unsorted, ValueError, "t_eval is not sorted in the direction of t_span")
    return times


class _AtGivenTimes(OptimizeResult):
    """SciPy cuts ``t`` and ``y`` short where it fails. Ours keep their shapes, so that they can be
    returned, and an item that reads them after a failure fails too."""

    def __getitem__(self, name: str) -> Any:
        if name in ("t", "y"):
            give_up_where(self["status"] < 0, "solve_ivp has not reached the end of t_span")
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return default if name not in self else self[name]  # noqa: SIM401


@implements_solver(theirs.solve_ivp)
def _solve_ivp(
    fun: Callable[..., Any],
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: Any = False,
    events: Any = None,
    vectorized: Any = False,
    args: Any = None,
    *,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    first_step: Any = None,
    max_step: Any = math.inf,
    **others: Any,
) -> Any:
    refuse_others({"dense_output": dense_output, "events": events, **others})
    name = next((x for x in _METHODS if method is getattr(theirs, x)), method)
    try:
        tableau = _tableau(method_among(name, *_METHODS))
    except AttributeError:
        refuse(f"The method {name} of this release of SciPy")
    start, end = map(as_number, t_span)
    y, atol = lifted(in_double_precision(y0)), lifted(atol, np.float64)
    if y.ndim != 1 or atol.shape not in ((), y.shape):
        raise modelled(ValueError("y0 must be a vector, and atol a number or of the same length"))
    is_given = np.isfinite(y).all() & ~np.isnan(end - start)
    missing_where(~is_given, ValueError, "y0 must be finite, and t_span must not hold NaN")
    fail_where((atol < 0).any(), ValueError, "atol must not be negative")
    fail_where(max_step <= 0, ValueError, "max_step must be positive")
    if first_step is not None:
        first_step = as_number(first_step)
        is_wrong = (first_step <= 0) | (first_step > abs(end - start))
        fail_where(is_wrong, ValueError, "first_step must be positive and within t_span")

    def slope(t: Any, y: Any) -> Any:
        state = y[:, None].copy() if vectorized else y.copy()
        found = lifted(returned_by(fun, t, state, *(() if args is None else args)), y.dtype)
        is_a_row = vectorized or found.shape == (1, len(y))
        return np.broadcast_to(found.ravel() if is_a_row else found, y.shape).copy()

    rtol = np.maximum(lifted(rtol, np.float64), 100 * DOUBLE_EPS)
    problem = Integration(slope, tableau, start, end, rtol, atol, first_step, as_number(max_step))
    extent: Extent | None
    if t_eval is None:
        found = integrated(problem, y, None, min(the_paths().max_iterations, _MOST_KEPT_STEPS) + 1)
        times, extent = found.times, Extent.first(found.filled, len(found.times))
    else:
        wanted = _checked_times(t_eval, start, end)
        give_up_where(start == end, "solve_ivp gives no values at t_eval if t_span is one point")
        times, (extent,) = parts(wanted)
        found = integrated(problem, y, lifted(times, np.float64), wanted.shape[0])
    return (OptimizeResult if t_eval is None else _AtGivenTimes)(
        t=ragged(times.copy(), [extent]),
        y=ragged(found.states.T.copy(), [None, extent]),
        success=found.success.as_python(),
        status=(found.success - 1).as_python(),
        message=MESSAGE,
        nfev=found.evaluations.as_python(),
        **dict.fromkeys(("njev", "nlu"), 0),
        **dict.fromkeys(("sol", "t_events", "y_events")),
    )

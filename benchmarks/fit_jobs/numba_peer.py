"""Levenberg-Marquardt by hand in Numba, compiled for each model and its number of parameters.

It solves the normal equations, with Marquardt's scaling and Nielsen's damping. One pass gives the
residuals and the analytic Jacobian, so that each exponential is taken once.
"""

from collections.abc import Callable
from math import exp
from typing import Any

import numba
import numpy as np

from benchmarks.fit_jobs import Arrays, Curve, models

# All of fastmath but the promise that there is no NaN or Inf, which a trial step can break.
_FAST = {"reassoc", "contract", "arcp", "nsz", "afn"}
_compiled = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST)
_inlined = numba.njit(inline="always")


# Each gives the model's value at one point, and its gradient.
def decay(x: float, p: Any) -> Any:
    e = exp(-p[1] * x)
    return p[0] * e, (e, -p[0] * x * e)


def decay_with_offset(x: float, p: Any) -> Any:
    e = exp(-p[1] * x)
    return p[0] * e + p[2], (e, -p[0] * x * e, 1.0)


def logistic(x: float, p: Any) -> Any:
    s = 1 / (1 + exp(-p[1] * (x - p[2])))
    slope = p[0] * s * (1 - s)
    return p[0] * s, (s, slope * (x - p[2]), -slope * p[1])


def peak_with_offset(x: float, p: Any) -> Any:
    z = (x - p[1]) / p[2]
    e = exp(-0.5 * z * z)
    slope = p[0] * e * z / p[2]
    return p[0] * e + p[3], (e, slope, slope * z, 1.0)


def two_decays(x: float, p: Any) -> Any:
    e1, e2 = exp(-p[1] * x), exp(-p[3] * x)
    return p[0] * e1 + p[2] * e2 + p[4], (e1, -p[0] * x * e1, e2, -p[2] * x * e2, 1.0)


def on_block(fit: Curve) -> Callable[[Any, Any], Arrays]:
    model = _inlined(globals()[fit.model.__name__])
    p0, n, m = fit.p0, len(fit.p0), fit.points
    tolerance, most_steps = models.TOLERANCE, 100 * (n + 1)

    @_inlined
    def evaluate(x: Any, y: Any, p: Any, r: Any, jacobian: Any) -> float:
        for i in range(m):
            value, gradient = model(x[i], p)
            r[i] = y[i] - value
            for j in range(n):
                jacobian[j, i] = gradient[j]
        return dot(r, r)

    @_inlined
    def dot(u: Any, v: Any) -> float:
        total = 0.0
        for i in range(m):
            total += u[i] * v[i]
        return total

    @_inlined
    def factor(gram: Any, damping: float, scales: Any, lower: Any) -> None:
        """Cholesky's, with the reciprocals on the diagonal."""
        for j in range(n):
            for k in range(j + 1):
                total = gram[j, k]
                for i in range(k):
                    total -= lower[j, i] * lower[k, i]
                if k < j:
                    lower[j, k] = total * lower[k, k]
                else:
                    lower[j, j] = 1 / np.sqrt(total + damping * scales[j])

    @_inlined
    def solve(lower: Any, v: Any) -> None:
        for j in range(n):
            for k in range(j):
                v[j] -= lower[j, k] * v[k]
            v[j] *= lower[j, j]
        for j in range(n - 1, -1, -1):
            for k in range(j + 1, n):
                v[j] -= lower[k, j] * v[k]
            v[j] *= lower[j, j]

    @_compiled
    def loop(x: Any, ys: Any, popt: Any, pcov: Any) -> None:
        r, jacobian, gram, lower = np.empty(m), np.empty((n, m)), np.empty((n, n)), np.empty((n, n))
        descent, scales, step, trial = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
        for series in range(len(ys)):
            y, p = ys[series], popt[series]
            for j in range(n):
                p[j], scales[j] = p0[j], 0.0
            cost = evaluate(x, y, p, r, jacobian)
            damping, growth, moved, converged = 1e-3, 2.0, True, False
            for _ in range(most_steps):
                if moved:
                    for j in range(n):
                        descent[j] = dot(jacobian[j], r)
                        for k in range(j + 1):
                            gram[j, k] = dot(jacobian[j], jacobian[k])
                        scales[j] = max(scales[j], gram[j, j])
                factor(gram, damping, scales, lower)
                for j in range(n):
                    step[j] = descent[j]
                solve(lower, step)
                promised = length = size = 0.0
                for j in range(n):
                    trial[j] = p[j] + step[j]
                    promised += step[j] * (descent[j] + damping * scales[j] * step[j])
                    length += scales[j] * step[j] ** 2
                    size += scales[j] * p[j] ** 2
                converged = promised <= tolerance * cost or length <= tolerance**2 * size
                if converged:
                    break
                trial_cost = evaluate(x, y, trial, r, jacobian)
                gain = (cost - trial_cost) / promised
                moved = gain > 1e-4
                if moved:
                    for j in range(n):
                        p[j] = trial[j]
                    cost, growth = trial_cost, 2.0
                    damping *= max(0.1, 1 - (2 * gain - 1) ** 3)
                else:
                    damping, growth = damping * growth, 2 * growth
            factor(gram, 0.0, scales, lower)
            for j in range(n):
                p[j] = trial[j] if converged else np.nan
                for k in range(n):
                    step[k] = cost / (m - n) if k == j else 0.0
                solve(lower, step)
                for k in range(n):
                    pcov[series, j, k] = step[k] if converged else np.nan

    def run(x: Any, ys: Any) -> Arrays:
        outputs = np.empty((len(ys), n)), np.empty((len(ys), n, n))
        loop(x, ys, *outputs)
        return outputs

    return run

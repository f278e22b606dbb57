"""Optimistix's Levenberg-Marquardt under ``jax.jit`` and ``vmap``, with the covariance."""

import types
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import lineax
import optimistix

from benchmarks.fit_jobs import Arrays, Curve
from benchmarks.fit_jobs.models import TOLERANCE

jax.config.update("jax_enable_x64", True)

# A few series at a time stay in the cache, and wait less for the slowest.
_GROUP = 64


def on_block(fit: Curve) -> Callable[[Any, Any], Arrays]:
    model = types.FunctionType(fit.model.__code__, {"np": jnp})
    # Faster than the default, QR.
    cholesky = lineax.Normal(lineax.Cholesky())
    solver = optimistix.LevenbergMarquardt(TOLERANCE, TOLERANCE, linear_solver=cholesky)

    def one(x: Any, y: Any) -> Arrays:
        def residuals(p: Any, _: None = None) -> Any:
            return model(x, *p) - y

        p = optimistix.least_squares(residuals, solver, jnp.asarray(fit.p0), throw=False).value
        r, jacobian = residuals(p), jax.jacfwd(residuals)(p)
        return p, jnp.linalg.inv(jacobian.T @ jacobian) * (r @ r) / (len(y) - len(p))

    compiled = jax.jit(lambda x, ys: jax.lax.map(lambda y: one(x, y), ys, batch_size=_GROUP))
    return lambda x, ys: jax.block_until_ready(compiled(x, ys))

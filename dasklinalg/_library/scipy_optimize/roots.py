"""Roots of one equation and of systems, with the derivatives that the equations imply."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize as theirs

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.derivatives.functions import Differentiable
from dasklinalg._frontend.derivatives.rules import detached, order
from dasklinalg._frontend.tracers.constants import holds_tracer, lifted
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._library.solving import (
    MESSAGE,
    as_arguments,
    as_in_scipy,
    as_number,
    by_name,
    calling,
    implements_solver,
    lacking,
    limit_of,
    method_among,
    part_of,
    refuse_others,
    returned_by,
)
from dasklinalg._linalg.fits.calls import count_option
from dasklinalg._linalg.fits.problem import FORWARD_STEP
from dasklinalg._linalg.fits.triangles import solved, triangularized
from dasklinalg._linalg.iterative import brent, dogleg

_BRACKETING = {"brentq": brent.by_brent, "bisect": brent.by_bisection}


def _with_implied_derivatives(equations: Callable[[Any], Any], root: Any, is_root: Any) -> Any:
    """A step of Newton's method from a fixed root has the derivative that the equations imply, and
    each further step doubles the orders for which that holds."""
    root = detached(root)
    for _ in range(order().bit_length()):
        residuals, slopes = Differentiable(equations, root).with_derivatives(root)
        if root.ndim:
            step = solved(*triangularized(lifted(slopes), residuals, 0.0))
        else:
            step = residuals / slopes[0]
        # A search may stall at the root itself. Any other point has no such derivative.
        step = step * np.where(is_root | (abs(step) <= FORWARD_STEP * abs(root)).all(), 1, math.nan)
        root = root - (step - np.where(np.isfinite(step), detached(step), step))
    return root


def _of_a_number(f: Callable[..., Any], args: Any) -> Callable[[Any], Any]:
    return lambda x: as_number(returned_by(f, x.as_python(), *as_arguments(args)))


def _bracketed(
    method: str,
    /,
    f: Callable[..., Any],
    a: Any,
    b: Any,
    args: Any = (),
    xtol: Any = 2e-12,
    rtol: Any = 4 * DOUBLE_EPS,
    maxiter: int = 100,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    if not holds_tracer([xtol, rtol]) and not (xtol > 0 and rtol >= 4 * DOUBLE_EPS):
        raise ValueError("xtol must be positive, and rtol at least 4 eps")
    value, most = _of_a_number(f, args), count_option(method, "maxiter", maxiter, 100)
    ends = as_number(a), as_number(b)
    found = brent.root_between(_BRACKETING[method], value, *ends, xtol, rtol, most)
    is_root, steps = lifted(found.has_converged), lifted(found.evaluations)
    if disp:
        text = f"{method} has not converged in {most} iterations"
        fail_where(np.logical_not(is_root), RuntimeError, text)
    root = _with_implied_derivatives(value, found.x, is_root).as_python()
    if not full_output:
        return root
    # The last iteration of Brent's method only looks at the bracket.
    iterations = steps + is_root if method == "brentq" else steps
    counts = {"iterations": iterations, "function_calls": steps + 2, "converged": is_root}
    fields = {name: x.as_python() for name, x in counts.items()}
    return root, theirs.OptimizeResult(root=root, flag=MESSAGE, method=method, **fields)


for _name in _BRACKETING:
    implements_solver(getattr(theirs, _name))(functools.partial(_bracketed, _name))


@implements_solver(theirs.newton)
def _newton(*arguments: Any, **keywords: Any) -> Any:
    """SciPy's own Python, whose steps tell nothing of a root's derivative if the guess is good."""
    given = by_name(theirs.newton, arguments, keywords)
    if not order():
        return as_in_scipy(theirs.newton, given)
    if np.ndim(given["x0"]):
        refuse("A derivative of newton with an array as x0")
    root, found = as_in_scipy(theirs.newton, given | {"full_output": True})
    value = _of_a_number(given["func"], tuple(given.get("args", ())))
    root = _with_implied_derivatives(value, as_number(root), found["converged"])
    return (root, theirs.OptimizeResult(found, root=root)) if given.get("full_output") else root


@implements_solver(theirs.root_scalar)
def _root_scalar(
    f: Callable[..., Any],
    args: Any = (),
    method: Any = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: Any = None,
    x1: Any = None,
    xtol: Any = None,
    rtol: Any = None,
    maxiter: Any = None,
    options: Any = None,
) -> Any:
    refuse_others({"fprime=True": fprime is True, "fprime2=True": fprime2 is True})
    unbracketed = "halley" if fprime and fprime2 else "newton" if fprime or x1 is None else "secant"
    usual = unbracketed if bracket is None else "brentq"
    method = method_among(method or usual, *_BRACKETING, "newton", "secant", "halley")
    limits = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter}
    given = {name: x for name, x in limits.items() if x is not None} | dict(options or {})
    given |= {"args": as_arguments(args), "full_output": True, "disp": False}
    if (bracket if method in _BRACKETING else x0) is None:
        raise modelled(ValueError(f"{method} needs a bracket or a first guess"))
    if method in _BRACKETING:
        return _bracketed(method, f, bracket[0], bracket[1], **given)[1]
    if "xtol" in given:
        given["tol"] = given.pop("xtol")

    def difference(x: Any, *args: Any) -> Any:
        step = FORWARD_STEP * np.copysign(np.maximum(abs(x := as_number(x)), 1), x)
        return (returned_by(f, x + step, *args) - returned_by(f, x, *args)) / (x + step - x)

    given |= {"x1": x1} if method == "secant" else {"fprime": fprime or difference}
    return _newton(f, x0, fprime2=fprime2 if method == "halley" else None, **given)[1]


def _hybrid(
    f: Callable[..., Any],
    x0: Any,
    args: Any,
    jac: Any,
    /,
    col_deriv: Any = False,
    xtol: Any = 1.49012e-8,
    maxfev: Any = 0,
    eps: Any = None,
    factor: Any = 100,
    **others: Any,
) -> Any:
    refuse_others(others)
    x, dtypes = lifted(x0, np.float64).ravel(), []

    def of_shape(function: Any, x: Any, *shape: int) -> Any:
        if (found := lifted(calling(function, args)(x))).size != math.prod(shape):
            raise modelled(TypeError(f"the function gives the shape {found.shape}, not {shape}"))
        dtypes.append(found.dtype if found.dtype.kind == "f" else np.float64)
        return lifted(found, np.float64).reshape(shape)

    def values(x: Any) -> Any:
        return of_shape(f, x, len(x))

    def columns(x: Any) -> Any:
        matrix = of_shape(jac, x, len(x), len(x))
        return matrix if col_deriv else matrix.T

    first = values(x)
    step = np.sqrt(np.maximum(float(np.finfo(dtypes[0]).eps) if eps is None else eps, DOUBLE_EPS))
    most = limit_of("maxfev", maxfev or (100 if jac else 200) * (len(x) + 1))
    equations = dogleg.Equations(values, columns if jac else None, step, xtol, most, factor)
    found = dogleg.root_near(equations, x, first)
    is_root = found.status == dogleg.SOLVED
    # SciPy counts two calls that only ask for the shape.
    counts = {"status": found.status, "success": is_root, "nfev": found.evaluations + 2}
    counts |= {"njev": found.jacobians} if jac else {}
    fields = {name: z.as_python() for name, z in counts.items()} | lacking("fjac", "r", "qtf")
    x = _with_implied_derivatives(values, found.x, is_root)
    residuals = values(x) if order() else found.values
    return theirs.OptimizeResult(x=x, fun=residuals, message=MESSAGE, method="hybr", **fields)


@implements_solver(theirs.fsolve)
def _fsolve(
    func: Callable[..., Any],
    x0: Any,
    args: Any = (),
    fprime: Any = None,
    full_output: Any = False,
    col_deriv: Any = False,
    xtol: Any = 1.49012e-8,
    maxfev: Any = 0,
    band: Any = None,
    epsfcn: Any = None,
    factor: Any = 100,
    diag: Any = None,
) -> Any:
    options = col_deriv, xtol, maxfev, epsfcn, factor
    found = _hybrid(func, x0, args, fprime, *options, band=band, diag=diag)
    details = {name: found[name] for name in ("nfev", "njev", "fjac", "r", "qtf") if name in found}
    return (
        (found.x, details | {"fvec": found.fun}, found.status, MESSAGE) if full_output else found.x
    )


@implements_solver(theirs.root)
def _root(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    method: Any = "hybr",
    jac: Any = None,
    tol: Any = None,
    callback: Any = None,
    options: Any = None,
) -> Any:
    refuse_others({"callback": callback})
    method_among(method, "hybr")
    options = ({} if tol is None else {"xtol": tol}) | dict(options or {})
    if jac is True:
        return _hybrid(part_of(fun, 0), x0, args, part_of(fun, 1), **options)
    return _hybrid(fun, x0, args, jac or None, **options)

"""`minimize`, and the minimizers of one variable, whose own Python is traced."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.optimize as theirs

from dasklinalg._frontend.derivatives.functions import Differentiable
from dasklinalg._frontend.derivatives.rules import detached, order
from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.tracers.constants import holds_tracer, lifted
from dasklinalg._frontend.tracers.refusals import Refusal, at_one_line
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._frontend.tracers.values import emit
from dasklinalg._library.common import floating, with_ndim
from dasklinalg._library.solving import (
    MESSAGE,
    as_in_scipy,
    as_number,
    by_name,
    calling,
    implements_solver,
    limit_of,
    method_among,
    part_of,
    refuse_others,
)
from dasklinalg._linalg.fits.problem import LeastSquares
from dasklinalg._linalg.iterative import nelder_mead, quasi_newton

#: These print, which no item does, or bound the memory and the effort of L-BFGS-B's own search.
_WITHOUT_EFFECT = ("disp", "iprint", "maxcor", "maxls")


def _underived(function: str, x: Any, value: Any) -> tuple[Any, Any]:
    """The steps taken are no guide to how a minimum moves, so its derivative is refused."""
    if not order():
        return x, value
    x = lifted(x)
    both = detached(lifted(np.append(x, value)), function)
    return both[:-1].reshape(x.shape).astype(x.dtype)[()], both[-1]


def _result(x: Any, value: Any, status: Any, counts: dict[str, Any], **fields: Any) -> Any:
    x, value = _underived("minimize", x, value)
    counts = counts | {"status": status, "success": status == 0}
    fields |= {name: count.as_python() for name, count in counts.items()}
    return theirs.OptimizeResult(x=x.copy(), fun=value, message=MESSAGE, **fields)


def _ends(bounds: Any, x: Any) -> tuple[Any, Any]:
    if bounds is None:
        return None, None
    if isinstance(bounds, theirs.Bounds):
        ends = [bounds.lb, bounds.ub]
    else:
        pairs = [tuple(pair) for pair in bounds]
        ends = [
            [far if pair[side] is None else as_number(pair[side]) for pair in pairs]
            for side, far in enumerate((-math.inf, math.inf))
        ]
    if any(lifted(end).shape not in ((), (1,), x.shape) for end in ends):
        raise modelled(ValueError("the bounds do not fit the length of x0"))
    lower, upper = (np.broadcast_to(lifted(end, np.float64), x.shape) for end in ends)
    fail_where((upper < lower).any(), ValueError, "an upper bound is less than its lower bound")
    return lower, upper


def _by_simplex(
    f: Callable[[Any], Any],
    x: Any,
    ends: tuple[Any, Any],
    /,
    xatol: Any = 1e-4,
    fatol: Any = 1e-4,
    maxiter: Any = None,
    maxfev: Any = None,
    adaptive: bool = False,
    initial_simplex: Any = None,
    **others: Any,
) -> Any:
    refuse_others(others, ["disp"])
    # One limit that is given lifts the other.
    limits = {"maxiter": maxiter, "maxfev": maxfev}
    is_given = any(holds_tracer(own) or own not in (None, math.inf) for own in limits.values())
    usual = math.inf if is_given else 200 * len(x)
    most = [limit_of(name, usual if own is None else own) for name, own in limits.items()]
    rules = nelder_mead.Rules(xatol, fatol, most[0], most[1], bool(adaptive), *ends)
    if initial_simplex is None:
        vertices = nelder_mead.vertices_around(rules.clipped(x))
    elif (vertices := lifted(floating(initial_simplex))).shape != (len(x) + 1, len(x)):
        raise modelled(ValueError("initial_simplex must have the shape (n + 1, n)"))
    found = nelder_mead.final_simplex(lambda x: as_number(f(x)), vertices, rules)
    status = np.where(found.evaluations >= most[1], 1, 2 * (found.iterations >= most[0]))[()]
    simplex = _underived("minimize", found.vertices, found.values[0])[0], found.values
    counts = {"nit": found.iterations, "nfev": found.evaluations}
    return _result(found.vertices[0], found.values.min(), status, counts, final_simplex=simplex)


def _has_derivatives(function: Differentiable, x: Any) -> bool:
    """One that holds another fit has none."""
    start = the_paths().checkpoint()
    try:
        function.along(x, x)
    except Refusal:
        return False
    finally:
        the_paths().return_to(start)
    return True


def _objective(
    fun: Any, jac: Any, args: Any, x: Any, ends: tuple[Any, Any], steps: Any
) -> quasi_newton.Objective:
    has_gradient = callable(jac)

    def value_and_any_gradient(x: Any) -> Any:
        value, gradient = calling(fun, args)(x), calling(jac, args)(x) if has_gradient else []
        if has_gradient and lifted(gradient).size != len(x):
            raise modelled(ValueError("the gradient must have the length of x0"))
        return np.append(as_number(value), lifted(gradient, np.float64))

    function = Differentiable(value_and_any_gradient, x)
    problem = LeastSquares(function, *ends, None, 1.0)
    if function.can_fail:
        # Later on, a point at which it raises is only a step too far.
        value_and_any_gradient(problem.clipped(x))

    def derivatives(x: Any) -> tuple[Any, Any]:
        if has_gradient:
            return (both := function.at(x))[0], both[1:]
        value, slopes = function.with_derivatives(x)
        return value[0], lifted(slopes)[:, 0]

    is_exact = has_gradient or (steps is None and _has_derivatives(function, x))
    may_mislead = has_gradient or problem.may_mislead
    return quasi_newton.Objective(problem, derivatives if is_exact else None, may_mislead, steps)


@dataclass
class _InverseHessian:
    """L-BFGS-B gives an operator."""

    matrix: Any

    def todense(self) -> Any:
        return self.matrix.copy()

    def dot(self, x: Any) -> Any:
        return self.matrix @ x

    matvec = matmat = __matmul__ = __mul__ = dot

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"The attribute {name} of hess_inv", "Take its todense() first.")


def _by_gradients(
    objective_with: Callable[[Any], quasi_newton.Objective],
    x: Any,
    is_limited: bool,
    /,
    gtol: Any = 1e-5,
    ftol: Any = None,
    maxiter: Any = None,
    maxfun: Any = None,
    eps: Any = None,
    **others: Any,
) -> Any:
    """Where its memory ``is_limited``, SciPy's method is L-BFGS-B."""
    refuse_others(
        others | ({} if is_limited else {"ftol": ftol, "maxfun": maxfun}), _WITHOUT_EFFECT
    )
    if maxiter is None:
        maxiter = 15_000 if is_limited else 200 * len(x)
    if maxfun is None:
        maxfun = 15_000 if is_limited else math.inf
    ftol = 2.2e-9 * is_limited if ftol is None else ftol
    most = limit_of("maxiter", maxiter), np.maximum(limit_of("maxfun", maxfun), 1)
    objective = objective_with(None if eps is None else lifted(eps, np.float64))
    with at_one_line():
        found = quasi_newton.confirmed_minimum(objective, x, quasi_newton.Limits(gtol, ftol, *most))
    (x, value, gradient), inverse = found.point, found.inverse
    status = np.minimum(found.status, quasi_newton.NO_PROGRESS) if is_limited else found.status
    # This step also tells `explain` that SciPy's own search ends elsewhere within the tolerance.
    x = emit("detached", [x], x.shape, x.dtype, "minimize")
    gradient, inverse = (_underived("minimize", z, value)[0] for z in (gradient, inverse))
    counts = {"nit": found.iterations, "nfev": found.evaluations, "njev": found.evaluations}
    inverse = hooks.made(_InverseHessian(inverse)) if is_limited else inverse
    return _result(x, value, status, counts, jac=gradient, hess_inv=inverse)


@implements_solver(theirs.minimize)
def _minimize(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    method: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: Any = None,
    callback: Any = None,
    options: Any = None,
) -> Any:
    has_constraints = constraints is not None and constraints not in ((), [])
    refuse_others({"constraints": has_constraints, "hess": hess, "hessp": hessp})
    refuse_others({"callback": callback})
    usual = "BFGS" if bounds is None else "L-BFGS-B"
    method = method_among(usual if method is None else method, "BFGS", "L-BFGS-B", "Nelder-Mead")
    if method == "BFGS" and bounds is not None:
        refuse("The option bounds for BFGS", "SciPy would ignore it. Take L-BFGS-B.")
    if (x := lifted(floating(with_ndim(x0, 1)))).ndim != 1 or not x.size:
        raise modelled(ValueError("x0 must be a number or a vector that is not empty"))
    tolerances = {"BFGS": ["gtol"], "L-BFGS-B": ["gtol", "ftol"]}.get(method, ["xatol", "fatol"])
    options = dict.fromkeys(() if tol is None else tolerances, tol) | dict(options or {})
    ends = _ends(bounds, x)
    fun, jac = (part_of(fun, 0), part_of(fun, 1)) if jac is True else (fun, jac)
    if method == "Nelder-Mead":
        return _by_simplex(calling(fun, args), x, ends, **options)
    x = lifted(x, np.float64)
    objective_with = functools.partial(_objective, fun, jac, args, x, ends)
    return _by_gradients(objective_with, x, method == "L-BFGS-B", **options)


@implements_solver(theirs.fmin)
def _fmin(
    func: Callable[..., Any],
    x0: Any,
    args: Any = (),
    xtol: Any = 1e-4,
    ftol: Any = 1e-4,
    maxiter: Any = None,
    maxfun: Any = None,
    full_output: Any = False,
    disp: Any = True,
    retall: Any = False,
    callback: Any = None,
    initial_simplex: Any = None,
) -> Any:
    refuse_others({"retall": retall, "callback": callback})
    x, rules = lifted(floating(x0)).ravel(), (xtol, ftol, maxiter, maxfun, False, initial_simplex)
    found = _by_simplex(calling(func, args), x, (None, None), *rules)
    return (found.x, found.fun, found.nit, found.nfev, found.status) if full_output else found.x


@implements_solver(theirs.minimize_scalar)
def _minimize_scalar(*arguments: Any, **keywords: Any) -> Any:
    found = as_in_scipy(
        theirs.minimize_scalar, by_name(theirs.minimize_scalar, arguments, keywords)
    )
    x, value = _underived("minimize_scalar", hooks.item(found, "x"), hooks.item(found, "fun"))
    return theirs.OptimizeResult(hooks.current(found), x=x, fun=value)


def _of_one_variable(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """The older forms, which give the value at the minimum only on request."""
    given = by_name(function, arguments, keywords)
    x, value, *rest = as_in_scipy(function, given | {"full_output": True})
    x, value = _underived(function.__name__, x, value)
    return (x, value, *rest) if given.get("full_output") else x


for _function in theirs.fminbound, theirs.brent, theirs.golden:
    implements_solver(_function)(functools.partial(_of_one_variable, _function))

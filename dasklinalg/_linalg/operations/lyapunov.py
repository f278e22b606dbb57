"""Lyapunov's equations, which give the steady covariance of a linear system.

Most such systems are stable, and the first pass solves those by doubling, which takes only
products. The second takes any other, by Bartels and Stewart's method.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Literal, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, as_matrices, look_up, public
from dasklinalg._common.dtypes import DOUBLE_EPS, given_epsilon, is_single
from dasklinalg._frontend.tracers.arranging import adjoint, identity
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, literal
from dasklinalg._frontend.tracers.elementwise import ldexp
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.loops import branch, for_each, iterate
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._ir.operations import VALUE_ERRORS, Field, Operation, always
from dasklinalg._linalg.operations.doubling import (
    NEGLIGIBLE,
    TOLERABLE,
    cayley,
    doubled,
    hermitian_part,
    in_double,
)
from dasklinalg._linalg.operations.factors import SUBSTITUTE
from dasklinalg._linalg.operations.fields import SQUARE
from dasklinalg._linalg.operations.schur_forms import (
    PrecisionOptions,
    balanced,
    eigenvalue_rounding,
    excess_exponent,
    transformed_back,
    triangular_form,
    triangular_sylvester,
)

#: A pole that needs more is so near the boundary that the second pass must judge it.
_MOST_DOUBLINGS, _MOST_DOUBLINGS_IN_SINGLE = 30, 20
#: Its square is below rounding.
_SMALL_POWER = 2.0**-28
#: Beside a bound on the terms of each entry.
_SMALL_RESIDUAL = 3 * DOUBLE_EPS
#: If doubling may leave more in double precision, the Schur form does better.
_MOST_ERROR = 2.0**-34
_MOST_SOLUTIONS = 3
#: Up to this order a discrete equation is solved column by column at once.
_MOST_COLUMNS = 16
#: A point of the unit circle at which no common system has a pole.
_PIVOT = complex(np.exp(2j))
_SUBSTITUTION = {"lower": False, "unit_diagonal": False, "passes": (0,)}


def _residual(is_discrete: bool, a: Any, q: Any, x: Any) -> Any:
    """The right side whose solution ``x`` lacks."""
    return q + (a @ x @ adjoint(a) - x) if is_discrete else q - (a @ x + x @ adjoint(a))


def _terms(is_discrete: bool, a: Any, x: Any) -> Any:
    """A bound on those of each entry of the equation, which follows the units of the states."""
    sizes = abs(x)
    rows = sizes.max(axis=1) + sizes.max(axis=0)
    # Only for a definite x does the diagonal bound the rest.
    roots = np.fmax(np.sqrt(sizes.diagonal()), rows / (2 * np.sqrt(sizes.max())))
    moved = abs(a) @ roots
    if is_discrete:
        return moved[:, None] * moved + roots[:, None] * roots
    return moved[:, None] * roots + roots[:, None] * moved


def _by_doubling(is_discrete: bool, options: PrecisionOptions, a: Any, q: Any) -> list[Any]:
    """The solution, and whether it is sure."""
    most = _MOST_DOUBLINGS_IN_SINGLE if options["is_single"] else _MOST_DOUBLINGS
    most_error = NEGLIGIBLE**0.5 if options["is_single"] else _MOST_ERROR
    # About the size of the eigenvalues, in any units. Its sign serves an a that is wholly unstable.
    shift = np.copysign(np.sqrt(abs(a * a.T).sum() / constant(float(len(a)))), -a.trace().real)

    def step(x: Any, is_sure: Any, residual: Any) -> list[Any]:
        form = adjoint(a), None, residual
        form = form if is_discrete else cayley(adjoint(a), None, -residual, shift)
        found = doubled(*form, _SMALL_POWER, most)
        x = x + found.x
        residual, terms = _residual(is_discrete, a, q, x), _terms(is_discrete, a, x)
        # The rounding errors of an ill-conditioned equation can outweigh its right side.
        is_sound = found.is_stable & (terms.max() * DOUBLE_EPS <= largest_part(q) * most_error)
        is_exact = (abs(residual) <= terms * _SMALL_RESIDUAL).all()
        return [is_sound & ~is_exact, x, is_sound & is_exact, residual]

    return iterate(_MOST_SOLUTIONS, step, [np.zeros_like(q), literal(False, bool), q])[:2]


def _triangular_solution(is_discrete: bool, t: Any, f: Any) -> Any:
    """With the columns reversed, ``t.H`` is an upper triangle, and each needs only those before."""
    s, f = adjoint(t)[::-1, ::-1], f[:, ::-1]
    if not is_discrete:
        return triangular_sylvester(t, s, f)[:, ::-1]

    def with_column(j: Any, y: Any) -> list[Any]:
        side, matrix = f[:, j] + t @ (y @ s[:, j]), identity(len(t), len(t), t.dtype) - t * s[j, j]
        y[:, j] = call(SUBSTITUTE, _SUBSTITUTION, a=matrix, b=side[:, None])[0][:, 0]
        return [y]

    return for_each(len(t), with_column, [np.zeros_like(f)])[0][:, ::-1]


def _bilinear_solver(t: Any) -> Callable[[Any], Any]:
    """Of the discrete equation by a continuous one. It is fast, but fails for a pole near ours."""
    unit = identity(len(t), len(t), t.dtype)
    factor = call(SUBSTITUTE, _SUBSTITUTION, a=t - unit * _PIVOT, b=unit)[0]
    form = unit + factor * (2 * _PIVOT)
    return lambda f: _triangular_solution(False, form, factor @ (f * -2) @ adjoint(factor))


def _by_schur_form(is_discrete: bool, options: PrecisionOptions, a: Any, q: Any) -> list[Any]:
    """The solution, and whether there is just one."""
    of_time = 0 if is_discrete else excess_exponent(largest_part(a))
    of_side = excess_exponent(largest_part(q))
    a, states = balanced(ldexp(a, -of_time))
    exponents = states[:, None] + states + of_side
    q, (t, z, code) = ldexp(q, -exponents), triangular_form(a)
    poles, sizes = t.diagonal(), abs(z)
    rounding = eigenvalue_rounding(a, t, z, given_epsilon(options["is_single"]))
    noise = np.where(rounding[:, None] + rounding > 0, sizes.T @ abs(a) @ sizes, 0)
    # Errors of half a last place, whose signs mostly cancel.
    noise = noise * constant(DOUBLE_EPS / (4 * len(a)))
    if is_discrete:
        gaps, rounding = poles[:, None] * poles.conj() - 1, rounding[:, None] * abs(poles)
    else:
        gaps, rounding = poles[:, None] + poles.conj(), rounding[:, None]
    is_regular = (code == 0) & (abs(gaps) > rounding + rounding.T).all()

    # In this basis the rounding of the residual is like a change of a. In another it is far worse.
    turned, side = t + adjoint(z) @ (a @ z - z @ t), adjoint(z) @ q @ z

    def refined(solution: Callable[[Any], Any]) -> list[Any]:
        def step(y: Any, change: Any) -> list[Any]:
            correction = solution(_residual(is_discrete, turned, side, y))
            y, change = y + correction, largest_part(correction)
            return [change > largest_part(y) * NEGLIGIBLE, y, change]

        y, change = iterate(_MOST_SOLUTIONS, step, [np.zeros_like(t), largest_part(t)])
        # No correction shows what the rounding of a itself does.
        moved = noise @ (y @ adjoint(t) if is_discrete else y)
        return [y, change, largest_part(solution(moved + (t @ y if is_discrete else y) @ noise.T))]

    solvers: list[Any] = [functools.partial(_triangular_solution, is_discrete, t)]
    if is_discrete and len(a) > _MOST_COLUMNS:
        solvers.insert(0, _bilinear_solver(t))
    found, is_open = [np.zeros_like(t), largest_part(t), largest_part(t)], is_regular
    for solver in solvers:
        y, change, spread = found = branch(is_open, functools.partial(refined, solver), found)
        is_open = is_open & ~(change <= largest_part(y) * NEGLIGIBLE)
    is_settled = np.maximum(change, spread) <= largest_part(y) * TOLERABLE
    x = ldexp(transformed_back(z, y, z, a.dtype), exponents - of_time)
    return [x, is_regular & is_settled & np.isfinite(largest_part(x))]


def _lyapunov(
    is_discrete: bool, verdict: Verdict, options: PrecisionOptions, a: Any, q: Any
) -> list[Any]:
    for operand in a, q:
        verdict.screen(operand)
    a, q = in_double(a), in_double(q)
    if verdict.stage == "first":
        x, is_sure = _by_doubling(is_discrete, options, a, q)
        verdict.doubt(~is_sure)
    else:
        x, is_solved = _by_schur_form(is_discrete, options, a, q)
        verdict.report(~is_solved)
    return [np.where((q == adjoint(q)).all(), hermitian_part(x), x)]


def _operation(name: str, is_discrete: bool) -> Operation[PrecisionOptions]:
    relation = "multiply to 1" if is_discrete else "add up to 0"
    return Operation[PrecisionOptions](
        name,
        (SQUARE, Field("q", "nn")),
        (Field("x", "nn"),),
        f"an eigenvalue of a and the conjugate of one {relation}, to working precision, "
        "or the solution overflows",
        functools.partial(_lyapunov, is_discrete),
        has_two_passes=always,
        shape_errors=VALUE_ERRORS,
        places=lambda problem: 1,
    )


CONTINUOUS_LYAPUNOV = _operation("solve_continuous_lyapunov", is_discrete=False)
DISCRETE_LYAPUNOV = _operation("solve_discrete_lyapunov", is_discrete=True)


def _call(operation: Operation[PrecisionOptions], a: Any, q: Any, policy: Policy) -> Call:
    operands = as_matrices(a=a, q=q)
    return Call(operation, operands, PrecisionOptions(is_single=is_single(operands["a"])), policy)


@public
def solve_continuous_lyapunov(a: ArrayLike, q: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Solve each continuous Lyapunov equation ``a @ x + x @ a.H = q``.

    Parameters
    ----------
    a : (..., n, n) array_like
        The matrix need not be stable, but the solver is faster if it is.
    q : (..., n, n) array_like

    Returns
    -------
    x : (..., n, n) dask array
        The solution, which is exactly Hermitian if ``q`` is.

    Notes
    -----
    The solution is computed in double precision. It is unique unless two eigenvalues of ``a``
    satisfy ``w[i] + conj(w[j]) = 0``, as an eigenvalue on the imaginary axis does with itself. If
    that holds to working precision, the equation fails with the info code 1, whereas SciPy solves a
    nearby equation.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solve_continuous_lyapunov([[-1.0, 1.0], [0.0, -2.0]], [[0, 0], [0, -12]]).compute()
    array([[1., 1.],
           [1., 3.]])
    """
    return _call(CONTINUOUS_LYAPUNOV, a, q, Policy(**keywords))


@public
def solve_discrete_lyapunov(
    a: ArrayLike,
    q: ArrayLike,
    method: Literal["direct", "bilinear"] | None = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Solve each discrete Lyapunov equation ``x = a @ x @ a.H + q``.

    Parameters
    ----------
    a : (..., n, n) array_like
        The matrix need not be stable, but the solver is faster if it is.
    q : (..., n, n) array_like
    method : {"direct", "bilinear"}, optional
        Accepted for compatibility with SciPy. Both values give the same result.

    Returns
    -------
    x : (..., n, n) dask array
        The solution, which is exactly Hermitian if ``q`` is.

    Notes
    -----
    The solution is computed in double precision. It is unique unless two eigenvalues of ``a``
    satisfy ``w[i] * conj(w[j]) = 1``, as an eigenvalue on the unit circle does with itself. If that
    holds to working precision, the equation fails with the info code 1.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solve_discrete_lyapunov([[[0.5]], [[1.0]]], 3.0, on_error="nan").compute().ravel()
    array([ 4., nan])
    """
    name = method.lower() if isinstance(method, str) else method
    look_up(DISCRETE_LYAPUNOV.name, "method", name, dict.fromkeys((None, "direct", "bilinear")))
    return _call(DISCRETE_LYAPUNOV, a, q, Policy(**keywords))

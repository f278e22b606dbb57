"""The algebraic Riccati equations of optimal control and steady-state filtering."""

from __future__ import annotations

import functools
from typing import Any, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, as_matrices, public
from dasklinalg._common.dtypes import DOUBLE_EPS, given_epsilon, is_single
from dasklinalg._frontend.tracers.arranging import adjoint
from dasklinalg._frontend.tracers.constants import constant
from dasklinalg._frontend.tracers.elementwise import exponent_of, ldexp
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._ir.operations import VALUE_ERRORS, Field, Operation
from dasklinalg._linalg.operations.conditioning import one_norm
from dasklinalg._linalg.operations.doubling import hermitian_part, in_double, inverse, solved
from dasklinalg._linalg.operations.fields import SQUARE
from dasklinalg._linalg.operations.stabilizing import Equation, stabilizing_solution

#: In units of the last place of the norm, as in SciPy.
_MOST_ASYMMETRY = 100
_NO_SOLUTION, _INVALID = 1, 2


class RiccatiOptions(TypedDict):
    balanced: bool
    #: It tells the derivative which of the optional operands it has.
    has_e: bool
    #: Whether ``q`` or ``r`` was given in single precision, and is Hermitian only to that.
    is_single: bool


def is_not_hermitian(a: Any, is_single: bool) -> Any:
    last_place = ldexp(constant(given_epsilon(is_single)), exponent_of(one_norm(a)))
    return one_norm(a - adjoint(a)) > last_place * _MOST_ASYMMETRY


def is_numerically_singular(a: Any) -> Any:
    """As it stands, without equilibration, as in SciPy."""
    a = ldexp(a, -exponent_of(largest_part(a)))
    return ~(one_norm(a) * one_norm(inverse(a)) * DOUBLE_EPS < 1)


def standard_form(is_discrete: bool, a: Any, b: Any, q: Any, r: Any, e: Any, s: Any) -> Equation:
    """The equation of ``e.H @ x @ e``."""
    if e is not None:
        (both,) = solved(e, np.concatenate([a, b], axis=1))
        a, b = both[:, : len(a)], both[:, len(a) :]
    return Equation(a, b, hermitian_part(q), hermitian_part(r), s, is_discrete)


def from_standard_form(x: Any, e: Any) -> Any:
    if e is None:
        return x
    (half,) = solved(adjoint(e), x)
    return hermitian_part(solved(adjoint(e), adjoint(half))[0])


def _riccati(
    is_discrete: bool, verdict: Verdict, options: RiccatiOptions, **operands: Any
) -> list[Any]:
    for operand in operands.values():
        verdict.screen(operand)
    a, b, q, r, e, s = (in_double(operands.get(name)) for name in "abqres")
    flaws = [is_not_hermitian(x, options["is_single"]) for x in (q, r)]
    flaws += [is_numerically_singular(x) for x in (e, None if is_discrete else r) if x is not None]
    verdict.report(np.where(functools.reduce(np.logical_or, flaws), _INVALID, 0))
    equation = standard_form(is_discrete, a, b, q, r, e, s)
    x, is_solved = stabilizing_solution(equation, options["balanced"])
    x = from_standard_form(x, e)
    verdict.report(np.where(is_solved & np.isfinite(largest_part(x)), 0, _NO_SOLUTION))
    return [x]


def _operation(name: str, is_discrete: bool) -> Operation[RiccatiOptions]:
    b, s = (Field(name, "nc", roles="mr") for name in "bs")
    return Operation[RiccatiOptions](
        name,
        (SQUARE, b, Field("q", "nn"), Field("r", "cc", roles="ru"), Field("e", "nn"), s),
        (Field("x", "nn"),),
        "the equation has no stabilizing solution, or none that working precision determines",
        functools.partial(_riccati, is_discrete),
        shape_errors=VALUE_ERRORS,
        cause_beyond_pivots="q or r is not Hermitian, or "
        + ("e is singular" if is_discrete else "r or e is singular"),
        places=lambda problem: _NO_SOLUTION,
    )


CONTINUOUS_ARE = _operation("solve_continuous_are", is_discrete=False)
DISCRETE_ARE = _operation("solve_discrete_are", is_discrete=True)


def _call(
    operation: Operation[RiccatiOptions], balanced: bool, policy: Policy, **given: ArrayLike
) -> Call:
    operands = as_matrices(**given)
    if operands["b"].shape[-1] == 0:
        raise ValueError(f"{operation.name}: b has no columns. Solve the Lyapunov equation.")
    is_rough = is_single(operands["q"]) or is_single(operands["r"])
    options = RiccatiOptions(balanced=bool(balanced), has_e="e" in operands, is_single=is_rough)
    return Call(operation, operands, options, policy)


@public
def solve_continuous_are(
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: ArrayLike = None,
    s: ArrayLike = None,
    balanced: bool = True,
    **keywords: Unpack[Keywords],
) -> Any:
    """Stabilizing solution of each continuous algebraic Riccati equation.

    With the gain ``k = inv(r) @ (b.H @ x @ e + s.H)``, the equation is
    ``a.H @ x @ e + e.H @ x @ a - k.H @ r @ k + q = 0``, and the poles of ``inv(e) @ (a - b @ k)``
    are in the left half-plane.

    Parameters
    ----------
    a : (..., n, n) array_like
    b : (..., n, m) array_like
    q : (..., n, n) array_like
        It must be Hermitian, but need not be definite.
    r : (..., m, m) array_like
        It must be Hermitian and nonsingular.
    e : (..., n, n) array_like, optional
        It must be nonsingular. The default is the identity.
    s : (..., n, m) array_like, optional
        The default is zero.
    balanced : bool
        Scale the states by powers of two first, so that the result does not depend on their units.

    Returns
    -------
    x : (..., n, n) dask array
        The solution, which is Hermitian.

    Notes
    -----
    The method is doubling with defect correction, in double precision. If the best solution leaves
    poles on the imaginary axis, that solution is returned.

    An equation fails with the info code 1 if it has no stabilizing solution, or if the solution is
    so ill-conditioned that fewer than about four of its digits can be determined. It fails with the
    code 2 if ``q`` or ``r`` is not Hermitian, or if ``r`` or ``e`` is singular.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> a, b = [[0.0, 1.0], [0.0, 0.0]], [[0.0], [1.0]]
    >>> dl.solve_continuous_are(a, b, [[1.0, 0.0], [0.0, 2.0]], 1.0).compute().round(3)
    array([[2., 1.],
           [1., 2.]])
    """
    return _call(CONTINUOUS_ARE, balanced, Policy(**keywords), a=a, b=b, q=q, r=r, e=e, s=s)


@public
def solve_discrete_are(
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: ArrayLike = None,
    s: ArrayLike = None,
    balanced: bool = True,
    **keywords: Unpack[Keywords],
) -> Any:
    """Stabilizing solution of each discrete algebraic Riccati equation.

    With ``w = r + b.H @ x @ b`` and the gain ``k = inv(w) @ (b.H @ x @ a + s.H)``, the equation is
    ``a.H @ x @ a - e.H @ x @ e - k.H @ w @ k + q = 0``, and the poles of ``inv(e) @ (a - b @ k)``
    are inside the unit circle.

    Parameters
    ----------
    a : (..., n, n) array_like
        It may be singular.
    b : (..., n, m) array_like
    q : (..., n, n) array_like
        It must be Hermitian, but need not be definite.
    r : (..., m, m) array_like
        It must be Hermitian. It may be singular, as long as ``w`` is not.
    e : (..., n, n) array_like, optional
        It must be nonsingular. The default is the identity.
    s : (..., n, m) array_like, optional
        The default is zero.
    balanced : bool
        Scale the states by powers of two first, so that the result does not depend on their units.

    Returns
    -------
    x : (..., n, n) dask array
        The solution, which is Hermitian.

    Notes
    -----
    The method is doubling with defect correction, in double precision. If the best solution leaves
    poles on the unit circle, that solution is returned.

    An equation fails with the info code 1 if it has no stabilizing solution, or if the solution is
    so ill-conditioned that fewer than about four of its digits can be determined. It fails with the
    code 2 if ``q`` or ``r`` is not Hermitian, or if ``e`` is singular.

    Examples
    --------
    The second system is unstable, and its input does not reach it.

    >>> import dasklinalg as dl
    >>> x, info = dl.solve_discrete_are(2.0, [[[1.0]], [[0.0]]], 0, 1, return_info=True).compute()
    >>> x.ravel().round(3), info
    (array([ 3., nan]), array([0, 1], dtype=int32))
    """
    return _call(DISCRETE_ARE, balanced, Policy(**keywords), a=a, b=b, q=q, r=r, e=e, s=s)

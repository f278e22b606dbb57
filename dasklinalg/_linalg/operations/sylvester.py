"""Sylvester's equation, by Bartels and Stewart's method."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, public
from dasklinalg._common.dtypes import given_epsilon, is_single
from dasklinalg._frontend.tracers.arranging import adjoint
from dasklinalg._frontend.tracers.constants import literal
from dasklinalg._frontend.tracers.elementwise import ldexp, times_real
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import VALUE_ERRORS, Field, Operation, always
from dasklinalg._linalg.operations.fields import SOLUTION, SQUARE
from dasklinalg._linalg.operations.schur_forms import (
    PrecisionOptions,
    balanced,
    eigenvalue_rounding,
    excess_exponent,
    transformed_back,
    triangular_form,
    triangular_sylvester,
)

#: The equation is singular if this many roundings of its terms can outweigh its right side.
#: In single precision the margin is small, as ordinary regular equations come that near.
_ROUNDINGS, _ROUNDINGS_IN_SINGLE = 64, 2


def _solve_sylvester(
    verdict: Verdict, options: PrecisionOptions, a: Any, b: Any, q: Any
) -> list[Any]:
    """The first pass doubts a badly conditioned equation. The second balances it, and decides."""
    eps, is_careful = given_epsilon(options["is_single"]), verdict.stage != "first"
    largest, right = np.maximum(verdict.screen(a), verdict.screen(b)), verdict.screen(q)
    of_matrices, of_side = excess_exponent(largest), excess_exponent(right)
    one = literal(1, largest.dtype)
    a, b = (times_real(x, ldexp(one, -of_matrices)) for x in (a, b))
    q = times_real(q, ldexp(one, -of_side))
    if is_careful:
        (a, rows), (b, columns) = balanced(a), balanced(b)
        q = ldexp(q, columns - rows[:, None])
    (r, u, code_of_a), (s, v, code_of_b) = triangular_form(a), triangular_form(b)
    y = triangular_sylvester(r, s, adjoint(u) @ q @ v)
    x, sums = transformed_back(u, y, v, a.dtype), r.diagonal()[:, None] + s.diagonal()
    if not is_careful:
        small = largest * ldexp(one, -of_matrices) * eps**0.5
        is_near = (np.maximum(abs(sums.real), abs(sums.imag)) <= small).any()
        verdict.doubt(is_near | ~(largest_part(x) * small <= largest_part(q)))
        return [times_real(x, ldexp(one, of_side - of_matrices))]
    rounding = eigenvalue_rounding(a, r, u, eps)[:, None] + eigenvalue_rounding(b, s, v, eps)
    verdict.report((code_of_a != 0) | (code_of_b != 0) | (abs(sums) <= rounding).any())
    # Rounding moves an ill-conditioned eigenvalue further, and then the solution is huge.
    errors = times_real(
        abs(x), eps * (_ROUNDINGS_IN_SINGLE if options["is_single"] else _ROUNDINGS)
    )
    is_lost = (abs(a) @ errors + errors @ abs(b)).max() > largest_part(q)
    x = ldexp(x, rows[:, None] - columns + (of_side - of_matrices))
    verdict.report(is_lost & (rounding > 0).any() | ~np.isfinite(largest_part(x)))
    return [x]


SOLVE_SYLVESTER = Operation[PrecisionOptions](
    "solve_sylvester",
    (SQUARE, Field("b", "rr", roles="ru"), Field("q", "nr", roles="mr")),
    (SOLUTION,),
    "a and -b share an eigenvalue to working precision, or the solution overflows",
    _solve_sylvester,
    has_two_passes=always,
    shape_errors=VALUE_ERRORS,
    trivial_if_empty="nr",
    places=lambda problem: 1,
)


@public
def solve_sylvester(a: ArrayLike, b: ArrayLike, q: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Solve each Sylvester equation ``a @ x + x @ b = q``.

    Parameters
    ----------
    a : (..., n, n) array_like
    b : (..., r, r) array_like
    q : (..., n, r) array_like

    Returns
    -------
    x : (..., n, r) dask array

    Notes
    -----
    The solution is unique unless ``a`` and ``-b`` share an eigenvalue. If they share one to working
    precision, the equation fails with the info code 1, whereas SciPy solves a nearby equation.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solve_sylvester([[1.0, 1.0], [0.0, 2.0]], [[3.0]], [[6.0], [10.0]]).compute().round(3)
    array([[1.],
           [2.]])
    """
    operands = {"a": as_array(a), "b": as_array(b), "q": as_array(q)}
    options = PrecisionOptions(is_single=is_single(operands["a"]) or is_single(operands["b"]))
    return Call(SOLVE_SYLVESTER, operands, options, Policy(**keywords))

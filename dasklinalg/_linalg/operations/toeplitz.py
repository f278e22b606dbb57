"""Linear systems with a Toeplitz matrix, by Levinson's recursion and iterative refinement."""

from __future__ import annotations

from typing import Any, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, given, public
from dasklinalg._common.dtypes import DOUBLE_EPS, given_epsilon, is_single
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, lifted, literal, positions
from dasklinalg._frontend.tracers.elementwise import ldexp, unit_exponent
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.loops import iterate
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import VALUE_ERRORS, Field, NoOptions, Operation
from dasklinalg._linalg.operations.conditioning import report_ill
from dasklinalg._linalg.operations.fields import RIGHT_SIDE, SOLUTION
from dasklinalg._linalg.operations.solvers import solver_call

#: The backward error that a solution may have, as a share of the matrix.
_MOST_ERROR = 2 * DOUBLE_EPS
#: Each gains the digits that the recursion does not lose, so these make up for the loss of 12.
_MOST_SOLVES = 5


class ToeplitzOptions(TypedDict):
    #: Whether the matrix was given in single precision, which then is its working precision.
    is_single: bool
    #: Whether the first row is given.
    has_row: bool


def first_row(c: Any, r: Any) -> Any:
    """Its first entry is the column's."""
    return np.where(positions(len(c)) == 0, c, c.conj() if r is None else r)


#: ``x`` is ``start`` plus the solution for ``b``, and ``product`` is the matrix times ``x``.
#: ``edges`` are the first column and the first row, and only the leading block of that ``order``
#: counts. Nothing is screened or scaled.
#:
#: For each leading block in turn, the recursion has the solution, and the first and the last column
#: of the inverse, which are scaled to start and to end with 1. The pivot undoes that scaling. Near
#: a singular matrix, the inverse is their outer product over the pivot, whose norm is ``size``.
LEVINSON = Operation[NoOptions](
    "levinson",
    (Field("edges", "mn"), RIGHT_SIDE, Field("start", "nr"), Field("order", "", "real")),
    (SOLUTION, Field("product", "nr"), Field("size", "", "real")),
)


def _solve_toeplitz(
    verdict: Verdict, options: ToeplitzOptions, c: Any, b: Any, r: Any = None, order: Any = None
) -> list[Any]:
    """The recursion cannot pivot, so it loses digits to any leading block that is badly
    conditioned. The residual shows that, and further solves repair it."""
    double, n = np.promote_types(c.dtype, np.float64), constant(len(c), np.int32)
    edges, b = lifted(np.stack([c, first_row(c, r)]), double), lifted(b, double)
    order = n if order is None else order
    exponent = unit_exponent(verdict.screen(edges))
    verdict.mark_lost_columns(is_lost := ~np.isfinite(sizes := largest_part(b, axis=0)))
    edges, b = ldexp(edges, -exponent), ldexp(b, -unit_exponent(sizes))
    norm = abs(edges).sum()
    # Neither the matrix's own rounding nor that error may come near a singular matrix.
    least_distance = norm * constant(2 * max(2 * _MOST_ERROR, given_epsilon(options["is_single"])))

    def refine(x: Any, residual: Any, is_wrong: Any, _: Any) -> list[Any]:
        new, product, size, code = call(LEVINSON, {}, edges=edges, b=residual, start=x, order=order)
        is_ill = (code == 0) & (order > 0) & ~(least_distance * size < 1)
        code = np.where(is_ill, n + 1, code)
        x = np.where(is_wrong, new, x)
        residual = np.where(positions(len(c))[:, None] < order, b - product, 0)
        allowed = _MOST_ERROR * norm * abs(x).sum(axis=0)
        is_wrong = is_wrong & ~(abs(residual).sum(axis=0) <= allowed)
        return [is_wrong.any() & (code == 0), x, residual, is_wrong, code]

    start = [np.zeros_like(b), b, ~is_lost, literal(0, np.int32)]
    x, _, is_wrong, code = iterate(_MOST_SOLVES, refine, start)
    verdict.report(code)
    report_ill(verdict, b, is_wrong.any())
    return [np.where(is_lost, b * np.nan, ldexp(x, unit_exponent(sizes) - exponent))]


#: A selection gives the ``order`` of the leading block that counts, and zeros beyond it.
SOLVE_TOEPLITZ = Operation[ToeplitzOptions](
    "solve_toeplitz",
    (Field("c", "n"), Field("r", "n"), RIGHT_SIDE, Field("order", "", "index")),
    (SOLUTION,),
    "leading minor {info} is singular. If the whole matrix is regular, use solve",
    _solve_toeplitz,
    shape_errors=VALUE_ERRORS,
    trivial_if_empty="nr",
    cause_beyond_pivots="the matrix or a leading minor is singular to working precision. If the "
    "whole matrix is regular, use solve",
)


def column_and_row(c_or_cr: Any) -> tuple[Any, Any]:
    if not isinstance(c_or_cr, tuple):
        return c_or_cr, None
    if len(c_or_cr) != 2:
        raise ValueError("solve_toeplitz: a tuple as the first argument must be the pair (c, r)")
    return c_or_cr


def toeplitz_call(c: Any, r: Any, b: Any, vector: bool, policy: Policy, order: Any = None) -> Call:
    operands = {name: as_array(x) for name, x in given(c=c, r=r).items()}
    options = ToeplitzOptions(
        is_single=all(map(is_single, operands.values())), has_row=r is not None
    )
    return solver_call(SOLVE_TOEPLITZ, operands | given(order=order), b, vector, options, policy)


@public
def solve_toeplitz(
    c_or_cr: ArrayLike | tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    *,
    vector: bool = False,
    **keywords: Unpack[Keywords],
) -> Any:
    """Solve ``a @ x = b`` for each Toeplitz matrix, by Levinson's recursion.

    Parameters
    ----------
    c_or_cr : (..., n) array_like, or a tuple of two
        The first column ``c``, or the tuple ``(c, r)`` with the first row too. ``r[0]`` is not
        read. Without ``r``, the row is the conjugate of the column.
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        If ``b`` holds vectors, the shape is ``(..., n)``.

    Notes
    -----
    The time grows as ``n**2``, and the memory as ``n``. NaN or Inf in a column of ``b`` makes only
    that column of ``x`` NaN.

    The recursion cannot pivot, so a matrix fails if a leading minor is singular. The info code is
    the order of that minor. Each solution is refined until its residual is as small as that of
    `solve`. A matrix fails with the code ``n + 1`` if the refinement does not succeed, or if the
    matrix is singular to working precision.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solve_toeplitz([[2.0, 1.0], [4.0, 2.0]], [4.0, 5.0]).compute()
    array([[1. , 2. ],
           [0.5, 1. ]])
    """
    return toeplitz_call(*column_and_row(c_or_cr), b, vector, Policy(**keywords))

"""SciPy's ``nnls`` for stacks of vectors."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Unpack

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.common import ArrayLike, Keywords
from dasklinalg._common.dtypes import working_dtype
from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.derivatives.rules import order, outputs_of
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.elementwise import ldexp
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._frontend.tracers.refusals import at_one_line
from dasklinalg._linalg.fits.calls import (
    Causes,
    Fit,
    count_option,
    design_and_data,
    public_fit,
    report,
)
from dasklinalg._linalg.fits.lawson_hanson import non_negative
from dasklinalg._linalg.fits.normal_equations import if_well_conditioned
from dasklinalg._linalg.fits.triangles import MANY, length_of, unit_of

CAUSES: Causes = {1: (RuntimeError, "the solution has not been found in maxiter iterations")}


class NnlsResult(NamedTuple):
    x: Any
    rnorm: Any


def most_solutions(maxiter: Any, columns: int) -> int:
    return count_option("nnls", "maxiter", maxiter, 10 * (columns + 3))


def _reduced(a: Any, b: Any) -> tuple[Any, Any, Any]:
    """``R``, ``Q.T @ b``, and the length of what ``Q`` does not reach."""
    if order() or a.shape[0] <= a.shape[1]:
        q, upper = outputs_of("qr", {"mode": "reduced"}, a=a)
        return upper, b @ q, length_of(b - q @ (b @ q)) if len(q) > len(upper) else 0
    # This spares forming Q, but has no derivative.
    vectors, tau, upper, exponent = outputs_of("scaled_qr", {"forms_q": False}, a=a)
    reached, own, left, left_exponent, *_ = outputs_of(
        "project", {"has_q": True}, b=b[:, None], vectors=vectors, tau=tau
    )
    outside = ldexp(np.sqrt(left), left_exponent / 2)[0]
    return ldexp(upper, exponent), ldexp(reached[:, 0], own), outside


@at_one_line()
def solution(a: Any, b: Any, maxiter: int) -> tuple[Any, Any, Any]:
    """``x``, the norm of the residual and the code, in double precision."""
    a, b = lifted(a, np.float64), lifted(b, np.float64)
    units, unit = unit_of(a, axis=0), unit_of(b)
    is_finite = np.isfinite(largest_part(a, axis=0)).all() & np.isfinite(largest_part(b))
    if a.shape[1] <= MANY:
        matrix, side, outside = _reduced(a * (1 / units), b * (1 / unit))
    else:
        # A kernel stores these quotients, each column in one piece. Products it would repeat.
        matrix, side, outside = (a.T / units[:, None]).T, b / unit, 0
    x, is_found = np.full_like(units, math.nan), np.zeros_like(is_finite)
    problem = matrix, side, units / units.max(), maxiter
    if len(a) >= len(units) > MANY and not order():
        x, is_found = if_well_conditioned(*problem, is_finite)
    x, is_found = branch(is_finite & ~is_found, lambda: non_negative(*problem), [x, is_found])
    code = np.where(is_finite, np.where(is_found, 0, 1), NON_FINITE)
    rnorm = np.sqrt(np.square(side - x @ matrix.T).sum() + outside * outside)
    return x * (unit / units), rnorm * unit, code


def _one_vector(a: Any, b: Any, maxiter: int, dtype: np.dtype[Any]) -> NnlsResult:
    x, rnorm, code = solution(a, b, maxiter)
    report(code, CAUSES)
    return NnlsResult(x.astype(dtype), rnorm.astype(dtype))


@public_fit
def nnls(
    a: ArrayLike, b: ArrayLike, *, maxiter: int | None = None, **keywords: Unpack[Keywords]
) -> Any:
    """The ``x >= 0`` that minimizes ``|a @ x - b|``, as ``scipy.optimize.nnls`` gives it.

    Parameters
    ----------
    a : (..., m, n) array_like
        A real matrix of any shape and rank. If all vectors share one matrix, the work that depends
        only on the matrix is done once.
    b : (..., m) array_like
        Real vectors.
    maxiter : int, optional
        The limit on the number of iterations, each of which solves a least-squares problem. The
        default is ``10 * (n + 3)``.

    Returns
    -------
    x : (..., n) dask array
        The solution. Entries at the bound are exactly zero. If several solutions are equally good,
        the columns of ``a`` that this one uses are independent.
    rnorm : (...) dask array
        The 2-norm of ``a @ x - b``.

    Notes
    -----
    The method is that of Lawson and Hanson, in double precision. A problem fails with the info code
    1 if it needs more than ``maxiter`` iterations.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> x, rnorm = dl.nnls([[1, 0], [0, 1], [0, 0]], [[2, 1, 0], [2, -3, 4]]).compute()
    >>> x, rnorm
    (array([[2., 1.],
           [2., 0.]]), array([0., 5.]))
    """
    design, data = design_and_data("nnls", a, b)
    options = {
        "maxiter": most_solutions(maxiter, design.shape[-1]),
        "dtype": working_dtype(design, data),
    }
    operands: Any = {"a": (a, "mn"), "b": (b, "m")}
    return Fit(_one_vector, operands, options, ["n", ""], Policy(**keywords))

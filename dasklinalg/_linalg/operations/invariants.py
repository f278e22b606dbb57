"""One number per matrix: determinants, norms and condition numbers."""

from __future__ import annotations

import math
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.linalg import LinAlgError

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, look_up, public
from dasklinalg._frontend.tracers.elementwise import ldexp, squared_magnitude, unit_exponent
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import VALUE_ERRORS, Field, NoOptions, Operation, in_single
from dasklinalg._ir.shapes import matrix_shape
from dasklinalg._linalg.operations.conditioning import UNCHECKED
from dasklinalg._linalg.operations.factors import SCALED_SVD
from dasklinalg._linalg.operations.fields import NO_SVD, RECTANGULAR, SQUARE
from dasklinalg._linalg.operations.solvers import INV

Order = float | Literal["fro", "nuc"] | None

_ORDERS = {order: order for order in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)} | {
    "f": "fro"
}


DET = Operation[NoOptions](
    "det",
    (SQUARE,),
    (Field("det", "", is_unit_if_empty=True),),
    allows_singular=lambda _: True,
    has_two_passes=in_single,
)


@public
def det(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Determinant of each matrix: the signed product of the pivots of its LU factorization.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    det : (...) dask array

    Notes
    -----
    Unlike in NumPy, no intermediate value overflows or underflows unless the determinant itself
    does. Up to 4 x 4, a closed formula replaces the LU factorization wherever it is as accurate.

    A singular matrix is not a failure. If a pivot is exactly zero, the determinant is 0, and the
    info code is the number of the first such pivot, counted from 1.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.det([[[1.0, 3.0], [2.0, 4.0]], [[1.0, 2.0], [2.0, 4.0]]]).compute() == [-2, 0]
    array([ True,  True])
    """
    return Call(DET, {"a": a}, NoOptions(), Policy(**keywords))


SLOGDET = Operation[NoOptions](
    "slogdet",
    (SQUARE,),
    (Field("sign", "", is_unit_if_empty=True), Field("logabsdet", "", "real")),
    allows_singular=lambda _: True,
    has_two_passes=in_single,
)


@public
def slogdet(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Sign and logarithm of each determinant: ``det = sign * exp(logabsdet)``.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    sign : (...) dask array
        A number of magnitude 1, or 0 if the determinant is 0.
    logabsdet : (...) dask array
        The natural logarithm of the determinant's magnitude.

    Notes
    -----
    A singular matrix is not a failure. If a pivot is exactly zero, the result is ``(0, -inf)``, and
    the info code is the number of the first such pivot, counted from 1.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> sign, logabsdet = dl.slogdet([[[0.0, 1e300], [1e300, 0.0]]]).compute()
    >>> sign, logabsdet.round(2)
    (array([-1.]), array([1381.55]))
    """
    return Call(SLOGDET, {"a": a}, NoOptions(), Policy(**keywords))


class NormOptions(TypedDict):
    #: "fro", "nuc", 1, -1, 2, -2, inf or -inf.
    order: Any


def _norm(verdict: Verdict, a: Any, order: Any) -> Any:
    if order == "fro":
        exponent = unit_exponent(largest_part(a))
        return ldexp(np.sqrt(squared_magnitude(ldexp(a, -exponent)).sum()), exponent)
    if order in ("nuc", 2, -2):
        s, exponent = verdict.call(SCALED_SVD, {"hermitian": False, "vectors": False}, a=a)
        return ldexp(s.sum() if order == "nuc" else s[0 if order == 2 else -1], exponent)
    sums = abs(a).sum(axis=0 if abs(order) == 1 else 1)
    return sums.max() if order > 0 else sums.min()


def _cond(verdict: Verdict, options: NormOptions, a: Any) -> list[Any]:
    order, largest = options["order"], verdict.screen(a)
    verdict.fillings["cond"] = largest  # Inf or NaN, as in NumPy.
    if order in (2, -2):
        s, _ = verdict.call(SCALED_SVD, {"hermitian": False, "vectors": False}, a=a)
        return [np.where(s[0] == 0, math.inf, s[0] / s[-1] if order == 2 else s[-1] / s[0])]
    a = ldexp(a, -unit_exponent(largest))
    (inverse,) = verdict.call(INV, UNCHECKED, a=a)
    is_bounded = np.isfinite(largest_part(inverse))
    product = _norm(verdict, a, order) * _norm(verdict, np.where(is_bounded, inverse, 0), order)
    return [np.where(is_bounded, product, math.inf)]


COND = Operation[NormOptions](
    "cond",
    (RECTANGULAR,),
    (Field("cond", "", "real"),),
    NO_SVD,
    _cond,
    allows_singular=lambda options: options["order"] not in (2, -2),
    has_two_passes=in_single,
)


@public
def cond(a: ArrayLike, p: Order = None, **keywords: Unpack[Keywords]) -> Any:
    """Condition number of each matrix: ``norm(a, p) * norm(inv(a), p)``.

    Parameters
    ----------
    a : (..., m, n) array_like
    p : {"fro", "nuc", 1, -1, 2, -2, inf, -inf}, optional
        The norm. The default is 2, which gives the largest singular value divided by the smallest,
        and -2 gives the reciprocal of that. The other norms need square matrices.

    Returns
    -------
    cond : (...) dask array
        Real.

    Notes
    -----
    A singular matrix is not a failure. Its condition number is ``inf`` wherever NumPy's is. A
    matrix that holds Inf also gives ``inf``. A matrix fails only if its SVD does not converge.
    Empty matrices raise ``LinAlgError`` at the call.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.cond([[[4.0, 0.0], [0.0, 1.0]], [[1.0, 2.0], [2.0, 4.0]]], p=1).compute()
    array([ 4., inf])
    """
    order = look_up("cond", "p", 2 if p is None else p, _ORDERS)
    a = as_array(a)
    if 0 in matrix_shape("cond", a, square=order not in (2, -2)):
        raise LinAlgError(f"cond is not defined on empty matrices: a has shape {a.shape}")
    return Call(COND, {"a": a}, NormOptions(order=order), Policy(**keywords))


def _matrix_norm(verdict: Verdict, options: NormOptions, a: Any) -> list[Any]:
    order, largest = options["order"], verdict.screen(a)
    norm = _norm(verdict, a, order)
    # An infinite entry is a lower bound of every true norm. A least sum may pass it by.
    if order != -2:
        is_least_sum = order in (-1, -math.inf)
        verdict.fillings["norm"] = np.where(is_least_sum & (largest > 0), norm, largest)
    return [norm]


MATRIX_NORM = Operation[NormOptions](
    "matrix_norm",
    (RECTANGULAR,),
    (Field("norm", "", "real"),),
    NO_SVD,
    _matrix_norm,
    has_two_passes=lambda problem: problem.is_single and problem.options["order"] == -2,
    shape_errors=VALUE_ERRORS,
)


@public
def matrix_norm(
    a: ArrayLike, *, keepdims: bool = False, ord: Order = "fro", **keywords: Unpack[Keywords]
) -> Any:
    """Norm of each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like
    keepdims : bool
        Leave the two matrix axes in the result, with length 1.
    ord : {"fro", "nuc", 1, -1, 2, -2, inf, -inf}
        ``"fro"`` is the Frobenius norm, and ``"nuc"`` is the sum of the singular values. 1 is the
        largest column sum of magnitudes, 2 the largest singular value, and ``inf`` the largest row
        sum of magnitudes. The negative orders give the smallest instead of the largest.

    Returns
    -------
    norm : (...) dask array
        Real.

    Notes
    -----
    A matrix that holds Inf but no NaN has the info code -1. Its norm is infinite, unless ``ord`` is
    negative. A matrix fails if the norm needs its SVD and the SVD does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.matrix_norm([[[1.0, -2.0], [3.0, 4.0]]], ord=1).compute()
    array([6.])
    """
    order = look_up("matrix_norm", "ord", "fro" if ord is None else ord, _ORDERS)
    a = as_array(a)
    m, n = matrix_shape("matrix_norm", a)
    # The negative orders are minima: over columns, over rows and over singular values.
    if (order, 0) in ((-1, n), (-math.inf, m), (-2, min(m, n))):
        raise ValueError(f"matrix_norm: ord={order} is a minimum of nothing for shape {a.shape}")
    policy = Policy(**keywords)
    return Call(MATRIX_NORM, {"a": a}, NormOptions(order=order), policy, keepdims=bool(keepdims))

"""The singular value decomposition, and what follows from it."""

from __future__ import annotations

import math
from typing import Any, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, given, public
from dasklinalg._common.dtypes import DOUBLE_EPS, epsilon, given_epsilon, is_single
from dasklinalg._frontend.tracers.arranging import adjoint, hermitian_from_lower
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, positions
from dasklinalg._frontend.tracers.elementwise import ldexp, times_real
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import Field, Operation, in_single
from dasklinalg._ir.shapes import matrix_shape
from dasklinalg._linalg.operations.dependence import ScaledMatrix
from dasklinalg._linalg.operations.factors import SCALED_SVD
from dasklinalg._linalg.operations.fields import NO_SVD, RECTANGULAR, SINGULAR_VALUES


class HermitianOptions(TypedDict):
    #: Whether only the lower triangle is read, without the imaginary part of the diagonal.
    hermitian: bool


class SvdOptions(HermitianOptions):
    #: The rows of Vh beyond k are canonical on their own.
    full_matrices: bool


def _svd_outputs(options: SvdOptions) -> tuple[Field, ...]:
    if not options["full_matrices"]:
        return Field("U", "mk"), SINGULAR_VALUES, Field("Vh", "kn")
    u = Field("U", "mm", roles="mp", is_unit_if_empty=True)
    return u, SINGULAR_VALUES, Field("Vh", "nn", roles="qn", is_unit_if_empty=True)


SVD = Operation[SvdOptions]("svd", (RECTANGULAR,), _svd_outputs, NO_SVD, has_two_passes=in_single)
SVDVALS = Operation[HermitianOptions](
    "svdvals", (RECTANGULAR,), (SINGULAR_VALUES,), NO_SVD, has_two_passes=in_single
)


@public
def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    **keywords: Unpack[Keywords],
) -> Any:
    """Singular value decomposition of each matrix: ``a = U @ diag(S) @ Vh``.

    Parameters
    ----------
    a : (..., m, n) array_like
    full_matrices : bool
        Make ``U`` and ``Vh`` square. If false they hold ``k = min(m, n)`` vectors each.
    compute_uv : bool
        If false, return ``S`` alone.
    hermitian : bool
        Assume that the matrices are Hermitian, and read only their lower triangles.

    Returns
    -------
    U : (..., m, m) or (..., m, k) dask array
    S : (..., k) dask array
        The singular values, which are real, in descending order.
    Vh : (..., n, n) or (..., k, n) dask array

    Notes
    -----
    The signs of the vectors are fixed by a rule, which NumPy does not have. In each column of
    ``U``, the first entry whose magnitude is within 1 % of the largest is real and positive. The
    vectors of repeated singular values are still not unique.

    A matrix fails if the iteration does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> U, S, Vh = dl.svd([[3.0, 0.0], [4.0, 5.0]]).compute()
    >>> S.round(3)
    array([6.708, 2.236])
    >>> U.round(3)
    array([[ 0.316,  0.949],
           [ 0.949, -0.316]])
    """
    a = as_array(a)
    matrix_shape("svd", a, square=hermitian)
    policy = Policy(**keywords)
    if not compute_uv:
        return Call(SVDVALS, {"a": a}, HermitianOptions(hermitian=bool(hermitian)), policy)
    options: SvdOptions = {"full_matrices": bool(full_matrices), "hermitian": bool(hermitian)}
    return Call(SVD, {"a": a}, options, policy)


@public
def svdvals(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Singular values of each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like

    Returns
    -------
    S : (..., min(m, n)) dask array
        The singular values, which are real, in descending order.

    Notes
    -----
    This is cheaper than taking ``S`` from `svd`. A matrix fails if the iteration does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.svdvals([[0.0, 2.0], [-3.0, 0.0]]).compute()
    array([3., 2.])
    """
    return Call(SVDVALS, {"a": a}, HermitianOptions(hermitian=False), Policy(**keywords))


#: In eps times the largest, how far a computed singular value may be off.
_VALUE_ERROR = 4


def _matrix_rank(
    verdict: Verdict, options: HermitianOptions, a: Any, tol: Any, rtol: Any
) -> list[Any]:
    s, exponent, code = call(SCALED_SVD, {**options, "vectors": False}, a=a)
    verdict.adopt(code)
    # A tolerance may be infinite.
    verdict.mark_missing(np.isnan(tol) | np.isnan(rtol))
    cutoff = np.maximum(ldexp(tol, -exponent), rtol * s[0])
    error = s[0] * (_VALUE_ERROR * float(np.finfo(s.dtype).eps))
    verdict.doubt((abs(s - cutoff) < error).any())
    return [(s > cutoff).sum(dtype=np.int32)]


_RTOL = Field("rtol", "", "real")

MATRIX_RANK = Operation[HermitianOptions](
    "matrix_rank",
    (RECTANGULAR, Field("tol", "", "real"), _RTOL),
    (Field("rank", "", "count"),),
    NO_SVD,
    _matrix_rank,
    raises_on_non_finite=True,
    has_two_passes=in_single,
)


@public
def matrix_rank(
    a: ArrayLike,
    tol: ArrayLike = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Number of singular values above ``max(tol, rtol * s_max)``, for each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like
    tol : (...) array_like, optional
        The absolute tolerance. It may be lazy, and broadcasts with the batch axes.
    hermitian : bool
        Assume that the matrices are Hermitian, and read only their lower triangles.
    rtol : (...) array_like, optional
        The tolerance relative to the largest singular value. It broadcasts like ``tol``. If neither
        tolerance is given, ``rtol`` is ``eps * max(m, n)``.

    Returns
    -------
    rank : (...) dask array of int64

    Notes
    -----
    Unlike in NumPy, both tolerances may be given.

    A matrix with NaN or Inf is a failure in this function, because an integer result cannot be NaN.
    Such a matrix raises `BatchError` by default, and has the rank -1 with ``on_error="nan"`` or
    ``return_info=True``.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> a = [[1.0, 0.0], [0.0, 1e-3]]
    >>> dl.matrix_rank(a, tol=[1e-6, 0.1, 10.0]).compute()
    array([2, 1, 0])
    """
    a = as_array(a)
    # As in NumPy, a vector counts as one row, and a scalar as one entry.
    unit_axes = "mn"[: max(0, 2 - a.ndim)]
    shape = (1, *a.shape) if unit_axes else matrix_shape("matrix_rank", a, square=hermitian)
    if rtol is None:
        rtol = epsilon(a) * max(shape) if tol is None else 0.0
    operands = {"a": a, "tol": 0.0 if tol is None else tol, "rtol": rtol}
    options: HermitianOptions = {"hermitian": bool(hermitian) and not unit_axes}
    return Call(MATRIX_RANK, operands, options, Policy(**keywords), unit_axes=unit_axes)


class PinvOptions(HermitianOptions):
    #: Whether the matrix was given in single precision.
    is_single: bool


_NUMPYS_CUTOFF = 1e-15
#: In double precision, a smaller singular value may be rounding error, or has lost half its digits.
_SMALL_VALUE = 2.0**-26


def _pinv(verdict: Verdict, options: PinvOptions, a: Any, rtol: Any = None) -> list[Any]:
    is_hermitian = options["hermitian"]
    if rtol is not None:
        verdict.mark_missing(np.isnan(rtol))
        return [_truncated_inverse(verdict, a, is_hermitian, rtol)[0]]
    if verdict.stage == "first":
        inverse, s, kept = _truncated_inverse(verdict, a, is_hermitian, _NUMPYS_CUTOFF)
        verdict.doubt((kept & (s < s[0] * _SMALL_VALUE)).any())
        return [inverse]

    (m, n), a = a.shape, hermitian_from_lower(a) if is_hermitian else a
    given_eps = given_epsilon(options["is_single"])
    # That of the entries, and that of the SVD's own sums.
    rounding = max(4, min(m, n)) * given_eps + math.sqrt(max(m, n)) * DOUBLE_EPS
    scaled = ScaledMatrix(verdict, a)
    exact, rank = scaled.without(scaled.values[0] * constant(rounding))
    inverse, _, kept = _truncated_inverse(verdict, exact, False, _NUMPYS_CUTOFF, rank)
    return [inverse if m < n else np.where(kept.all(), scaled.left_inverse(), inverse)]


def _truncated_inverse(
    verdict: Verdict, a: Any, is_hermitian: bool, rtol: Any, rank: Any = None
) -> tuple[Any, Any, Any]:
    """And the scaled singular values, and which of them it keeps."""
    u, s, vh, exponent = verdict.call(SCALED_SVD, {"hermitian": is_hermitian, "vectors": True}, a=a)
    kept = (s > rtol * s[0]) & (s > 0)
    kept = kept if rank is None else kept & (positions(len(s)) < rank)
    inverse = adjoint(vh) @ times_real(adjoint(u), np.where(kept, 1 / s, 0)[:, None])
    return ldexp(inverse, -exponent), s, kept


PINV = Operation[PinvOptions](
    "pinv",
    (RECTANGULAR, _RTOL),
    (Field("pinv", "nm"),),
    NO_SVD,
    _pinv,
    has_two_passes=lambda problem: problem.is_single or "rtol" not in problem.given,
)


@public
def pinv(
    a: ArrayLike,
    rcond: ArrayLike = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Moore-Penrose pseudo-inverse of each matrix: ``V @ diag(1 / S) @ U.H``.

    Parameters
    ----------
    a : (..., m, n) array_like
    rcond : (...) array_like, optional
        Singular values up to ``rcond`` times the largest count as zero. It broadcasts with the
        batch axes.
    hermitian : bool
        Assume that the matrices are Hermitian, and read only their lower triangles.
    rtol : (...) array_like, optional
        Another name for ``rcond``. Give at most one of them.

    Returns
    -------
    pinv : (..., n, m) dask array

    Notes
    -----
    The default cut-off is NumPy's, which is 1e-15 in every precision. By default, ``pinv`` also
    treats columns as dependent if they are dependent up to rounding after they have been scaled.
    NumPy may invert the rounding error in that case.

    A matrix fails if its SVD does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.pinv([[1.0, 2.0], [2.0, 4.0]]).compute().round(3)
    array([[0.04, 0.08],
           [0.08, 0.16]])
    """
    if rcond is not None and rtol is not None:
        raise ValueError("pinv: give rcond or rtol, but not both")
    a = as_array(a)
    matrix_shape("pinv", a, square=hermitian)
    operands = {"a": a, **given(rtol=rcond if rtol is None else rtol)}
    options = PinvOptions(hermitian=bool(hermitian), is_single=is_single(a))
    return Call(PINV, operands, options, Policy(**keywords))

"""The triangular factorizations: LU, Cholesky and QR."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, Literal, NotRequired, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, look_up, public
from dasklinalg._api.results import ChoFactorResult
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import first_place
from dasklinalg._ir.operations import (
    OPERATIONS,
    VALUE_ERRORS,
    Field,
    Operation,
    Options,
    in_single,
)
from dasklinalg._linalg.operations.fields import RECTANGULAR, SQUARE


class LuFactorOptions(TypedDict):
    pivot: bool


def _lu_in_double(name: str, verdict: Verdict, options: Options, a: Any) -> list[Any]:
    """The code names the first pivot that is zero as the caller gets it, in single precision."""
    *factors, code = call(OPERATIONS[name], options, a=a)
    upper = factors[0 if name == "lu_factor" else -1]
    single = np.complex64 if a.dtype.kind == "c" else np.float32
    verdict.report(first_place(upper.diagonal().astype(single) == 0))
    verdict.adopt(code)
    return factors


_PIVOTS = Field("piv", "k", "index", holds_pivots=True)

LU_FACTOR = Operation[LuFactorOptions](
    "lu_factor",
    (RECTANGULAR,),
    (Field("lu", "mn"), _PIVOTS),
    "pivot {info} is zero, and pivoting is off",
    allows_singular=lambda options: options["pivot"],
    has_two_passes=in_single,
    second_pass=functools.partial(_lu_in_double, "lu_factor"),
    shape_errors=VALUE_ERRORS,
)


@public
def lu_factor(a: ArrayLike, *, pivot: bool = True, **keywords: Unpack[Keywords]) -> Any:
    """LU factorization of each matrix, in the compact form that `lu_solve` takes.

    Parameters
    ----------
    a : (..., m, n) array_like
    pivot : bool
        Swap rows for stability (partial pivoting).

    Returns
    -------
    lu : (..., m, n) dask array
        The upper triangle holds ``U``. The part below the diagonal holds ``L``, whose diagonal of
        ones is not stored.
    piv : (..., min(m, n)) dask array of int32
        At step ``i``, row ``i`` was swapped with row ``piv[i]``, counted from 0 as in SciPy.

    Notes
    -----
    With pivoting, a singular matrix is not a failure. Its factors are valid, and its info code is
    the number of the first zero pivot, counted from 1. Without pivoting, a zero pivot is a failure.
    If a matrix fails or is missing data, its ``lu`` is NaN and its ``piv`` swaps no rows.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> lu, piv = dl.lu_factor([[1.0, 3.0], [2.0, 4.0]]).compute()
    >>> lu
    array([[2. , 4. ],
           [0.5, 1. ]])
    >>> piv
    array([1, 1], dtype=int32)
    """
    return Call(LU_FACTOR, {"a": a}, LuFactorOptions(pivot=bool(pivot)), Policy(**keywords))


class LuOptions(TypedDict):
    permute_l: bool
    p_indices: bool


def _lu_outputs(options: LuOptions) -> tuple[Field, ...]:
    lower, upper = Field("L", "mk", roles="sk"), Field("U", "kn")
    if options["permute_l"]:
        return Field("PL", "mk"), upper
    if options["p_indices"]:
        return Field("P", "m", "index"), lower, upper
    return Field("P", "mm", "real", roles="ms", is_unit_if_empty=True), lower, upper


LU = Operation[LuOptions](
    "lu",
    (RECTANGULAR,),
    _lu_outputs,
    allows_singular=lambda _: True,
    has_two_passes=in_single,
    second_pass=functools.partial(_lu_in_double, "lu"),
    shape_errors=VALUE_ERRORS,
)


@public
def lu(
    a: ArrayLike, permute_l: bool = False, p_indices: bool = False, **keywords: Unpack[Keywords]
) -> Any:
    """LU factorization of each matrix, with partial pivoting: ``a = P @ L @ U``.

    Parameters
    ----------
    a : (..., m, n) array_like
    permute_l : bool
        Return ``(PL, U)``, where ``PL = P @ L``.
    p_indices : bool
        Return ``P`` as int32 row indices of shape ``(..., m)``, so that ``a = L[P] @ U``.

    Returns
    -------
    P : (..., m, m) dask array
        A real permutation matrix.
    L : (..., m, k) dask array
        Lower triangular with a unit diagonal, where ``k = min(m, n)``.
    U : (..., k, n) dask array
        Upper triangular.

    Notes
    -----
    A singular matrix is not a failure. Its factors are valid, and its info code is the number of
    the first zero pivot, counted from 1.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> P, L, U = dl.lu([[1.0, 3.0], [2.0, 4.0]]).compute()
    >>> P @ L @ U
    array([[1., 3.],
           [2., 4.]])
    """
    options: LuOptions = {"permute_l": bool(permute_l), "p_indices": bool(p_indices)}
    return Call(LU, {"a": a}, options, Policy(**keywords))


LU_UNPACK = Operation[LuOptions](
    "lu_unpack", (Field("lu", "mn"), _PIVOTS), _lu_outputs, shape_errors=VALUE_ERRORS
)


@public
def lu_unpack(lu: ArrayLike, piv: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Expand the result of `lu_factor` into the factors of ``a = P @ L @ U``.

    Parameters
    ----------
    lu : (..., m, n) array_like
    piv : (..., min(m, n)) array_like of int
        Successive row swaps, counted from 0.

    Returns
    -------
    P : (..., m, m) dask array
        A real permutation matrix.
    L : (..., m, k) dask array
        Lower triangular with a unit diagonal, where ``k = min(m, n)``.
    U : (..., k, n) dask array
        Upper triangular.

    Notes
    -----
    A pivot index outside ``range(m)`` raises `ValueError` when it is computed, whatever
    ``on_error`` is.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.lu_unpack(*dl.lu_factor([[1.0, 3.0], [2.0, 4.0]])).L.compute()
    array([[1. , 0. ],
           [0.5, 1. ]])
    """
    options: LuOptions = {"permute_l": False, "p_indices": False}
    return Call(LU_UNPACK, {"lu": lu, "piv": piv}, options, Policy(**keywords))


class CholeskyOptions(TypedDict):
    upper: bool


CHOLESKY = Operation[CholeskyOptions](
    "cholesky",
    (SQUARE,),
    (Field("factor", "nn"),),
    "the matrix is not positive definite (leading minor {info})",
    has_two_passes=in_single,
)


@public
def cholesky(a: ArrayLike, *, upper: bool = False, **keywords: Unpack[Keywords]) -> Any:
    """Cholesky factor of each Hermitian positive definite matrix: ``a = L @ L.H``.

    Parameters
    ----------
    a : (..., n, n) array_like
    upper : bool
        Read the upper triangle instead of the lower one, and return ``U`` with ``a = U.H @ U``.

    Returns
    -------
    factor : (..., n, n) dask array
        The triangular factor, with zeros in the other triangle.

    Notes
    -----
    The default is the lower factor, as in NumPy. In ``dask.array.linalg`` it is the upper factor.

    A matrix that is not positive definite fails. Its info code is the order of the first leading
    minor that is not positive.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> a = [[[4.0, 2.0], [2.0, 5.0]], [[4.0, 2.0], [2.0, 1.0]]]
    >>> factor, info = dl.cholesky(a, return_info=True).compute()
    >>> factor[0]
    array([[2., 0.],
           [1., 2.]])
    >>> info
    array([0, 2], dtype=int32)
    """
    return Call(CHOLESKY, {"a": a}, CholeskyOptions(upper=bool(upper)), Policy(**keywords))


CHO_FACTOR = Operation[CholeskyOptions](
    "cho_factor",
    (SQUARE,),
    (Field("c", "nn"),),
    CHOLESKY.cause,
    lambda verdict, options, a: verdict.delegate(CHOLESKY, options, a=a),
    has_two_passes=in_single,
    shape_errors=VALUE_ERRORS,
)


@public
def cho_factor(a: ArrayLike, lower: bool = False, **keywords: Unpack[Keywords]) -> Any:
    """Cholesky factor of each Hermitian positive definite matrix, in the form for `cho_solve`.

    Parameters
    ----------
    a : (..., n, n) array_like
    lower : bool
        Read the lower triangle instead of the upper one, and return the lower factor.

    Returns
    -------
    c : (..., n, n) dask array
        The triangular factor, with zeros in the other triangle.
    lower : bool
        The argument ``lower``, which holds for the whole stack.

    Notes
    -----
    The default is the upper factor, as in SciPy.

    A matrix that is not positive definite fails. Its info code is the order of the first leading
    minor that is not positive.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.cho_solve(dl.cho_factor([[4.0, 2.0], [2.0, 5.0]]), [6.0, 7.0]).compute()
    array([1., 1.])
    """
    options, policy = CholeskyOptions(upper=not lower), Policy(**keywords)
    return Call(
        CHO_FACTOR, {"a": a}, options, policy, finish=lambda c: ChoFactorResult(c, bool(lower))
    )


class QrOptions(TypedDict):
    mode: str
    pivoting: NotRequired[bool]


_QR_OUTPUTS = {
    "reduced": (Field("Q", "mk"), Field("R", "kn")),
    "complete": (Field("Q", "mm", roles="mp", is_unit_if_empty=True), Field("R", "mn", roles="pn")),
    "r": (Field("R", "kn"),),
}


def _qr_outputs(options: QrOptions) -> tuple[Field, ...]:
    *q, r = _QR_OUTPUTS[options["mode"]]
    if not options.get("pivoting"):
        return (*q, r)
    permuted = (r.roles or r.axes).replace("n", "t")
    return (*q, replace(r, roles=permuted), Field("P", "n", "index", roles="t"))


QR = Operation[QrOptions]("qr", (RECTANGULAR,), _qr_outputs, has_two_passes=in_single)


@public
def qr(
    a: ArrayLike,
    mode: Literal["reduced", "complete", "r"] = "reduced",
    *,
    pivoting: bool = False,
    **keywords: Unpack[Keywords],
) -> Any:
    """QR factorization of each matrix: ``a = Q @ R``.

    Parameters
    ----------
    a : (..., m, n) array_like
    mode : {"reduced", "complete", "r"}
        With ``"reduced"``, ``Q`` has ``k = min(m, n)`` columns, and with ``"complete"`` it has
        ``m`` columns. With ``"r"``, ``Q`` is not returned.
    pivoting : bool
        Take the columns in the order that makes the diagonal of ``R`` descend in magnitude, which
        reveals the rank. Then ``a[:, P] = Q @ R``.

    Returns
    -------
    Q : (..., m, k) or (..., m, m) dask array
        Orthonormal columns. Mode ``"r"`` leaves it out.
    R : (..., k, n) or (..., m, n) dask array
        Upper triangular.
    P : (..., n) dask array of int32
        The order of the columns. It is returned only with ``pivoting``.

    Notes
    -----
    The signs follow LAPACK, so the diagonal of ``R`` may be negative. NumPy's mode ``"raw"`` is not
    supported. With pivoting, columns whose norms are equal up to rounding may come in a different
    order than in SciPy. A finite matrix never fails.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.qr([[3.0, 1.0], [4.0, 2.0]], mode="r").compute().round(3)
    array([[-5. , -2.2],
           [ 0. ,  0.4]])
    """
    options: QrOptions = {"mode": look_up("qr", "mode", mode, {name: name for name in _QR_OUTPUTS})}
    if pivoting:
        options["pivoting"] = True
    return Call(QR, {"a": a}, options, Policy(**keywords))

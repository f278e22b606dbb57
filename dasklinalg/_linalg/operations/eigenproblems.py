"""Eigenvalues and eigenvectors, of Hermitian and of general matrices."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, given, look_up, public
from dasklinalg._common.dtypes import is_single
from dasklinalg._frontend.tracers.arranging import hermitian_from_lower
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import Field, NoOptions, Operation, in_single
from dasklinalg._ir.shapes import matrix_shape
from dasklinalg._linalg.operations.conditioning import is_singular
from dasklinalg._linalg.operations.fields import NO_EIG, SQUARE

_READS_LOWER = {"L": True, "U": False, "l": True, "u": False}


class EighOptions(TypedDict):
    #: The triangle that is read, in ``a`` and ``b`` alike, without the imaginary diagonal.
    lower: bool
    #: The first and last of the ascending eigenvalues that are wanted, if not all.
    subset: tuple[int, int] | None
    #: Whether ``b`` was given in single precision.
    is_single: NotRequired[bool]


def _hermitian_operation(name: str, with_vectors: bool) -> Operation[EighOptions]:
    def outputs(options: EighOptions) -> tuple[Field, ...]:
        count = "c" if options["subset"] else "n"
        values = Field("eigenvalues", count, "real", roles="k")
        return (values, Field("eigenvectors", "n" + count, roles="mk"))[: 1 + with_vectors]

    def further_sizes(options: EighOptions) -> dict[str, int]:
        return {"c": subset[1] + 1 - subset[0]} if (subset := options["subset"]) else {}

    def second_pass(verdict: Verdict, options: EighOptions, a: Any, b: Any = None) -> list[Any]:
        *results, code = call(operation, options, a=a, b=b)
        verdict.adopt(code)
        if b is not None:
            # Rounding lets about half of all singular matrices through Cholesky's factorization.
            whole = hermitian_from_lower(b if options["lower"] else b.T)
            fails = is_singular(whole, options["is_single"])
            verdict.report(np.where(fails, constant(len(b), np.int32), 0))
        return results

    cause = "leading minor {info} of b is not positive definite, or the iteration did not converge"
    operation = Operation[EighOptions](
        name,
        (SQUARE, Field("b", "nn")),
        outputs,
        cause,
        has_two_passes=lambda problem: problem.is_single or "b" in problem.given,
        second_pass=second_pass,
        further_sizes=further_sizes,
    )
    return operation


EIGH = _hermitian_operation("eigh", with_vectors=True)
EIGVALSH = _hermitian_operation("eigvalsh", with_vectors=False)

_COMPLEX_VALUES = Field("eigenvalues", "n", "complex", roles="k")

EIG = Operation[NoOptions](
    "eig",
    (SQUARE,),
    (_COMPLEX_VALUES, Field("eigenvectors", "nn", "complex", roles="mk")),
    NO_EIG,
    has_two_passes=in_single,
)
EIGVALS = Operation[NoOptions](
    "eigvals", (SQUARE,), (_COMPLEX_VALUES,), NO_EIG, has_two_passes=in_single
)


@public
def eigh(
    a: ArrayLike,
    UPLO: Literal["L", "U"] = "L",
    *,
    b: ArrayLike = None,
    subset_by_index: Sequence[int] | None = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Eigenvalues and eigenvectors of each Hermitian matrix: ``a @ v = w * v``.

    Parameters
    ----------
    a : (..., n, n) array_like
    UPLO : {"L", "U"}
        The triangle that is read, in ``a`` and in ``b``.
    b : (..., n, n) array_like, optional
        Positive definite matrices, for the generalized problem ``a @ v = w * b @ v``.
    subset_by_index : (int, int), optional
        The indices of the first and the last eigenvalue to return, counted from 0 in ascending
        order. The last axis of each result then has one entry for each of these eigenvalues.

    Returns
    -------
    eigenvalues : (..., n) dask array
        The eigenvalues, which are real, in ascending order.
    eigenvectors : (..., n, n) dask array
        The eigenvectors, as orthonormal columns. With ``b``, they are normalized so that
        ``v.H @ b @ v`` is the identity.

    Notes
    -----
    The signs of the vectors are fixed by a rule, which NumPy does not have. In each eigenvector,
    the first entry whose magnitude is within 1 % of the largest is real and positive. The vectors
    of repeated eigenvalues are still not unique.

    A matrix fails if ``b`` is not positive definite to working precision, or if the iteration does
    not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> w, v = dl.eigh([[2.0, 1.0], [1.0, 2.0]]).compute()
    >>> w.round(3)
    array([1., 3.])
    >>> v.round(3)
    array([[ 0.707,  0.707],
           [-0.707,  0.707]])
    """
    return _hermitian(EIGH, a, b, UPLO, subset_by_index, Policy(**keywords))


@public
def eigvalsh(
    a: ArrayLike,
    UPLO: Literal["L", "U"] = "L",
    *,
    b: ArrayLike = None,
    subset_by_index: Sequence[int] | None = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Eigenvalues of each Hermitian matrix.

    Parameters
    ----------
    a : (..., n, n) array_like
    UPLO : {"L", "U"}
        The triangle that is read, in ``a`` and in ``b``.
    b : (..., n, n) array_like, optional
        Positive definite matrices, for the generalized problem ``a @ v = w * b @ v``.
    subset_by_index : (int, int), optional
        The indices of the first and the last eigenvalue to return, counted from 0 in ascending
        order. The last axis of each result then has one entry for each of these eigenvalues.

    Returns
    -------
    eigenvalues : (..., n) dask array
        The eigenvalues, which are real, in ascending order.

    Notes
    -----
    This is cheaper than `eigh`. A matrix fails for the same reasons as in `eigh`.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.eigvalsh([[2.0, 1.0], [1.0, 2.0]], b=[[2.0, 0.0], [0.0, 2.0]]).compute().round(3)
    array([0.5, 1.5])
    """
    return _hermitian(EIGVALSH, a, b, UPLO, subset_by_index, Policy(**keywords))


@public
def eig(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Eigenvalues and right eigenvectors of each matrix: ``a @ v = w * v``.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    eigenvalues : (..., n) dask array
        The eigenvalues are complex and in no particular order, except that a triangular matrix
        keeps the order of its diagonal. The eigenvalues of a real matrix are exactly real or exact
        conjugate pairs. A pair stands side by side, with the positive imaginary part first.
    eigenvectors : (..., n, n) dask array
        The eigenvectors, as complex columns of unit length. In each, the first entry whose
        magnitude is within 1 % of the largest is real and positive.

    Notes
    -----
    The results are always complex, as in the array API standard, whereas NumPy's dtype depends on
    the values. A matrix fails if the iteration does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> w, v = dl.eig([[0.0, -1.0], [1.0, 0.0]]).compute()
    >>> w.imag.round(3)
    array([ 1., -1.])
    """
    return Call(EIG, {"a": a}, NoOptions(), Policy(**keywords))


@public
def eigvals(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Eigenvalues of each matrix.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    eigenvalues : (..., n) dask array
        The eigenvalues are complex and in no particular order, except that a triangular matrix
        keeps the order of its diagonal. The eigenvalues of a real matrix are exactly real or exact
        conjugate pairs. A pair stands side by side, with the positive imaginary part first.

    Notes
    -----
    This is cheaper than `eig`. Unlike in NumPy, the result is complex even if every eigenvalue is
    real. A matrix fails if the iteration does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.eigvals([[2.0, 7.0], [0.0, 3.0]]).compute()
    array([2.+0.j, 3.+0.j])
    """
    return Call(EIGVALS, {"a": a}, NoOptions(), Policy(**keywords))


def _hermitian(
    operation: Operation[EighOptions],
    a: ArrayLike,
    b: ArrayLike,
    triangle: str,
    subset: Any,
    policy: Policy,
) -> Call:
    function = operation.name
    if not isinstance(triangle, str):
        raise ValueError(
            f"{function}: the second argument is UPLO, 'L' or 'U', as in NumPy, but got "
            f"{type(triangle).__name__}. For the generalized problem, call {function}(a, b=b)."
        )
    if subset is not None:
        a = as_array(a)
        subset = _checked_subset(function, subset, matrix_shape(function, a, square=True)[0])
    options = EighOptions(lower=look_up(function, "UPLO", triangle, _READS_LOWER), subset=subset)
    if b is not None:
        b = as_array(b)
        options["is_single"] = is_single(b)
    return Call(operation, {"a": a, **given(b=b)}, options, policy)


def _checked_subset(function: str, subset: Any, n: int) -> tuple[int, int]:
    try:
        first, last = map(operator.index, subset)
    except (TypeError, ValueError):
        first, last = 0, n
    if not 0 <= first <= last < n:
        raise ValueError(
            f"{function}: subset_by_index must be two integers with 0 <= first <= last < {n}, "
            f"not {subset!r}"
        )
    return first, last

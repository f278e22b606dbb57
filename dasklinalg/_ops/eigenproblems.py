"""Eigenvalues and eigenvectors, of Hermitian and of general matrices."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, BackendName, OnError, given, look_up, public
from dasklinalg._language.operations import Field, NoOptions, Operation
from dasklinalg._ops.fields import SQUARE

_READS_LOWER = {"L": True, "U": False, "l": True, "u": False}


class EighOptions(TypedDict):
    #: The triangle that is read, in ``a`` and ``b`` alike, without the imaginary diagonal.
    lower: bool


_PENCIL = (SQUARE, Field("b", "nn"))
_REAL_VALUES = Field("eigenvalues", "n", "real", roles="k")
_NO_EIGH = "leading minor {info} of b is not positive definite, or the iteration did not converge"

EIGH = Operation[EighOptions](
    "eigh", _PENCIL, (_REAL_VALUES, Field("eigenvectors", "nn", roles="mk")), _NO_EIGH
)
EIGVALSH = Operation[EighOptions]("eigvalsh", _PENCIL, (_REAL_VALUES,), _NO_EIGH)

_COMPLEX_VALUES = Field("eigenvalues", "n", "complex", roles="k")
_NO_EIG = "the eigenvalue iteration did not converge"

EIG = Operation[NoOptions](
    "eig", (SQUARE,), (_COMPLEX_VALUES, Field("eigenvectors", "nn", "complex", roles="mk")), _NO_EIG
)
EIGVALS = Operation[NoOptions]("eigvals", (SQUARE,), (_COMPLEX_VALUES,), _NO_EIG)


@public
def eigh(
    a: ArrayLike,
    UPLO: Literal["L", "U"] = "L",
    *,
    b: ArrayLike = None,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Eigenvalues and eigenvectors of each Hermitian matrix: ``a @ v = w * v``.

    Parameters
    ----------
    a : (..., n, n) array_like
    UPLO : {"L", "U"}
        The triangle that is read, in ``a`` and in ``b``.
    b : (..., n, n) array_like, optional
        Positive definite matrices, for the generalized problem ``a @ v = w * b @ v``.

    Returns
    -------
    eigenvalues : (..., n) dask array
        Real, and ascending.
    eigenvectors : (..., n, n) dask array
        Orthonormal columns; with ``b``, in the inner product that ``b`` defines.

    Notes
    -----
    Unlike NumPy's, the signs are canonical: in each eigenvector, the first entry within 1 % of the
    largest magnitude is real and positive. The vectors of repeated eigenvalues are still not
    unique. A matrix fails if ``b`` is not positive definite or the iteration does not converge.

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
    return _hermitian(EIGH, a, b, UPLO, Policy(on_error, return_info, backend))


@public
def eigvalsh(
    a: ArrayLike,
    UPLO: Literal["L", "U"] = "L",
    *,
    b: ArrayLike = None,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Eigenvalues of each Hermitian matrix.

    Parameters
    ----------
    a : (..., n, n) array_like
    UPLO : {"L", "U"}
        The triangle that is read, in ``a`` and in ``b``.
    b : (..., n, n) array_like, optional
        Positive definite matrices, for the generalized problem ``a @ v = w * b @ v``.

    Returns
    -------
    eigenvalues : (..., n) dask array
        Real, and ascending.

    Notes
    -----
    This is cheaper than `eigh`, and fails where that does.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.eigvalsh([[2.0, 1.0], [1.0, 2.0]], b=[[2.0, 0.0], [0.0, 2.0]]).compute().round(3)
    array([0.5, 1.5])
    """
    return _hermitian(EIGVALSH, a, b, UPLO, Policy(on_error, return_info, backend))


@public
def eig(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Eigenvalues and right eigenvectors of each matrix: ``a @ v = w * v``.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    eigenvalues : (..., n) dask array
        Complex, and in no particular order.
    eigenvectors : (..., n, n) dask array
        Complex columns of unit length, with the canonical phase that `eigh` describes.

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
    return Call(EIG, {"a": a}, NoOptions(), Policy(on_error, return_info, backend))


@public
def eigvals(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Eigenvalues of each matrix.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    eigenvalues : (..., n) dask array
        Complex, and in no particular order.

    Notes
    -----
    This is cheaper than `eig`, and fails where that does. Unlike in NumPy, the result is complex
    even if every eigenvalue is real.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.eigvals([[2.0, 7.0], [0.0, 3.0]]).compute()
    array([2.+0.j, 3.+0.j])
    """
    return Call(EIGVALS, {"a": a}, NoOptions(), Policy(on_error, return_info, backend))


def _hermitian(
    operation: Operation[EighOptions], a: ArrayLike, b: ArrayLike, triangle: str, policy: Policy
) -> Call:
    function = operation.name
    if not isinstance(triangle, str):
        raise ValueError(
            f"{function}: the second argument is UPLO, 'L' or 'U', as in NumPy, but got "
            f"{type(triangle).__name__}. For the generalized problem, call {function}(a, b=b)."
        )
    options: EighOptions = {"lower": look_up(function, "UPLO", triangle, _READS_LOWER)}
    return Call(operation, {"a": a, **given(b=b)}, options, policy)

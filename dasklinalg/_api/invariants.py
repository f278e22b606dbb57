"""One number per matrix: determinants, norms and condition numbers."""

from __future__ import annotations

import math
from typing import Any, Literal

from numpy.linalg import LinAlgError

from dasklinalg._api.common import ArrayLike, BackendName, OnError, look_up, public, run
from dasklinalg._graph import Policy, as_array, matrix_shape

Order = float | Literal["fro", "nuc"] | None

_ORDERS = {order: order for order in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)} | {
    "f": "fro"
}


@public
def det(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Determinant of each matrix: the signed product of the pivots of its LU factorization.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    det : (...) dask array

    Notes
    -----
    Unlike in NumPy, nothing overflows or underflows unless the result does. A singular matrix is no
    failure: it gives 0, and its info names the first zero pivot.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.det([[[1.0, 3.0], [2.0, 4.0]], [[1.0, 2.0], [2.0, 4.0]]]).compute() == [-2, 0]
    array([ True,  True])
    """
    return run("det", {"a": a}, {}, Policy(on_error, return_info, backend))


@public
def slogdet(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Sign and logarithm of each determinant: ``det = sign * exp(logabsdet)``.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    sign : (...) dask array
        Of magnitude 1, or 0.
    logabsdet : (...) dask array
        Real.

    Notes
    -----
    A singular matrix is no failure: it gives ``(0, -inf)``, and its info names the first zero
    pivot.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> sign, logabsdet = dl.slogdet([[[0.0, 1e300], [1e300, 0.0]]]).compute()
    >>> sign, logabsdet.round(2)
    (array([-1.]), array([1381.55]))
    """
    return run("slogdet", {"a": a}, {}, Policy(on_error, return_info, backend))


@public
def cond(
    a: ArrayLike,
    p: Order = None,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Condition number of each matrix: ``norm(a, p) * norm(inv(a), p)``.

    Parameters
    ----------
    a : (..., m, n) array_like
    p : {"fro", "nuc", 1, -1, 2, -2, inf, -inf}, optional
        The norm. The default, 2, and -2 are ratios of the extreme singular values. The others need
        square matrices.

    Returns
    -------
    cond : (...) dask array
        Real.

    Notes
    -----
    A singular matrix is no failure, and gives ``inf`` where NumPy does. A matrix fails if its SVD
    does not converge. Empty matrices raise ``LinAlgError`` at the call.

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
    return run("cond", {"a": a}, {"p": order}, Policy(on_error, return_info, backend))


@public
def matrix_norm(
    a: ArrayLike,
    *,
    keepdims: bool = False,
    ord: Order = "fro",
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Norm of each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like
    keepdims : bool
        Leave the two matrix axes in the result, with length 1.
    ord : {"fro", "nuc", 1, -1, 2, -2, inf, -inf}
        The Frobenius norm; the sum of the singular values; or the largest (if negative, the
        smallest) column sum (1), singular value (2) or row sum (inf).

    Returns
    -------
    norm : (...) dask array
        Real.

    Notes
    -----
    A matrix that holds Inf counts as missing and gives NaN, where NumPy may give ``inf``. A matrix
    fails if the norm needs its SVD and that does not converge.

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
    policy = Policy(on_error, return_info, backend)
    return run("matrix_norm", {"a": a}, {"ord": order}, policy, keepdims=bool(keepdims))

"""The singular value decomposition, its gradient, and what follows from it."""

from __future__ import annotations

from typing import Any

from dasklinalg._api.common import ArrayLike, BackendName, OnError, given, public, run
from dasklinalg._graph import Policy, as_array, epsilon, matrix_shape


@public
def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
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
        Take the matrices as Hermitian, and read only their lower triangles.

    Returns
    -------
    U : (..., m, m) or (..., m, k) dask array
    S : (..., k) dask array
        Real, and descending.
    Vh : (..., n, n) or (..., k, n) dask array

    Notes
    -----
    Unlike NumPy's, the signs are canonical: in each column of ``U``, the first entry within 1 % of
    the largest magnitude is real and positive. The vectors of repeated singular values are still
    not unique. A matrix fails if the iteration does not converge.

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
    policy = Policy(on_error, return_info, backend)
    options = {"hermitian": bool(hermitian)}
    if not compute_uv:
        return run("svd", {"a": a}, options, policy, operation="svdvals")
    return run("svd", {"a": a}, {"full_matrices": bool(full_matrices), **options}, policy)


@public
def svdvals(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Singular values of each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like

    Returns
    -------
    S : (..., min(m, n)) dask array
        Real, and descending.

    Notes
    -----
    This is cheaper than taking ``S`` from `svd`. A matrix fails if the iteration does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.svdvals([[0.0, 2.0], [-3.0, 0.0]]).compute()
    array([3., 2.])
    """
    return run("svdvals", {"a": a}, {"hermitian": False}, Policy(on_error, return_info, backend))


@public
def svd_vjp(
    U: ArrayLike,
    S: ArrayLike,
    Vh: ArrayLike,
    dU: ArrayLike = None,
    dS: ArrayLike = None,
    dVh: ArrayLike = None,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Gradient of a real loss with respect to ``a``, from its gradients with respect to ``svd(a)``.

    Parameters
    ----------
    U : (..., m, k) or (..., m, m) array_like
    S : (..., k) array_like
    Vh : (..., k, n) or (..., n, n) array_like
        The thin or full factors that `svd` gave, with ``k = min(m, n)``.
    dU, dS, dVh : array_like, optional
        Cotangents, shaped like the factors. One that is left out is zero.

    Returns
    -------
    gradient : (..., m, n) dask array
        With ``dS`` alone, ``U @ diag(dS) @ Vh``.

    Notes
    -----
    Complex gradients follow PyTorch's convention: the derivative by the real part, plus ``1j``
    times that by the imaginary part. The phase of a complex pair of vectors counts as fixed by the
    entry of ``U`` that makes it canonical, so the loss may depend on it.

    A singular vector that is not unique has no derivative. So a matrix fails, with info ``j``, if
    pair ``j`` (counted from 1) has a nonzero cotangent in ``dU`` or ``dVh`` and shares its singular
    value with another pair; or has singular value zero while its phase or its part outside the thin
    factors matters; or is one of the extra vectors of full factors. Values within ``eps * max(m, n)
    * S[0]`` count as equal. Such a matrix raises or gives NaN, never a wrong number. With ``dS``
    alone, the gradient is finite at repeated values too.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> U, S, Vh = dl.svd([[3.0, 0.0], [4.0, 5.0]])
    >>> dl.svd_vjp(U, S, Vh, dS=[1.0, 1.0]).compute().round(3)  # of the nuclear norm
    array([[ 0.894, -0.447],
           [ 0.447,  0.894]])
    """
    operands = {"U": U, "S": S, "Vh": Vh, **given(dU=dU, dS=dS, dVh=dVh)}
    return run("svd_vjp", operands, {}, Policy(on_error, return_info, backend))


@public
def matrix_rank(
    a: ArrayLike,
    tol: ArrayLike = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike = None,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Number of singular values above ``max(tol, rtol * s_max)``, for each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like
    tol : (...) array_like, optional
        Absolute tolerance. It may be lazy, and broadcasts with the batch.
    hermitian : bool
        Take the matrices as Hermitian, and read only their lower triangles.
    rtol : (...) array_like, optional
        Relative tolerance, likewise. With neither tolerance, it is ``eps * max(m, n)``.

    Returns
    -------
    rank : (...) dask array of int64

    Notes
    -----
    Unlike in NumPy, both tolerances may be given. An integer cannot hold NaN, so here alone
    non-finite input is a failure: it raises, or gives -1 under ``on_error="nan"``.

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
    options = {"hermitian": bool(hermitian) and not unit_axes}
    policy = Policy(on_error, return_info, backend)
    return run("matrix_rank", operands, options, policy, unit_axes=unit_axes)


@public
def pinv(
    a: ArrayLike,
    rcond: ArrayLike = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike = None,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Moore-Penrose pseudo-inverse of each matrix: ``V @ diag(1 / S) @ Uh``.

    Parameters
    ----------
    a : (..., m, n) array_like
    rcond : (...) array_like, optional
        Singular values up to ``rcond * s_max`` count as zero. Broadcasts with the batch.
    hermitian : bool
        Take the matrices as Hermitian, and read only their lower triangles.
    rtol : (...) array_like, optional
        Another name for ``rcond``. Give at most one of them.

    Returns
    -------
    pinv : (..., n, m) dask array

    Notes
    -----
    The default cut-off is ``eps * max(m, n)``, as in the array API standard, where NumPy's is
    1e-15. In float32 that drops real directions of a matrix whose columns differ in offset or
    unit, such as a constant beside calendar years. For a fit use `lstsq`, which keeps them, or
    pass a smaller ``rcond``. A matrix fails if its SVD does not converge.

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
    shape = matrix_shape("pinv", a, square=hermitian)
    if rtol is None:
        rtol = epsilon(a) * max(shape) if rcond is None else rcond
    policy = Policy(on_error, return_info, backend)
    return run("pinv", {"a": a, "rtol": rtol}, {"hermitian": bool(hermitian)}, policy)

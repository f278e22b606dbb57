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
    """svd of each matrix."""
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
    """svdvals of each matrix."""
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
    """svd vjp of each matrix."""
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
    """matrix rank of each matrix."""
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
    """pinv of each matrix."""
    if rcond is not None and rtol is not None:
        raise ValueError("pinv: give rcond or rtol, but not both")
    a = as_array(a)
    shape = matrix_shape("pinv", a, square=hermitian)
    if rtol is None:
        rtol = epsilon(a) * max(shape) if rcond is None else rcond
    policy = Policy(on_error, return_info, backend)
    return run("pinv", {"a": a, "rtol": rtol}, {"hermitian": bool(hermitian)}, policy)

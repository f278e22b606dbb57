"""Linear systems and least squares."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from dask.base import is_dask_collection

from dasklinalg._api.common import (
    ArrayLike,
    BackendName,
    OnError,
    given,
    look_up,
    pair,
    public,
    run,
)
from dasklinalg._graph import Policy, as_array, epsilon, matrix_shape, nan_filled

Transposition = Literal[0, 1, 2, "N", "T", "C"]

_TRANSPOSITIONS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}
_OMITS_NAN = {"propagate": False, "omit": True}


@public
def solve(
    a: ArrayLike,
    b: ArrayLike,
    *,
    vector: bool = False,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Solve ``a @ x = b`` for each matrix, by LU with partial pivoting.

    Parameters
    ----------
    a : (..., n, n) array_like
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        Or ``(..., n)`` for vectors.

    Notes
    -----
    The batches of ``a`` and ``b`` broadcast, and a matrix that a whole block shares is factorized
    once. A matrix fails if a pivot is zero, and its info is the 1-based place of that pivot. In a
    matrix of integers or short fractions, a pivot that is only rounding error counts as zero. Any
    other nearly singular system gets its solution.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solve([[2.0, 0.0], [0.0, 4.0]], [[2.0, 4.0], [1.0, 1.0]], vector=True).compute()
    array([[1.  , 1.  ],
           [0.5 , 0.25]])
    """
    return _solve("solve", {"a": a}, b, vector, {}, Policy(on_error, return_info, backend))


@public
def inv(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Inverse of each matrix, by LU with partial pivoting.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    inverse : (..., n, n) dask array

    Notes
    -----
    A matrix fails if a pivot is zero, as in `solve`, and its info is the 1-based place of that
    pivot. Unlike NumPy's, the error says which matrix it was.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.inv([[[2.0]], [[0.0]]], on_error="nan").compute().ravel()
    array([0.5, nan])
    """
    return run("inv", {"a": a}, {}, Policy(on_error, return_info, backend))


@public
def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: Transposition = 0,
    *,
    vector: bool = False,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Solve ``a @ x = b`` for each matrix, given the factors from `lu_factor`.

    Parameters
    ----------
    lu_and_piv : ((..., n, n) array_like, (..., n) array_like of int)
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    trans : {0, 1, 2, "N", "T", "C"}
        Solve with ``a`` itself, its transpose or its conjugate transpose.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        Or ``(..., n)`` for vectors.

    Notes
    -----
    A matrix fails if a pivot is exactly zero, and its info is the 1-based place of that pivot.
    SciPy gives Inf there. A pivot index outside ``range(n)`` raises `ValueError` when it is
    computed.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> factors = dl.lu_factor([[1.0, 3.0], [2.0, 4.0]])
    >>> dl.lu_solve(factors, [4.0, 6.0]).compute()
    array([1., 1.])
    """
    lu, piv = pair("lu_solve", "(lu, piv)", lu_and_piv)
    options = {"trans": look_up("lu_solve", "trans", trans, _TRANSPOSITIONS)}
    policy = Policy(on_error, return_info, backend)
    return _solve("lu_solve", {"lu": lu, "piv": piv}, b, vector, options, policy)


@public
def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    *,
    vector: bool = False,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Solve ``a @ x = b`` for each matrix, given its factor from `cholesky`.

    Parameters
    ----------
    c_and_lower : ((..., n, n) array_like, bool)
        The factors, and whether they are lower triangular. Only that triangle is read.
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        Or ``(..., n)`` for vectors.

    Notes
    -----
    A matrix fails if its factor has a zero on the diagonal, and its info is the 1-based place of
    that zero.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> factor = dl.cholesky([[4.0, 2.0], [2.0, 5.0]])
    >>> dl.cho_solve((factor, True), [6.0, 7.0]).compute()
    array([1., 1.])
    """
    c, lower = pair("cho_solve", "(c, lower)", c_and_lower)
    if not isinstance(lower, int | np.integer | np.bool_):
        raise TypeError(f"cho_solve: lower must be one bool for all matrices, not {lower!r}")
    policy = Policy(on_error, return_info, backend)
    return _solve("cho_solve", {"c": c}, b, vector, {"lower": bool(lower)}, policy)


@public
def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    vector: bool = False,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Solve ``a @ x = b`` for each triangular matrix, by substitution.

    Parameters
    ----------
    a : (..., n, n) array_like
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    trans : {0, 1, 2, "N", "T", "C"}
        Solve with ``a`` itself, its transpose or its conjugate transpose.
    lower : bool
        Read the lower triangle in place of the upper.
    unit_diagonal : bool
        Take the diagonal as ones, without reading it.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        Or ``(..., n)`` for vectors.

    Notes
    -----
    A matrix fails if it has a zero on the diagonal, and its info is the 1-based place of that zero.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solve_triangular([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0]).compute()
    array([1., 2.])
    """
    options = {
        "trans": look_up("solve_triangular", "trans", trans, _TRANSPOSITIONS),
        "lower": bool(lower),
        "unit_diagonal": bool(unit_diagonal),
    }
    policy = Policy(on_error, return_info, backend)
    return _solve("solve_triangular", {"a": a}, b, vector, options, policy)


@public
def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    rcond: float | None = None,
    *,
    weights: ArrayLike = None,
    nan_policy: Literal["propagate", "omit"] = "propagate",
    vector: bool = False,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """The ``x`` of least norm that minimizes ``sum(weights * abs(b - a @ x)**2)``, for each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like
    b : (..., m, r) or (m,) array_like
        Observations. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    rcond : float, optional
        Singular values up to ``rcond * s_max`` count as zero, and a negative value means ``eps``.
        The default is NumPy's: ``max(m, n)`` times the ``eps`` of float64, where ``m`` counts the
        rows that are used. In single precision it also drops what rounding could have made: a
        dependence among the columns within 4 ``eps`` once they are scaled, and a column that is
        below ``eps`` times the largest and has a root mean square under 3e-4.
    weights : (..., m) array_like, optional
        They multiply the squared residuals.
    nan_policy : {"propagate", "omit"}
        With ``"omit"``, each matrix drops the rows that have a NaN in ``a``, ``b`` or ``weights``.
        If no row is left, it gives NaN and rank 0.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        Or ``(..., n)`` for vectors.
    residuals : (..., r) dask array
        Weighted sums of squared residuals; ``(..., 1)`` for vectors.
    rank : (...) dask array of int64
    s : (..., min(m, n)) dask array
        The singular values of the weighted rows of ``a`` that were kept.

    Notes
    -----
    Unlike NumPy's, this takes stacks, which broadcast, and gives residuals whatever the rank. A
    matrix fails if one of its weights is negative or its SVD does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> import numpy as np
    >>> design = [[1, 0], [1, 1], [1, 2], [1, 3]]
    >>> series = [[1, 3, 5, 7], [2, np.nan, 4, 5]]
    >>> dl.lstsq(design, series, vector=True, nan_policy="omit").x.compute().round(3)
    array([[1., 2.],
           [2., 1.]])
    """
    a, b = as_array(a), as_array(b)
    cutoff = "default" if rcond is None else "given"
    if rcond is None:
        rcond = epsilon(a, b) * max(matrix_shape("lstsq", a))
    elif math.isnan(rcond := _one_number(rcond)):
        raise ValueError("lstsq: rcond must be one number for all matrices, and not NaN or masked")
    elif rcond < 0:
        rcond = epsilon(a, b)
    options = {
        "rcond": float(rcond),
        "cutoff": cutoff,
        "omit": look_up("lstsq", "nan_policy", nan_policy, _OMITS_NAN),
    }
    policy = Policy(on_error, return_info, backend)
    return _solve("lstsq", {"a": a, **given(weights=weights)}, b, vector, options, policy)


def _one_number(value: ArrayLike) -> float:
    """NaN for anything else."""
    array = as_array(value)
    return math.nan if is_dask_collection(array) or array.ndim else float(nan_filled(array))


def _solve(
    function: str,
    operands: dict[str, ArrayLike],
    b: ArrayLike,
    vector: bool,
    options: dict[str, Any],
    policy: Policy,
) -> Any:
    b = as_array(b)
    unit_axes = "r" if vector or b.ndim == 1 else ""
    return run(function, {**operands, "b": b}, options, policy, unit_axes=unit_axes)

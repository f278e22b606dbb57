"""Matrix products and powers."""

from __future__ import annotations

import operator
from typing import Any

from dasklinalg._api.common import ArrayLike, BackendName, OnError, public, run
from dasklinalg._graph import Policy, as_array


@public
def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Product ``a @ b`` of each pair of matrices.

    Parameters
    ----------
    a : (..., m, n) or (n,) array_like
    b : (..., n, r) or (n,) array_like

    Returns
    -------
    product : (..., m, r) dask array
        As in NumPy, a one-dimensional operand is a vector, and its axis is left out.

    Notes
    -----
    Unlike in NumPy, integers become float64, and one NaN or Inf in either operand makes the whole
    product NaN. No finite matrix fails.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.matmul([[1, 2], [3, 4]], [1, 1]).compute()
    array([3., 7.])
    """
    a, b = as_array(a), as_array(b)
    unit_axes = "m" * (a.ndim == 1) + "r" * (b.ndim == 1)
    policy = Policy(on_error, return_info, backend)
    return run("matmul", {"a": a, "b": b}, {}, policy, unit_axes=unit_axes)


@public
def matrix_power(
    a: ArrayLike,
    n: int,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Each matrix to an integer power, by repeated squaring.

    Parameters
    ----------
    a : (..., m, m) array_like
    n : int
        The exponent. If it is negative, the inverse is raised to ``-n``.

    Returns
    -------
    power : (..., m, m) dask array

    Notes
    -----
    Unlike in NumPy, integers become float64. With a negative exponent, a singular matrix fails.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.matrix_power([[1, 1], [1, 0]], 10).compute()
    array([[89., 55.],
           [55., 34.]])
    """
    try:
        options = {"exponent": operator.index(n)}
    except TypeError:
        raise TypeError(f"matrix_power: the exponent must be an integer, not {n!r}") from None
    return run("matrix_power", {"a": a}, options, Policy(on_error, return_info, backend))

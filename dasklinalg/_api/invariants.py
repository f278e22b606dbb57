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
    """det of each matrix."""
    return run("det", {"a": a}, {}, Policy(on_error, return_info, backend))


@public
def slogdet(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """slogdet of each matrix."""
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
    """cond of each matrix."""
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
    """matrix norm of each matrix."""
    order = look_up("matrix_norm", "ord", "fro" if ord is None else ord, _ORDERS)
    a = as_array(a)
    m, n = matrix_shape("matrix_norm", a)
    # The negative orders are minima: over columns, over rows and over singular values.
    if (order, 0) in ((-1, n), (-math.inf, m), (-2, min(m, n))):
        raise ValueError(f"matrix_norm: ord={order} is a minimum of nothing for shape {a.shape}")
    policy = Policy(on_error, return_info, backend)
    return run("matrix_norm", {"a": a}, {"ord": order}, policy, keepdims=bool(keepdims))

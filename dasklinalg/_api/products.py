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
    """matmul of each matrix."""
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
    """matrix power of each matrix."""
    try:
        options = {"exponent": operator.index(n)}
    except TypeError:
        raise TypeError(f"matrix_power: the exponent must be an integer, not {n!r}") from None
    return run("matrix_power", {"a": a}, options, Policy(on_error, return_info, backend))

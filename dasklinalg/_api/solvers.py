"""Linear systems and least squares."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from dask.base import is_dask_collection

from dasklinalg._api.common import ArrayLike, BackendName, OnError, given, look_up, public, run
from dasklinalg._graph import Policy, as_array, epsilon, matrix_shape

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
    """solve of each matrix."""
    return _solve("solve", {"a": a}, b, vector, {}, Policy(on_error, return_info, backend))


@public
def inv(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """inv of each matrix."""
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
    """lu solve of each matrix."""
    lu, piv = _pair("lu_solve", "(lu, piv)", lu_and_piv)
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
    """cho solve of each matrix."""
    c, lower = _pair("cho_solve", "(c, lower)", c_and_lower)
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
    """solve triangular of each matrix."""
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
    """lstsq of each matrix."""
    a, b = as_array(a), as_array(b)
    if rcond is None:
        rcond = epsilon(a, b) * max(matrix_shape("lstsq", a))
    elif is_dask_collection(rcond) or np.ndim(rcond) or math.isnan(rcond):
        raise ValueError(f"lstsq: rcond must be one number for all matrices, not {rcond!r}")
    elif rcond < 0:
        rcond = epsilon(a, b)
    options = {
        "rcond": float(rcond),
        "omit": look_up("lstsq", "nan_policy", nan_policy, _OMITS_NAN),
    }
    policy = Policy(on_error, return_info, backend)
    return _solve("lstsq", {"a": a, **given(weights=weights)}, b, vector, options, policy)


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


def _pair(function: str, form: str, value: Any) -> tuple[Any, Any]:
    # A stack of two matrices would unpack too, into nonsense.
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{function}: the first argument must be the pair {form}")
    return value[0], value[1]

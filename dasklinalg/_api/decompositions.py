"""The triangular factorizations: LU, Cholesky and QR."""

from __future__ import annotations

from typing import Any, Literal

from dasklinalg._api.common import ArrayLike, BackendName, OnError, look_up, public, run
from dasklinalg._graph import Policy

_QR_MODES = {mode: mode for mode in ("reduced", "complete", "r")}


@public
def lu_factor(
    a: ArrayLike,
    *,
    pivot: bool = True,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """lu factor of each matrix."""
    return run(
        "lu_factor", {"a": a}, {"pivot": bool(pivot)}, Policy(on_error, return_info, backend)
    )


@public
def lu(
    a: ArrayLike,
    permute_l: bool = False,
    p_indices: bool = False,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """lu of each matrix."""
    options = {"permute_l": bool(permute_l), "p_indices": bool(p_indices)}
    return run("lu", {"a": a}, options, Policy(on_error, return_info, backend))


@public
def lu_unpack(
    lu: ArrayLike,
    piv: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """lu unpack of each matrix."""
    options = {"permute_l": False, "p_indices": False}
    return run("lu_unpack", {"lu": lu, "piv": piv}, options, Policy(on_error, return_info, backend))


@public
def cholesky(
    a: ArrayLike,
    *,
    upper: bool = False,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """cholesky of each matrix."""
    return run("cholesky", {"a": a}, {"upper": bool(upper)}, Policy(on_error, return_info, backend))


@public
def qr(
    a: ArrayLike,
    mode: Literal["reduced", "complete", "r"] = "reduced",
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """qr of each matrix."""
    options = {"mode": look_up("qr", "mode", mode, _QR_MODES)}
    return run("qr", {"a": a}, options, Policy(on_error, return_info, backend))

"""Eigenvalues and eigenvectors, of Hermitian and of general matrices."""

from __future__ import annotations

from typing import Any, Literal

from dasklinalg._api.common import ArrayLike, BackendName, OnError, given, look_up, public, run
from dasklinalg._graph import Policy

_READS_LOWER = {"L": True, "U": False, "l": True, "u": False}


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
    """eigh of each matrix."""
    return _hermitian("eigh", a, b, UPLO, Policy(on_error, return_info, backend))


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
    """eigvalsh of each matrix."""
    return _hermitian("eigvalsh", a, b, UPLO, Policy(on_error, return_info, backend))


@public
def eig(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """eig of each matrix."""
    return run("eig", {"a": a}, {}, Policy(on_error, return_info, backend))


@public
def eigvals(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """eigvals of each matrix."""
    return run("eigvals", {"a": a}, {}, Policy(on_error, return_info, backend))


def _hermitian(function: str, a: ArrayLike, b: ArrayLike, triangle: str, policy: Policy) -> Any:
    options = {"lower": look_up(function, "UPLO", triangle, _READS_LOWER)}
    return run(function, {"a": a, **given(b=b)}, options, policy)

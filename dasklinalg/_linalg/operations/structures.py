"""The structures that `solve` can assume, and the part of a matrix that each of them reads."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import adjoint, hermitian_from_lower

TRIANGULAR = ("diagonal", "upper triangular", "lower triangular")
_MIRRORED = ("symmetric", "hermitian", "positive definite")

#: By SciPy's names. It finds the width of a band from the zeros, so it reads all of that matrix.
STRUCTURES: dict[str | None, str] = {
    **dict.fromkeys((None, "general", "gen", "banded"), "general"),
    **{name: name for name in (*_MIRRORED, *TRIANGULAR, "tridiagonal")},
    **{name[:3]: name for name in _MIRRORED},
}


def whole_matrix(a: Any, structure: str, lower: bool) -> Any:
    """The matrix that the part which is read stands for."""
    match structure:
        case "diagonal" | "tridiagonal":
            width = int(structure == "tridiagonal")
            return np.tril(np.triu(a, -width), width)
        case "upper triangular":
            return np.triu(a)
        case "lower triangular":
            return np.tril(a)
        case "symmetric":
            triangle = a if lower else a.T
            return np.tril(triangle) + np.tril(triangle, -1).T
        case "hermitian" | "positive definite":
            return hermitian_from_lower(a if lower else adjoint(a))
    return a

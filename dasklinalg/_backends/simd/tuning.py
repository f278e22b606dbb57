"""The measured choices of this back end. None depends on the length of the batch."""

from __future__ import annotations

import numpy as np

from dasklinalg._backends.jit.llvm import host
from dasklinalg._problem import Problem

_LARGEST_FIXED_SIZE = 4
_ITERATIVE = {"svd", "svdvals", "matrix_rank", "eigh", "eigvalsh", "pinv", "lstsq", "cond"}


def fixed_sizes(problem: Problem) -> dict[str, int]:
    """The axes whose lengths are compiled in, which keeps their entries in registers."""
    if max(problem.sizes.values()) <= _LARGEST_FIXED_SIZE:
        return dict(problem.sizes)
    return {}


def lane_count(problem: Problem) -> int:
    registers = 2 if problem.name in _ITERATIVE else 1
    return registers * host().vector_bytes // np.finfo(problem.dtype).dtype.itemsize


def beats_lapack(problem: Problem) -> bool:
    return max(problem.sizes.values()) <= 64

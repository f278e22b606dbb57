"""This back end's choices, measured on Zen 5 and Ice Lake."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._backends import REPRODUCIBLE_SIZE
from dasklinalg._backends.jit.llvm import host
from dasklinalg._problem import Problem

#: The largest ``min(m, n)`` at which the kernels beat LAPACK, with 128-bit and with wider
#: vectors. Where that is the kernels' own limit, they are still well ahead there.
_CROSSOVER = (96, 128)
_CROSSOVERS = {"matmul": (16, 128), "matrix_norm": (4, 128)}

#: Compiling in larger sizes took longer and gained nothing.
_LARGEST_FIXED_SIZE = 4

_VALUES_ONLY = {"svdvals", "eigvalsh", "matrix_rank"}
_WITH_VECTORS = {"svd", "eigh", "pinv", "lstsq"}


def fixed_sizes(problem: Problem) -> dict[str, int]:
    """The axes whose lengths are compiled in, which keeps their entries in registers."""
    return dict(problem.sizes) if max(problem.sizes.values()) <= _LARGEST_FIXED_SIZE else {}


def lane_count(problem: Problem) -> int:
    """Several registers per number hide the latency of roots and quotients, if the cache allows."""
    entries = problem.bytes_of(problem.operands[0]) // np.finfo(problem.dtype).dtype.itemsize
    if problem.name in _VALUES_ONLY:
        registers = 4 if entries <= 32 * 32 else 2
    elif problem.name in _WITH_VECTORS:
        registers = 2 if entries <= (20 * 20 if host().is_recent_intel else 32 * 32) else 1
    else:
        is_mid_sized = entries <= 16 * 16 and not fixed_sizes(problem)
        gains = is_mid_sized and problem.dtype.kind == "f" and not host().is_recent_intel
        registers = 2 if gains else 1
    return registers * host().vector_bytes // np.finfo(problem.dtype).dtype.itemsize


def avoids_divider(dtype: np.dtype[Any]) -> bool:
    """Whether a root and a quotient take longer than the dozen products of an iteration."""
    return dtype == np.float64 and host().is_recent_intel


def beats_lapack(problem: Problem, count: int) -> bool:
    is_spectral_norm = problem.options.get("ord") in ("nuc", 2, -2)
    narrow, wide = _CROSSOVERS.get("svdvals" if is_spectral_norm else problem.name, _CROSSOVER)
    order = min(problem.shape_of(problem.operands[0]))
    if order > REPRODUCIBLE_SIZE and count < lane_count(problem):
        return False  # Idle lanes cost as much as busy ones.
    return order <= (narrow if host().vector_bytes == 16 else wide)

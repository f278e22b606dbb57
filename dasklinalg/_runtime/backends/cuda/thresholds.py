"""When to use our own kernel, when to batch, and when to loop.

The figures are from an H100 with CUDA 13.
"""

from __future__ import annotations

import functools

from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.operations import Problem

#: gesvdjBatched refuses more rows or columns than this, and syevjBatched loses accuracy beyond it.
BATCHED_JACOBI_SIZE = 32

_SIZE_PER_BATCHED_MATRIX = 96
_BATCHED_EIGH_SIZE = 256
#: Array code takes as long for one column of a batch as a looped routine for so many matrices.
_MATRICES_PER_COLUMN = 8
_MOST_COLUMNS_IN_ARRAY_CODE = 128

#: The largest ``min(m, n)`` that one thread factorizes. Even from local memory, that is faster than
#: array code around the vendor's routines.
KERNEL_ORDER = 24
#: What does not fit in registers is in a thread's frame, which the driver reserves for every thread
#: that the device can hold: about 9 GB at this size, on an H100.
FRAME_BYTES = 1 << 15
#: Frames beyond this size must leave most of the free memory to the user.
_SMALL_FRAME_BYTES, _SHARE_FOR_LARGE_FRAMES = 1 << 13, 0.25
#: About ten seconds of compiling, here and in the driver.
_KERNEL_INSTRUCTIONS = 100_000


def fits_a_frame(graph: Graph) -> bool:
    sizes = [step.nbytes for step in graph.every_step() if step.kind != "constant"]
    return 0 not in sizes and max(*sizes, costs.peak_bytes(graph)) <= FRAME_BYTES


def largest_frame(free_bytes: int, threads: int) -> int:
    """On a device that can hold so many threads."""
    affordable = int(_SHARE_FOR_LARGE_FRAMES * free_bytes / threads)
    return min(FRAME_BYTES, max(_SMALL_FRAME_BYTES, affordable))


@functools.lru_cache(maxsize=256)
def has_kernel(graph: Graph) -> bool:
    """Whether one thread may hold the work for one matrix. Only the driver knows its frame."""
    if not fits_a_frame(graph):
        return False
    # A thread cannot pause for a callback.
    if graph.callbacks or any(problem.order > KERNEL_ORDER for problem in graph.problems):
        return False
    return costs.total_code(graph, with_subroutines=False) <= _KERNEL_INSTRUCTIONS


def batches_elimination(size: int, count: int) -> bool:
    """For LU, Cholesky and their solves."""
    return size <= _SIZE_PER_BATCHED_MATRIX * count


def batches_eigh(size: int) -> bool:
    return size <= _BATCHED_EIGH_SIZE


def batches_by_columns(m: int, n: int, count: int) -> bool:
    """For QR and LU in array code, which launches per column where a loop does so per matrix."""
    return min(m, n) <= min(_MOST_COLUMNS_IN_ARRAY_CODE, count // _MATRICES_PER_COLUMN)


def batches_svd(m: int, n: int, count: int) -> bool:
    """Of the factor R, if the matrix itself is too tall for the batched routine."""
    return min(m, n) <= min(BATCHED_JACOBI_SIZE, count)


def would_loop(problem: Problem, count: int) -> bool:
    name, (m, n) = problem.name, problem.shape_of(problem.operands[0])
    if name in ("eigh", "eigvalsh") or problem.options.get("hermitian"):
        return not batches_eigh(n)
    if name in ("qr", "scaled_qr"):
        return not batches_by_columns(m, n, count)
    if name in ("svd", "svdvals", "scaled_svd"):
        return not batches_svd(m, n, count)
    if name in costs.BANDED:
        return True
    if name in ("lu", "lu_factor"):
        return m != n
    return name in ("eig", "eigvals", *costs.SCHUR)

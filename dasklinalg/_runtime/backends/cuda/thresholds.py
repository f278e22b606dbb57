"""When to use our own kernel, when to batch, and when to loop.

None of these figures has been measured by us. Those between batched and looped routines follow
CuPy, JAX and TensorFlow, and those of the kernels follow the assembler's counts of registers.
"""

from __future__ import annotations

import functools

from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.operations import Problem

#: gesvdjBatched refuses more rows or columns than this.
BATCHED_JACOBI_SIZE = 32
#: From 400 on, gesvdj is reported to take five times as long as gesvd on graded spectra.
LOOPED_JACOBI_SIZE = 384

_SIZE_PER_BATCHED_MATRIX = 128
_BATCHED_EIGH_SIZE = 128

#: The largest ``min(m, n)`` that one thread factorizes.
KERNEL_ORDER = 8
#: What does not fit in registers is in a thread's frame, which the driver reserves for every thread
#: that the device can hold: about 2 GB at this size, on an H100.
FRAME_BYTES = 1 << 13
#: About ten seconds of compiling, here and in the driver.
_KERNEL_INSTRUCTIONS = 100_000


def fits_a_frame(graph: Graph) -> bool:
    sizes = [step.nbytes for step in graph.every_step() if step.kind != "constant"]
    return 0 not in sizes and max(*sizes, costs.peak_bytes(graph)) <= FRAME_BYTES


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


def batches_qr(m: int, n: int, count: int) -> bool:
    """Reflecting the whole batch takes launches per column, and the loop takes them per matrix."""
    return min(m, n) <= min(BATCHED_JACOBI_SIZE, count)


def would_loop(problem: Problem, count: int) -> bool:
    name, (m, n) = problem.name, problem.shape_of(problem.operands[0])
    if name in ("eigh", "eigvalsh") or problem.options.get("hermitian"):
        return not batches_eigh(n)
    if name in ("qr", "scaled_qr", "svd", "svdvals", "scaled_svd"):
        return not batches_qr(m, n, count)
    if name in costs.BANDED:
        return True
    if name in ("lu", "lu_factor"):
        return m != n
    return name in ("eig", "eigvals", *costs.SCHUR)

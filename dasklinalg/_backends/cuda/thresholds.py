"""When to batch, when to loop, and when to leave a block to the CPU.

None of these figures has been measured by us. Those between batched and looped routines follow
CuPy, JAX and TensorFlow; those between GPU and CPU are estimates.
"""

from __future__ import annotations

from dasklinalg._language.problem import Problem
from dasklinalg._language.program import Program

#: gesvdjBatched refuses more rows or columns than this.
BATCHED_JACOBI_SIZE = 32
LOOPED_JACOBI_SIZE = 1024

_SIZE_PER_BATCHED_MATRIX = 128
_BATCHED_EIGH_SIZE = 128
#: A smaller block takes the CPU less time than the transfers and launches would.
_LEAST_BLOCK_BYTES = 1 << 18
#: A smaller matrix cannot occupy a GPU by itself.
_LEAST_LOOPED_SIZE = 256


def batches_elimination(size: int, count: int) -> bool:
    """For LU, Cholesky and their solves."""
    return size <= _SIZE_PER_BATCHED_MATRIX * count


def batches_eigh(size: int) -> bool:
    return size <= _BATCHED_EIGH_SIZE


def batches_qr(m: int, n: int, count: int) -> bool:
    """Reflecting the whole batch takes launches per column, and the loop takes them per matrix."""
    return min(m, n) <= min(BATCHED_JACOBI_SIZE, count)


def _would_loop(problem: Problem, count: int) -> bool:
    name, (m, n) = problem.name, problem.shape_of(problem.operands[0])
    if name in ("eigh", "eigvalsh") or problem.options.get("hermitian"):
        return not batches_eigh(n)
    if name in ("qr", "scaled_qr", "svd", "svdvals", "scaled_svd"):
        return not batches_qr(m, n, count)
    if name in ("lu", "lu_factor"):
        return m != n
    return name in ("eig", "eigvals")


def repays_transfer(program: Program, count: int) -> bool:
    """Whether a block in host memory is worth taking to the GPU."""
    small = (problem for problem in program.graph.problems if problem.order < _LEAST_LOOPED_SIZE)
    is_large = count * program.matrix_bytes >= _LEAST_BLOCK_BYTES
    return is_large and not any(_would_loop(problem, count) for problem in small)

"""When to batch, when to loop, and when to leave a block to the CPU.

None of these figures has been measured by us. Those between batched and looped routines follow
CuPy, JAX and TensorFlow; those between GPU and CPU are estimates.
"""

from __future__ import annotations

from dasklinalg._problem import Problem

#: gesvdjBatched refuses more rows or columns than this.
BATCHED_JACOBI_SIZE = 32
LOOPED_JACOBI_SIZE = 1024

_SIZE_PER_BATCHED_MATRIX = 128
_BATCHED_EIGH_SIZE = 128
#: A smaller block takes the CPU less time than the transfers and launches would.
_LEAST_BLOCK_BYTES = 1 << 18
#: A smaller matrix cannot occupy a GPU by itself.
_LEAST_LOOPED_SIZE = 256

_BY_SVD = ("svd", "svdvals", "matrix_rank", "pinv", "lstsq")
_SPECTRAL_NORMS = (2, -2, "nuc")


def batches_elimination(size: int, count: int) -> bool:
    """For LU, Cholesky and their solves."""
    return size <= _SIZE_PER_BATCHED_MATRIX * count


def batches_eigh(size: int) -> bool:
    return size <= _BATCHED_EIGH_SIZE


def batches_qr(m: int, n: int, count: int) -> bool:
    """Reflecting the whole batch takes launches per column, and the loop takes them per matrix."""
    return min(m, n) <= min(BATCHED_JACOBI_SIZE, count)


def _would_loop(problem: Problem, m: int, n: int, count: int) -> bool:
    name, options = problem.name, problem.options
    if name in ("eigh", "eigvalsh") or options.get("hermitian"):
        return not batches_eigh(n)
    if name in ("qr", *_BY_SVD) or options.get("p", options.get("ord")) in _SPECTRAL_NORMS:
        return not batches_qr(m, n, count)
    if name in ("lu", "lu_factor"):
        return m != n
    return name in ("eig", "eigvals")


def repays_transfer(problem: Problem, count: int) -> bool:
    """Whether a block in host memory is worth taking to the GPU."""
    if count * problem.bytes_of(*problem.operands, *problem.outputs) < _LEAST_BLOCK_BYTES:
        return False
    m, n = problem.shape_of(problem.operands[0])
    return min(m, n) >= _LEAST_LOOPED_SIZE or not _would_loop(problem, m, n, count)

"""LU, Cholesky and their solves. Each routine works in place, on matrices stored by columns."""

from __future__ import annotations

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import is_complex
from dasklinalg._codegen.arrays.scaling import frexp_exponent, scale_down
from dasklinalg._common.devices import Array
from dasklinalg._runtime.backends.cuda import bindings
from dasklinalg._runtime.backends.cuda.bindings import (
    addresses,
    cublas_batched,
    cusolver_batched,
    cusolver_for_each,
    workspace,
)
from dasklinalg._runtime.backends.cuda.device import cupy


def new_status(count: int) -> Array:
    return cupy().zeros(count, np.int32)


def getrf_batched(a: Array, pivots: Array | None) -> None:
    """Square matrices only. ``pivots`` receives 1-based swaps; without it there is no pivoting."""
    count, n, _ = a.shape
    swaps = 0 if pivots is None else pivots
    cublas_batched(
        "getrfBatched", a.dtype, count, n, addresses(a, count), n, swaps, new_status(count)
    )


def getrf_looped(a: Array, pivots: Array | None) -> None:
    count, m, n = a.shape
    work, _ = workspace("getrf", a.dtype, m, n, a, m)
    swaps = 0 if pivots is None else pivots
    cusolver_for_each("getrf", a.dtype, count, m, n, a, m, work, swaps, new_status(count))


def eliminate_batched(a: Array, pivots: Array) -> None:
    """LAPACK's getf2 in array code, on one column of every matrix at a time."""
    (count, m, n), xp = a.shape, cupy()
    matrices = xp.arange(count)
    for j in range(min(m, n)):
        column = a[:, j:, j]
        sizes = abs(column.real) + abs(column.imag) if is_complex(a) else abs(column)
        row = j + sizes.argmax(axis=1)
        pivots[:, j] = row + 1
        displaced = a[:, j].copy()
        a[:, j] = a[matrices, row]
        a[matrices, row] = displaced
        # A complex quotient overflows on its way if the divisor is tiny.
        column = scale_down(a[:, j:, j : j + 1], frexp_exponent(a[:, j : j + 1, j : j + 1]))
        multipliers = column[:, 1:] / xp.where(column[:, :1] == 0, 1, column[:, :1])
        a[:, j + 1 :, j : j + 1] = multipliers
        a[:, j + 1 :, j + 1 :] -= multipliers * a[:, j : j + 1, j + 1 :]


def getrs_batched(lu: Array, pivots: Array, b: Array, trans: int) -> None:
    count, n, sides = b.shape
    # Unlike the factors, the pivots are one array with a row for every matrix.
    swaps = cupy().ascontiguousarray(cupy().broadcast_to(pivots, (count, n)))
    factors, solutions = addresses(lu, count), addresses(b, count)
    on_host = np.zeros(1, np.int32)
    cublas_batched(
        "getrsBatched", b.dtype, count, trans, n, sides, factors, n, swaps, solutions, n, on_host
    )


def getrs_looped(lu: Array, pivots: Array, b: Array, trans: int) -> None:
    count, n, sides = b.shape
    cusolver_for_each("getrs", b.dtype, count, trans, n, sides, lu, n, pivots, b, n, new_status(1))


def trsm_batched(a: Array, b: Array, uplo: int, trans: int) -> None:
    """Overwrite ``b`` with ``b @ inv(op(a))``."""
    count, m, n = b.shape
    flags = (bindings.RIGHT_SIDE, uplo, trans, bindings.NON_UNIT_DIAGONAL)
    operands = (addresses(a, count), n, addresses(b, count), m)
    cublas_batched("trsmBatched", b.dtype, count, *flags, m, n, np.ones(1, b.dtype), *operands)


def potrf_batched(a: Array, uplo: int) -> Array:
    """Returns the status. The other triangle is used as scratch."""
    count, n, _ = a.shape
    status = new_status(count)
    cusolver_batched("potrfBatched", a.dtype, count, uplo, n, addresses(a, count), n, status)
    return status


def potrf_looped(a: Array, uplo: int) -> Array:
    count, n, _ = a.shape
    status, work = new_status(count), workspace("potrf", a.dtype, uplo, n, a, n)
    cusolver_for_each("potrf", a.dtype, count, uplo, n, a, n, *work, status)
    return status
